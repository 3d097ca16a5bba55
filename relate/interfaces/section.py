"""The Section interface: a further part of the report."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from relate.interfaces.plugin import Plugin

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Section(Plugin, ABC):
    """A part that every report gets, after its own results."""

    kind: ClassVar[str] = "section"
    #: The heading; by default, the name.
    title: ClassVar[str] = ""

    @abstractmethod
    def content(
        self, model: Any, data: "pd.DataFrame", pairs: "pd.DataFrame"
    ) -> "Iterable[str | pd.DataFrame] | None":
        """Paragraphs of plain text and tables, in order; nothing, where the section does not apply.

        ``model`` is a `Predictor`, ``data`` has the report's rows, and ``pairs`` is ``Report.pairs``.
        """
