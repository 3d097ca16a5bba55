"""The CPU seconds of a whole default fit on the paper's tables, beside LightGBM and InterpretML's EBM.

Each has one thread and one process. EBM has its own defaults otherwise.
"""

import functools
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from threadpoolctl import threadpool_limits

import relate
from benchmarks import harness
from benchmarks.peers import fit_lightgbm
from benchmarks.tables import split

SMALLEST_FIRST = ("heart", "pima", "vehicle", "waveform", "satimage", "housing")


def fit_relate(X: pd.DataFrame, y: np.ndarray, seed: int, classifies: bool, **settings: Any) -> Any:
    estimator = relate.RelateClassifier if classifies else relate.RelateRegressor
    return estimator(device="cpu", random_state=seed, **settings).fit(X, y)


def fit_ebm(X: pd.DataFrame, y: np.ndarray, seed: int, classifies: bool) -> Any:
    estimator = ExplainableBoostingClassifier if classifies else ExplainableBoostingRegressor
    return estimator(n_jobs=1, random_state=seed).fit(X, y)


MODELS = {"relate": fit_relate, "LightGBM": fit_lightgbm, "EBM": fit_ebm}


def timed(folder: Path, table: str, model: str, seed: int) -> dict[str, float]:
    X, X_test, y, y_test = split(folder, table, seed)
    start = time.process_time()
    fitted = MODELS[model](X, y, seed, table != "housing")
    return {"fit_seconds": time.process_time() - start, "accuracy_or_r2": fitted.score(X_test, y_test)}


def main() -> None:
    ledger = harness.Ledger("whole_fit", harness.parser(__doc__, seeds=1).parse_args())
    torch.set_num_threads(1)
    X, _, y, _ = split(ledger.data, "heart", 0)
    fit_relate(X, y, 0, True, max_steps=10)  # torch imports much on its first step
    with threadpool_limits(1):
        for seed in ledger.seeds:
            for table in SMALLEST_FIRST:
                for model in MODELS:
                    ledger.measure(functools.partial(timed, ledger.data), table=table, model=model, seed=seed)
    ledger.print_means(["table", "model"])


if __name__ == "__main__":
    main()
