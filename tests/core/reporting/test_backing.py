"""The model's pairs beside the data's. The data have a-b; most models here also have an accident, c-d."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import softmax
from sklearn.linear_model import LinearRegression, LogisticRegression

import relate
from relate_plugins import SHAP, Fixed

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")
MARKS = ["backed", "ruled_out", "too_few_rows", "missed"]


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


def noise(X):
    return np.random.default_rng(1).standard_normal(len(X))


def report(model, X, y=None, **options):
    no_edges = relate.learn_graph(X[[*"abcd"]][:20], Fixed())
    return relate.report(model, X, y, methods=[SHAP(max_rows=200)], graph=no_edges, **options)


def marks(report):
    """Each pair that has a mark, with the only one that it may have."""
    pairs = (
        report.pairs.set_index(report.pairs.source + report.pairs.target)[MARKS].fillna(False).astype(bool)
    )
    assert pairs.sum(axis=1).max() <= 1
    return pairs[pairs.any(axis=1)].idxmax(axis=1).to_dict()


@pytest.mark.parametrize(("classes", "options"), [(0, {}), (2, {}), (2, {"output": "p"}), (3, {})])
def test_the_real_pair_is_backed_and_the_accident_is_ruled_out(classes, options, normal_table):
    X = normal_table("abcd", 2000 if classes else 600)
    model, y = mistaken, 1000 + truth(X) + noise(X)
    if classes:
        model = Classifier(classes)
        y = model.classes_[np.random.default_rng(1).multinomial(1, model.chances(truth(X))).argmax(1)]
    found = report(model, X[:300], y[:300], train=(X[300:], y[300:]), **options)
    assert marks(found) == {"ab": "backed", "cd": "ruled_out"}
    assert "The data do not back c with d." in " ".join(found.findings)


def test_a_pair_of_the_wrong_sign_is_missed(normal_table):
    X = normal_table("abcd")
    assert marks(report(mistaken, X, truth(X) - X.c * X.d + 0.1 * noise(X)))["cd"] == "missed"


def test_a_linear_model_is_told_what_it_missed_and_what_that_costs(normal_table):
    X = normal_table("abcd", 600)
    y = X.a * X.b + X.c + noise(X)
    found = report(LinearRegression().fit(X, y), X, y)
    assert marks(found) == {"ab": "missed"}
    assert list(found.scores.index) == ["model", "constant", "linear", "additive", "additive with pairs"]
    rmse = found.scores["rmse"]
    without_pair = (y - X.c).std()
    expected = [without_pair, y.std(), without_pair, without_pair, noise(X).std()]
    assert rmse.to_numpy() == pytest.approx(expected, rel=0.04)
    cut = 1 - rmse["additive with pairs"] / rmse["additive"]
    [said] = [finding for finding in found.findings if finding.startswith("The model misses a with b.")]
    assert said.endswith(f"RMSE by {cut:.0%}.")


def test_a_pair_that_the_model_has_through_a_copy_is_not_missed(normal_table):
    X = normal_table("abcd", 600).assign(c=lambda x: x.a + 0.01 * x.c)
    for model in (lambda x: x.c * x.b, lambda x: x.a * x.b):
        assert not {"missed", "ruled_out"} & set(marks(report(model, X, X.a * X.b + noise(X))).values())


def test_a_pair_is_not_ruled_out_because_the_data_have_it_through_a_close_column(normal_table):
    X = normal_table("abcd", 2000).assign(c=lambda x: x.a + 0.3 * x.c)
    found = report(lambda x: (x.a + x.c) * x.b, X, 2 * X.a * X.b + 0.1 * noise(X))
    assert marks(found) == {"ab": "backed", "bc": "too_few_rows"}


def test_the_pairs_of_a_score_are_chosen_without_its_rows(normal_table):
    X = normal_table("abcd", 900)
    y = X.c + 0.3 * noise(X) + 3 * X.a * X.b * (X.index < 600)
    scores = report(truth, X[:600], y[:600], train=(X[600:], y[600:])).scores
    assert scores.loc["additive with pairs"].tolist() == scores.loc["additive"].tolist()


@pytest.mark.parametrize("real", [False, True])
def test_no_interactions_are_said_to_do_as_well_only_if_they_do(real, normal_table):
    X = normal_table("abcd", 800)
    found = report(lambda x: x.c + 0.4 * x.a * x.b, X, X.c + 0.4 * real * X.a * X.b + noise(X))
    assert ("A model with no interactions does" in " ".join(found.findings)) != real
    assert not any("the data’s pairs does better" in finding for finding in found.findings)


def test_an_overconfident_model_is_told_that_it_is_still_right_more_often(normal_table):
    class Overconfident(Classifier):
        def predict_proba(self, x):
            return self.chances(20 * (x.c + x.a * x.b))

    X = normal_table("abcd", 600)
    y = np.where(X.c + X.a * X.b + 0.7 * noise(X) > 0, "q", "p")
    found = report(Overconfident(2), X, y)
    assert (found.scores.loc["additive"] < found.scores.loc["model"]).all()
    assert any(
        "judged by log loss." in finding and "But it is right" in finding for finding in found.findings
    )


def test_a_model_far_behind_the_datas_pairs_is_told_so(normal_table):
    X = normal_table("abcd", 300)
    y = X.c + X.a * X.b + 0.3 * noise(X)
    found = report(lambda x: x.c + 0.5 * x.a * x.b, X[:100], y[:100], train=(X[100:], y[100:]))
    assert any("the data’s pairs does better" in finding for finding in found.findings)


@pytest.mark.parametrize(
    ("size", "said"), [(1, "the data’s pairs does better"), (0.35, "pairs cuts an additive model’s RMSE")]
)
def test_a_poor_model_does_not_hide_that_the_data_need_their_pair(size, said, normal_table):
    X = normal_table("abcd", 3000)
    y = X.c + size * X.a * X.b + noise(X)
    found = report(lambda x: x.c + size * (x.a * x.b + 1.2 * x.d), X, y)
    assert marks(found) == {"ab": "backed"}
    assert found.scores.loc["additive", "rmse"] < found.scores.loc["model", "rmse"]
    assert said in " ".join(found.findings)


@pytest.mark.parametrize("multiplies", [False, True])
def test_a_logarithm_is_suggested_only_where_effects_multiply(multiplies, normal_table):
    X = normal_table("abcd", 1000)
    y = np.exp(0.4 * (X.a + X.b + X.c) + 0.1 * noise(X)) if multiplies else 30 + truth(X) + noise(X)
    assert ("in the logarithm of" in " ".join(report(truth, X, y).findings)) == multiplies


@pytest.mark.parametrize("formula", [lambda x: np.sin(9 * x.a) * np.sin(9 * x.b), lambda x: x.a * x.b * x.c])
def test_what_the_test_cannot_see_is_not_ruled_out(formula, normal_table):
    X = normal_table("abcd", 2000)
    assert "ruled_out" not in marks(report(formula, X, formula(X) + 0.3 * noise(X))).values()


def test_a_curve_of_one_column_does_not_pass_for_a_pair_of_related_ones(normal_table):
    X = normal_table("abcd", 600).assign(b=lambda x: 0.9 * x.a + 0.44 * x.b)
    assert not report(lambda x: x.a * x.b, X, X.a**2 + 0.1 * noise(X)).pairs["backed"].any()


def test_categories_and_gaps(normal_table):
    X = normal_table("abcd", 800)
    X = X.assign(b=np.where(X.b > 0, "up", "down"), d=X.d.mask(X.d > 1))
    y = X.a * (X.b == "up") + 3 * X.d.isna() + 0.3 * noise(X)
    found = report(lambda x: x.a * (x.b == "up") + x.d.isna() * (3 + x.c), X, y)
    assert marks(found) == {"ab": "backed", "cd": "ruled_out"}


def test_noisy_or_few_rows_are_said_to_be_too_few(normal_table):
    X = normal_table("abcd", 120)
    y = truth(X) + 30 * noise(X)
    assert marks(report(mistaken, X, y)) == {"ab": "too_few_rows", "cd": "too_few_rows"}
    few = report(mistaken, X[:20], y[:20])
    assert few.pairs[MARKS].isna().all(axis=None) and "fewer than 40 rows" in few._repr_html_()


def test_training_rows_join_the_test_once_and_only_with_their_groups(normal_table):
    X = normal_table("abcd", 400).assign(who=np.arange(400) // 4)
    y = truth(X) + noise(X)
    model = LinearRegression().fit(X[[*"abcd"]], y)
    for options, said in [
        ({"train": (X[100:], y[100:]), "groups": "who"}, "on 400 rows, the training rows among them"),
        ({"train": (X, y)}, "on 400 rows, the training rows among them"),
        ({"train": (X[100:], y[100:]), "groups": X.who[:100]}, "on 100 rows, without the training rows"),
    ]:
        assert said in report(model, X[:100], y[:100], **options)._repr_html_()


def test_very_many_classes_are_scored_and_said_to_be_untested(normal_table):
    X = normal_table("abcd", 300)
    y = pd.qcut(X.a, 25, labels=False)
    found = report(LogisticRegression().fit(X, y), X[:100], y[:100], train=(X[100:], y[100:]))
    assert list(found.scores.index) == ["model", "constant", "linear"]
    assert found.pairs[MARKS].isna().all(axis=None) and "more than 20 classes" in found._repr_html_()


def test_a_real_pair_is_backed_in_a_series():
    steps = np.random.default_rng(0).standard_normal((4, 800))
    X = pd.DataFrame(lfilter([0.3], [1, -0.95], steps).T, columns=[*"abcd"])
    shuffled = X.sample(frac=1, random_state=0)
    found = marks(report(mistaken, shuffled, truth(shuffled) + 0.3 * noise(X), time=shuffled.index))
    assert found["ab"] == "backed" and found["cd"] != "backed"


@pytest.mark.parametrize("gain", [300, -1e6])
def test_a_few_extreme_rows_do_not_move_the_threshold(gain, normal_table):
    X = normal_table("abcd", 1000).assign(d=lambda x: 1.0 * (x.index % 200 == 0))
    pair = report(lambda x: x.a * x.b + x.c + gain * x.d, X).pairs.iloc[0]
    assert pair[["source", "target", "verdict"]].tolist() == ["a", "b", "interacting"]
    assert pair["interaction"] == pytest.approx(2 / np.pi / 2**0.5, rel=0.25)
