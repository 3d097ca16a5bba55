import functools
import itertools

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import relate
from tests.plugins.explainers.definitions import replaced, small_model


@pytest.mark.parametrize("task", ["gat", "pairwise", "mlp", "callable"])
def test_values_are_mean_second_differences(task):
    model, X = small_model("gat" if task == "callable" else task)
    row, background = X[:1], X[3:7]
    scores = relate.explain(
        model.predict if task == "callable" else model, row, "ablation", background=background
    )

    @functools.cache
    def without(*columns):
        return model.predict(replaced(row, background, set(range(6)) - set(columns))).mean()

    assert scores.exact and np.abs(scores.local).max() > 1e-2
    for i, j in itertools.combinations(range(6), 2):
        expected = without() - without(i) - without(j) + without(i, j)
        assert scores.local[0, i, j] + scores.local[0, j, i] == pytest.approx(expected, abs=1e-4)
    if task in ("gat", "pairwise"):
        assert scores.details["by_term"] and scores.matrix().loc["a", "f"] == 0


def test_a_product_has_its_known_size_within_the_standard_error():
    X = np.random.default_rng(0).normal(size=(4000, 4))
    runs = [
        relate.explain(
            lambda x: x[:, 0] * x[:, 2] + x[:, 1] ** 3, X, "ablation", max_background=1, random_state=s
        )
        for s in range(30)
    ]
    top = np.array([run.pairs().loc[0, ["score", "stderr"]] for run in runs], dtype=float)
    assert top[:, 0].mean() == pytest.approx(4 / np.pi, rel=0.06)  # E|x - x'| squared
    assert top[:, 0].std() == pytest.approx(top[:, 1].mean(), rel=0.35)
    assert runs[0].pairs()["score"][1] < 1e-12


def test_a_wide_table_is_screened_within_the_cap():
    X = np.random.default_rng(0).normal(size=(100, 150))
    scores = relate.explain(lambda x: x[:, 7] * x[:, 140] + x[:, 0], X, "ablation", max_evaluations=50_000)
    assert scores.pairs().iloc[0, :2].tolist() == ["x7", "x140"] and len(scores.pairs()) == 150 * 149 // 2


@pytest.mark.parametrize("method", ["shap", "ablation"])
@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_regression_interacts_only_as_a_probability(method, classes):
    X = np.random.default_rng(0).normal(size=(60, 4))
    model = LogisticRegression(C=1e4).fit(X, np.digitize(X.sum(1), [-1, 1][: classes - 1]))
    assert relate.explain(model, X, method).pairs()["score"].max() < 1e-9
    scores = relate.explain(model, X, method, scale="probability")
    assert scores.pairs()["score"].max() > 0.01 and "seems to interact" in scores.notes[-1]
