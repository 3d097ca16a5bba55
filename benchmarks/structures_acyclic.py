"""The acyclic learners beside gCastle's, each at its defaults, on the same simulated rows.

python -m benchmarks.structures_acyclic
"""

import contextlib
import io
import logging
import time

import numpy as np
import pandas as pd
import torch

import relate
from benchmarks.datasets import edge_scores
from benchmarks.harness import Ledger, parser
from relate.testing import simulate

GRAPHS = {"linear": 20, "nonlinear": 10}  # nodes, with twice as many edges
PEERS = {"notears": "Notears", "notears-mlp": "NotearsNonlinear", "gran-dag": "GraNDAG"}


def gcastle(method: str, table: pd.DataFrame, seed: int) -> tuple[np.ndarray, float]:
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            import castle.algorithms

            logging.disable(logging.INFO)
            torch.set_default_dtype(torch.float64)  # gCastle sets this on import, and counts on it
            torch.manual_seed(seed)
            settings = {"input_dim": table.shape[1], "random_seed": seed} if method == "gran-dag" else {}
            learner, start = getattr(castle.algorithms, PEERS[method])(**settings), time.process_time()
            learner.learn(table.to_numpy(copy=True))
            return np.asarray(learner.causal_matrix) > 0, time.process_time() - start
    finally:
        torch.set_default_dtype(torch.float32)


def run(graph: str, method: str, units: str, library: str, seed: int) -> dict[str, float]:
    case = simulate(f"{graph}-dag", seed=seed, columns=GRAPHS[graph])
    table = case.X
    if units == "standardised":
        table = (table - table.mean()) / table.std(ddof=0)
    if library == "gcastle":
        kept, seconds = gcastle(method, table, seed)
    else:
        structure = relate.Registry().get("structure", method)(standardize=False)
        start = time.process_time()
        kept = relate.learn_graph(table, structure, random_state=seed).adjacency().to_numpy()
        seconds = time.process_time() - start
    return {"shd": edge_scores(case.directed, kept)["shd"], "edges": int(kept.sum()), "seconds": seconds}


def main() -> None:
    ledger = Ledger("structures_acyclic", parser(__doc__).parse_args())
    for seed in ledger.seeds:
        for graph in GRAPHS:
            for method in PEERS:
                for units in ("raw", "standardised"):
                    for library in ("relate", "gcastle"):
                        ledger.measure(
                            run, graph=graph, method=method, units=units, library=library, seed=seed
                        )
    keys = ["graph", "method", "units"]
    ledger.print_means([*keys, "library"])
    both = ledger.table().pivot(index=[*keys, "seed"], columns="library", values="shd").dropna()
    if both.shape[1] == 2:
        means = both.groupby(keys).mean().assign(seeds=both.groupby(keys).size())
        print(means.assign(within=means["relate"] <= 1.1 * means["gcastle"] + 1).round(1).to_string())


if __name__ == "__main__":
    main()
