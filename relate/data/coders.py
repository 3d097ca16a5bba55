"""One column's way from the user's cells to numbers that a network can take."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from relate.data import cells
from relate.data.cells import Label
from relate.data.dates import FIRST_YEAR, FORMER_FIRST_YEAR, find_order
from relate.data.limits import MOST_CATEGORIES
from relate.data.scaling import Scaler, squash
from relate.errors import RelateError, listing, warn

#: A category has a channel of its own if it has this many rows, or in a short table one row in so many.
#: Lower bars keep more categories apart, each with less to learn from.
_FEWEST_CATEGORY_ROWS, _ROWS_PER_CATEGORY_ROW = 5, 50
#: Fewer vectors, as at the end of long sentences, give no sure moments of each dimension, and share a scale.
_FEWEST_VECTORS = 30


@dataclass(frozen=True)
class NumberCoder:
    scaler: Scaler
    #: The training column was text too, so a stray word is a gap rather than a mistake.
    from_text: bool
    width = 1

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        return cls(Scaler.fit(cells.as_numbers(column)[0]), from_text=not cells.holds_numbers(column))

    def read(self, column: pd.Series) -> np.ndarray:
        numbers, words = cells.as_numbers(column)
        if words is not None:
            problem = f"Column {column.name!r} holds numbers, but {str(column[words].iloc[0])!r} is not one"
            if not self.from_text:
                raise RelateError(f"{problem}; correct or empty it.")
            warn(f"{problem}; such cells count as missing.")
        return numbers

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self.scaler(values)


@dataclass(frozen=True)
class DateCoder:
    scaler: Scaler
    day_first: bool | None
    #: Where the century of two-digit years starts. The default is what a file without it meant.
    first_year: int = FORMER_FIRST_YEAR
    width = 1

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        texts = (
            [] if column.dtype.kind == "M" else [str(value).strip() for value in cells.distinct(column)[1]]
        )
        order = find_order(texts, str(column.name))
        day_first = None if order is None else order == "day-first"
        return cls(Scaler.fit(cells.as_days(column, order)), day_first, FIRST_YEAR)

    def read(self, column: pd.Series, order: str | None = None) -> np.ndarray:
        fitted = {True: "day-first", False: "month-first", None: None}[self.day_first]
        return cells.as_days(column, order or fitted, self.first_year)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return self.scaler(values)


@dataclass(frozen=True)
class CategoryCoder:
    #: Commonest first, so that renaming the categories changes nothing.
    categories: tuple[Label, ...]
    #: Rare categories, which share one further channel.
    pooled: tuple[Label, ...] = ()

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        codes, values = cells.distinct(column)
        counts = np.bincount(codes[codes >= 0], minlength=len(values))
        labels = tuple(cells.as_label(values[i]) for i in np.argsort(-counts, kind="stable"))
        fewest_rows = min(_FEWEST_CATEGORY_ROWS, len(column) // _ROWS_PER_CATEGORY_ROW)
        common = max(1, int((counts >= fewest_rows).sum()))
        if len(labels) <= min(common + 1, MOST_CATEGORIES):  # a pool of one would only be a renaming
            return cls(labels)
        kept = min(common, MOST_CATEGORIES - 1)
        return cls(labels[:kept], labels[kept:])

    @classmethod
    def fit_boolean(cls, column: pd.Series) -> Self:
        numbers = cells.as_numbers(column)[0]
        present = numbers[~np.isnan(numbers)]
        lead = 2 * present.sum() - len(present)
        first = bool(lead > 0 if lead or not len(present) else present[0])
        return cls((first, not first))

    @property
    def width(self) -> int:
        return max(1, len(self.categories) + bool(self.pooled))

    def read(self, column: pd.Series) -> pd.Series:
        return column

    def encode(self, column: pd.Series) -> np.ndarray:
        codes, values = cells.distinct(column)
        labels = [cells.as_label(value) for value in values]
        channels = [self._channel(label) for label in labels]
        if unseen := [label for label, channel in zip(labels, channels, strict=True) if channel is None]:
            fate = "join the pooled rare categories" if self.pooled else "count as missing"
            warn(
                f"Column {column.name!r} has categories not seen in fitting ({listing(unseen, 5)}); "
                f"they {fate}."
            )
        other = len(self.categories) if self.pooled else np.nan
        return np.array([other if channel is None else channel for channel in channels] + [np.nan])[codes]

    def _channel(self, label: Label) -> float | None:
        exact, loose = self._channels
        if label in exact:
            return exact[label]
        if cells.is_gap(label) and cells.loose_key(label) not in loose and not self._has_text:
            return np.nan
        return loose.get(cells.loose_key(label))

    @cached_property
    def _has_text(self) -> bool:
        return any(isinstance(label, str) for label in self.categories)

    @cached_property
    def _channels(self) -> tuple[dict[Label, int], dict[str | float, int | None]]:
        exact = {label: min(i, len(self.categories)) for i, label in enumerate(self.categories + self.pooled)}
        loose: dict[str | float, int | None] = {}
        for label, channel in exact.items():
            key = cells.loose_key(label)
            loose[key] = channel if loose.get(key, channel) == channel else None
        return exact, loose


@dataclass(frozen=True)
class VectorCoder:
    means: tuple[float, ...]
    deviations: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.means) != len(self.deviations) or min(self.deviations) <= 0:
            raise ValueError("each dimension needs a mean and a positive scale")

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        vectors = cells.as_vectors(column)
        present = vectors[~np.isnan(vectors[:, 0])]
        if len(present) < _FEWEST_VECTORS:
            size = float(np.sqrt(np.mean(present**2))) if len(present) else 1.0
            return cls((0.0,) * vectors.shape[1], (size,) * vectors.shape[1])
        deviations = np.where(np.ptp(present, axis=0) > 0, present.std(0), 1.0)
        return cls(tuple(present.mean(0).tolist()), tuple(deviations.tolist()))

    @property
    def width(self) -> int:
        return len(self.means)

    def read(self, column: pd.Series) -> pd.Series:
        return column

    def encode(self, column: pd.Series) -> np.ndarray:
        return squash((cells.as_vectors(column, self.width) - self.means) / self.deviations)


Coder = NumberCoder | DateCoder | CategoryCoder | VectorCoder
