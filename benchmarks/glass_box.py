"""The additive model, with and without its pairs, beside InterpretML's EBM; and how the search scales.

The loss is the log loss on adult's own test rows, and the mean squared error on a random fifth of the others.
bike_hourly is without its date. Set OMP_NUM_THREADS=1. The default EBM takes minutes for each table.
"""

import functools
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from sklearn.metrics import log_loss, mean_squared_error

import relate
from benchmarks import harness
from benchmarks.datasets import LARGE_TABLES
from relate.data.table import Table
from relate.inference.baselines import predict_baselines
from relate.stats.families import Gaussian, Response
from relate.testing import simulate


def split(folder: Path, table: str, seed: int) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]:
    file, target = LARGE_TABLES[table]
    X = pd.read_csv(folder / file).drop(columns="date", errors="ignore")
    y = X.pop(target)
    if table == "adult":
        y, test = (y == ">50K").astype(int), (X.pop("split") == "test").to_numpy()
    else:
        test = np.random.default_rng(seed).random(len(X)) < 0.2
    return X[~test], y[~test], X[test], y[test]


def loss(table: str, y: pd.Series, predicted: np.ndarray) -> float:
    return log_loss(y, predicted) if table == "adult" else mean_squared_error(y, predicted)


def ebm(folder: Path, table: str, model: str, seed: int) -> dict[str, float]:
    X, y, X_test, y_test = split(folder, table, seed)
    settings = {"interactions": 0} if model == "EBM without pairs" else {}
    kind = ExplainableBoostingClassifier if table == "adult" else ExplainableBoostingRegressor
    start = time.process_time()
    fitted = kind(n_jobs=1, random_state=seed, **settings).fit(X, y)
    seconds = time.process_time() - start
    predict = fitted.predict_proba if table == "adult" else fitted.predict
    return {"loss": loss(table, y_test, predict(X_test)), "seconds": seconds}


def ours(folder: Path, table: str, model: str, seed: int) -> dict[str, float]:
    """The losses of the report's baselines, and the time of find_interactions on the same training rows."""
    X, y, X_test, y_test = split(folder, table, seed)
    if model == "relate, shuffled":  # housing and bike_hourly then no longer look like a series
        order = np.random.default_rng(seed).permutation(len(X))
        X, y = X.iloc[order], y.iloc[order]
    values = y.to_numpy()
    response = Response.of_classes(values, 2) if table == "adult" else Response.of(Gaussian(), values)
    predicted = predict_baselines(Table.read(X, y), response, X_test, seed)
    start = time.process_time()
    found = relate.find_interactions(X, y)
    seconds = time.process_time() - start
    print(found.head(3).to_string())
    return {
        "loss": loss(table, y_test, predicted["additive with pairs"]),
        "loss_without_pairs": loss(table, y_test, predicted["additive"]),
        "seconds": seconds,
        "pairs": found["confirmed"].sum(),
    }


def scaling(table: str, model: str, rows: int, seed: int) -> dict[str, float]:
    case = simulate(table, rows=rows, seed=seed)
    tracemalloc.start()
    start = time.process_time()
    found = relate.find_interactions(case.X, case.y)
    seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "seconds": seconds,
        "pairs": found["confirmed"].sum(),
        "peak_megabytes": peak / 1e6,
        "table_megabytes": case.X.memory_usage().sum() / 1e6,
    }


def main() -> None:
    ledger = harness.Ledger("glass_box", harness.parser(__doc__, seeds=1).parse_args())
    for seed in ledger.seeds:
        for table in LARGE_TABLES:
            for model, run in {
                "relate": ours,
                "relate, shuffled": ours,
                "EBM without pairs": ebm,
                "EBM": ebm,
            }.items():
                ledger.measure(functools.partial(run, ledger.data), table=table, model=model, seed=seed)
        for rows in (10_000, 100_000, 1_000_000):
            ledger.measure(scaling, table="verdicts", model="scaling", rows=rows, seed=seed)
    print(ledger.table().drop(columns="cpu_seconds").round(4).to_string())


if __name__ == "__main__":
    main()
