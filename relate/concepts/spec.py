"""Which concepts there are, of what kinds, and how their labels are read."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.data.schema import Node
from relate.errors import RelateError, listing

#: Names, all binary; or for each name "binary", "continuous" or a list of categories.
ConceptsLike = Sequence[str] | Mapping[str, Any]
#: How far a concept's probabilities may sum from 1. Wide enough for those computed in half precision.
SUM_TOLERANCE = 0.03


class Concepts:
    """The concepts in order. An encoder gives one output for each, or one for each of its categories."""

    def __init__(self, concepts: ConceptsLike, groups: Mapping[str, Sequence[str]] | None = None) -> None:
        if not pd.api.types.is_list_like(concepts, allow_sets=False):
            raise RelateError(
                f"concepts must list the names in order, or map each to its kind, not {concepts!r}."
            )
        self.names = [str(name) for name in concepts]
        if len(self.names) < 2:
            raise RelateError(f"A graph needs at least 2 concepts, not {len(self.names)}.")
        kinds = concepts.values() if isinstance(concepts, Mapping) else ["binary"] * len(self.names)
        self.kinds = {name: _kind(name, kind) for name, kind in zip(self.names, kinds, strict=True)}
        #: A name for each of the encoder's outputs.
        self.columns = [column for name in self.names for column in self.columns_of(name)]
        #: How many columns each concept has, and where they stand.
        self.widths = [len(self.columns_of(name)) for name in self.names]
        ends = [0, *itertools.accumulate(self.widths)]
        self.spans = [slice(start, stop) for start, stop in itertools.pairwise(ends)]
        for labels in map(pd.Index, (self.names, self.columns)):
            if labels.has_duplicates:
                raise RelateError(
                    f"The concept {listing(labels[labels.duplicated()])} occurs twice; rename one."
                )
        self.nodes = tuple(self._node(name) for name in self.names)
        #: The concepts that are corrected together. One in no group is a group of its own.
        self.groups = self._grouped(groups or {})

    def __len__(self) -> int:
        return len(self.names)

    @property
    def continuous(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == "continuous"]

    def is_categorical(self, name: str) -> bool:
        return isinstance(self.kinds[name], tuple)

    def values(self, name: str) -> tuple[Any, ...]:
        """What a binary or categorical concept can be, in the order of its node's channels."""
        kind = self.kinds[name]
        return kind if isinstance(kind, tuple) else (0, 1)

    def columns_of(self, name: str) -> list[str]:
        return [f"{name}={value}" for value in self.values(name)] if self.is_categorical(name) else [name]

    def names_where(self, mask: Tensor) -> list[str]:
        """The names that a boolean ``[concepts]`` mask marks."""
        return list(itertools.compress(self.names, mask.tolist()))

    def position(self, name: Any) -> int:
        if str(name) not in self.kinds:
            raise RelateError(f"There is no concept {name!r}; the concepts are {listing(self.names)}.")
        return self.names.index(str(name))

    def read_labels(self, labels: Any) -> Tensor:
        """``[rows, columns]`` probabilities and numbers, with NaN where there is no label.

        A DataFrame or a dict is matched by name and holds the categories themselves; an array holds their
        positions. Either may instead have a column for each category, with its probability.
        """
        if isinstance(labels, Mapping):
            lists = {name: v.tolist() if hasattr(v, "tolist") else v for name, v in labels.items()}
            labels = pd.DataFrame(lists)
        if isinstance(labels, pd.DataFrame):
            return self._read_table(labels.rename(columns=str))
        return self._read_array(labels)

    def read_column(self, name: str, column: pd.Series) -> Tensor:
        """One concept's labels, ``[rows, its columns]``, from its numbers or categories."""
        if self.is_categorical(name):
            positions = {value: k for k, value in enumerate(self.values(name))}
            cells = np.array([positions.get(cell, np.nan) for cell in column.tolist()], dtype=float)
        else:
            cells = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        unreadable = np.isnan(cells) & column.notna().to_numpy()
        if unreadable.any():
            raise self._bad_label(name, column[unreadable].tolist()[0])
        return self._encode(name, torch.tensor(cells)[:, None])

    def _node(self, name: str) -> Node:
        if self.kinds[name] == "continuous":
            return Node(name, "numeric")
        return Node(name, "categorical", len(self.values(name)))

    def _read_table(self, table: pd.DataFrame) -> Tensor:
        given = set(table.columns)
        absent = [
            name for name in self.names if name not in given and not set(self.columns_of(name)) <= given
        ]
        if absent:
            raise RelateError(f"The concept labels lack {listing(absent)}; give each concept a column.")
        parts = []
        for name in self.names:
            if name in given:
                parts.append(self.read_column(name, table[name]))
            else:
                probabilities = torch.tensor(table[self.columns_of(name)].to_numpy(float))
                parts.append(self._checked(name, probabilities))
        return torch.cat(parts, 1)

    def _read_array(self, labels: Any) -> Tensor:
        try:
            cells = labels if isinstance(labels, Tensor) else torch.tensor(np.asarray(labels, dtype=float))
        except (TypeError, ValueError):
            raise RelateError("Concept labels that are not numbers must come in a DataFrame.") from None
        cells = cells.detach().cpu().float()
        if cells.ndim == 3:
            cells = cells.squeeze(2)
        if cells.ndim != 2 or cells.shape[1] not in (len(self), len(self.columns)):
            raise RelateError(
                f"The concept labels have shape {list(cells.shape)}, but there are {len(self)} concepts; "
                "give one column for each."
            )
        if cells.shape[1] == len(self.columns):
            parts = [self._checked(n, cells[:, span]) for n, span in zip(self.names, self.spans, strict=True)]
        else:
            parts = [self._encode(name, cells[:, j, None]) for j, name in enumerate(self.names)]
        return torch.cat(parts, 1)

    def _encode(self, name: str, cells: Tensor) -> Tensor:
        """From ``[rows, 1]`` values to the concept's columns, in which a category is one-hot."""
        if not self.is_categorical(name):
            return self._checked(name, cells)
        count = len(self.values(name))
        one_hot = cells == torch.arange(count)
        wrong = ~one_hot.any(1) & ~cells[:, 0].isnan()
        if wrong.any():
            raise RelateError(
                f"The concept {name!r} cannot be {float(cells[wrong][0])!r}; an array holds its position, "
                f"from 0 to {count - 1}, or NaN where unknown."
            )
        return one_hot.float().masked_fill(cells.isnan(), torch.nan)

    def _checked(self, name: str, cells: Tensor) -> Tensor:
        wrong = cells.isinf() if self.kinds[name] == "continuous" else (cells < 0) | (cells > 1)
        if wrong.any():
            raise self._bad_label(name, float(cells[wrong][0]))
        if self.is_categorical(name) and ((cells.sum(1) - 1).abs() > SUM_TOLERANCE).any():
            raise RelateError(f"The labels of {name!r} have a column for each category, which must sum to 1.")
        return cells.float()

    def _bad_label(self, name: str, label: Any) -> RelateError:
        if self.kinds[name] == "continuous":
            wanted = "a finite number"
        elif self.kinds[name] == "binary":
            wanted = "0, 1 or a probability"
        else:
            wanted = f"one of {listing(self.values(name))}"
        return RelateError(f"The concept {name!r} cannot be {label!r}; it is {wanted}, or NaN where unknown.")

    def _grouped(self, groups: Mapping[str, Sequence[str]]) -> dict[str, list[int]]:
        if not isinstance(groups, Mapping) or any(isinstance(g, str) or not len(g) for g in groups.values()):
            raise RelateError("concept_groups must map each group's name to a list of its concepts.")
        grouped = {str(group): [self.position(name) for name in names] for group, names in groups.items()}
        members = pd.Index([self.names[j] for group in grouped.values() for j in group])
        if members.has_duplicates:
            raise RelateError(
                f"The concept {listing(members[members.duplicated()])} is in two groups; keep one."
            )
        alone = {name: [j] for j, name in enumerate(self.names) if name not in members}
        if clash := [name for name in alone if name in grouped]:
            raise RelateError(f"The group {listing(clash)} has the name of a concept outside it; rename it.")
        return grouped | alone


def _kind(name: str, kind: Any) -> str | tuple[Any, ...]:
    if isinstance(kind, str) and kind in ("binary", "continuous"):
        return kind
    if pd.api.types.is_list_like(kind, allow_sets=False):
        categories = tuple(value.item() if isinstance(value, np.generic) else value for value in kind)
        if len(categories) > 1 and not pd.isna(list(categories)).any():
            return categories
    raise RelateError(
        f"The concept {name!r} must be 'binary', 'continuous' or a list of categories, not {kind!r}."
    )
