"""The exact engine for trees against shap's TreeExplainer and woodelf-explainer, and how it scales.

LightGBM has 300 trees of 31 leaves and depth at most 8. Ours and woodelf's times run from the fitted model
to the interactions of 1,000 rows against 1,000 background rows. shap needs no background, and its time is in
proportion to the rows: it is timed on 25, with its explainer built beforehand.
Set OMP_NUM_THREADS=1 and NUMBA_NUM_THREADS=1.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import shap
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from woodelf import WoodelfExplainer

import relate
from benchmarks import harness
from benchmarks.shap_engines import seconds

ROWS, SHAP_ROWS = 1000, 25
TABLES = {
    "adult": ("adult.csv.gz", "income", ">50K"),
    "satimage": ("satimage.csv", "land_cover", "damp grey soil"),
}
FIRST_CALL = """
import time, numpy, sklearn.tree, relate
X = numpy.random.default_rng(0).normal(size=(50, 3))
model = relate.Predictor(sklearn.tree.DecisionTreeRegressor().fit(X, X[:, 0]), X)
relate.explain(model, X, engine="general")
start = time.process_time()
relate.explain(model, X)
print(time.process_time() - start)
"""


def problem(folder: Path, table: str, forest: bool = False) -> tuple[object, pd.DataFrame, pd.DataFrame]:
    """A model, test rows and background. Text becomes numeric codes, which all three methods can read."""
    file, target, label = TABLES[table]
    X = pd.read_csv(folder / file)
    y, train = X.pop(target) == label, X.pop("split") == "train"
    X = X.apply(lambda column: column if column.dtype.kind in "if" else column.astype("category").cat.codes)
    X = X.astype(float)
    model = LGBMClassifier(n_estimators=300, num_leaves=31, max_depth=8, n_jobs=1, verbose=-1)
    model = RandomForestClassifier(100, random_state=0) if forest else model
    rows, background = (X[part].sample(ROWS, random_state=0) for part in (~train, train))
    return model.fit(X[train], y[train]), rows, background


def peers(folder: Path, table: str) -> dict[str, float]:
    model, rows, background = problem(folder, table)
    found, peer = {}, shap.TreeExplainer(model)

    def woodelf() -> None:
        found["woodelf"] = WoodelfExplainer(model, background).shap_interaction_values(
            rows, include_interaction_with_itself=False, as_df=True, verbose=False
        )

    ours, theirs, woodelfs = seconds(
        lambda: relate.explain(model, rows, background=background, n_jobs=1),
        lambda: peer.shap_interaction_values(rows[:SHAP_ROWS]),
        woodelf,
        repeats=3,
    ) / [ROWS, SHAP_ROWS, ROWS]
    values = relate.explain(model, rows, background=background).local_pairs()
    shared = [pair for pair in values if pair in found["woodelf"]]
    return {
        "ms_a_row": 1000 * ours,
        "shap_ms_a_row": 1000 * theirs,
        "woodelf_ms_a_row": 1000 * woodelfs,
        "times_shap": theirs / ours,
        "times_woodelf": woodelfs / ours,
        "from_woodelf": np.abs(values[shared].to_numpy() / 2 - found["woodelf"][shared].to_numpy()).max(),
    }


def threads(folder: Path, table: str) -> dict[str, float]:
    """Wall time, so it needs two idle cores."""
    (model, rows, background), times = problem(folder, table), np.empty((6, 2))
    for repeat, more in np.ndindex(times.shape):
        start = time.perf_counter()
        relate.explain(model, rows, background=background, n_jobs=1 + more)
        times[repeat, more] = time.perf_counter() - start
    one, two = np.median(times[1:], axis=0)
    return {"one_thread_seconds": one, "two_threads_seconds": two, "times_faster": one / two}


def forest(folder: Path, table: str) -> dict[str, float]:
    """100 trees of unlimited depth, on the probability scale: with the default counts, and with 1,000."""
    model, rows, background = problem(folder, table, forest=True)
    figures = {"leaves": sum(tree.get_n_leaves() for tree in model.estimators_)}
    for name, settings in {"default": {}, "full": {"max_rows": ROWS, "max_background": ROWS}}.items():
        start = time.process_time()
        scores = relate.explain(model, rows, background=background, scale="probability", n_jobs=1, **settings)
        figures[f"{name}_ms_a_row"] = 1000 * (time.process_time() - start) / len(scores.rows)
        figures[f"{name}_rows"] = len(scores.rows)
        figures[f"{name}_background"] = len(scores.details["background_rows"])
    return figures


def many_rows(folder: Path, table: str) -> dict[str, float]:
    """Contributions alone, for 10,000 and for 100,000 rows. Memory is the peak of what is allocated."""
    model, rows, background = problem(folder, table)
    rows = rows.sample(100_000, replace=True, random_state=0)

    def contributions(count: int) -> pd.DataFrame:
        return relate.explain(
            model, rows[:count], background=background, interactions=False, n_jobs=1
        ).contributions()

    tracemalloc.start()
    few = seconds(lambda: contributions(10_000), repeats=1)[0]
    start = time.process_time()
    size = contributions(100_000).to_numpy().nbytes
    many = time.process_time() - start
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"seconds": many, "times_10000": many / few, "result_mb": size / 1e6, "peak_mb": peak / 1e6}


def first_call() -> dict[str, float]:
    """In a new process: with nothing compiled yet, and then from the cache."""
    with tempfile.TemporaryDirectory() as folder:
        command, environment = [sys.executable, "-c", FIRST_CALL], os.environ | {"NUMBA_CACHE_DIR": folder}
        return {
            name: float(subprocess.check_output(command, env=environment)) for name in ("compiling", "cached")
        }


def main() -> None:
    ledger = harness.Ledger("tree_engine", harness.parser(__doc__, seeds=1).parse_args())
    ledger.measure(lambda case, table: first_call(), case="first_call", table="any")
    ledger.print_means(["table"], case="first_call")
    runs = {"peers": peers, "threads": threads, "many_rows": many_rows, "forest": forest}
    for name in runs:
        for table in TABLES:
            ledger.measure(lambda case, table: runs[case](ledger.data, table), case=name, table=table)
        ledger.print_means(["table"], case=name)


if __name__ == "__main__":
    main()
