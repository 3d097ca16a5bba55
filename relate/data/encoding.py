"""From a DataFrame to tensors, in the same way at fitting and at prediction."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.data.coders import CategoryCoder, Coder, DateCoder, NumberCoder, VectorCoder
from relate.data.dates import FORMER_FIRST_YEAR
from relate.data.frames import as_frame, find_columns
from relate.data.kinds import choose_columns
from relate.data.leaks import leak_notices
from relate.data.records import from_record
from relate.data.rows import Rows
from relate.data.schema import Node, Schema
from relate.data.target import ClassTarget, NumberTarget, guess_problem
from relate.errors import RelateError

__all__ = ["Encoding", "choose_columns", "guess_problem", "leak_notices"]

_KINDS: dict[str, tuple[type, Callable[[pd.Series], Coder], Literal["numeric", "categorical", "vector"]]] = {
    "numeric": (NumberCoder, NumberCoder.fit, "numeric"),
    "date": (DateCoder, DateCoder.fit, "numeric"),
    "boolean": (CategoryCoder, CategoryCoder.fit_boolean, "categorical"),
    "categorical": (CategoryCoder, CategoryCoder.fit, "categorical"),
    "vector": (VectorCoder, VectorCoder.fit, "vector"),
}


class Encoding:
    """What was learnt about each column, and the target, from the fitting rows."""

    def __init__(
        self,
        kinds: dict[str, str],
        coders: dict[str, Coder],
        target: ClassTarget | NumberTarget | None,
        notices: list[str],
    ) -> None:
        self.kinds, self.notices = kinds, notices
        self._coders, self._target = coders, target
        target_node = None
        if isinstance(target, ClassTarget):
            target_node = Node(target.name, "categorical", len(target.classes))
        elif target:
            target_node = Node(target.name, "numeric")
        nodes = tuple(Node(name, _KINDS[kind][2], coders[name].width) for name, kind in kinds.items())
        self.schema = Schema(nodes, target_node, reconstructed=False)

    @classmethod
    def fit(
        cls,
        frame: pd.DataFrame,
        kinds: dict[str, str],
        y: Any = None,
        *,
        classes: Any = None,
        target_name: str = "target",
    ) -> Self:
        """``kinds`` is from choose_columns; ``classes`` are the sorted labels, or None for regression."""
        coders = {name: _KINDS[kind][1](frame[name]) for name, kind in kinds.items()}
        notices = [
            f"Column {name!r} has {len(coder.pooled):,} rare categories, which are pooled into one."
            for name, coder in coders.items()
            if isinstance(coder, CategoryCoder) and coder.pooled
        ]
        target: ClassTarget | NumberTarget | None = None
        if classes is not None:
            target = ClassTarget.fit(target_name, classes)
        elif y is not None:
            target, clipped = NumberTarget.fit(target_name, y)
            notices += clipped
        return cls(dict(kinds), coders, target, notices)

    @property
    def former_dates(self) -> dict[str, DateCoder]:
        """The date columns that were fitted under format 1's rule for two-digit years."""
        dates = {name: coder for name, coder in self._coders.items() if isinstance(coder, DateCoder)}
        return {name: coder for name, coder in dates.items() if coder.first_year == FORMER_FIRST_YEAR}

    @property
    def classes(self) -> list[Any] | None:
        return list(self._target.classes) if isinstance(self._target, ClassTarget) else None

    @property
    def target_center(self) -> float:
        return self._target.center if isinstance(self._target, NumberTarget) else 0.0

    @property
    def target_scale(self) -> float:
        return self._target.scale if isinstance(self._target, NumberTarget) else 1.0

    def features(self, X: Any) -> Tensor:
        """``[rows, nodes, width]``, laid out as the Schema says."""
        return Rows(self.schema, self._encode(X)[0]).batch().features

    def rows(self, X: Any, y: Any = None, device: str | torch.device = "cpu") -> Rows:
        cells, originals = self._encode(X)
        target = None
        if y is not None and self._target is not None:
            target = torch.from_numpy(self._target.encode(y)).to(device)
            if len(target) != len(cells):
                raise RelateError(f"The table has {len(cells):,} rows but the target has {len(target):,}.")
        return Rows(self.schema, cells.to(device), target, pd.DataFrame(originals, copy=False))

    def _encode(self, X: Any) -> tuple[Tensor, dict[str, Any]]:
        """The cells as Rows stores them, and each column in the user's units."""
        frame = as_frame(X)
        found = find_columns(frame, list(self._coders))
        expanded = "vector" in self.kinds.values()
        shape = (len(frame), len(found), self.schema.width)
        cells = np.zeros(shape if expanded else shape[:2], dtype=np.float32)
        originals = {}
        for j, (name, coder) in enumerate(self._coders.items()):
            column = frame[found[j]]
            values: Any = coder.read(column)
            encoded = coder.encode(values)
            if expanded:
                _spread_over_channels(cells[:, j], encoded, one_hot=isinstance(coder, CategoryCoder))
            else:
                cells[:, j] = encoded
            plain = (
                isinstance(column.dtype, np.dtype)
                and column.dtype.kind in "iuf"
                and self.kinds[name] != "date"
            )
            originals[name] = column.array if plain or values is column else values
        return torch.from_numpy(cells), originals

    def to_json(self) -> dict[str, Any]:
        """Plain dicts, lists, strings and numbers."""
        columns = [
            {"name": name, "kind": kind, "coder": _plain(asdict(self._coders[name]))}
            for name, kind in self.kinds.items()
        ]
        target = None if self._target is None else _plain(asdict(self._target))
        return {"columns": columns, "target": target, "notices": list(self.notices)}

    @classmethod
    def from_json(cls, record: Any) -> Self:
        try:
            kinds = {from_record(str, column["name"]): column["kind"] for column in record["columns"]}
            coders = {c["name"]: from_record(_KINDS[c["kind"]][0], c["coder"]) for c in record["columns"]}
            if not kinds or len(kinds) != len(record["columns"]):
                raise ValueError("no columns, or one twice")
            target = from_record(ClassTarget | NumberTarget | None, record["target"])
            return cls(kinds, coders, target, list(from_record(tuple[str, ...], record["notices"])))
        except (KeyError, TypeError, ValueError) as error:
            raise RelateError(f"The model's description of its columns is damaged ({error}).") from error


def _spread_over_channels(channels: np.ndarray, encoded: np.ndarray, *, one_hot: bool) -> None:
    encoded = encoded[:, None] if encoded.ndim == 1 else encoded
    missing = np.isnan(encoded[:, 0])
    channels[missing, -1] = 1
    if one_hot:
        channels[np.flatnonzero(~missing), encoded[~missing, 0].astype(int)] = 1
    else:
        channels[~missing, : encoded.shape[1]] = encoded[~missing]


def _plain(record: dict[str, Any]) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in record.items()}
