"""How often a pair is confirmed, or backed, on tables that have none; and how often a weak one is found.

python -m benchmarks.hard_pairs --seeds 40

A family's seeds take turns among its sizes and problems, and those of the real columns among four tables.
The `wide` part pads four families with unrelated columns, on 2,000 rows; it has half of the seeds.
For `backed`, LightGBM is fitted on three quarters of the rows, and the report gets the rest and those.
"""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor

import relate
from benchmarks import harness
from relate.testing import simulate
from relate_plugins import SHAP, Fixed

FAMILIES = (
    *("skewed", "steps", "50-categories", "100-categories", "close", "spikes"),
    *("heavy", "uneven", "rare", "clustered", "series", "real"),
)
ONE_PROBLEM = ("heavy", "uneven", "rare")
WIDE_FAMILIES, WIDE_COLUMNS = ("close", "steps", "skewed", "spikes"), 300
REAL = {"adult.csv.gz": "income", "housing.csv.gz": "MedHouseVal", "bike_hourly.csv": "rentals"}
REAL |= {"heart.csv": "disease"}


@functools.cache
def real_columns(folder: Path, file: str) -> pd.DataFrame:
    table = pd.read_csv(folder / file).drop(columns=[REAL[file], "split"], errors="ignore")
    if "date" in table:
        table["date"] = pd.to_datetime(table["date"])
    return table.astype(dict.fromkeys(table.select_dtypes(exclude=["number", "datetime"]), "category"))


def hard_table(ledger: harness.Ledger, family: str, seed: int) -> Any:
    settings: dict[str, Any] = {"rows": (1000, 4000)[seed % 2]}
    if family not in ONE_PROBLEM:
        settings["problem"] = ("regression", "classification")[seed // 2 % 2]
    if family == "clustered":
        settings["rows"] = (1000, 3000)[seed % 2]
    if family == "real":
        settings["table"] = real_columns(ledger.data, list(REAL)[seed // 4 % len(REAL)])
    return simulate(f"additive-{family}", seed=seed, **settings)


def confirmed(case: Any) -> pd.DataFrame:
    found = relate.find_interactions(case.X, case.y, groups=case.groups, time=case.time)
    return found[found["confirmed"].fillna(False)]


def backed(case: Any, seed: int) -> pd.DataFrame:
    features = list(case.X)
    X = case.X.apply(lambda column: column.astype(int) if column.dtype.kind == "M" else column)
    named = {key: key for key in ("groups", "time") if getattr(case, key) is not None}
    X = X.assign(**{key: getattr(case, key) for key in named})
    kind, cut = LGBMClassifier if case.y.nunique() == 2 else LGBMRegressor, len(X) * 3 // 4
    model = kind(random_state=seed, n_jobs=1, verbose=-1).fit(X[features][:cut], case.y[:cut])
    # Neither the graph nor the number of explained rows plays a part in what is backed.
    no_edges = relate.learn_graph(X[features][:50], Fixed())
    options = {"methods": [SHAP(max_rows=100)], "graph": no_edges, "random_state": seed, **named}
    train = X[:cut], case.y[:cut]
    pairs = relate.report(model, X[cut:], case.y[cut:], held_out=True, train=train, **options).pairs
    assert pairs["backed"].notna().any()
    return pairs[pairs["backed"].fillna(False)]


def false_pairs(ledger: harness.Ledger, part: str, family: str, seed: int) -> dict[str, float]:
    case = hard_table(ledger, family, seed)
    found = confirmed(case) if part == "confirmed" else backed(case, seed)
    return {"false": float(len(found) > 0)}


def wide(part: str, family: str, seed: int) -> dict[str, float]:
    problem = ("regression", "classification")[seed // len(WIDE_FAMILIES) % 2]
    case = simulate(f"additive-{family}", seed=seed, rows=2000, problem=problem)
    padding = np.random.default_rng([seed, 1]).standard_normal((2000, WIDE_COLUMNS - case.X.shape[1]))
    case = dataclasses.replace(case, X=case.X.join(pd.DataFrame(padding).add_prefix("z")))
    return {"false": float(len(confirmed(case)) > 0)}


def weak(part: str, family: str, seed: int) -> dict[str, float]:
    case = simulate("weak-interaction", seed=seed, problem=family)
    real = np.array(
        [case.interaction.loc[pair.source, pair.target] for pair in confirmed(case).itertuples()], bool
    )
    return {"found": float(real.any()), "false": float((~real).any())}


def main() -> None:
    ledger = harness.Ledger("hard_pairs", harness.parser(__doc__, seeds=40).parse_args())
    for seed in ledger.seeds:
        for problem in ("regression", "classification"):
            ledger.measure(weak, part="weak", family=problem, seed=seed)
        for part in ("confirmed", "backed"):
            for family in FAMILIES:
                ledger.measure(functools.partial(false_pairs, ledger), part=part, family=family, seed=seed)
    for seed in ledger.seeds[: len(ledger.seeds) // 2]:
        ledger.measure(wide, part="wide", family=WIDE_FAMILIES[seed % len(WIDE_FAMILIES)], seed=seed)
    table = ledger.table()
    counts = table.groupby(["part", "family"], sort=False)
    print(counts.sum(min_count=1).drop(columns="seed").assign(runs=counts.size()).round(1).to_string())


if __name__ == "__main__":
    main()
