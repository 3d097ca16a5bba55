"""What shap and ablation share: a background, a budget, and the way into the tree engine."""

import contextlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from relate import Explainer, Predictor, RelateError, RelateWarning
from relate_plugins.explainers.budget import DEFAULT_ROWS, Budget, Counts
from relate_plugins.explainers.indices import Index
from relate_plugins.explainers.players import players_of, position
from relate_plugins.explainers.sampling import check_counts, explained_rows, progress_bar, sample_rows
from relate_plugins.explainers.trees.engine import TreeEngine, TreeValues
from relate_plugins.explainers.trees.ensemble import Unserved

#: The most rows of the user's own background that a row meets. More lower its noise, and leave fewer rows.
MOST_GIVEN_BACKGROUND = 100
#: A table with fewer rows is a poor background for itself.
FEW_ROWS = 30
#: A random model's noise shows only between a row's background rows, so a smaller pool is repeated.
LEAST_POOL_IF_RANDOM = 16

#: Rows before background: below so many rows a score varies more with the rows than with the background.
ENOUGH_ROWS = 32
#: The same in a report, whose verdicts need tighter means, and the counts past which it spends no more.
ENOUGH_REPORT_ROWS = 128
MOST_IN_A_REPORT = Counts(rows=DEFAULT_ROWS, background=32)
#: Where the user chose the background or the cost, so many rows are explained whatever they take.
LEAST_ROWS = 16
#: A very wide table may overdraw the default budget by this factor, to get between so many couples. It
#: trades a longer wait for scores that rest on more than a row or two.
OVERDRAFT = 8
LEAST_COUPLES, ENOUGH_COUPLES = 8, 64

#: The cells in one call of the model, and limits on its rows. More spread a call's overhead; fewer stay
#: in the processor's cache.
BATCH_CELLS = 2**19
LEAST_BATCH, MOST_BATCH = 1024, 32_768


class Generators(NamedTuple):
    """Separate streams, so that a change in one draw leaves the others as they were."""

    rows: np.random.Generator
    background: np.random.Generator
    other: np.random.Generator


def report_settings(evaluations: float, cost: float, least: Counts) -> dict[str, Any]:
    """``max_rows`` and ``max_background`` for a report on a black box."""
    return Budget(evaluations, MOST_IN_A_REPORT, ENOUGH_REPORT_ROWS).counts(cost, least).as_settings()


def pair_notes(wanted: np.ndarray | None) -> list[str]:
    """A note if only some pairs were measured."""
    if wanted is None or not len(wanted):
        return []
    return [f"Only {len(wanted):,} chosen pairs were measured."]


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

    def _tree_engine(self, model: Predictor) -> TreeEngine | None:
        """The exact engine, if the model has trees. Raises `Unserved` if they cannot be used."""
        return TreeEngine.of(model, players_of(model.names, self.column_groups))

    def _tree_report_counts(self, model: Predictor) -> Counts | None:
        """What a report can afford, if the model has trees that pass their check on the background."""
        with contextlib.suppress(Unserved):
            if self.background is not None and (engine := self._tree_engine(model)) is not None:
                return engine.report_counts(model.frame(self.background, "background"))
        return None

    def _tree_settings(self, model: Predictor, evaluations: float) -> dict[str, Any] | None:
        """The answer of ``within_budget`` for a model whose trees serve."""
        counts = self._tree_report_counts(model)
        if counts is None:
            return None
        # If the trees fail their check on other rows, the general engine cannot afford these counts.
        return counts.as_settings() | {"max_evaluations": int(evaluations)}

    def _by_leaves(
        self,
        engine: TreeEngine,
        data: pd.DataFrame,
        pool: pd.DataFrame,
        counts: Counts,
        wanted: np.ndarray | None,
        index: Index,
        generators: Generators,
        n_jobs: int | None = None,
    ) -> tuple[TreeValues, list[str]]:
        """Draw rows, and one background for them all, and value them exactly. Also notes on the draws."""
        positions, notes = explained_rows(data, counts.rows, generators.rows)
        rows = data.iloc[positions]
        background = pool.iloc[sample_rows(len(pool), counts.background, generators.background)]
        with progress_bar(self, len(rows)) as bar:
            found = engine.values(
                rows,
                background,
                wanted,
                index,
                pool_size=len(pool),
                rng=generators.other,
                n_jobs=n_jobs,
                report=bar.update,
            )
        return found, notes + self._background_notes(len(background), len(pool))

    def _background_notes(self, used: int, pool: int) -> list[str]:
        if used < pool:
            return [f"The background is {used:,} of {pool:,} rows, drawn at random."]
        if self.background is None:
            return [f"The background is the table's own {pool:,} rows; background= sets others."]
        return []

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

    def _wanted_counts(self, rows: int, pool_size: int, usual_background: int) -> Counts:
        """How many rows and background rows would be used if evaluations cost nothing."""
        default = usual_background if self.background is None else MOST_GIVEN_BACKGROUND
        return Counts(
            rows=min(rows, self.max_rows or DEFAULT_ROWS),
            background=min(pool_size, self.max_background or default),
        )

    def _budget(self, model: Predictor, wanted: Counts) -> Budget:
        """The user's cap on evaluations, or as many as usually take a few seconds."""
        evaluations = self.max_evaluations or int(model.budget())
        return Budget(evaluations, wanted, enough_rows=min(wanted.rows, ENOUGH_ROWS))

    def _affordable_counts(
        self,
        budget: Budget,
        cost: float,
        least_background: int,
        chosen_background: int,
        *,
        chose_cost: bool = False,
    ) -> Counts:
        """The counts for a method of this cost.

        The user's ``max_evaluations`` overrides everything. Without it, whatever the user chose overrides
        the default budget: a row then gets at least ``chosen_background`` couples.
        """
        couples = budget.couples(cost)
        if self.max_evaluations is not None:
            if not couples:
                raise RelateError(
                    f"One row needs {int(np.ceil(cost)):,} evaluations, more than max_evaluations="
                    f"{self.max_evaluations:,}; raise that, or measure fewer pairs with pairs=."
                )
        elif self.max_rows is not None:
            return budget.most
        elif chose_cost or self.background is not None or self.max_background is not None:
            least = budget.most.background if chose_cost else chosen_background
            return budget.counts(cost, least=Counts(LEAST_ROWS, least))
        else:
            overdrawn = min(OVERDRAFT * couples, ENOUGH_COUPLES)
            couples = max(couples, overdrawn, LEAST_COUPLES)
        # An error over rows takes two of them, so the background leaves room for a second.
        background = max(1, min(least_background, couples // 2))
        return budget.divide(couples, least=Counts(1, background))

    def _rows(
        self, data: pd.DataFrame, count: int, wanted: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[str]]:
        capped = self.max_evaluations is not None and count < wanted
        return explained_rows(data, count, rng, "max_evaluations" if capped else "max_rows")

    def _batch_size(self, model: Predictor) -> int:
        cells = len(model.names) * (1 if model.schema is None else model.schema.width)
        return self.batch_size or int(np.clip(BATCH_CELLS // cells, LEAST_BATCH, MOST_BATCH))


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
