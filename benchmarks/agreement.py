"""What chance alone earns: agreement between unrelated methods, and the deletion test of a random one."""

import functools

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import relate
from benchmarks import harness
from benchmarks.datasets import upper
from relate.reporting.analysis import deletion
from relate.reporting.analysis.edge_agreement import agree_on_edges
from relate.testing import simulate
from relate_plugins import Fixed
from relate_plugins.explainers.faithfulness import faithfulness, kept_pairs

COLUMNS = 20
METHODS = 6
#: The rates of false sentences rest on so many trials in each seed.
TRIALS = 10


def unrelated_methods(edges: int, seed: int) -> dict[str, float]:
    """Methods with independent uniform scores on a random graph's edges, and zero off it."""
    rng, names = np.random.default_rng([seed, edges]), [f"x{j}" for j in range(COLUMNS)]
    low, high = np.triu_indices(COLUMNS, 1)
    chosen = rng.choice(len(low), edges, replace=False)
    kept = np.zeros((COLUMNS, COLUMNS), dtype=bool)
    kept[low[chosen], high[chosen]] = kept[high[chosen], low[chosen]] = True
    graph = relate.Graph(names, kept[None], kept[None])

    def method() -> relate.EdgeScores:
        scores = np.triu(kept * rng.random(kept.shape))
        return relate.EdgeScores(names, scores, method="random", quantity="edge use")

    first, second = method(), method()
    trials = [agree_on_edges({str(k): method() for k in range(METHODS)}, graph) for _ in range(TRIALS)]
    return {
        "with_zeros": spearmanr(upper(first.matrix()), upper(second.matrix())).statistic,
        "correlation": relate.compare(first, second).correlation.iloc[0, 1],
        "among": relate.compare(first, second, among=graph).correlation.iloc[0, 1],
        "said_to_agree": np.mean([bool(trial.alike) for trial in trials]),
    }


@functools.cache
def fitted() -> tuple[relate.Predictor, pd.DataFrame]:
    """The default task on the true graph of the Gaussian classes."""
    case = simulate("gaussian", rows=3000)
    edges = [tuple(case.X.columns[ends]) for ends in np.argwhere(np.triu(case.dependence))]
    model = relate.RelateClassifier(Fixed(edges), max_steps=200, random_state=0).fit(case.X, case.y)
    return relate.Predictor(model, case.X), case.X[:32]


def random_method(scores: str, seed: int) -> dict[str, float]:
    """Scores that are drawn once for all rows, or afresh for each."""
    (model, rows), rng = fitted(), np.random.default_rng(seed)
    pairs, p_values = kept_pairs(model), []
    for _ in range(TRIALS):
        values = rng.random((len(rows), len(pairs)))
        if scores == "global":
            values[:] = values[0]
        p_values.append(faithfulness(model, rows, pairs, values, rng)["p_value"])
    return {"supported": np.mean(np.array(p_values) <= deletion.LEVEL)}


def main() -> None:
    ledger = harness.Ledger("agreement", harness.parser(__doc__, seeds=20).parse_args())
    for seed in ledger.seeds:
        for edges in (5, 10, 30):
            ledger.measure(unrelated_methods, edges=edges, seed=seed)
        for scores in ("global", "local"):
            ledger.measure(random_method, scores=scores, seed=seed)
    ledger.print_means(["edges"])
    ledger.print_means(["scores"])


if __name__ == "__main__":
    main()
