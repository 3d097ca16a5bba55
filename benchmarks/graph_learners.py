"""What dGAP's networks add to the screen: both, and the paper's dGAP, on every graph benchmark.

A table with no edge counts a run as false if two of its columns in question are joined. The paper's dGAP is
slow, so --paper-seeds gives it fewer.
"""

import functools
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import relate
from benchmarks import datasets, harness
from benchmarks.tables import split
from relate.testing import simulate
from relate.testing.simulations.hard_graphs import UNRELATED
from relate_plugins import DGAP

LEARNERS: dict[str, dict[str, Any]] = {
    "screen": {"structure": "screen"},
    "default": {},
    "paper": {"structure": DGAP(fixed_penalty=0.001), "max_steps": 2000},
}
NO_EDGE = ("product", "ratio", "maximum", "zeros", "50-categories", "200-categories", "panel", "wild")
SHUFFLED = ("heart", "housing")
PLANTED = ("joint-parents", "parity", "chains")
#: Each is one table, on which only the paper's dGAP depends on the seed.
KNOWN = ("sachs", "asia", "child", "alarm")


def learned(X: pd.DataFrame, learner: str, seed: int) -> tuple[pd.DataFrame, float]:
    start = time.process_time()
    graph = relate.learn_graph(X, random_state=seed, **LEARNERS[learner])
    return graph.adjacency(), time.process_time() - start


def no_edge(folder: Path, table: str, learner: str, seed: int) -> dict[str, float]:
    if table in SHUFFLED:
        X = simulate("no-edge-real", seed=seed, table=split(folder, table, seed)[0]).X
        in_question = list(X)
    else:
        X, in_question = simulate(f"no-edge-{table}", seed=seed).X, list(UNRELATED)
    kept, seconds = learned(X, learner, seed)
    return {"false_run": float(kept.loc[in_question, in_question].any(axis=None)), "seconds": seconds}


def real_formula(folder: Path, table: str, learner: str, seed: int) -> dict[str, float]:
    """2,000 rows of housing, and the product or the ratio of two of its columns, drawn at random.

    Given those two, the new column tells nothing, so its edge to any other is false.
    """
    rng = np.random.default_rng(seed)
    X = split(folder, "housing", seed)[0].sample(2000, random_state=seed)
    first, second = rng.choice(X.columns, 2, replace=False)
    kept, seconds = learned(X.assign(z=X[first] * X[second] ** rng.choice([1.0, -1.0])), learner, seed)
    return {"false_run": float(kept["z"].drop([first, second]).any()), "seconds": seconds}


def with_truth(folder: Path, table: str, learner: str, seed: int) -> dict[str, float]:
    if table in KNOWN:
        X, directed = datasets.known_graph(folder, table)
        truth = datasets.moral(directed)
    else:
        case = simulate(table, seed=seed)
        X, truth = case.X, np.asarray(case.dependence)
    kept, seconds = learned(X, learner, seed)
    return {**datasets.edge_scores(truth, kept)[["precision", "f1"]], "seconds": seconds}


def triple_product(table: str, learner: str, seed: int) -> dict[str, float]:
    case = simulate(table, 7000, seed)
    X, y = case.X[5000:], case.y[5000:]
    model = relate.RelateRegressor(random_state=seed, **LEARNERS[learner]).fit(case.X[:5000], case.y[:5000])
    return {
        "f1": datasets.edge_scores(case.interaction, model.graph_.adjacency())["f1"],
        "r2": model.score(X, y),
        "true_r2": 1 - np.mean((y - case.function(X.to_numpy())) ** 2) / np.var(y),
    }


def main() -> None:
    options = harness.parser(__doc__, seeds=20)
    options.add_argument("--paper-seeds", type=int, default=1)
    ledger = harness.Ledger("graph_learners", options.parse_args())
    relate.learn_graph(np.random.default_rng(0).normal(size=(50, 3)))  # so that no time includes an import
    for learner in LEARNERS:
        seeds = ledger.seeds[: ledger.options.paper_seeds] if learner == "paper" else ledger.seeds
        for table in (*NO_EDGE, *SHUFFLED, *PLANTED, *KNOWN):
            run = functools.partial(with_truth if table in (*PLANTED, *KNOWN) else no_edge, ledger.data)
            for seed in seeds[:5] if table in KNOWN else seeds:
                ledger.measure(run, table=table, learner=learner, seed=seed)
        run = functools.partial(real_formula, ledger.data)
        for seed in seeds:
            ledger.measure(run, table="housing with a formula", learner=learner, seed=seed)
        for seed in seeds[:5]:
            ledger.measure(triple_product, table="triple-product", learner=learner, seed=seed)
    ledger.print_means(["table", "learner"])


if __name__ == "__main__":
    main()
