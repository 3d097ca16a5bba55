"""Do the data back the real pairs and no accident, and does contrast find a change and only that?

python -m benchmarks.backing --seeds 20
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor

import relate
from benchmarks.harness import Ledger, parser
from relate.testing import simulate
from relate_plugins import Fixed


def report_on(X: pd.DataFrame, y: pd.Series, seed: int, graph: relate.Graph | None = None) -> relate.Report:
    """LightGBM, fitted on three quarters of the rows and reported on the rest."""
    kind, cut = LGBMClassifier if y.dtype == bool else LGBMRegressor, len(X) * 3 // 4
    model = kind(n_estimators=300, max_depth=8, random_state=seed, n_jobs=1, verbose=-1).fit(X[:cut], y[:cut])
    options = {"train": (X[:cut], y[:cut]), "methods": ["shap"], "graph": graph, "random_state": seed}
    return relate.report(model, X[cut:], y[cut:], held_out=True, **options)


def accidents(part: str, case: str, problem: str, seed: int) -> dict[str, float]:
    data = simulate(f"accidental-{case}", seed=seed)
    y = data.y > 0 if problem == "classification" else data.y
    no_edges = relate.learn_graph(data.X[:50], Fixed())  # the graph plays no part
    pairs = report_on(data.X, y, seed, no_edges).pairs.set_index(["source", "target"])
    false = ~np.array([data.interaction.loc[pair] for pair in pairs.index])
    backed = pairs["backed"].fillna(False)
    return {
        "false_backed": float(backed[false].any()),
        "x5_x6": float(backed["x5", "x6"]),
        "x4_x7": float(backed["x4", "x7"]),
        "real_ruled_out_or_missed": float(pairs.loc[~false, ["ruled_out", "missed"]].any(axis=None)),
        "large_false_ruled_out": float((pairs["interacting"] & pairs["ruled_out"])[false].sum()),
        "false_over_5_percent": float(pairs["interacting"][false].sum()),
    }


def changes(part: str, case: str, seed: int) -> dict[str, float]:
    """Two halves of the planted verdicts; then the second with x7-x8 interacting and x9-x10 related."""
    data = simulate("verdicts", seed=seed)
    (X, y), (X_later, y_later) = ((data.X[at], data.y[at]) for at in (slice(2500), slice(2500, None)))
    first = report_on(X, y, seed)
    halves = relate.contrast({"one": first, "two": report_on(X_later, y_later, seed)})
    X_later = X_later.assign(x10=0.5 * X_later.x9 + 0.75**0.5 * X_later.x10)
    changed = report_on(X_later, y_later + 0.5 * X_later.x7 * X_later.x8, seed)
    pairs = relate.contrast({"one": first, "two": changed}).pairs.set_index(["source", "target"])
    found = [list(pairs.index[pairs[f"{kind}_differs"]]) for kind in ("interaction", "dependence")]
    return {
        "halves_differ": float(bool(halves.findings)),
        "just_the_two_pairs": float(found == [[("x7", "x8")], [("x9", "x10")]]),
    }


def main() -> None:
    ledger = Ledger("backing", parser(__doc__, seeds=20).parse_args())
    for seed in ledger.seeds:
        for problem in ("regression", "classification"):
            for case in ("quiet", "noisy"):
                ledger.measure(accidents, part="accidents", case=case, problem=problem, seed=seed)
        if seed in ledger.seeds[:10]:
            ledger.measure(changes, part="contrast", case="verdicts", seed=seed)
    ledger.print_means(["problem", "case"], part="accidents")
    ledger.print_means(["case"], part="contrast")


if __name__ == "__main__":
    main()
