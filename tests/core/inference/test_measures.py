"""dependence, association and q_value, against their definitions and on planted tables."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

import relate
from relate.inference.dependence import columns
from relate.stats.contingency import Counts
from relate_plugins import DGAP, Fixed
from tests import samples


def normal(seed, rows, names):
    return pd.DataFrame(np.random.default_rng(seed).standard_normal((rows, len(names))), columns=list(names))


def figures(X, structure="screen", **settings):
    return relate.learn_graph(X, structure, **settings).edges().set_index(["source", "target"])


@pytest.mark.parametrize("r", [0.3, -0.6, 0.95])
def test_two_normal_columns_give_their_correlation(r):
    X = normal(0, 4000, "abc")
    X["b"] = r * X.a + (1 - r * r) ** 0.5 * X.b
    seen, (edge,) = X.a.corr(X.b), figures(X).itertuples()
    assert edge.dependence == pytest.approx(-np.log(1 - seen**2), rel=0.03)
    assert edge.association == pytest.approx(abs(seen), abs=0.005)
    # The delta method, with the correlation's standard error of (1 - r²) / √n.
    assert edge.dependence_stderr == pytest.approx(2 * abs(r) / len(X) ** 0.5, rel=0.15)


@pytest.mark.parametrize("structure", ["screen", "full", "glasso", Fixed([("a", "b"), ("a", "c")])])
def test_any_graph_gets_partial_correlations_given_all_the_other_columns(structure):
    X = normal(1, 3000, "abcd")
    X["b"] += X.a
    X["c"] += X.b + X.d
    precision = np.linalg.inv(X.cov())
    partial = pd.DataFrame(precision / np.sqrt(np.outer(*[precision.diagonal()] * 2)), X.columns, X.columns)
    for (source, target), edge in figures(X, structure).iterrows():
        assert edge.association == pytest.approx(abs(partial.loc[source, target]), abs=0.035)
        assert (edge.q_value < 0.01) == (source + target in ("ab", "bc", "bd", "cd"))


def test_categories_give_twice_their_mutual_information_and_no_more_than_they_hold():
    rng = np.random.default_rng(0)
    a, number = rng.choice([*"xyz"], 3000), rng.standard_normal(3000)
    X = pd.DataFrame({"a": a, "b": np.where(rng.random(3000) < 0.5, a, "x"), "n": number, "sign": number > 0})
    found = figures(X)
    assert found.dependence["a", "b"] == pytest.approx(2 * mutual_info_score(X.a, X.b), rel=0.01)
    assert 1.6 * np.log(2) < found.dependence["n", "sign"] <= 2 * np.log(2)


@pytest.mark.parametrize("kind", ["number", "category", "flag"])
def test_copies_have_an_association_of_one_however_many_there_are(kind):
    a = normal(2, 200, "a").a
    a = {"number": a, "category": "level " + a.round().astype(int).astype(str), "flag": a > 1}[kind]
    found = figures(pd.DataFrame({"a": a, "b": a, "c": a.mask(a.index % 7 == 0)}), "full")
    np.testing.assert_allclose(found.association, 1, atol=1e-3)


def test_dependence_in_the_spread_is_measured():
    X = normal(3, 3000, "abc")
    X["b"] *= np.exp(X.a / 2)
    (edge,) = figures(X).itertuples()
    # Knowing a gains 1/4 nat on b's normal likelihood; the other way round gains less.
    assert edge.Index == ("a", "b") and 0.2 < edge.dependence < 0.5


def test_missing_cells_do_not_dilute_an_association():
    X = normal(4, 3000, "ab")
    X["b"] = 0.8 * X.a + 0.6 * X.b
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.3)
    assert figures(X).association.item() == pytest.approx(X.a.corr(X.b), abs=0.01)


def test_q_values_are_those_of_benjamini_and_hochberg_on_fair_p_values():
    X = normal(5, 400, "abcdefghijkl")
    found = figures(X, "full")
    assert len(found) == 66 and found.q_value.min() > 0.05
    assert abs(found.dependence.mean()) < 0.01
    X["b"] += 0.3 * X.a
    q, p = figures(X).q_value["a", "b"], stats.pearsonr(X.a, X.b).pvalue
    assert 66 * p < q < 66 * p * 30  # it pays for every pair, and for looking beyond a straight line


def test_the_mean_of_g_by_chance_is_that_of_all_shuffles():
    a, b = np.array([0, 0, 0, 1, 1, 2]), np.array([0, 0, 1, 1, 1, 1])
    table = pd.crosstab(a, b).to_numpy()
    expected = np.mean([2 * len(a) * mutual_info_score(a, s) for s in set(itertools.permutations(b))])
    assert Counts(np.stack([table, table, table * [1, 0]]), 1).chance == pytest.approx(2 * expected)


@pytest.mark.filterwarnings("ignore::relate.RelateWarning")
def test_streaming_a_few_rows_at_a_time_changes_nothing(monkeypatch):
    X = samples.messy_table(2500)
    whole = relate.learn_graph(X, "screen")
    monkeypatch.setattr(columns, "CHUNK", 1)
    monkeypatch.setattr(columns, "MOST_SHARED_FUNCTIONS", 0)
    streamed = relate.learn_graph(X, "screen")
    pd.testing.assert_frame_equal(streamed.edges(), whole.edges(), atol=1e-3)
    pd.testing.assert_frame_equal(streamed.redundancy(), whole.redundancy(), atol=1e-4)


@pytest.mark.filterwarnings("ignore::relate.RelateWarning")
def test_repeating_each_row_adds_no_evidence():
    X = normal(6, 150, "abc")
    X["b"] += 0.6 * X.a
    once, thrice = (figures(pd.concat([X] * times, ignore_index=True)).loc["a", "b"] for times in (1, 3))
    assert np.log(thrice.q_value) == pytest.approx(np.log(once.q_value), rel=0.15)
    assert thrice.dependence_stderr == pytest.approx(once.dependence_stderr, rel=0.15)


def test_the_classes_dependence_adds_up():
    X, y = normal(7, 1200, "abc"), np.arange(1200) % 3 == 0
    X["b"] = np.where(y, 0.8, -0.8) * X.a + 0.6 * X.b
    structure = DGAP(per_class=True, required=[("a", "b")])
    graph = relate.RelateClassifier(structure, "mlp", max_steps=10, random_state=0).fit(X, y).graph_
    edge, whole = graph.edges(True).iloc[0], graph.edges().iloc[0]
    assert edge.dependence == pytest.approx(-np.log(1 - X.a[y].corr(X.b[y]) ** 2) / 3, rel=0.03)
    assert whole.dependence == pytest.approx(-np.log(0.36), rel=0.1)
    assert whole.association == pytest.approx(0.8, abs=0.04)


def test_max_steps_bounds_the_edges_measured_and_the_likeliest_go_first():
    X = normal(8, 200, [f"x{j}" for j in range(20)])
    X["x19"] += X.x18
    with pytest.warns(relate.RelateWarning, match="dependence is not measured for 109 of 190 edges"):
        found = figures(X, "full", max_steps=2)
    assert found.index[0] == ("x18", "x19")


@pytest.mark.parametrize("copy", ["labels", "exponential"])
def test_a_copy_hides_none_of_a_columns_edges(copy):
    X = normal(9, 3000, "abc")
    X["a"] = (3 * X.a).round().clip(-8, 8).astype(int)
    X["b"] += X.a / 4
    X["c"] *= np.exp(X.a / 8)
    other = "level " + X.a.astype(str) if copy == "labels" else np.exp(X.a)
    alone, beside = figures(X.assign(a=other)), figures(X.assign(a=other, twin=X.a))
    assert set(alone.index) == {("a", "b"), ("a", "c")}
    assert beside.association["a", "twin"] == pytest.approx(1, abs=1e-3)
    np.testing.assert_allclose(beside.drop(index=("a", "twin")).dependence, alone.dependence, rtol=1e-3)


@pytest.mark.parametrize("kind", ["finer", "square"])
def test_a_column_keeps_its_edge_where_two_others_would_explain_it_alike(kind):
    X = normal(9, 3000, "abc")
    if kind == "finer":
        X["twin"] = (3 * X.a).round().clip(-8, 8)
        X["a"] = "level " + X.twin.astype(str) + np.where((X.twin == 0) & (X.a < 0), " or less", "")
    else:
        X["a"] = (2 * X.a).round().clip(-3, 3)
        X["twin"] = X.a**2
    X["b"] += X.twin / 4
    found = figures(X)
    (strength,) = found.association[[pair for pair in found.index if "b" in pair]]
    assert strength == pytest.approx(X.b.corr(X.twin), abs=0.06)


def test_a_relation_whose_sign_a_third_column_turns_is_measured():
    X = normal(10, 3000, "abc")
    X["b"] = np.sign(X.a * X.c) * X.b.abs()  # no two of the three are related
    edge = figures(X, Fixed([("a", "b"), ("b", "c")])).loc["a", "b"]
    # At least what a straight line on the product gives, and at most what b's sign holds.
    assert X.b.corr(X.a * X.c) < edge.association < 0.75**0.5 and edge.q_value < 1e-6


def test_amounts_that_are_mostly_zero_tell_no_more_than_which_of_them_is_not():
    rng = np.random.default_rng(0)
    which, amounts = rng.choice(3, 20_000, p=[0.85, 0.1, 0.05]), np.exp(rng.standard_normal(20_000) / 2)
    X = pd.DataFrame({"gain": amounts * (which == 1), "loss": amounts * (which == 2)})
    truth = 2 * mutual_info_score(which == 1, which == 2)
    assert truth / 2 < figures(X).dependence.item() < 2 * truth
