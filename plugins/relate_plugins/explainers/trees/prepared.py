"""A model's trees, read and checked once against a background, for rows that come later."""

import warnings

import joblib
import numba
import numpy as np
import pandas as pd

from relate import RelateError
from relate_plugins.explainers.indices import INDICES
from relate_plugins.explainers.sampling import chunks
from relate_plugins.explainers.trees import kernel
from relate_plugins.explainers.trees.checking import CheckedTrees, check_trees
from relate_plugins.explainers.trees.engine import TRIAL_ROWS, TreeEngine
from relate_plugins.explainers.trees.ensemble import Unserved
from relate_plugins.explainers.trees.game import TreeGame
from relate_plugins.explainers.trees.lookup import Lookup


class PreparedTrees:
    """Exact Shapley values against one background. Raises `Unserved` if the trees fail their check on it."""

    calls_model = False

    def __init__(
        self, engine: TreeEngine, background: pd.DataFrame, notes: list[str], n_jobs: int | None
    ) -> None:
        self._engine, self._background = engine, background
        self._n_jobs = n_jobs or numba.config.NUMBA_NUM_THREADS
        self._trees, self._game = self._checked(background.iloc[:TRIAL_ROWS])
        self._lookup = Lookup.of(self._game, self._trees.background)
        self._takes_array = self._reads_array_alike()

        # The check learns a feature's column from two rows that differ in it, and the outputs' scale from
        # two that differ in those. Where the background has no such rows, later ones must show it.
        cells = self._trees.background
        is_constant = _same(cells, cells[:, :1]).all(1)
        knows_scale = np.ptp(engine.model.outputs(background), axis=0).any()
        self._untraced = np.flatnonzero(is_constant) if knows_scale else np.arange(len(cells))

        self.players = engine.players.members(engine.model.names)
        self.base_values = self._trees.base
        self.notes = notes

    def contributions(self, rows: pd.DataFrame, output: int) -> np.ndarray:
        """``[rows, players]``."""
        try:
            cells = self._cells(rows)
            values = self._in_blocks(self._game, self._lookup, cells, output)
            if len(self._untraced):
                as_in_background = _same(cells[self._untraced], self._trees.background[self._untraced, :1])
                if len(others := np.flatnonzero(~as_in_background.all(0))):
                    trees, game = self._checked(rows.iloc[others])
                    values[others] = self._in_blocks(game, None, trees.rows, output)
        except Unserved as reason:
            raise RelateError(f"The exact engine for trees cannot serve these rows: {reason}.") from reason
        return values

    def _checked(self, rows: pd.DataFrame) -> tuple[CheckedTrees, TreeGame]:
        engine, no_pairs = self._engine, np.zeros((0, 2), int)
        trees = check_trees(engine.model, engine.ensemble, rows, self._background)
        return trees, TreeGame.of(trees, engine.players.of_column, no_pairs, INDICES["shapley"])

    def _cells(self, rows: pd.DataFrame) -> np.ndarray:
        """``[features, rows]``, as the trees see them."""
        model, ensemble = self._engine.model, self._engine.ensemble
        inputs = rows.to_numpy(float) if self._takes_array else model.transform(rows)
        return np.asarray(ensemble.cells(inputs, ensemble.features), float).T

    def _reads_array_alike(self) -> bool:
        """Whether a plain array gives the same cells. For one row, pandas takes longer than the trees do."""
        ensemble = self._engine.ensemble
        is_plain = all(
            isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in self._background.dtypes
        )
        if self._engine.model.steps or not is_plain:
            return False
        with warnings.catch_warnings(record=True, action="always") as complaints:  # that names are missing
            try:
                cells = ensemble.cells(self._background.to_numpy(float), ensemble.features)
            except Exception:  # the libraries share no class of error
                return False
        return not complaints and bool(_same(cells.T, self._trees.background).all())

    def _in_blocks(self, game: TreeGame, lookup: Lookup | None, cells: np.ndarray, output: int) -> np.ndarray:
        def value(block: np.ndarray) -> np.ndarray:
            if lookup is not None:
                return lookup.values(block, output)
            return game.values(block, np.full(block.shape[1], output), self._trees.background)

        if cells.shape[1] <= kernel.MOST_ROWS:
            return value(cells)
        jobs = (joblib.delayed(value)(cells[:, block]) for block in chunks(cells.shape[1], kernel.MOST_ROWS))
        return np.vstack(joblib.Parallel(self._n_jobs, backend="threading")(jobs))


def _same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Like ``==``, but two missing cells are the same."""
    return (first == second) | (np.isnan(first) & np.isnan(second))
