"""The CPU seconds of learn_graph, a fit and a report, against those of another checkout in the same run.

python -m benchmarks.against_checkout --before ../relate-before --only job=fit

The report is on LightGBM, which is fitted on three quarters of a table and reported on the rest.
Each checkout gets a process of its own, which first does the job on a few rows to load what it needs.
"""

import functools
import pickle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor

from benchmarks import datasets, harness
from benchmarks.graph_learners import KNOWN
from benchmarks.tables import split

TIMING = """
import pickle, sys, time, relate
name, small, arguments, options = pickle.load(sys.stdin.buffer)
getattr(relate, name)(*small)
start = time.process_time()
getattr(relate, name)(*arguments, **options)
print(time.process_time() - start)
"""
FEW_ROWS = 100


class Job(NamedTuple):
    function: str
    small_arguments: tuple
    arguments: tuple
    options: dict[str, Any]


def learn_graph(folder: Path, table: str, seed: int) -> Job:
    if table in KNOWN:
        X = datasets.known_graph(folder, table)[0]
    elif table in datasets.TABLES:
        X = split(folder, table, seed)[0]
    else:
        X = datasets.large_table(folder, table, seed)[0]
    return Job("learn_graph", (X[:FEW_ROWS],), (X,), {"random_state": seed})


def fit(folder: Path, table: str, seed: int) -> Job:
    X, _, y, _ = split(folder, table, seed)
    rows = X.assign(target=y if table == "housing" else y.astype(str))
    small = rows.sample(FEW_ROWS, random_state=0).iloc[:, -3:]
    return Job("fit", (small, "target"), (rows, "target"), {"random_state": seed})


def report(folder: Path, table: str, seed: int) -> Job:
    X, y = datasets.large_table(folder, table, seed)
    X = X.select_dtypes(exclude="datetime").sample(frac=1, random_state=seed)
    y, cut = y[X.index], len(X) * 3 // 4
    train = X.iloc[:cut], y.iloc[:cut]
    model = (LGBMClassifier if y.dtype == bool else LGBMRegressor)(n_jobs=1, verbose=-1).fit(*train)
    small = model, X.iloc[:FEW_ROWS], y.iloc[:FEW_ROWS]
    return Job("report", small, (model, X.iloc[cut:], y.iloc[cut:]), {"held_out": True, "train": train})


JOBS = {
    "learn_graph": (learn_graph, {*KNOWN, *datasets.TABLES, *datasets.LARGE_TABLES}),
    "fit": (fit, {*datasets.TABLES}),
    "report": (report, {*datasets.LARGE_TABLES, "subscribers"}),
}


def compare(ledger: harness.Ledger, job: str, table: str, seed: int) -> dict[str, float]:
    sent = pickle.dumps(tuple(JOBS[job][0](ledger.data, table, seed)))
    before, now = (
        float(harness.output_in(checkout, ["-c", TIMING], sent))
        for checkout in (ledger.options.before, Path(__file__).parents[1])
    )
    return {"before": before, "now": now, "ratio": now / before}


def main() -> None:
    options = harness.parser(__doc__, seeds=1)
    options.add_argument("--before", type=Path, required=True, help="the checkout to compare with")
    ledger = harness.Ledger("against_checkout", options.parse_args())
    for seed in ledger.seeds:
        for job, (_, tables) in JOBS.items():
            for table in sorted(tables):
                ledger.measure(functools.partial(compare, ledger), job=job, table=table, seed=seed)
    ledger.print_means(["job", "table"])
    ratios = ledger.table().groupby("job")["ratio"]
    print("Geometric means:", ratios.agg(lambda ratio: np.exp(np.log(ratio).mean())).round(2).to_dict())


if __name__ == "__main__":
    main()
