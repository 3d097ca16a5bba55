"""The shap explainer's engines for `relate.RowExplainer`, which give what ``explain`` gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relate import Predictor, RelateError
from relate_plugins.explainers.players import players_of
from relate_plugins.explainers.sampling import randomness_notes, sample_rows
from relate_plugins.explainers.shapley.planning import is_exact
from relate_plugins.explainers.shapley.sampler import Sampler
from relate_plugins.explainers.trees.engine import TreeEngine
from relate_plugins.explainers.trees.ensemble import Unserved


@dataclass(frozen=True)
class PreparedSampler:
    """A black box's contributions. A row's draws are seeded by its own cells."""

    sampler: Sampler
    players: dict[str, list[str]]
    notes: list[str]
    n_jobs: int | None
    calls_model: bool = True

    @property
    def base_values(self) -> np.ndarray:
        return self.sampler.base

    def contributions(self, rows: pd.DataFrame, output: int) -> np.ndarray:
        return self.sampler.values(rows, self.n_jobs).values


def prepare(explainer: Any, model: Predictor, pool: pd.DataFrame) -> Any:
    """The exact engine if the model's trees can serve, and else the sampler. ``explainer`` is a `SHAP`."""
    if explainer.engine == "tree":
        raise RelateError("engine='tree' takes no background, and so cannot be prepared; leave it out.")
    if explainer.background is not None:
        raise RelateError("The explainer has a background of its own; give the background only once.")
    explainer, notes = explainer.replace(background=pool), []
    try:
        if (engine := explainer._tree_engine(model)) is not None:
            return _prepare_trees(explainer, engine, pool)
    except Unserved as reason:
        notes.append(
            f"The exact engine for trees cannot serve this model: {reason}. The general engine does."
        )
    return _prepare_sampler(explainer, model, pool, notes)


def _prepare_trees(explainer: Any, engine: TreeEngine, pool: pd.DataFrame) -> Any:
    from relate_plugins.explainers.trees.prepared import PreparedTrees  # it imports numba, which is slow

    most = explainer.max_background or engine.usual_counts(0, with_pairs=False).background
    background = pool.iloc[sample_rows(len(pool), most, explainer._generators().background)]
    notes = explainer._background_notes(len(background), len(pool))
    return PreparedTrees(engine, background, notes, explainer.n_jobs)


def _prepare_sampler(
    explainer: Any, model: Predictor, pool: pd.DataFrame, notes: list[str]
) -> PreparedSampler:
    sampler = explainer._contribution_sampler(model, pool)
    draws, size = sampler.draws, len(sampler.background)
    notes = [*notes, *explainer._background_notes(size, len(pool)), *randomness_notes(model, pool)]
    if draws.background < size or not is_exact(sampler.steps):
        notes.append(
            f"The values are estimates: each row has {draws.total:,} draws, against {draws.background:,} of "
            "the background's rows."
        )
    players = players_of(model.names, explainer.column_groups).members(model.names)
    return PreparedSampler(sampler, players, notes, explainer.n_jobs)
