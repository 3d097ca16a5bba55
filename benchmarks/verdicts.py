"""Verdicts on planted pairs, and a known interaction in real data."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import relate
from benchmarks.harness import Ledger, parser
from relate.testing import simulate

PLANTED = {("x1", "x2"): "both", ("x3", "x4"): "dependent", ("x5", "x6"): "interacting"}
#: The other methods play no part in a verdict.
METHODS = ["shap", "ablation"]


def additive(X: pd.DataFrame) -> pd.Series:
    return np.sin(2 * X.x3) + X.x4**2 + X.x7 + X.x8


def planted(model: str, seed: int, check: str) -> dict[str, Any]:
    case = simulate("verdicts", seed=seed)
    X, y = case.X, case.y
    explained = {
        "true function": lambda: case.function,
        "relate": lambda: relate.RelateRegressor(random_state=seed).fit(X, y),
        "lightgbm": lambda: LGBMRegressor(random_state=seed, verbose=-1).fit(X, y),
    }[model]()
    pairs = relate.report(explained, X, methods=METHODS, random_state=seed).pairs
    pairs = pairs.set_index(["source", "target"])
    right = sum(pairs.loc[pair, "verdict"] == verdict for pair, verdict in PLANTED.items())
    flagged = int((pairs["verdict"].drop(list(PLANTED)) != "neither").sum())
    real = [pair for pair, verdict in PLANTED.items() if verdict != "dependent"]
    return {
        "passes": float(right == len(PLANTED) and flagged <= 1),
        "right_of_3": right,
        "others_flagged": flagged,
        "least_real_interaction": pairs.loc[real, "interaction"].min(),
        "most_spurious_interaction": pairs["interaction"].drop(real).max(),
    }


def no_interaction(model: str, seed: int, check: str) -> dict[str, Any]:
    case = simulate("verdicts", seed=seed)
    X, y = case.X, case.y
    explained = additive if model == "additive function" else LogisticRegression().fit(X, y > y.median())
    # The graph plays no part in whether a pair interacts, so a quick one will do.
    graph = relate.learn_graph(X, max_steps=60, random_state=seed)
    pairs = relate.report(explained, X, methods=METHODS, graph=graph, random_state=seed).pairs
    return {"interacting": int(pairs["interacting"].sum()), "largest": pairs["interaction"].max()}


def bike(folder: Path, model: str, seed: int, check: str) -> dict[str, Any]:
    X = relate.read_table(folder / "bike_hourly.csv")
    y = X.pop("rentals")
    if model == "lightgbm":
        for name in X.select_dtypes(exclude=["number", "bool"]):
            is_date = X[name].nunique() > 100
            X[name] = pd.to_datetime(X[name]).rank(method="dense") if is_date else X[name].astype("category")
    X_train, X_test, y_train, _ = train_test_split(X, y, test_size=0.2, random_state=seed)
    fitted = LGBMRegressor(verbose=-1) if model == "lightgbm" else relate.RelateRegressor()
    fitted.set_params(random_state=seed).fit(X_train, y_train)
    pairs = relate.report(fitted, X_test, train=(X_train, y_train), methods=METHODS, random_state=seed).pairs
    pairs = pairs.sort_values("interaction", ascending=False)
    names = [{*pair} for pair in zip(pairs["source"], pairs["target"], strict=True)]
    rank = names.index({"hour", "workingday"}) + 1
    return {
        "rank": rank,
        "in_top_three": float(rank <= 3),
        "interaction": pairs["interaction"].iloc[rank - 1],
    }


def main() -> None:
    ledger = Ledger("verdicts", parser(__doc__, seeds=10).parse_args())
    for seed in ledger.seeds:
        for model in ("true function", "relate", "lightgbm"):
            ledger.measure(planted, check="planted", model=model, seed=seed)
        for model in ("additive function", "logistic regression"):
            ledger.measure(no_interaction, check="additive", model=model, seed=seed)
    if ledger.options.data is None:
        print("bike_hourly is left out: give the folder of real data with --data.\n")
    else:
        for seed in ledger.seeds[:3]:
            for model in ("relate", "lightgbm"):
                ledger.measure(partial(bike, ledger.data), check="bike", model=model, seed=seed)
    for check in ("planted", "additive", "bike"):
        ledger.print_means(["model"], check=check)


if __name__ == "__main__":
    main()
