"""A black box's error, and a report's time, against the checkout of 77b10d1 that --released names.

On adult with categories as codes: a random forest of 40 trees, and a 64-32 network on the first ten columns.
An error is the root mean square difference over the truth's root mean square. The truth is the probability's,
from the tree engine and from enumeration.

rows: 20 rows against 200 background rows, at the calls that the release makes with 16 background rows a row.
permutation: the same without pairs, at the calls that shap's Permutation explainer makes for 1 or 4 orders.
report: importances and interactions against those of 1,000 rows, and five single rows' contributions.
time: a default report on the estimator and adult's test rows. Set OMP_NUM_THREADS=1 and NUMBA_NUM_THREADS=1.
"""

import functools
import itertools
import tempfile
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import shap
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import relate
from benchmarks import black_box_jobs as jobs
from benchmarks import harness

ROWS, BACKGROUND, TOP_PAIRS = 20, 200, 10


@functools.cache
def problem(folder: Path, name: str) -> tuple[Any, pd.DataFrame, pd.Series]:
    """The fitted model, and the test rows."""
    X = pd.read_csv(folder / "adult.csv.gz")
    y, train = X.pop("income"), X.pop("split") == "train"
    for column in X.select_dtypes(exclude="number"):
        X[column] = X[column].astype("category").cat.codes
    X, model = X.astype(float), RandomForestClassifier(40, random_state=0)
    if name == "network":
        X = X.iloc[:, :10]
        model = make_pipeline(StandardScaler(), MLPClassifier((64, 32), early_stopping=True, random_state=0))
    return model.fit(X[train], y[train]), X[~train], y[~train]


def in_checkout(checkout: Path, job: str, *arguments: Any) -> Any:
    """The job's result in a new process, which imports relate from there."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "job")
        joblib.dump((job, arguments), file)
        harness.output_in(checkout, [jobs.__file__, str(file)])
        return joblib.load(file)


def error(found: Any, truth: Any) -> float:
    return float(np.linalg.norm(np.asarray(found - truth)) / np.linalg.norm(truth))


def exact(model: Any, rows: pd.DataFrame, background: pd.DataFrame) -> relate.EdgeScores:
    settings = {"max_rows": len(rows), "max_background": len(background), "budget": 2 ** rows.shape[1]}
    scores = relate.explain(model, rows, background=background, scale="probability", **settings)
    assert scores.exact
    return scores


@functools.cache
def case(folder: Path, name: str, seed: int) -> tuple[Any, pd.DataFrame, pd.DataFrame, relate.EdgeScores]:
    model, X, _ = problem(folder, name)
    drawn = X.sample(ROWS + BACKGROUND, random_state=seed)
    rows, background = drawn[:ROWS], drawn[ROWS:]
    return model, rows, background, exact(model, rows, background)


def at_most(calls: int, model: Any, rows: pd.DataFrame, settings: dict[str, Any]) -> dict[str, Any]:
    """Our values for just under so many calls. A cap also counts skipped calls, so it is scaled."""
    cap = calls
    while True:
        (found,) = jobs.explain(model, rows, [settings | {"budget": 1000, "max_evaluations": cap}])
        if found["calls"] <= calls and cap != calls:
            return found
        cap = int(0.98 * cap * calls / found["calls"])


def covered(found: dict[str, Any], truth: pd.DataFrame) -> float:
    return ((found["contributions"] - truth).abs() <= 2 * found["stderr"] + 1e-12).mean(axis=None)


def against_release(ledger: harness.Ledger, name: str, seed: int) -> dict[str, float]:
    model, rows, background, truth = case(ledger.data, name, seed)
    contributions, pairs = truth.contributions(), truth.local_pairs()
    top = pairs.abs().mean().nlargest(TOP_PAIRS).index
    usual = {"background": background, "random_state": seed}
    (released,) = in_checkout(
        ledger.options.released, "explain", model, rows, [usual | {"max_background": 16}]
    )
    ours = at_most(released["calls"], model, rows, usual)
    figures = {"calls_a_row": released["calls"] / ROWS, "share_of_calls": ours["calls"] / released["calls"]}
    for label, found in {"ours": ours, "released": released}.items():
        figures[f"contributions_{label}"] = error(found["contributions"], contributions)
        figures[f"pairs_{label}"] = error(found["pairs"][top], pairs[top])
    for key in ("contributions", "pairs"):
        figures[f"{key}_ratio"] = figures[f"{key}_ours"] / figures[f"{key}_released"]
    return figures | {"within_two_errors": covered(ours, contributions)}


def against_permutation(ledger: harness.Ledger, name: str, seed: int) -> dict[str, float]:
    model, rows, background, truth = case(ledger.data, name, seed)
    contributions, figures = truth.contributions(), {}
    for orders in (1, 4):
        function = jobs.Probability(model)
        masker = shap.maskers.Independent(background.to_numpy(), max_samples=BACKGROUND)
        peer = shap.explainers.Permutation(function, masker, seed=seed)
        theirs = peer(rows.to_numpy(), max_evals=orders * (2 * rows.shape[1] + 1), silent=True).values
        settings = {"background": background, "random_state": seed, "interactions": False}
        ours = at_most(function.calls, model, rows, settings)
        figures |= {
            f"calls_a_row_{orders}": function.calls / ROWS,
            f"shap_{orders}": error(theirs, contributions),
            f"ours_{orders}": error(ours["contributions"], contributions),
            f"within_two_errors_{orders}": covered(ours, contributions),
        }
    return figures


@functools.cache
def report_truth(folder: Path, name: str) -> dict[str, Any]:
    """The forest's is exact against 1,000 background rows. The network's is sampled, with errors near 3%."""
    model, X, _ = problem(folder, name)
    many = X.sample(1000, random_state=1000)
    settings = {"background": many if name == "forest" else X, "max_rows": 1000, "random_state": 1000}
    if name == "forest":
        settings["max_background"] = 1000
    else:
        settings["budget"] = 112
    scores = relate.explain(model, X, scale="probability", **settings)
    return {
        "importance": scores.importance().set_index("column")["importance"],
        "interaction": scores.pairs().set_index(["source", "target"])["score"]
        / jobs.Probability(model)(X).std(),
        "rows": exact(model, X[:5], many).contributions().to_numpy(),
    }


def report_error(ledger: harness.Ledger, name: str, seed: int) -> dict[str, float]:
    model, X, _ = problem(ledger.data, name)
    truth, figures = report_truth(ledger.data, name), {}
    released = in_checkout(ledger.options.released, "report_figures", model, X, seed)
    for label, found in {"ours": jobs.report_figures(model, X, seed), "released": released}.items():
        figures[f"calls_{label}"] = found["calls"]
        for key, values in truth.items():
            figures[f"{key}_{label}"] = error(found[key], values)
        miss = (found["interaction"] - truth["interaction"]).abs()
        figures[f"pairs_within_two_errors_{label}"] = miss.le(2 * found["interaction_stderr"]).mean()
    return figures


def report_time(ledger: harness.Ledger, name: str, seed: int) -> dict[str, float]:
    checkouts = Path(relate.__file__).parents[1], ledger.options.released
    ours, released = (in_checkout(at, "timed_report", *problem(ledger.data, name), seed) for at in checkouts)
    return {"seconds": ours, "released_seconds": released, "share": ours / released}


PARTS = {
    "rows": against_release,
    "permutation": against_permutation,
    "time": report_time,
    "report": report_error,
}


def main() -> None:
    options = harness.parser(__doc__, seeds=3)
    options.add_argument("--released", type=Path, required=True, help="a checkout of 77b10d1")
    ledger = harness.Ledger("black_box", options.parse_args())

    def run(part: str, model: str, seed: int) -> dict[str, float]:
        return PARTS[part](ledger, model, seed)

    for part, model, seed in itertools.product(PARTS, ("forest", "network"), ledger.seeds):
        ledger.measure(run, part=part, model=model, seed=seed)
    for part in PARTS:
        ledger.print_means(["model"], part=part)


if __name__ == "__main__":
    main()
