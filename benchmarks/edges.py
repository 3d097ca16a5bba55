"""Do the default graph's edges and figures mean what they say? Noise, related rows, sorting and seeds.

python -m benchmarks.edges --data FOLDER
"""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

import relate
from benchmarks import datasets, harness
from benchmarks.datasets import upper
from benchmarks.graphs import noise_table
from relate.testing import simulate

NULL_TABLES = 100


def null_tables(part: str, rows: int, columns: str, seed: int) -> dict[str, float]:
    """With ``full``, every pair gets a q-value, which is the hardest case."""
    found = {"screen": 0, "full": 0}
    for number in range(NULL_TABLES):
        X = noise_table(np.random.default_rng([seed, rows, number]), rows, columns)
        for structure in found:
            found[structure] += (relate.learn_graph(X, structure).edges()["q_value"] < 0.05).any()
    return {f"{structure}_tables_with_q_under_5%": count for structure, count in found.items()}


def correlation(part: str, r: float, seed: int) -> dict[str, float]:
    X = datasets.numbered(np.random.default_rng([seed, round(100 * r)]).standard_normal((5000, 6)))
    X["x2"] = r * X.x1 + (1 - r * r) ** 0.5 * X.x2
    edge = relate.learn_graph(X, random_state=seed).edges().iloc[0]
    error = edge.dependence / -np.log(1 - r * r) - 1
    return {"relative_error": error, "its_size": abs(error), "association": edge.association}


def planted(part: str, case: str, seed: int) -> dict[str, float]:
    simulation = simulate(case, seed=seed)
    assert simulation.dependence is not None
    graph = relate.learn_graph(simulation.X, random_state=seed)
    kept, truth = upper(graph.adjacency()), upper(simulation.dependence)
    return {"false_share": kept[~truth].mean(), "found": kept[truth].mean() if truth.any() else np.nan}


def sorting(folder: Path, part: str, table: str, seed: int) -> dict[str, float]:
    if table == "vehicle":
        rows = pd.read_csv(folder / "vehicle.csv").sample(frac=1, random_state=seed)
        tables = [order.drop(columns="vehicle") for order in (rows, rows.sort_values("vehicle"))]
    else:
        rows = simulate("verdicts", seed=seed).X
        tables = [rows, rows.sort_values("x1")]
    first, second = (upper(relate.learn_graph(X, random_state=seed).adjacency()) for X in tables)
    return {"edges": first.sum(), "changed": (first != second).sum()}


def main() -> None:
    ledger = harness.Ledger("edges", harness.parser(__doc__).parse_args())
    for seed in ledger.seeds:
        for r in (0.3, 0.6, 0.8, 0.95):
            ledger.measure(correlation, part="correlation", r=r, seed=seed)
        for case in ("repeats", "series", "walks", "linked-series", "spread"):
            ledger.measure(planted, part="planted", case=case, seed=seed)
        for table in ("verdicts", "vehicle"):
            ledger.measure(functools.partial(sorting, ledger.data), part="sorting", table=table, seed=seed)
    for rows, columns in ((100, "mixed"), (300, "numeric")):
        ledger.measure(null_tables, part="null", rows=rows, columns=columns, seed=ledger.seeds[0])
    for part, by in {
        "null": ["rows", "columns"],
        "correlation": ["r"],
        "planted": ["case"],
        "sorting": ["table"],
    }.items():
        ledger.print_means(by, part=part)


if __name__ == "__main__":
    main()
