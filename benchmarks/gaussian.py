"""Two Gaussian classes with known graphs: the paper's Table 1, and its two-column case (appendix A.1)."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import relate
from benchmarks import harness, variants
from benchmarks.datasets import numbered, pair_auc
from benchmarks.peers import fit_mlp
from relate.testing import simulate

MODELS = [
    "default",
    "default, per class",
    *(name for name in variants.PAPER if "Y" not in name),
    "MLP",
    "QDA",
]
# The paper's models would go on gaining in the fourth decimal for a long time.
PAPER_STEPS = 2000


def classes(p: int, model: str, seed: int) -> dict[str, float]:
    truth = simulate("gaussian", seed=seed, columns=p)
    X, X_test, y, y_test = train_test_split(truth.X, truth.y.to_numpy(), train_size=40_000, shuffle=False)
    figures, scores = {}, None
    if model == "QDA":
        fitted = QuadraticDiscriminantAnalysis().fit(X, y)
    elif model == "MLP":
        fitted = fit_mlp(X, y, seed)
        scores = relate.explain(fitted, X[:5000], "nid", random_state=seed).matrix()
    else:
        steps = PAPER_STEPS if model in variants.PAPER else None
        fitted = relate.RelateClassifier(**variants.settings(model), max_steps=steps, random_state=seed).fit(
            X, y
        )
        graph = fitted.graph_
        scores = None if model == "GAT-FC" else graph.probabilities()
        if model in variants.OURS:
            figures["dependence_by_effect"] = pair_auc(truth.dependence, by_effect(graph, "dependence"))
            figures["interaction_by_use"] = pair_auc(truth.interaction, by_effect(graph, "task_use"))
        for label in graph.labels:
            figures[f"class_{label}_graph"] = pair_auc(
                truth.class_dependence[label], graph.probabilities(label)
            )
        check = fitted.check_graph(X_test, y_test, refit_on=(X, y) if model == "default" else None)
        figures |= check["auc"].drop(["learned", "shuffled"]).to_dict()
        if model == "default":
            figures |= edge_use(fitted, truth.interaction, X_test[:200])
    if scores is not None:
        figures["dependence"] = pair_auc(truth.dependence, scores)
        figures["interaction"] = pair_auc(truth.interaction, scores)
    auc = roc_auc_score(y_test, fitted.predict_proba(X_test)[:, 1])
    return {"auc": auc, "below_bayes": roc_auc_score(y_test, truth.function(X_test)) - auc, **figures}


def by_effect(graph: relate.Graph, column: str) -> pd.DataFrame:
    """The kept edges ranked by a column of ``edges()``, and below it the other pairs by probability."""
    scores = graph.probabilities()
    for edge in graph.edges().itertuples():
        scores.loc[edge.source, edge.target] = 2 + getattr(edge, column)
    return scores


def edge_use(
    model: relate.RelateClassifier, interaction: pd.DataFrame, rows: pd.DataFrame
) -> dict[str, float]:
    """Each row's signed rank correlation, over the kept edges, with the pair terms of the true log-odds."""
    i, j = np.nonzero(np.triu(model.graph_.adjacency().to_numpy()))
    terms = -0.5 * interaction.to_numpy()[i, j] * rows.to_numpy()[:, i] * rows.to_numpy()[:, j]
    figures = {}
    for method in ("edge-attribution", "attention"):
        local = relate.explain(model, rows, method).local
        by_row = zip(local[:, i, j] + local[:, j, i], terms, strict=True)
        figures[method] = float(np.mean([spearmanr(ours, true).statistic for ours, true in by_row]))
    return figures


def two_columns(p: int, model: str, seed: int) -> dict[str, float]:
    """The classes have the same marginals and opposite correlations, so the pooled rows show none."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=10_000)
    values = rng.multivariate_normal([0, 0], np.linalg.inv([[1, 0.99], [0.99, 1]]), len(y))
    X = numbered(np.column_stack([values[:, 0], values[:, 1] * (2 * y - 1)]))
    figures = {}
    if model == "MLP":
        fitted = fit_mlp(X[:8000], y[:8000], seed)
    else:
        fitted = relate.RelateClassifier(**variants.settings(model), max_steps=PAPER_STEPS, random_state=seed)
        graph = fitted.fit(X[:8000], y[:8000]).graph_
        figures["probability"] = min(
            graph.probabilities(label).iloc[0, 1] for label in graph.labels or [None]
        )
        figures["dependence"] = graph.edges()["dependence"].sum()
    return {"auc": roc_auc_score(y[8000:], fitted.predict_proba(X[8000:])[:, 1]), **figures}


def main() -> None:
    ledger = harness.Ledger("gaussian", harness.parser(__doc__).parse_args())
    for seed in ledger.seeds:
        for model in ("default", "default, per class", "dGAP", "M-dGAP", "MLP"):
            ledger.measure(two_columns, p=2, model=model, seed=seed)
        for p in (5, 10, 20):
            for model in MODELS:
                ledger.measure(classes, p=p, model=model, seed=seed)
    for p in (2, 5, 10, 20):
        print(f"p = {p}")
        ledger.print_means(["model"], p=p)


if __name__ == "__main__":
    main()
