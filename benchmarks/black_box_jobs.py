"""The jobs of `black_box`, which either release can run: `python -P black_box_jobs.py FILE`.

The file holds a job's name and arguments, and is overwritten with its result.
"""

import sys
import time
import warnings
from typing import Any

import joblib
import numpy as np
import pandas as pd

import relate


class Probability:
    """A classifier as a black box, which counts the rows that it is asked about."""

    def __init__(self, model: Any) -> None:
        self._model, self.calls = model, 0

    def __call__(self, rows: pd.DataFrame | np.ndarray) -> np.ndarray:
        self.calls += len(rows)
        return self._model.predict_proba(pd.DataFrame(rows, columns=self._model.feature_names_in_))[:, 1]


def explain(model: Any, rows: pd.DataFrame, variants: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The values and the calls of the model, for each variant of the settings."""
    results = []
    for settings in variants:
        function = Probability(model)
        scores = relate.explain(function, rows, **settings)
        assert scores.rows.equals(rows.index)
        found = {
            "calls": function.calls,
            "contributions": scores.contributions(),
            "pairs": scores.local_pairs(),
        }
        if hasattr(scores, "contributions_stderr"):
            found["stderr"] = scores.contributions_stderr()
        results.append(found)
    return results


def timed_report(model: Any, X: pd.DataFrame, y: pd.Series, seed: int) -> float:
    """The CPU seconds of a default report on the estimator."""
    start = time.process_time()
    relate.report(model, X, y, held_out=True, random_state=seed)
    return time.process_time() - start


def report_figures(model: Any, X: pd.DataFrame, seed: int) -> dict[str, Any]:
    """What a report says of the black box. The graph and the other methods play no part in these figures."""
    function = Probability(model)
    graph = relate.learn_graph(X.head(100), "full")
    report = relate.report(function, X, methods=["shap", "ablation"], graph=graph, random_state=seed)
    pairs = report.pairs.set_index(["source", "target"])
    return {
        "calls": function.calls,
        "importance": report.columns.set_index("column")["importance"],
        "interaction": pairs["interaction"],
        "interaction_stderr": pairs["interaction_stderr"],
        "rows": np.array([report.row(label).iloc[1:] for label in X.index[:5]]),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    name, arguments = joblib.load(sys.argv[1])
    joblib.dump(globals()[name](*arguments), sys.argv[1])
