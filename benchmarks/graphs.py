"""The default graph on pure noise, edges that only the task needs, and changed units."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd

import relate
from benchmarks import datasets, harness
from benchmarks.datasets import upper
from benchmarks.peers import fit_mlp
from relate.testing import simulate


def noise_table(rng: np.random.Generator, rows: int, columns: str) -> pd.DataFrame:
    X = datasets.numbered(rng.standard_normal((rows, 15)))
    if columns == "mixed":
        for name, levels in zip(X.columns, (2, 2, 2, 3, 3, 4, 6), strict=False):
            X[name] = rng.choice(list("abcdef")[:levels], rows)
        X["x14"], X["x15"] = np.exp(X.x14), X.x15.mask(rng.random(rows) < 0.1)
    return X


def noise(part: str, rows: int, columns: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, rows])
    X = noise_table(rng, rows, columns)
    graph = relate.RelateClassifier(random_state=seed).fit(X, rng.integers(2, size=rows)).graph_
    return {"share_kept": upper(graph.adjacency()).mean()}


def products(part: str, task: str, seed: int) -> dict[str, float]:
    case = simulate("products", 7000, seed)
    X, y = case.X, case.y.to_numpy()
    if task == "MLP":
        return {"r2": fit_mlp(X[:5000], y[:5000], seed, classifies=False).score(X[5000:], y[5000:])}
    model = relate.RelateRegressor(task=task, random_state=seed).fit(X[:5000], y[:5000])
    edges = model.graph_.edges()
    clear = {
        e: edges[edges[e] > np.maximum(2 * edges[f"{e}_stderr"], 0.005)] for e in ("task_use", "dependence")
    }
    used = set(zip(clear["task_use"].source, clear["task_use"].target, strict=True))
    return {
        "r2": model.score(X[5000:], y[5000:]),
        "edges": len(edges),
        "just_the_two_used": float(used == {("x1", "x2"), ("x3", "x4")}),
        "clear_dependence": len(clear["dependence"]),
    }


def units(folder: Path, part: str, table: str, seed: int) -> dict[str, float]:
    """How many of heart's pairs change with new units and category names, and how many with a new seed."""
    original = pd.read_csv(folder / f"{table}.csv")
    changed = original.copy()
    for k, name in enumerate(original.columns.drop("disease")):
        changed[name] = (
            original[name] * 10.0 ** (k - 6)
            if original[name].dtype.kind in "if"
            else original[name].str[::-1]
        )

    def kept(rows: pd.DataFrame, state: int) -> np.ndarray:
        return upper(relate.fit(rows, "disease", random_state=state).graph_.adjacency())

    first = kept(original, seed)
    return {
        "new_units": (first != kept(changed, seed)).sum(),
        "new_seed": (first != kept(original, seed + 1000)).sum(),
    }


def main() -> None:
    ledger = harness.Ledger("graphs", harness.parser(__doc__).parse_args())
    for seed in ledger.seeds:
        for rows in (100, 300, 3000):
            for columns in ("numeric", "mixed"):
                ledger.measure(noise, part="noise", rows=rows, columns=columns, seed=seed)
        for task in ("gat", "pairwise", "MLP"):
            ledger.measure(products, part="products", task=task, seed=seed)
        ledger.measure(functools.partial(units, ledger.data), part="units", table="heart", seed=seed)
    ledger.print_means(["rows", "columns"], part="noise")
    ledger.print_means(["task"], part="products")
    ledger.print_means(["table"], part="units")


if __name__ == "__main__":
    main()
