"""The Explainer interface: from a model and some rows to a score for each pair."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, Self

from relate.interfaces.plugin import Plugin

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from relate.results.edge_scores import EdgeScores


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    """What an explainer declares, so that a report knows how to use it."""

    #: What it measures: "dependence", "interaction" or "edge use". A method for dependence finds the
    #: report's graph in ``model.graph`` if the model has none.
    quantity: str | None = None
    #: Whether its scores are sizes in the units of the explained output. Such interactions drive verdicts.
    effect_sizes: bool = False
    #: Whether those interactions are a quick screen. It runs first, and gives way to a method that takes
    #: its shortlist.
    screens: bool = False
    #: Whether a column's main effect, with half of each of its pairs, is its Shapley value.
    shapley: bool = False
    #: Whether it wants all the reference rows, and not the sample that is explained. Its scores are global.
    many_rows: bool = False
    #: One line for a report's reader; by default the first of the class's docstring.
    description: str = ""


class Prepared(Protocol):
    """What `Explainer.prepare` returns: an engine that is ready for one model and one background."""

    #: The name of each contribution, in order, and the model's columns that it stands for.
    players: Mapping[str, Sequence[str]]
    #: ``[outputs]``: what the contributions start from, for each of ``model.outputs``.
    base_values: "np.ndarray"
    #: Whether ``contributions`` calls the model. If so, one thread uses it at a time. If not, any number may,
    #: and the model is asked about rows that are unlike the background, to see that the two agree.
    calls_model: bool
    notes: Sequence[str]

    def contributions(self, rows: "pd.DataFrame", output: int) -> "np.ndarray":
        """``[rows, players]``, where a row's depend on no other row. ``output`` is their ``model.chosen``."""


@dataclass(frozen=True)
class Explainer(Plugin, ABC):
    """The settings of a method that scores pairs of columns. Each ``model`` below is a `Predictor`.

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

    @property
    def capabilities(self) -> Capabilities:
        """By default, none. A subclass may set a plain class attribute in place of this property."""
        return Capabilities()

    def within_budget(
        self, model: Any, evaluations: float, shortlist: "pd.DataFrame | None"
    ) -> dict[str, Any]:
        """The settings with which the model is evaluated on about so many rows in a report.

        ``shortlist`` has a screen's strongest pairs, if one has run. The report heeds three settings:
        it passes ``max_rows`` rows, up to 1,000; says so if ``pairs`` narrows the work to the shortlist;
        and with a ``max_background`` gives all its reference rows as the background to draw from. If that
        is under 8, a screen may clear a pair but not find it interacting. It does not ask an object that
        the user passed with settings of its own.
        """
        return {}

    def is_fast(self, model: Any) -> bool:
        """Whether it values this model from its structure, as ``shap`` does trees, and so affords many rows.

        A report then asks its copy `without_pairs` about some thousands of rows.
        """
        return False

    def without_pairs(self) -> Self | None:
        """A cheaper copy that gives only the contributions, which a report runs on further rows; or None."""
        return None

    def partial_dependence(
        self, model: Any, rows: "pd.DataFrame", columns: Sequence[str], background: "pd.DataFrame"
    ) -> "np.ndarray | None":
        """A quick way to a report's curves, or None to have the report evaluate the model.

        It is ``[rows, outputs]``: the mean of ``model.outputs`` over the background, when the
        ``columns`` of every background row are set to those of the row.
        """
        return None

    def prepare(self, model: Any, background: "pd.DataFrame") -> Prepared | None:
        """An engine for `RowExplainer`, with all the work done that needs no row; None if it has none."""
        return None

    def why_not(self, model: Any) -> str | None:
        """One sentence on why the method does not apply to this model, or None if it does."""
        return None

    @abstractmethod
    def explain(self, model: Any, data: "pd.DataFrame") -> "EdgeScores":
        """Score the pairs. ``data`` has at least one row, and its columns are ``model.names``."""
