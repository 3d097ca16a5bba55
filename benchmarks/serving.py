"""RowExplainer against shap and woodelf-explainer, and how `relate explain` grows with its file.

The models are those of tree_engine.py, with 1,000 background rows. Times are CPU seconds, and each explainer
is built beforehand. The one-row calls go through 50 different rows. Set OMP_NUM_THREADS=1 and
NUMBA_NUM_THREADS=1.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import relate
from benchmarks import harness

SINGLE_ROWS, BULK_ROWS = 50, 10_000
FILE_ROWS = (200_000, 2_000_000)


def peers(folder: Path, table: str) -> dict[str, float]:
    import shap
    from woodelf import WoodelfExplainer

    from benchmarks.shap_engines import seconds
    from benchmarks.tree_engine import problem

    model, rows, background = problem(folder, table)
    bulk = rows.sample(BULK_ROWS, replace=True, random_state=0)
    singles = [rows.iloc[[at]] for at in range(SINGLE_ROWS)]
    relate.RowExplainer(model, background[:50])  # loads the compiled loops
    start = time.process_time()
    explainer = relate.RowExplainer(model, background, n_jobs=1)
    preparing = time.process_time() - start
    peer, woodelf = shap.TreeExplainer(model), WoodelfExplainer(model, background)

    ours, shaps = seconds(
        lambda: [explainer.contributions(row) for row in singles],
        lambda: [peer.shap_values(row) for row in singles],
        repeats=5,
    )
    in_bulk, predicting, woodelfs = seconds(
        lambda: explainer.contributions(bulk),
        lambda: model.predict(bulk),
        lambda: woodelf.shap_values(bulk, verbose=False),
        repeats=3,
    )
    explained = relate.explain(model, rows, background=background, interactions=False).contributions()
    return {
        "preparing_seconds": preparing,
        "one_row_ms": 1000 * ours / SINGLE_ROWS,
        "shap_ms": 1000 * shaps / SINGLE_ROWS,
        "times_shap": shaps / ours,
        "bulk_us_a_row": 1e6 * in_bulk / BULK_ROWS,
        "times_woodelf": woodelfs / in_bulk,
        "over_predict": in_bulk / predicting,
        "from_explain": np.abs(explainer.contributions(rows) - explained).to_numpy().max(),
    }


def command(folder: Path, table: str) -> dict[str, float]:
    """CSV to Parquet, in a process of its own. Rows are drawn with replacement, and each gets its own id.

    A fraction is added to one column, so that its cells all differ, as measurements do.
    """
    from lightgbm import LGBMClassifier

    X = pd.read_csv(folder / "adult.csv.gz")
    y, train = X.pop("income") == ">50K", X.pop("split") == "train"
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model = LGBMClassifier(n_estimators=300, num_leaves=31, max_depth=8, n_jobs=1, verbose=-1)
    model.fit(X[train], y[train])
    relate.RowExplainer(model, X[:50]).contributions(X[:1])  # so that neither run compiles
    figures, rng = {}, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        saved, data, output = (Path(scratch, name) for name in ("model.txt", "data.csv", "out.parquet"))
        model.booster_.save_model(saved)
        for name, count in zip(("few", "many"), FILE_ROWS, strict=True):
            rows = X.iloc[rng.integers(len(X), size=count)]
            rows = rows.assign(id=np.arange(count), fnlwgt=rows.fnlwgt + rng.random(count).round(4))
            pyarrow.csv.write_csv(pa.Table.from_pandas(rows, preserve_index=False), data)
            figures[f"{name}_seconds"], figures[f"{name}_peak_mb"] = run(
                saved, data, "-o", output, "--keep", "id"
            )
    return figures | {
        "times_as_long": figures["many_seconds"] / figures["few_seconds"],
        "memory_growth": figures["many_peak_mb"] / figures["few_peak_mb"] - 1,
    }


def run(*arguments: object) -> tuple[float, float]:
    """The CPU seconds and the peak resident megabytes of `relate explain`, on Linux.

    The command reports its own peak: the one that the system gives a parent starts from the parent's size.
    """
    report = "print(*[line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line])"
    program = f"import atexit, relate.cli; atexit.register(lambda: {report}); relate.cli.main()"
    before = os.times()
    printed = subprocess.check_output([sys.executable, "-c", program, "explain", *map(str, arguments)])
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, int(printed.split()[-1]) * 1024 / 1e6


def main() -> None:
    ledger = harness.Ledger("serving", harness.parser(__doc__, seeds=1).parse_args())
    runs = {"peers": peers, "command": command}
    for name, tables in {"peers": ("adult", "satimage"), "command": ("adult",)}.items():
        for table in tables:
            ledger.measure(lambda case, table: runs[case](ledger.data, table), case=name, table=table)
        ledger.print_means(["table"], case=name)


if __name__ == "__main__":
    main()
