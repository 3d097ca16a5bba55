"""Every structure at its defaults on every known graph: the table of docs/structures.md.

python -m benchmarks.structures --data FOLDER
"""

import functools
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.covariance import GraphicalLassoCV
from sklearn.preprocessing import scale

import relate
from benchmarks import datasets
from benchmarks.harness import Ledger, parser
from relate.testing import simulate
from relate_plugins import DGAP

#: Each graph, with the column that lds predicts.
TARGETS = {"chains": "x3", "sachs": "erk", "asia": "dysp", "child": "Disease", "alarm": "BP"}
STRUCTURES: dict[str, Any] = {
    **{
        name: name
        for name in ("full", "neighborhood", "glasso", "pc", "notears-mlp", "gran-dag", "screen", "dgap")
    },
    "dgap:screen=false": DGAP(screen=False),
    "dgap:acyclic=true": DGAP(acyclic=True),
    **{name: name for name in ("ges", "notears", "lds")},
}
#: These draw no random numbers, so on a fixed table a second seed would only repeat the first.
DETERMINISTIC = ("GraphicalLassoCV", "glasso", "neighborhood", "full", "pc", "ges", "notears", "screen")


def graphical_lasso(table: pd.DataFrame, logarithms: bool) -> np.ndarray:
    """scikit-learn's own choice of penalty. It needs numbers, so categories become their codes."""
    codes = table.apply(lambda cells: cells if cells.dtype.kind == "f" else pd.factorize(cells, sort=True)[0])
    precision = GraphicalLassoCV().fit(scale(np.log(codes) if logarithms else codes)).precision_
    return np.abs(precision - np.diag(precision.diagonal()))


def run(folder: Path, graph: str, structure: str, seed: int) -> dict[str, float]:
    if graph == "chains":
        case = simulate("chains", seed=seed)
        table, truth = case.X, case.directed.to_numpy()
    else:
        table, truth = datasets.known_graph(folder, graph)
    settings: dict[str, Any] = {"target": TARGETS[graph], "task": "pairwise"} if structure == "lds" else {}
    start = time.process_time()
    if structure == "GraphicalLassoCV":
        scores = graphical_lasso(table, logarithms=graph == "sachs")
        kept, truth = scores > 1e-8, datasets.moral(truth)
    else:
        learned = relate.learn_graph(table, STRUCTURES[structure], random_state=seed, **settings)
        scores, kept = learned.probabilities(), learned.adjacency()
        nodes = np.ix_(*[table.columns.get_indexer(learned.names)] * 2)
        truth = (truth if learned.directed else datasets.moral(truth))[nodes]
    seconds = time.process_time() - start
    return {
        **datasets.edge_scores(truth, kept)[["f1", "shd"]],
        "auc": datasets.pair_auc(truth, scores),
        "seconds": seconds,
    }


def markdown(results: pd.DataFrame) -> str:
    """A row for each structure and a column for each graph, with F1 / AUC / SHD / seconds in a cell."""
    means = results.groupby(["structure", "graph"]).mean()
    cells = means.apply(lambda m: f"{m.f1:.2f} / {m.auc:.2f} / {m.shd:.0f} / {m.seconds:.1f}", axis=1)
    table = cells.unstack().reindex(index=results["structure"].unique(), columns=TARGETS).fillna("")
    lines = [f"| Structure | {' | '.join(TARGETS)} |", "|---" * (1 + len(TARGETS)) + "|"]
    return "\n".join(lines + [f"| `{name}` | {' | '.join(row)} |" for name, row in table.iterrows()])


def main() -> None:
    ledger = Ledger("structures", parser(__doc__).parse_args())
    for structure in ("pc", "dgap"):  # so that no method's time includes an import
        relate.learn_graph(np.random.default_rng(0).normal(size=(50, 3)), structure, max_steps=20)
    for structure in ("GraphicalLassoCV", *STRUCTURES):
        for graph in TARGETS:
            once = graph != "chains" and structure in DETERMINISTIC
            for seed in ledger.seeds[:1] if once else ledger.seeds:
                ledger.measure(
                    functools.partial(run, ledger.data), graph=graph, structure=structure, seed=seed
                )
    print(markdown(ledger.table()))


if __name__ == "__main__":
    main()
