"""Each case's stated truth is the truth of its rows."""

import functools
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from relate import RelateError
from relate.testing import simulate
from relate.testing.simulations.catalogue import CASES

HARD = [name for name in CASES if name.startswith("additive-")]
NO_EDGE = [name for name in CASES if name.startswith("no-edge-")]
PLAIN = [name for name in CASES if name not in ("concepts", "flats", *HARD, *NO_EDGE)]


def partial_correlations(X):
    precision = np.linalg.inv(np.cov(np.transpose(X)))
    scale = np.sqrt(precision.diagonal())
    return np.eye(len(scale)) - precision / np.outer(scale, scale)


@pytest.mark.parametrize("name", PLAIN)
def test_a_case_has_the_rows_asked_for_and_follows_its_seed(name):
    case, again, other = (simulate(name, 50, seed) for seed in (1, 1, 2))
    assert len(case.X) == 50 and np.isfinite(case.X).all(axis=None)
    assert case.y is None or case.y.index.equals(case.X.index)
    assert case.X.equals(again.X) and not case.X.equals(other.X)
    assert case.dependence.equals(case.dependence.T) and case.dependence.columns.equals(case.X.columns)
    assert f'"{name}"' in simulate.__doc__ or name.startswith("F")


@pytest.mark.parametrize("name", [name for name in PLAIN if simulate(name, 5).function])
def test_a_pair_interacts_just_where_a_second_difference_is_not_zero(name):
    case = simulate(name, 200)
    rows, others = case.X.to_numpy()[:100], case.X.to_numpy()[100:]

    @functools.cache
    def swapped(*columns):
        return case.function(np.where(np.isin(np.arange(rows.shape[1]), columns), others, rows))

    for i, j in itertools.combinations(range(rows.shape[1]), 2):
        difference = np.abs(swapped(i, j) - swapped(i) - swapped(j) + swapped()).max()
        assert (difference > 1e-9) == case.interaction.iloc[i, j], (i, j)


@pytest.mark.parametrize("name", NO_EDGE)
def test_a_table_with_no_edge_has_the_rows_asked_for_and_follows_its_seed(name):
    settings = {"table": simulate("no-edge-wild", 300).X} if name == "no-edge-real" else {}
    case, again, other = (simulate(name, 200, seed, **settings) for seed in (1, 1, 2))
    assert len(case.X) == 200 and {"a", "b", "c"} <= set(case.X)
    assert case.X.equals(again.X) and not case.X.equals(other.X)


@pytest.mark.parametrize("name", HARD)
def test_a_hard_table_follows_its_seed_and_its_function_is_a_sum(name):
    table = simulate("additive-50-categories", 500).X.assign(age=np.arange(500) % 60)
    settings = {"table": table} if name == "additive-real" else {}
    case, again, other = (simulate(name, 200, seed, **settings) for seed in (1, 1, 2))
    assert len(case.X) == 200 and case.y.equals(again.y) and not case.y.equals(other.y)
    assert not case.interaction.any(axis=None)
    rows, others = case.X[:100], case.X[100:].reset_index(drop=True)

    @functools.cache
    def swapped(*columns):
        return case.function(rows.assign(**{column: others[column] for column in columns}))

    for i, j in itertools.combinations(case.X, 2):
        np.testing.assert_allclose(swapped(i, j) + swapped(), swapped(i) + swapped(j), atol=1e-9)


@pytest.mark.parametrize("name", ["additive-skewed", "additive-clustered", "additive-series"])
def test_a_hard_tables_classes_have_its_function_as_log_odds(name):
    case = simulate(name, 60_000, problem="classification")
    log_odds = case.function(case.X)
    assert log_odds.std() == pytest.approx(2)
    chances = 1 / (1 + np.exp(-log_odds))
    for fifth in np.array_split(np.argsort(log_odds), 5):
        assert case.y[fifth].mean() == pytest.approx(chances[fifth].mean(), abs=0.03)


@pytest.mark.parametrize("name", ["verdicts", "accidental-noisy", "products", "blocks", "F1"])
def test_dependence_is_where_the_partial_correlation_is_not_zero(name):
    case = simulate(name, 50_000)
    assert np.array_equal(np.abs(partial_correlations(case.X)) > 0.03, case.dependence)


def test_a_dags_parents_are_those_with_a_weight_and_its_dependence_is_the_moral_graph():
    case = simulate("linear-dag", 20_000, columns=8)
    assert case.directed.sum(axis=None) == 16
    weights = np.zeros((8, 8))
    for child, parents in enumerate(case.directed.to_numpy().T):
        weights[parents, child] = np.linalg.lstsq(case.X.loc[:, parents], case.X.iloc[:, child])[0]
    assert np.array_equal(np.abs(weights) > 0.4, case.directed)
    free = np.eye(8) - weights
    np.testing.assert_allclose(np.cov((case.X.to_numpy() @ free).T), np.eye(8), atol=0.05)
    assert np.array_equal((free @ free.T != 0) & ~np.eye(8, dtype=bool), case.dependence)


def test_the_gaussian_classes_have_their_own_graphs_and_true_log_odds():
    case = simulate("gaussian", columns=5)
    for label, graph in case.class_dependence.items():
        assert np.array_equal(np.abs(partial_correlations(case.X[case.y == label])) > 0.05, graph)
    chance = expit(case.function(case.X[case.X.columns[::-1]]))
    bins = pd.qcut(chance, 5, labels=False)
    np.testing.assert_allclose((case.y - chance).groupby(bins).mean(), 0, atol=0.015)
    assert case.X[:40_000].equals(simulate("gaussian", 40_000, columns=5).X)


def test_rows_that_are_not_independent():
    repeats = simulate("repeats")
    assert repeats.X.assign(y=repeats.y).value_counts().tolist() == [3] * 100
    series, linked = simulate("series", 20_000), simulate("linked-series", 20_000)
    np.testing.assert_allclose(series.X.assign(y=series.y).apply(pd.Series.autocorr), 0.95, atol=0.01)
    np.testing.assert_allclose(linked.X.x2, series.X.x1 / 2 + series.X.x2, atol=1e-12)
    assert abs(simulate("walks").X.x1.diff().autocorr()) < 0.1
    ordered, plain = simulate("sorted"), simulate("verdicts")
    assert ordered.X.x1.is_monotonic_increasing
    assert np.array_equal(ordered.y, plain.y[plain.X.x1.argsort()])


def test_spread_leaves_the_mean_alone():
    X = simulate("spread").X
    assert abs(X.x1.corr(X.x2)) < 0.1 and X.x1.corr(X.x2.abs()) > 0.4


def test_an_input_is_its_classs_concepts_turned_and_made_noisy():
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(4, 9)), index=list("abcd"))
    case = simulate("concepts", 20_000, class_concepts=table)
    assert np.array_equal(case.concepts, table.loc[case.y])
    centres = case.X.groupby(case.y).mean()
    gaps = [((side.loc["a"] - side) ** 2).sum(axis=1) ** 0.5 for side in (centres, table)]
    np.testing.assert_allclose(*gaps, atol=0.08)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("chain", {}, "No case is named 'chain'.*'chains'"),
        ("chains", {"columns": 4}, "no setting 'columns'"),
        ("chains", {"rows": 0}, "rows must be a whole number"),
        ("blocks", {"columns": 2.5}, "columns must be a whole number"),
        ("gaussian", {"columns": 2}, "at least 3 columns"),
        ("linear-dag", {"columns": 3, "edges": 4}, "cannot have 4 edges"),
        ("concepts", {}, "needs class_concepts"),
    ],
)
def test_bad_input_is_named(name, settings, message):
    with pytest.raises(RelateError, match=message):
        simulate(name, **settings)
