"""How often a model's review is right: weak segments, calibration, folds, weights and droppable columns.

segments: LightGBM, scored on 4,000 rows; a tenth of them, picked by two columns, have three times the noise.
calibration: the true chances or means of 100 to 4,000 rows, and the same made too sure.
amounts: claims that are 0 in 95% of 100 to 4,000 rows and log-normal in the rest, with the stated standard
deviation of the logarithm. The predictions are the true means, and twice and half of them.
bias: whether a planted segment is called biased, where the true mean is predicted and where it is missed.
noise: a random forest on 300 rows whose target is noise, with cv=5 or held out.
heart: the scores of cv=5 against those of scikit-learn's cross_val_predict on the same folds.
weights: whole-number weights against the rows repeated, the rows of weight 0 left out, and 1,000 times them.
droppable: LightGBM on subscribers, where total is months times price, with three columns of noise.
"""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import relate
from benchmarks import harness
from benchmarks.datasets import EXTRAS, churn, subscribers
from relate.data.table import Table
from relate.inference.calibration import Verdict, check_reliability
from relate.inference.segments import find_segments
from relate.stats.families import Binomial, Gaussian, Response

QUIET = {"verbose": -1, "n_jobs": 1}
NOISE = ["noise1", "noise2", "noise3"]


def mixed_columns(rng: np.random.Generator, rows: int) -> pd.DataFrame:
    X = pd.DataFrame(rng.standard_normal((rows, 6)), columns=list("abcdef"))
    plan = pd.Categorical(rng.choice(["basic", "plus", "pro", "trial"], rows))
    return X.assign(plan=plan, rooms=rng.integers(1, 7, rows), income=rng.lognormal(10, 1, rows))


def segments(case: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    X = mixed_columns(rng, 8000)
    rules = {"two numbers": "c > 0.48 and d < -0.48", "category and number": "plan == 'pro' and c > 0.25"}
    inside = X.eval(rules.get(case, "c != c")).to_numpy()
    noise = rng.standard_t(3, len(X)) if case == "even, heavy tails" else rng.standard_normal(len(X))
    y = (X.a + 0.5 * X.b + np.where(inside, 3, 1) * noise).to_numpy()
    predicted = LGBMRegressor(**QUIET).fit(X[:4000], y[:4000]).predict(X[4000:])
    found = find_segments(Table.read(X[4000:]), np.abs(predicted - y[4000:]), seed) or []
    if case not in rules:
        return {"names_any": bool(found)}
    planted, first = set(np.flatnonzero(inside[4000:])), set(found[0].rows if found else ())
    overlap = len(planted & first) / len(planted | first)
    return {"comes_first": overlap > 0.7, "overlap": overlap, "names_another": len(found) > 1}


def bias(case: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    X = mixed_columns(rng, 4000)
    inside, noise = X.eval("c > 0.48 and d < -0.48"), rng.standard_normal(4000)
    y = (X.a + noise + 2 * inside * (noise if case == "harder" else 1)).to_numpy()
    found = find_segments(Table.read(X), np.abs(X.a.to_numpy() - y), seed)
    assert found, "the planted segment is far too clear to miss"
    rows = found[0].confirming_rows
    verdict = check_reliability(Response.of(Gaussian(), y[rows]), X.a.to_numpy()[rows], None).verdict
    return {"called_biased": verdict.is_fault, "called_harder": verdict is Verdict.CALIBRATED}


def calibration(case: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    figures = {}
    for rows in (100, 600, 4000):
        linear = rng.normal(-3 if case == "rare class" else 0, 1.2, rows)
        if case == "counts":
            response, mean = Response.of(Gaussian(), rng.poisson(np.exp(linear))), np.exp(linear)
        else:
            response = Response.of(Binomial(), rng.random(rows) < expit(linear))
            mean = expit(1.5 * linear if case == "too sure" else linear)
        figures[f"fault_in_{rows}"] = check_reliability(response, mean, None).verdict.is_fault
    return figures


def amounts(case: str, seed: int) -> dict[str, float]:
    rng, tail = np.random.default_rng(seed), float(case)
    figures = {}
    for rows in (100, 600, 4000):
        means = 0.05 * rng.lognormal(-0.5, 1, rows)
        response = Response.of(Gaussian(), rng.poisson(means) * rng.lognormal(-(tail**2) / 2, tail, rows))
        true, *wrong = (check_reliability(response, factor * means, None).verdict for factor in (1, 2, 0.5))
        figures[f"false_fault_in_{rows}"] = true.is_fault
        figures[f"wrong_told_in_{rows}"] = np.mean([verdict.is_fault for verdict in wrong])
        figures[f"wrong_passed_in_{rows}"] = np.mean([verdict is Verdict.CALIBRATED for verdict in wrong])
    return figures


def noise(case: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((600, 6)), columns=list("abcdef"))
    forest = (RandomForestRegressor if case == "number" else RandomForestClassifier)(20, random_state=seed)
    y = rng.standard_normal(600) if case == "number" else rng.random(600) < 0.4
    options: dict[str, Any] = {"cv": 5}
    if case == "classes, held out":
        forest, options = forest.fit(X[300:], y[300:]), {"held_out": True}
    found = relate.report(forest, X[:300], y[:300], methods=[], random_state=seed, **options).findings
    return {"claims_a_lead": not any("than guessing" in finding for finding in found)}


def weights(case: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((3000, 4)), columns=list("abcd"))
    y = X.a + np.exp(X.b / 2) * X.c + rng.standard_normal(3000)
    model: Any = LGBMRegressor(**QUIET).fit(X[:2000], y[:2000])
    X, y = X[2000:], y[2000:]
    counts = rng.poisson(np.exp(X.b / 2))

    def report(rows: pd.Index, weights: np.ndarray | None) -> relate.Report:
        options: dict[str, Any] = {"sample_weight": weights, "methods": ["shap"], "random_state": seed}
        return relate.report(model, X.loc[rows], y[rows], held_out=True, **options)

    weighted, repeated = report(X.index, counts), report(X.index.repeat(counts), None)

    def is_the_same(other: relate.Report) -> bool:
        return other.findings == weighted.findings and np.allclose(other.scores, weighted.scores)

    own, other = (one.columns.set_index("column").sort_index() for one in (weighted, repeated))
    errors = np.hypot(own["importance_stderr"], other["importance_stderr"])
    gaps = (weighted.scores - repeated.scores)["r2"].abs()
    return {
        "model_r2_gap": gaps["model"],
        "largest_baseline_r2_gap": gaps.drop("model").max(),
        "within_two_errors": ((own["importance"] - other["importance"]).abs() < 2 * errors).mean(),
        "same_without_zeros": is_the_same(report(X.index[counts > 0], counts[counts > 0])),
        "same_times_1000": is_the_same(report(X.index, 1000 * counts)),
    }


def droppable(case: str, seed: int) -> dict[str, float]:
    rng = np.random.default_rng([seed, 2])
    X = subscribers(seed).assign(**{name: rng.standard_normal(6000) for name in NOISE})
    y = churn(X, seed)
    model: Any = LGBMClassifier(**QUIET)
    if case == "cv":
        report = relate.report(model, X, y, cv=5, methods=["shap"], random_state=seed)
    else:
        model.fit(X[:3000], y[:3000])
        report = relate.report(model, X[3000:], y[3000:], held_out=True, methods=["shap"], random_state=seed)

    kept = set(report.columns["column"][~report.columns["droppable"]])
    has_price = "price" in kept or {"months", "total"} <= kept or set(EXTRAS) <= kept
    has_months = "months" in kept or ("total" in kept and has_price)
    return {
        "all_noise": not kept & set(NOISE),
        "one_of_the_product": not {"months", "price", "total"} <= kept,
        "loses_a_needed_one": not (has_price and has_months and "term" in kept),
        "kept": len(kept),
    }


def heart(folder: Path, seed: int) -> dict[str, float]:
    X = pd.read_csv(folder / "heart.csv")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    y, model = X.pop("disease") == "yes", LGBMClassifier(**QUIET)
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    theirs = cross_val_predict(model, X, y, cv=folds, method="predict_proba")[:, 1]
    ours = relate.report(model, X, y, cv=5, methods=[], random_state=seed).scores.loc["model"]
    return {
        "auc_gap": abs(ours["auc"] - metrics.roc_auc_score(y, theirs)),
        "accuracy_gap": abs(ours["accuracy"] - metrics.accuracy_score(y, theirs > 0.5)),
        "log_loss_gap": abs(ours["log_loss"] - metrics.log_loss(y, theirs)),
    }


CASES = {
    segments: ["two numbers", "category and number", "even", "even, heavy tails"],
    calibration: ["two classes", "rare class", "counts", "too sure"],
    amounts: ["1", "1.5", "2"],
    bias: ["harder", "missed"],
    noise: ["classes", "number", "classes, held out"],
    weights: ["number"],
    droppable: ["held out", "cv"],
}


def run(part: str, case: str, seed: int) -> dict[str, float]:
    measure = next(function for function in CASES if function.__name__ == part)
    return {name: float(figure) for name, figure in measure(case, seed).items()}


def main() -> None:
    ledger = harness.Ledger("review", harness.parser(__doc__, seeds=20).parse_args())
    for part, cases in CASES.items():
        for case, seed in itertools.product(cases, ledger.seeds):
            ledger.measure(run, part=part.__name__, case=case, seed=seed)
        ledger.print_means(["case"], part=part.__name__)
    if ledger.options.data is not None:
        for seed in ledger.seeds[:5]:
            ledger.measure(lambda part, seed: heart(ledger.data, seed), part="heart", seed=seed)
        print(ledger.table().filter(regex="^(auc|accuracy|log_loss)_gap$").max().to_string())


if __name__ == "__main__":
    main()
