"""What plugins know about a table: its nodes and its target."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Node:
    """One column of the user's. Booleans are categorical, and dates are numeric."""

    name: str
    kind: Literal["numeric", "categorical", "vector"]
    #: Channels in use: 1 for a number, one for each category, or a vector's length.
    width: int = 1


@dataclass(frozen=True)
class Schema:
    """The layout of the features that structures and tasks receive.

    Features are ``[rows, len(schema), schema.width]``. Node j fills its first ``nodes[j].width``
    channels with a standardised number, a one-hot category or a standardised vector, and the rest
    with zeros. The last channel is 1 where the cell is missing; its other channels are then 0.

    Attributes
    ----------
    nodes : tuple
        Each has a ``name``, a ``kind`` (numeric, categorical or vector) and a ``width``.
    target : node or None
        Categorical, with one channel for each class, or numeric. None where nothing is predicted.
    graphs : int
        How many graphs the structure gives to the task.
    reconstructed : bool
        Whether the structure may be asked to rebuild the columns outside its search, as in a GraphHead.
    """

    nodes: tuple[Node, ...]
    target: Node | None = None
    graphs: int = 1
    reconstructed: bool = field(default=True, compare=False)

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def names(self) -> list[str]:
        return [node.name for node in self.nodes]

    @property
    def width(self) -> int:
        return max(node.width for node in self.nodes) + 1

    @property
    def outputs(self) -> int:
        """The number of classes, or 1 for regression, or 0 without a target."""
        return 0 if self.target is None else self.target.width

    @property
    def classifies(self) -> bool:
        return self.target is not None and self.target.kind == "categorical"

    def channels(self) -> list[int]:
        """The positions in ``features.flatten(1)`` that are not padding, node by node."""
        width = self.width
        return [j * width + c for j, node in enumerate(self.nodes) for c in (*range(node.width), width - 1)]
