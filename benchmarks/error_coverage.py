"""How often a report's interaction, give or take two errors, covers the value of a far larger run.

The table is that of the planted verdicts, with eight columns, or with 24, which makes the report screen.
The black box is a function that calls boosted trees, whose exact values on the whole table are the truth.
For our own model the truth is 2,000 rows, each against 256 background rows.
"""

import functools

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

import relate
from benchmarks import harness
from benchmarks.datasets import numbered

ROWS = 2000


@functools.cache
def case(model: str, columns: int) -> tuple[object, pd.DataFrame, pd.Series]:
    """The model, the table, and each pair's interaction as a share of the output's spread."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(ROWS, columns))
    x[:, [1, 3]] = 0.6 * x[:, [0, 2]] + 0.8 * x[:, [1, 3]]
    y = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3] ** 2 + x[:, 4] * x[:, 5] + x[:, 6] + x[:, 7]
    X, y = numbered(x), y + 0.3 * rng.normal(size=ROWS)
    if model == "own":
        fitted = shown = relate.RelateRegressor(random_state=0, progress=False).fit(X, y)
    else:
        fitted = LGBMRegressor(n_estimators=15, learning_rate=0.4, n_jobs=1, verbose=-1).fit(X, y)
        shown = functools.partial(fitted.booster_.predict, num_threads=1)
    truth = relate.explain(fitted, X, max_rows=ROWS, max_background=256 if model == "own" else ROWS)
    return shown, X, truth.pairs().set_index(["source", "target"])["score"] / fitted.predict(X).std()


def run(model: str, columns: int, seed: int) -> dict[str, float]:
    shown, X, truth = case(model, columns)
    methods = ["ablation", "shap"] if columns > 20 else ["shap"]
    report = relate.report(shown, X, methods=methods, graph=relate.learn_graph(X, "full"), random_state=seed)
    pairs = report.pairs.set_index(["source", "target"]).join(truth.rename("truth"))
    pairs = pairs.query("truth > 0.01")
    return {
        "pairs": len(pairs),
        "covered": ((pairs["interaction"] - pairs["truth"]).abs() <= 2 * pairs["interaction_stderr"]).mean(),
        "of_truth": (pairs["interaction"] / pairs["truth"]).median(),
        "error_of_truth": (pairs["interaction_stderr"] / pairs["truth"]).median(),
    }


def main() -> None:
    ledger = harness.Ledger("error_coverage", harness.parser(__doc__, seeds=20).parse_args())
    for model, columns in (("black box", 8), ("own", 8), ("black box", 24)):
        for seed in ledger.seeds:
            ledger.measure(run, model=model, columns=columns, seed=seed)
    ledger.print_means(["model", "columns"])


if __name__ == "__main__":
    main()
