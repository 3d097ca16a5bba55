"""Choosing rows within a cap on model evaluations, and saying so."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from tqdm.auto import tqdm

from relate import Explainer, Predictor, RelateError, RelateWarning
from relate_plugins.explainers.players import is_whole, position

DEFAULT_ROWS = 200
MOST_GIVEN_BACKGROUND = 100
MOST_REPORT_BACKGROUND = 32
#: A table with fewer rows is a poor background for itself.
FEW_ROWS = 30


def check_counts(explainer: Explainer, *names: str, optional: bool = True) -> None:
    """Check that settings are positive whole numbers, and the settings that all explainers have."""
    for name in names:
        value = getattr(explainer, name)
        if not (value is None and optional) and not (is_whole(value) and value >= 1):
            raise RelateError(f"{name} must be a positive whole number, not {value!r}.")
    seed = explainer.random_state
    if seed is not None and not (is_whole(seed) and seed >= 0):
        raise RelateError(f"random_state must be None or a whole number from 0 up, not {seed!r}.")


def sample_rows(count: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """At most so many positions, in order."""
    return np.arange(count) if count <= most else np.sort(rng.choice(count, most, replace=False))


def explained_rows(
    data: pd.DataFrame, most: int, rng: np.random.Generator, raise_by: str = "max_rows"
) -> tuple[np.ndarray, list[str]]:
    """The positions of the rows to explain, and a note if they are not all."""
    note = f"{most:,} of the {len(data):,} rows, drawn at random, were explained; {raise_by} raises that."
    return sample_rows(len(data), most, rng), [note] if most < len(data) else []


def randomness_notes(model: Predictor, data: pd.DataFrame) -> list[str]:
    """A note if the model answers differently when it is asked twice about the same rows."""
    first, second = (model.outputs(data.iloc[:8]) for _ in range(2))
    # Sums that are shared among threads, or on a GPU, differ in their last digits.
    if np.abs(first - second).max() <= 1e-6 * np.abs(first).max() + 1e-4 * np.ptp(first, axis=0).max():
        return []
    return [
        f"The model is random: asked twice about the same rows, its answers differ by about "
        f"{np.abs(first - second).mean():.2g}. The scores allow for that noise; single rows' values carry it."
    ]


def chunks(count: int, size: int) -> Iterator[slice]:
    size = max(1, size)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def progress_bar(explainer: Explainer, total: int) -> tqdm:
    automatic = explainer.progress == "auto"
    return tqdm(
        total=total,
        desc=explainer.name,
        unit_scale=True,
        leave=False,
        delay=1 if automatic else 0,
        disable=None if automatic else not explainer.progress,
    )


@dataclass(frozen=True)
class BackgroundExplainer(Explainer):
    """The settings of a method that fills a row's absent cells from background rows."""

    background: Any = field(default=None, kw_only=True, repr=False)
    pairs: Sequence[Sequence[Any]] | pd.DataFrame | None = field(default=None, kw_only=True)
    column_groups: Mapping[str, Sequence[Any]] | None = field(default=None, kw_only=True)
    max_rows: int | None = field(default=None, kw_only=True)
    max_background: int | None = field(default=None, kw_only=True)
    max_evaluations: int | None = field(default=None, kw_only=True)
    batch_size: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        check_counts(self, "max_rows", "max_background", "max_evaluations", "batch_size")

    def _pool(self, model: Predictor, data: pd.DataFrame) -> pd.DataFrame:
        """The rows that the background is drawn from."""
        if self.background is not None:
            return _with_categories_of(data, model.frame(self.background, "background"))
        if len(data) < 2:
            raise RelateError(
                "One row cannot be its own background; pass rows to compare it with as background=."
            )
        if len(data) < FEW_ROWS:
            warnings.warn(
                f"These {len(data)} rows are their own background, so each is compared only with the others, "
                "and a column in which they agree gets nothing; pass typical rows as background=.",
                RelateWarning,
                stacklevel=4,
            )
        return data

    def _wanted_pairs(self, names: Sequence[str]) -> np.ndarray | None:
        """``[pairs, 2]`` positions, the lower first; None for all."""
        if self.pairs is None:
            return None
        listed: Any = (
            self.pairs.iloc[:, :2].to_numpy() if isinstance(self.pairs, pd.DataFrame) else self.pairs
        )
        found = []
        for pair in listed if np.iterable(listed) else [listed]:
            ends = [position(column, names, "pairs") for column in pair] if np.ndim(pair) == 1 else []
            if len(ends) != 2 or ends[0] == ends[1]:
                raise RelateError(f"pairs must be a list of pairs of different columns, but holds {pair!r}.")
            found.append(sorted(ends))
        if not found:
            raise RelateError("pairs is empty; name at least one pair, or leave it out to measure all.")
        return np.unique(found, axis=0)

    def _wanted_counts(self, data: pd.DataFrame, pool: pd.DataFrame, usual: int) -> tuple[int, int]:
        """How many rows and background rows would be used if evaluations cost nothing."""
        most = self.max_background or (usual if self.background is None else MOST_GIVEN_BACKGROUND)
        return min(len(data), self.max_rows or DEFAULT_ROWS), min(len(pool), most)

    def _allowance(self, model: Predictor) -> int:
        """The cap on evaluations, or as many as usually take a few seconds."""
        return self.max_evaluations or int(model.budget())

    def _affordable_counts(
        self,
        model: Predictor,
        wanted: tuple[int, int],
        cost: float,
        least_background: int,
        *,
        firm: bool = False,
    ) -> tuple[int, int]:
        """Rows and background rows, where one row against one background row costs ``cost`` evaluations.

        The user's cap overrides everything. Without one, what the user asked for overrides the usual
        allowance, and ``firm`` says that they chose the cost.
        """
        rows, background = wanted
        couples = int(self._allowance(model) // max(cost, 1))
        if self.max_evaluations is None:
            if self.max_rows is not None:
                return wanted
            if firm or self.background is not None or self.max_background is not None:
                return _split(couples, (16, background), wanted, 1)
            couples = max(couples, min(64, 8 * couples), 8)
        elif not couples:
            raise RelateError(
                f"One row needs {int(np.ceil(cost)):,} evaluations, more than max_evaluations="
                f"{self.max_evaluations:,}; raise that, or measure fewer pairs with pairs=."
            )
        return _split(couples, (0, max(min(least_background, couples // 2), 1)), wanted, min(rows, 32))

    def _rows(
        self, data: pd.DataFrame, count: int, wanted: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[str]]:
        capped = self.max_evaluations is not None and count < wanted
        return explained_rows(data, count, rng, "max_evaluations" if capped else "max_rows")

    def _batch_size(self, model: Predictor) -> int:
        cells = len(model.names) * (1 if model.schema is None else model.schema.width)
        return self.batch_size or int(np.clip(2**19 // cells, 1024, 32_768))


def _with_categories_of(data: pd.DataFrame, pool: pd.DataFrame) -> pd.DataFrame:
    """The pool with the table's categories, as mixed rows have them. Its own new ones go last."""
    pool = pool.copy(deep=False)
    for name, dtype in data.dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            cells = pool[name].astype(object)
            new = pd.Index(cells.dropna().unique().tolist()).difference(dtype.categories, sort=False)
            if is_numeric_dtype(new) and len(new) and dtype.categories.inferred_type == "string":
                raise RelateError(
                    f"Column {name!r} holds numbers in the background, and categories such as "
                    f"{dtype.categories[0]!r} in the rows; give the background the rows' categories."
                )
            categories = dtype.categories.append(new) if len(new) else dtype.categories
            pool[name] = pd.Categorical(cells, categories, dtype.ordered)
    return pool


def report_settings(evaluations: float, cost: float, least: tuple[int, int]) -> dict[str, Any]:
    """The counts of rows and background rows for a report, whose means need many rows."""
    couples = int(evaluations / max(cost, 1))
    rows, background = _split(couples, least, (DEFAULT_ROWS, MOST_REPORT_BACKGROUND), 128)
    return {"max_rows": rows, "max_background": background}


def _split(couples: int, least: tuple[int, int], most: tuple[int, int], enough_rows: int) -> tuple[int, int]:
    """Rows and background rows that make so many couples. The background grows once there are enough rows."""
    background = min(most[1], max(least[1], couples // enough_rows))
    return min(most[0], max(least[0], couples // background)), background
