"""A report's CPU seconds, against those of another checkout in the same run.

LightGBM is fitted on three quarters of a table, and reported on the rest with the default methods.
Each checkout gets a process of its own, which first makes a small report to load what is compiled.

python -m benchmarks.review_speed --before ../relate-before
"""

import functools
import os
import pickle
import subprocess
import sys
from pathlib import Path

from lightgbm import LGBMClassifier, LGBMRegressor

from benchmarks import harness
from benchmarks.datasets import LARGE_TABLES, large_table

TIMING = """
import pickle, sys, time, relate
model, X, y, train = pickle.load(sys.stdin.buffer)
relate.report(model, X[:60], y[:60], methods=["shap"])
start = time.process_time()
relate.report(model, X, y, held_out=True, train=train)
print(time.process_time() - start)
"""


def seconds(checkout: Path, problem: bytes) -> float:
    paths = os.pathsep.join(map(str, (checkout, checkout / "plugins")))
    command, environment = [sys.executable, "-c", TIMING], os.environ | {"PYTHONPATH": paths}
    run = subprocess.run(
        command, input=problem, cwd=checkout, env=environment, capture_output=True, check=True
    )
    return float(run.stdout)


def compare(ledger: harness.Ledger, table: str, seed: int) -> dict[str, float]:
    X, y = large_table(ledger.data, table, seed)
    X = X.select_dtypes(exclude="datetime").sample(frac=1, random_state=seed)
    y, cut = y[X.index], len(X) * 3 // 4
    kind = LGBMClassifier if y.dtype == bool else LGBMRegressor
    train = X.iloc[:cut], y.iloc[:cut]
    problem = pickle.dumps((kind(n_jobs=1, verbose=-1).fit(*train), X.iloc[cut:], y.iloc[cut:], train))
    before = seconds(ledger.options.before.resolve(), problem)
    now = seconds(Path(__file__).parents[1], problem)
    return {"before": before, "now": now, "ratio": now / before}


def main() -> None:
    options = harness.parser(__doc__, seeds=1)
    options.add_argument("--before", type=Path, required=True, help="the checkout to compare with")
    ledger = harness.Ledger("review_speed", options.parse_args())
    for seed in ledger.seeds:
        for table in (*LARGE_TABLES, "subscribers"):
            ledger.measure(functools.partial(compare, ledger), table=table, seed=seed)
    ledger.print_means(["table"])


if __name__ == "__main__":
    main()
