"""Whether a fitted model uses its graph."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier

from relate.data.target import read_target, rows_with_target
from relate.errors import RelateWarning, warn
from relate.model.band import Band
from relate.results.metrics import prediction_scores
from relate.runtime.nesting import larger_work

#: The random graphs whose scores are averaged. More steady the mean, and each costs a prediction.
SHUFFLES = 5


@larger_work()
def check_graph(model: Any, X: Any, y: Any, refit_on: tuple[Any, Any] | None) -> pd.DataFrame:
    """An ablation of the graph: scores on it, on none and on random ones. See the estimators' method."""
    target = read_target(y, gaps=True)
    known, notices = rows_with_target(target)
    for notice in notices:
        warn(notice)

    def scores(variant: Any) -> dict[str, float]:
        if is_classifier(variant):
            chances = variant.predict_proba(X)[known]
            return prediction_scores(target[known], probabilities=chances, classes=variant.classes_)
        return prediction_scores(target[known], values=variant.predict(X)[known])

    table = {"learned": scores(model)}
    kept = model.graph_.adjacency().to_numpy()
    rng = np.random.default_rng(model.seed_)
    with warnings.catch_warnings():  # the same rows would give the same notices again
        warnings.simplefilter("ignore", RelateWarning)
        table["deleted"] = scores(model.with_graph(np.zeros_like(kept)))
        shuffled = [scores(model.with_graph(_shuffled(kept, rng))) for _ in range(SHUFFLES)]
        table["shuffled"] = pd.DataFrame(shuffled).mean().to_dict()
        if refit_on is not None:
            plain = clone(model).set_params(structure=Band(0), random_state=model.seed_)
            plain.set_params(stability=0, checkpoint=None)
            table["refitted without graph"] = scores(plain.fit(*refit_on))
    return pd.DataFrame(table).T.rename_axis("graph")


def _shuffled(kept: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Move each pair's edges, in both directions together, to a random pair."""
    i, j = np.triu_indices(len(kept), 1)
    order = rng.permutation(len(i))
    moved = np.zeros_like(kept)
    moved[i, j] = kept[i, j][order]
    moved[j, i] = kept[j, i][order]
    return moved
