"""Prediction on the paper's tables: its Table 3, Table 4 (noise columns) and Figure 3 (fewer rows)."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import relate
from benchmarks import harness, variants
from benchmarks.datasets import TABLES
from benchmarks.peers import PEERS, fit_logistic
from relate.results.metrics import prediction_scores

SPLITS = {"vehicle": 10, "pima": 10, "heart": 10, "waveform": 5, "housing": 5, "satimage": 5}
NOISE = [f"noise{k}" for k in range(1, 6)]
PAPER_STEPS = 2000


def split(folder: Path, table: str, seed: int, noisy: bool = False) -> list[Any]:
    """Training and test rows: the published split, or else a seeded fifth for testing."""
    file, target = TABLES[table]
    X = pd.read_csv(folder / file)
    y = X.pop(target).to_numpy() if table == "housing" else pd.factorize(X.pop(target), sort=True)[0]
    if noisy:
        X[NOISE] = np.random.default_rng(seed).standard_normal((len(X), len(NOISE)))
    if "split" in X:
        train = X.pop("split").eq("train").to_numpy()
        return [X[train], X[~train], y[train], y[~train]]
    return train_test_split(
        X, y, test_size=0.2, random_state=seed, stratify=None if table == "housing" else y
    )


def run(folder: Path, part: str, table: str, model: str, seed: int, share: float = 1.0) -> dict[str, float]:
    X, X_test, y, y_test = split(folder, table, seed, noisy=part == "noise")
    if share < 1:
        X, _, y, _ = train_test_split(X, y, train_size=share, random_state=seed, stratify=y)
    classifies, figures = table != "housing", {}
    if model in PEERS:
        fitted = PEERS[model](X, y, seed, classifies)
    elif model == "logistic":
        fitted = fit_logistic(X, y)
    elif model == "linear":
        fitted = relate.RelateClassifier(task="linear", random_state=seed).fit(X, y)
    else:
        fitted = (relate.RelateClassifier if classifies else relate.RelateRegressor)(
            **variants.settings(model, directed=True, whole_row=classifies),
            max_steps=PAPER_STEPS if model in variants.PAPER else None,
            random_state=seed,
        ).fit(X, y)
        figures["edges"] = len(fitted.graph_.edges())
        if part == "noise":
            is_noise = fitted.graph_.target_edges()["source"].isin(NOISE)
            figures |= {"noise_linked": is_noise.sum(), "real_linked": (~is_noise).sum()}
            figures["right"] = float(not is_noise.any() and len(is_noise) >= 3)
    if not classifies:
        return {"rmse": prediction_scores(y_test, values=fitted.predict(X_test))["rmse"], **figures}
    scores = prediction_scores(y_test, probabilities=fitted.predict_proba(X_test), classes=fitted.classes_)
    return {name: scores[name] for name in ("accuracy", "auc", "log_loss")} | figures


def main() -> None:
    ledger = harness.Ledger("tables", harness.parser(__doc__, seeds=10).parse_args())
    measure = functools.partial(ledger.measure, functools.partial(run, ledger.data))
    for number, seed in enumerate(ledger.seeds):
        for table in (table for table, splits in SPLITS.items() if number < splits):
            for model in ("default", *PEERS, "dGAP", "Y-dGAP", "M-dGAP", "M-Y-dGAP", "GAT-FC"):
                if table != "housing" or not model.startswith("M-"):
                    measure(part="plain", table=table, model=model, seed=seed)
            for model in ("logistic", "linear") if table in ("heart", "pima") else ():
                measure(part="plain", table=table, model=model, seed=seed)
        if number < 5:
            for table in ("vehicle", "waveform", "satimage"):
                for model in ("default, target node", "Y-dGAP", "MLP"):
                    measure(part="noise", table=table, model=model, seed=seed)
            for share in (0.1, 0.25, 0.5):
                for model in ("default", "dGAP", "MLP"):
                    measure(part="fewer", table="vehicle", model=model, seed=seed, share=share)
    for part, by in {"plain": "table", "noise": "table", "fewer": "share"}.items():
        print(part)
        ledger.print_means([by, "model"], part=part)


if __name__ == "__main__":
    main()
