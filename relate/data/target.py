"""The column to predict: its kind and its encoding."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from relate.data import cells
from relate.data.cells import Label
from relate.data.limits import MOST_CLASSES
from relate.errors import RelateError, listing

#: Up to the first number of whole values, a target is taken for classes; up to the second, the choice is
#: told. Higher bars take more counts for classes, and give more notices.
_FEW_VALUES, _DOUBTFUL_VALUES = 10, 30
#: Up to this share of words among many numbers are refused as typing errors. More make it a set of classes.
_MOST_STRAY_WORDS = 0.1
#: Training clips values that lie this many times the central range beyond it; that range leaves out a tail
#: at each end, and needs some rows. Nearer bounds steady the training, and cut more of a real tail.
_FAR_OUT, _TAIL, _FEWEST_TO_CLIP = 5, 0.01, 20
#: In standard deviations. A wild value in rows that fitting never saw must not swamp a validation loss.
_LARGEST_SCORE = 1e3


def read_target(y: Any, count: int | None = None, what: str = "target", *, gaps: bool = False) -> pd.Series:
    """One named column, with a value for each of ``count`` rows, and none missing unless ``gaps``."""
    if y is None:
        raise RelateError(
            "fit requires y to be passed, but the target y is None; for a graph alone, use learn_graph."
        )
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series):
        values = np.asarray(y.detach().cpu() if hasattr(y, "detach") else y)
        if values.dtype.kind in "US" and isinstance(y, list | tuple):
            values = np.array(y, dtype=object)  # keeps a NaN among strings from becoming the class 'nan'
        if not values.ndim or values.shape[1:] not in ((), (1,)):
            raise RelateError(f"The {what} must be one column, but y has shape {values.shape}.")
        y = pd.Series(values.ravel()).infer_objects()
    if count not in (None, len(y)):
        raise RelateError(
            f"The table has {count:,} rows but the {what} has {len(y):,}; give one value for each."
        )
    if not gaps and y.isna().any():
        raise RelateError(f"The {what} is missing in {y.isna().sum():,} rows; leave those rows out.")
    return y.rename("target" if y.name is None else str(y.name))


def rows_with_target(target: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Which rows have a value, and a notice if the others are to be left out."""
    known = target.notna().to_numpy()
    notice = f"Left out {(~known).sum():,} of {len(known):,} rows, which have no {target.name!r}."
    return known, [] if known.all() else [notice]


def target_classes(target: pd.Series) -> np.ndarray:
    values = np.asarray(pd.Series(target.unique()).astype(object).infer_objects())
    fractional = values.dtype.kind in "fc" and (values != values.round()).any() and len(values) > 2
    if fractional or (values.dtype.kind == "f" and np.isinf(values).any()):
        raise RelateError(
            f"Unknown label type: the target {target.name!r} is continuous, not classes; use regression."
        )
    if len(values) < 2:
        raise RelateError(
            f"The target {target.name!r} has only one class, {str(values[0])!r}, "
            "so there is nothing to predict."
        )
    try:
        return np.sort(values)
    except TypeError as error:
        raise RelateError(f"The target {target.name!r} mixes text and numbers; use only one.") from error


def check_problem(problem: Any) -> None:
    if not isinstance(problem, str) or problem not in ("classification", "regression"):
        raise RelateError(f"problem must be 'classification' or 'regression', not {problem!r}.")


def guess_problem(y: Any) -> tuple[str, str | None]:
    """'classification' or 'regression', and a notice where the other would also make sense."""
    column = as_column(y, getattr(y, "name", None) or "target").dropna()
    if column.dtype.kind == "M":
        raise RelateError(
            f"The target {column.name!r} holds dates; turn it into a number, such as days elapsed."
        )
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "classification", None
    numbers, words = cells.as_numbers(column)
    present = numbers[~np.isnan(numbers)]
    different = len(np.unique(present))
    if words is not None and different > _FEW_VALUES and words.mean() <= _MOST_STRAY_WORDS:
        raise _not_a_number(column, words)
    slots = different <= _FEW_VALUES and cells.are_times(cells.distinct(column)[1])
    if words is not None or different <= 2 or slots:
        return "classification", None
    if (present != np.round(present)).any() or different > _DOUBTFUL_VALUES:
        return "regression", None
    few = different <= _FEW_VALUES and len(present) >= 2 * different
    chosen, other = ("classification", "regression") if few else ("regression", "classification")
    return chosen, (
        f"The target {column.name!r} has {different} whole-number values and is treated as {chosen}; "
        f"set the option problem to {other} if that is wrong."
    )


def as_column(y: Any, name: str) -> pd.Series:
    return pd.Series(y.array if isinstance(y, pd.Series) else np.asarray(y).ravel(), name=name)


@dataclass(frozen=True)
class ClassTarget:
    name: str
    classes: tuple[Label, ...]

    @classmethod
    def fit(cls, name: str, classes: Any) -> Self:
        if len(classes) > MOST_CLASSES:
            raise RelateError(
                f"The target {name!r} has {len(classes):,} classes and the limit is {MOST_CLASSES:,}; "
                "merge some, or use regression if it is a quantity."
            )
        return cls(name, tuple(cells.as_label(label) for label in classes))

    def encode(self, y: Any) -> np.ndarray:
        codes, values = cells.distinct(as_column(y, self.name))
        if (codes < 0).any():
            raise _has_gaps(self.name)
        positions = {label: i for i, label in enumerate(self.classes)}
        labels = [cells.as_label(value) for value in values]
        if unknown := [label for label in labels if label not in positions]:
            raise RelateError(
                f"The target {self.name!r} has {listing(unknown, 5)}, "
                f"but the model's classes are {listing(self.classes)}."
            )
        return np.array([positions[label] for label in labels], dtype=np.int64)[codes]


@dataclass(frozen=True)
class NumberTarget:
    """Standardised and never bent, so that the network's output is linear in the user's units."""

    name: str
    center: float
    scale: float
    #: Values beyond these are clipped for training. None where the training rows needed no clipping.
    bounds: tuple[float, float] | None

    @classmethod
    def fit(cls, name: str, y: Any) -> tuple[Self, list[str]]:
        values = numbers_of(y, name)
        low = np.quantile(values, _TAIL, method="higher")
        high = np.quantile(values, 1 - _TAIL, method="lower")
        margin = _FAR_OUT * (high - low)
        bounds = (float(low - margin), float(high + margin))
        far, notices = 0, []
        if high > low and len(values) >= _FEWEST_TO_CLIP:
            far = int(((values < bounds[0]) | (values > bounds[1])).sum())
        if far:
            values = values.clip(*bounds)
            notices.append(
                f"The target {name!r} is extremely far out in {far:,} of its rows, "
                f"which are clipped to the range {bounds[0]:.4g} to {bounds[1]:.4g} for training."
            )
        scale = float(values.std()) if values.min() < values.max() else 1.0
        return cls(name, float(values.mean()), scale, bounds if far else None), notices

    def encode(self, y: Any) -> np.ndarray:
        values = numbers_of(y, self.name)
        if self.bounds:
            values = values.clip(*self.bounds)
        scores = (values - self.center) / self.scale
        return scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE).astype(np.float32)


def numbers_of(y: Any, name: str) -> np.ndarray:
    column = as_column(y, name)
    numbers, words = cells.as_numbers(column)
    if words is not None:
        raise _not_a_number(column, words)
    if np.isnan(numbers).any():
        raise _has_gaps(name)
    return numbers


def _not_a_number(column: pd.Series, words: np.ndarray) -> RelateError:
    return RelateError(
        f"The target {column.name!r} holds {str(column[words].iloc[0])!r}, which is not a number; "
        "correct it, or set the option problem to classification."
    )


def _has_gaps(name: str) -> RelateError:
    return RelateError(f"The target {name!r} has missing values (NaN); leave those rows out.")
