"""How often two of a report's sentences on interactions are said, where they are true and where not.

logarithm: "the pairs vanish in the logarithm", on 1,000 rows of a positive target. It is true of `product`.
as-well: "a model with no interactions does as well", of a model that is the true function, on 100 or 500 rows
beside 1,000 training rows. It is false where the additive model's `excess` loss, on 20,000 more rows, is
over 1%.
"""

import itertools
from collections.abc import Callable

import numpy as np
import pandas as pd

import relate
from benchmarks import harness
from relate.data.table import Table
from relate.inference.baselines import predict_baselines
from relate.inference.interactions.log_scale import count_vanishing
from relate.inference.interactions.results import Interactions
from relate.stats.families import Gaussian, Response
from relate_plugins import SHAP, Fixed

ROWS, FRESH_ROWS = 1000, 20_000
#: From standard normal columns and noise to the target.
TARGETS: dict[str, Callable[[pd.DataFrame, np.ndarray], pd.Series]] = {
    "product": lambda X, e: np.exp(0.4 * (X.a + X.b + X.c) + 0.2 * e),
    "product plus sum": lambda X, e: (
        np.exp(0.4 * (X.a + X.b)) + np.exp(0.4 * X.c) + np.exp(0.4 * X.d + 0.2 * e)
    ),
    "pair in the logarithm": lambda X, e: np.exp(0.4 * (X.a + X.b) + 0.1 * X.a * X.b + 0.2 * e),
    "pair, far from 0": lambda X, e: 50 + 0.3 * X.a * X.b + X.c + e,
    "pair, just above 0": lambda X, e: (y := 0.3 * X.a * X.b + X.c + e) - y.min() + 0.001,
}


def normal_table(rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    values = np.random.default_rng(seed).standard_normal((rows, 6))
    return pd.DataFrame(values[:, :5], columns=[*"abcde"]), values[:, 5]


def logarithm(part: str, target: str, seed: int) -> dict[str, float]:
    X, noise = normal_table(ROWS, seed)
    y = TARGETS[target](X, noise)
    found = Interactions.find(Table.read(X, y), Response.of(Gaussian(), y.to_numpy()))
    pairs = len(found.search.confirmed)
    return {"pairs": pairs, "said": 2 * count_vanishing(found) > pairs}


def as_well(part: str, weight: float, rows: int, seed: int) -> dict[str, float]:
    def truth(X: pd.DataFrame) -> np.ndarray:
        return np.asarray(X.a + X.b + weight * X.c * X.d)

    X, noise = normal_table(ROWS + rows + FRESH_ROWS, seed)
    y = pd.Series(truth(X) + noise)
    train, test, fresh = slice(ROWS), slice(ROWS, ROWS + rows), slice(ROWS + rows, None)
    # Neither the graph nor the number of explained rows plays a part in the sentence.
    options = {"methods": [SHAP(max_rows=8)], "graph": relate.learn_graph(X[:50], Fixed())}
    report = relate.report(truth, X[test], y[test], held_out=True, train=(X[train], y[train]), **options)
    said = any("A model with no interactions does" in str(finding) for finding in report.findings)

    response = Response.of(Gaussian(), y[train].to_numpy())
    additive = predict_baselines(Table.read(X[train], y[train]), response, X[fresh], seed)["additive"]
    excess = np.linalg.norm(additive[:, 0] - y[fresh]) / np.linalg.norm(noise[fresh]) - 1
    return {"said": said, "excess": excess, "said_and_false": said and excess > 0.01}


def main() -> None:
    ledger = harness.Ledger("pair_sentences", harness.parser(__doc__, seeds=20).parse_args())
    for seed in ledger.seeds:
        for target in TARGETS:
            ledger.measure(logarithm, part="logarithm", target=target, seed=seed)
        for weight, rows in itertools.product((0.05, 0.2, 0.35), (100, 500)):
            ledger.measure(as_well, part="as-well", weight=weight, rows=rows, seed=seed)
    ledger.print_means(["target"], part="logarithm")
    ledger.print_means(["weight", "rows"], part="as-well")


if __name__ == "__main__":
    main()
