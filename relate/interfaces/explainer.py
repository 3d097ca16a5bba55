"""The Explainer interface: from a model and some rows to a score for each pair."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal

from relate.interfaces.plugin import Plugin

if TYPE_CHECKING:
    import pandas as pd

    from relate.explaining.predictor import Predictor
    from relate.results.edge_scores import EdgeScores


@dataclass(frozen=True)
class Explainer(Plugin, ABC):
    """The settings of a method that scores pairs of columns.

    Attributes
    ----------
    random_state : int or None
        The seed of whatever the method samples. None draws afresh each time.
    progress : bool or "auto"
        Whether a slow method shows a progress bar; "auto" shows one on a terminal.
    """

    kind: ClassVar[str] = "explainer"

    random_state: int | None = field(default=0, kw_only=True)
    progress: bool | Literal["auto"] = field(default="auto", kw_only=True)

    def why_not(self, model: "Predictor") -> str | None:
        """One sentence on why the method does not apply to this model, or None if it does."""
        return None

    @abstractmethod
    def explain(self, model: "Predictor", data: "pd.DataFrame") -> "EdgeScores":
        """Score the pairs. ``data`` has at least one row, and its columns are ``model.names``."""
