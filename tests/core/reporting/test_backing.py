"""Every model here has a real pair, a-b, and an accident of the same size, c-d."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import softmax

import relate
from relate.reporting.analysis.backing import back_pairs
from relate.stats.score_tests import LinkedTarget, score_tests


def truth(x):
    return x.a * x.b + np.sin(2 * x.c) + x.d


def mistaken(x):
    return truth(x) + x.c * x.d


class Classifier:
    def __init__(self, count):
        self.classes_ = np.array([*"pqr"][:count])

    def chances(self, score):
        return softmax(np.outer(score, [0, 1, -1][: len(self.classes_)]), 1)

    def predict_proba(self, x):
        return self.chances(mistaken(x))

    def predict(self, x):
        return self.classes_[self.predict_proba(x).argmax(1)]


def backing(model, X, y):
    predictor = relate.Predictor(model, X)
    scores = relate.explain(predictor, X, "shap", background=X[:12], max_rows=len(X))
    return back_pairs(predictor, X, pd.Series(y), scores)


def outcomes(found):
    return {row.source + row.target: (row.backed, row.too_few_rows) for row in found.pairs.itertuples()}


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_real_pair_is_backed_and_the_accident_is_ruled_out(classes, normal_table):
    X, rng = normal_table("abcd", 900), np.random.default_rng(1)
    model, y = mistaken, 1000 + truth(X) + rng.standard_normal(len(X))
    if classes:
        model = Classifier(classes)
        y = model.classes_[rng.multinomial(1, model.chances(truth(X))).argmax(1)]
    assert outcomes(backing(model, X, y)) == {"ab": (True, False), "cd": (False, False)}


def test_a_pair_of_the_wrong_sign_is_not_backed(normal_table):
    X = normal_table("abcd")
    assert outcomes(backing(mistaken, X, truth(X) - X.c * X.d))["cd"] == (False, False)


def test_a_curve_of_one_column_does_not_pass_for_a_pair_of_related_ones(normal_table):
    X = normal_table("abcd", 600).assign(b=lambda x: 0.9 * x.a + 0.44 * x.b)
    y = X.a**2 + 0.1 * np.random.default_rng(1).standard_normal(len(X))
    assert not backing(lambda x: x.a * x.b, X, y).pairs["backed"].any()


@pytest.mark.parametrize("coarse", [np.sign, np.tanh])
@pytest.mark.parametrize("memory", [0, 0.9])
def test_a_small_look_alike_does_not_take_a_real_pairs_place(coarse, memory):
    """c-d follows a-b without its long tails, so it scores more standard errors."""
    rng = np.random.default_rng(0)
    a, b = lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.standard_normal((2, 800)))
    X = pd.DataFrame({"a": a, "b": b, "c": coarse(a), "d": coarse(b)})
    found = outcomes(backing(lambda x: x.a * x.b + 0.1 * x.c * x.d, X, a * b + rng.normal(0, 0.3, len(X))))
    assert found["ab"][0] and not found["cd"][0]


def test_categories_and_gaps(normal_table):
    X = normal_table("abcd", 500).assign(
        b=lambda x: np.where(x.b > 0, "up", "down"), d=lambda x: x.d.mask(x.d > 1)
    )
    y = X.a * (X.b == "up") + 3 * X.d.isna() + 0.3 * np.random.default_rng(1).standard_normal(len(X))
    found = backing(lambda x: x.a * (x.b == "up") + x.d.isna() * (3 + x.c), X, y)
    assert outcomes(found) == {"ab": (True, False), "cd": (False, False)}


def test_noisy_or_few_rows_are_said_to_be_too_few(normal_table):
    X = normal_table("abcd", 120)
    y = truth(X) + 30 * np.random.default_rng(1).standard_normal(len(X))
    assert outcomes(backing(mistaken, X, y)) == {"ab": (False, True), "cd": (False, True)}
    few = backing(mistaken, X[:20], y[:20])
    assert few.pairs.empty and "20 held-out rows are too few" in few.note


@pytest.mark.parametrize("copies", [1, 4])
def test_the_score_of_an_accident_is_standard_normal_under_uneven_noise_and_repeats(copies):
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        a, b, noise = rng.standard_normal((3, 150)).repeat(copies, 1)
        target = LinkedTarget((a + noise * np.abs(a * b) ** 0.5)[:, None], np.zeros(len(a), int), "identity")
        terms = np.column_stack([np.ones_like(a), a, b])[:, None]
        weights, groups = target.fit(terms, np.zeros(3)), np.arange(150).repeat(copies)
        found.append(score_tests(target, terms, weights, (a * b)[:, None, None], groups)[0][0])
    assert (np.mean(found), np.std(found)) == pytest.approx((0, 1), abs=0.15)


def test_repeated_rows_count_once(normal_table):
    X = normal_table("abcd", 100)
    y = truth(X) + 0.22 * X.c * X.d + np.random.default_rng(1).standard_normal(len(X))
    again = np.random.default_rng(2).permutation(np.arange(100).repeat(8))
    repeated = backing(mistaken, X.iloc[again].reset_index(drop=True), y.to_numpy()[again])
    assert outcomes(repeated)["ab"][0] and not outcomes(repeated)["cd"][0]


def test_a_real_pair_is_backed_in_a_series():
    X = pd.DataFrame(
        lfilter([0.3], [1, -0.95], np.random.default_rng(0).standard_normal((4, 800))).T, columns=[*"abcd"]
    )
    y = truth(X) + 0.3 * np.random.default_rng(1).standard_normal(len(X))
    found = outcomes(backing(mistaken, X, y))
    assert found["ab"][0] and not found["cd"][0]
