"""How long a whole report takes, and whether it changes with the seed.

trees: the report on the tree benchmark's 1,000 rows, with its 1,000 background rows as the training rows,
against the time that shap's TreeExplainer needs for those rows' interactions alone (timed on 25, and scaled).
command: `relate report`, from a file to a page, against the checkout of 64cd2b8 that --released names.
seeds: LightGBM on adult. Set OMP_NUM_THREADS=1 and NUMBA_NUM_THREADS=1.
"""

import functools
import itertools
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import shap
from lightgbm import LGBMClassifier

import relate
from benchmarks import harness, tree_engine

TARGETS = {"heart": "disease", "bike_hourly": "rentals"}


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


def command(folder: Path, table: str, released: Path) -> dict[str, float]:
    def cpu_seconds(python: Path | str) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        with tempfile.TemporaryDirectory() as out:
            arguments = ["report", folder.resolve() / f"{table}.csv", "-t", TARGETS[table], "-q"]
            program = Path(python).with_name("relate")
            subprocess.run([program, *arguments, "-o", "r.html"], cwd=out, check=True, capture_output=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    ours, theirs = cpu_seconds(sys.executable), cpu_seconds(released.resolve() / ".venv" / "bin" / "python")
    return {"seconds": ours, "released_seconds": theirs, "times_faster": theirs / ours}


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
    if part == "command":
        return command(ledger.data, table, ledger.options.released)
    return trees(ledger.data, table) if part == "trees" else steadiness(ledger.data, ledger.seeds)


def main() -> None:
    options = harness.parser(__doc__)
    options.add_argument("--released", type=Path, help="a checkout of 64cd2b8, with its own .venv")
    ledger = harness.Ledger("report_speed", options.parse_args())
    cases = [*itertools.product(["trees"], tree_engine.TABLES), ("seeds", "adult")]
    cases += itertools.product(["command"], TARGETS if ledger.options.released else ())
    for part, table in cases:
        ledger.measure(functools.partial(run, ledger), part=part, table=table, seed=ledger.seeds[0])
    for part in ("trees", "seeds", "command"):
        ledger.print_means(["table"], part=part)


if __name__ == "__main__":
    main()
