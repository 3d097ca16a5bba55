"""Do interventions orient a chain and a fork, and does lds find two planted pairs?

python -m benchmarks.structures_planted
"""

import relate
from benchmarks.harness import Ledger, parser
from relate.testing import simulate
from relate_plugins import DGAP, LDS


def orientation(part: str, shape: str, rows: str, seed: int) -> dict[str, float]:
    case = simulate(f"intervened-{shape}", seed=seed)
    table, was_set = case.X, case.interventions
    if rows == "observed":
        table, was_set = table[was_set.isna()], None
    graph = relate.learn_graph(table, DGAP(acyclic=True), interventions=was_set, random_state=seed)
    return {"exact": float(relate.compare(graph, truth=case.directed).methods["shd"].item() == 0)}


def products(part: str, unroll: int, seed: int) -> dict[str, float]:
    case = simulate("products", seed=seed)
    X, y = case.X, case.y
    edges = relate.RelateRegressor(LDS(unroll=unroll), "pairwise", random_state=seed).fit(X, y).graph_.edges()
    found, planted = set(zip(edges["source"], edges["target"], strict=True)), {("x1", "x2"), ("x3", "x4")}
    return {"planted": len(found & planted), "others": len(found - planted)}


def main() -> None:
    ledger = Ledger("structures_planted", parser(__doc__, seeds=10).parse_args())
    for seed in ledger.seeds:
        for shape in ("chain", "fork"):
            for rows in ("all", "observed"):
                ledger.measure(orientation, part="orientation", shape=shape, rows=rows, seed=seed)
        for unroll in (1, 0):
            ledger.measure(products, part="products", unroll=unroll, seed=seed)
    ledger.print_means(["shape", "rows"], part="orientation")
    ledger.print_means(["unroll"], part="products")


if __name__ == "__main__":
    main()
