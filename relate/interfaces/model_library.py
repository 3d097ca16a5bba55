"""The ModelLibrary interface: how to call the models of one library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from relate.interfaces.plugin import Plugin

if TYPE_CHECKING:
    import pandas as pd

Call = Callable[[Any], Any]


@dataclass(frozen=True, kw_only=True)
class ModelFacts:
    """What is known of a model, or of a pipeline's step, before it is called."""

    #: The columns that it was fitted on, in order, if it remembers their names; and how many there were.
    names: Sequence[str] | None = None
    count: int | None = None
    #: "given" is the user's own kind of table. "pandas" makes a pandas DataFrame of any table with
    #: names, and "array" a NumPy array of any table at all.
    form: Literal["given", "pandas", "array"] = "given"
    #: For a pipeline or another wrapper: the model inside it, and the transformers that come first.
    inner: Any = None
    steps: Sequence[Any] = ()
    #: For a wrapper: whether its ``predict`` chooses a class in a way of its own.
    decides: bool = False
    #: For a transformer: whether it makes each column from that column alone, and keeps their order.
    columnwise: bool = False
    #: A few words for the model; by default the name of its class.
    description: str = ""
    notes: Sequence[str] = ()
    #: Why it cannot be given a table, if it cannot, and what to do. After other steps it may get its input.
    refusal: str = ""


@dataclass(frozen=True)
class ModelCalls:
    """A model as a function of rows, and what its numbers are."""

    #: From rows to ``[rows]`` or ``[rows, outputs]``.
    call: Call
    #: The model's own prediction, against which ``call`` is checked: probabilities if ``call`` gives
    #: logits, and otherwise the same numbers. The name of a method is best, since that is looked up on
    #: the outermost wrapper. A function gets rows that have been through the steps.
    public: str | Call
    #: One column of logits or scores is the second class against the first. Scores order the classes,
    #: but are no log-odds.
    gives: Literal["values", "logits", "probabilities", "scores"] = "values"
    #: A classifier's labels; by default 0, 1, ...
    classes: Sequence[Any] | None = None
    #: Whether each column answers a yes-or-no question of its own: one class against the rest if
    #: there are ``classes``, and otherwise one of several labels that a row may have at once.
    separate: bool = False
    #: Whether the model's ``predict`` gives its classes, which need not be the likeliest ones.
    decides: bool = False
    #: False for a model that was fitted without a target, and so cannot be scored against one.
    supervised: bool = True
    #: What the values or scores are, in words, if they are not a prediction or a decision function.
    meaning: str = ""
    #: Probabilities are raised to this before their logarithm is taken.
    floor: float = 1e-12
    #: For values behind a link: its name, from rows to the margin, and from the margin to the values.
    link: str = ""
    margin: Call | None = None
    inverse_link: Call | None = None
    #: What ``scale="raw"`` explains, if that is not ``call``. One column is a probability.
    raw: Call | None = None
    #: The relative rounding error of its arithmetic, if that is coarser than its outputs show.
    precision: float = 0.0
    #: How its outputs were read. They are left out under ``scale="raw"``.
    notes: Sequence[str] = ()
    #: For ``separate`` logits of classes: whether the model divides their probabilities by their sum.
    normalised: bool = False
    #: What the margin is, in words, if it has a name of its own.
    margin_meaning: str = ""
    #: For values that only put rows in order, and estimate nothing: what a higher one means more of.
    orders_by: Literal["", "relevance", "risk", "survival time"] = ""
    #: The margin for an offset of 0, if an offset in the fit takes the place of the model's own intercept.
    margin_without_offset: Call | None = None


@dataclass(frozen=True)
class ModelLibrary(Plugin, ABC):
    """How to call the models of one library. It imports that library only inside its methods.

    Attributes
    ----------
    package : str
        The library's top-level module. A model goes to the plugin for the package that defines its
        class, or else its nearest base class.
    offset_argument : str
        The argument by which its estimators' ``fit`` takes an offset, if they take one.
    """

    kind: ClassVar[str] = "model"
    package: ClassVar[str]
    offset_argument: ClassVar[str] = ""

    def adopts(self, model: Any) -> bool:
        """Whether it can call a model of a package that has no plugin."""
        return False

    def facts(self, model: Any, offered: list[str]) -> ModelFacts:
        """``offered`` has the names of the user's columns, if they have any."""
        return ModelFacts()

    @abstractmethod
    def calls(self, model: Any, rows: Any) -> ModelCalls:
        """``rows`` are a few of the user's, as the model takes them."""

    def recognises(self, start: bytes) -> bool:
        """Whether a file whose first 4,096 bytes are ``start`` is a model in the library's own format."""
        return False

    def open(self, path: Path) -> Any:
        """The model in a file that it recognises. This must run no code from the file."""
        raise NotImplementedError

    def categorical(self, model: Any) -> Sequence[int]:
        """The positions of the columns that it knows by spelling. ``conform`` gets those as written."""
        return ()

    def conform(self, model: Any, table: "pd.DataFrame") -> "pd.DataFrame":
        """A table of the model's columns that was read from a file, with the categories that it knows."""
        return table
