"""How long a whole report takes, and whether it changes with the seed.

trees: the report on the tree benchmark's 1,000 rows, with its 1,000 background rows as the training rows,
against the time that shap's TreeExplainer needs for those rows' interactions alone (timed on 25, and scaled).
seeds: LightGBM on adult. Set OMP_NUM_THREADS=1 and NUMBA_NUM_THREADS=1.
"""

import functools
import itertools
import tempfile
import time
from pathlib import Path

import pandas as pd
import shap
from lightgbm import LGBMClassifier

import relate
from benchmarks import harness, tree_engine


def trees(folder: Path, table: str) -> dict[str, float]:
    model, rows, background = tree_engine.problem(folder, table)
    file, target, label = tree_engine.TABLES[table]
    y = pd.read_csv(folder / file)[target] == label
    peer = shap.TreeExplainer(model)
    relate.explain(model, rows[:40])  # compiles the kernel, or reads it from the cache
    start = time.process_time()
    peer.shap_interaction_values(rows[: tree_engine.SHAP_ROWS])
    theirs = (time.process_time() - start) * len(rows) / tree_engine.SHAP_ROWS
    start = time.process_time()
    with tempfile.TemporaryDirectory() as out:
        train = background, y[background.index]
        report = relate.report(model, rows, y[rows.index], held_out=True, train=train)
        report.save(Path(out, "report.html"))
    ours = time.process_time() - start
    assert {"shap", "nid", "graph"} <= set(report.pairs)
    return {"report_seconds": ours, "shap_seconds": theirs, "share_of_shap": ours / theirs}


def steadiness(folder: Path, seeds: range) -> dict[str, float]:
    X = pd.read_csv(folder / "adult.csv.gz")
    y, train = X.pop("income"), X.pop("split") == "train"
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model = LGBMClassifier(n_estimators=300, max_depth=8, n_jobs=1, verbose=-1).fit(X[train], y[train])
    # The other methods play no part in the ranking or the verdicts.
    reports = [relate.report(model, X[~train], methods=["shap"], random_state=seed) for seed in seeds]
    tops = [tuple(report.columns["column"][:5]) for report in reports]
    pairs = pd.concat(report.pairs for report in reports)
    by_pair = pairs.assign(marked=pairs["note"].str.contains("unclear")).groupby(["source", "target"])
    changed = by_pair["verdict"].nunique() > 1
    print(
        *tops,
        pairs.set_index(["source", "target"]).loc[changed.index[changed], :"note"].to_string(),
        sep="\n",
    )
    return {
        "sets_of_top_five": len(set(map(frozenset, tops))),
        "orders_of_top_five": len(set(tops)),
        "pairs_that_change": int(changed.sum()),
        "and_never_marked_unclear": int((changed & ~by_pair["marked"].any()).sum()),
    }


def run(ledger: harness.Ledger, part: str, table: str, seed: int) -> dict[str, float]:
    return trees(ledger.data, table) if part == "trees" else steadiness(ledger.data, ledger.seeds)


def main() -> None:
    ledger = harness.Ledger("report_speed", harness.parser(__doc__).parse_args())
    cases = [*itertools.product(["trees"], tree_engine.TABLES), ("seeds", "adult")]
    for part, table in cases:
        ledger.measure(functools.partial(run, ledger), part=part, table=table, seed=ledger.seeds[0])
    for part in ("trees", "seeds"):
        ledger.print_means(["table"], part=part)


if __name__ == "__main__":
    main()
