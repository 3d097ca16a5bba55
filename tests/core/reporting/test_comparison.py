import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import relate

NAMES = list("abcd")
UPPER = np.triu_indices(4, 1)  # ab ac ad bc bd cd


def scores_of(values, names=NAMES, method="m"):
    square = np.zeros((*np.shape(values)[:-1], 4, 4))
    square[..., UPPER[0], UPPER[1]] = values
    return relate.EdgeScores(names, square, method=method, quantity="interaction")


def test_agreement_by_hand():
    first, second = [6, 5, 4, 3, 2, 1], [6, 1, 5, 2, 4, 3]
    found = relate.compare(scores_of(first), scores_of(second), top=2, truth=[("b", "a"), ("a", "c")])
    assert found.correlation.loc["m", "m (2)"] == pytest.approx(spearmanr(first, second).statistic)
    assert found.overlap.loc["m", "m (2)"] == 0.5
    assert found.methods["auc"].tolist() == [1, 0.5]


@pytest.mark.parametrize("seed", range(5))
def test_column_order_changes_nothing_even_with_ties(seed):
    rng = np.random.default_rng(seed)
    first, second = (scores_of([3, *rng.integers(0, 3, 5)]) for _ in range(2))
    order = list(rng.permutation(NAMES))
    moved = [
        relate.EdgeScores(order, one.matrix(), method="m", quantity="interaction") for one in (first, second)
    ]
    plain, mixed = relate.compare(first, second, top=3), relate.compare(*moved, first, top=3)
    pd.testing.assert_frame_equal(mixed.overlap.iloc[:2, :2], plain.overlap)
    assert mixed.overlap.iloc[0, 2] == pytest.approx(1) and mixed.correlation.iloc[0, 2] == pytest.approx(1)


def test_unmeasured_pairs_are_left_out_and_counted():
    partial = scores_of([np.nan, np.nan, 4, 3, 2, 1], method="partial")
    found = relate.compare(scores_of([6, 5, 4, 3, 2, 1]), partial, top=2, truth=[("a", "b"), ("a", "d")])
    assert found.correlation.iloc[0, 1] == pytest.approx(1) and found.overlap.iloc[0, 1] == 1
    assert found.shared.iloc[0, 1] == 4
    assert found.methods.loc["partial", ["measured", "auc", "truth_measured"]].tolist() == [4, 1, 0.5]


def test_methods_that_find_nothing_do_not_agree():
    found = relate.compare(scores_of(np.zeros(6)), scores_of(np.zeros(6)))
    assert np.isnan(found.correlation.iloc[0, 1]) and np.isnan(found.overlap.iloc[0, 1])


def test_rounding_error_is_not_ranked():
    noise = np.random.default_rng(0).random((2, 20, 6)) * 1e-16
    found = relate.compare(*(scores_of(values + np.eye(6)[2]) for values in noise))
    assert found.correlation.iloc[0, 1] == pytest.approx(1) and found.overlap.iloc[0, 1] == 1
    assert found.edges["target"].tolist() == ["d", "d"]


def test_a_graph_ranks_by_dependence_and_serves_as_a_truth(make_graph):
    graph = make_graph(NAMES, {("a", "b"): (0.1, 0, 0), ("c", "d"): (0.5, 0, 0)})
    scores = scores_of([2, 0, 0, 0, 0, 3])
    assert relate.compare(graph, scores).correlation.iloc[0, 1] == pytest.approx(1)
    for truth in (graph, graph.edges(), graph.adjacency().iloc[::-1], graph.adjacency().to_numpy()):
        assert relate.compare(scores, truth=truth).methods["auc"].item() == 1


def test_global_against_local():
    values = np.zeros((50, 6))
    values[:, 0] = (-1) ** np.arange(50)
    values[7, 5] = 25
    found = relate.compare(scores_of(values))
    assert found.edges[["source", "target", "reach", "matters_for"]].to_numpy().tolist() == [
        ["a", "b", 0.8, "many rows"],
        ["c", "d", 0.02, "a few rows"],
    ]
    assert found.rows.iloc[0].tolist() == ["m", 7, pytest.approx(24.5 / 1.5), "c", "d"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"truth": [("a", "z")]}, "names 'z'"),
        ({"truth": np.ones((3, 3))}, "4 x 4"),
        ({"truth": ["ab"]}, "list of pairs"),
        ({"truth": []}, "at least one true"),
        ({"top": 0}, "top must"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises(relate.RelateError, match=message):
        relate.compare(scores_of(np.ones(6)), **settings)


def test_scores_over_different_columns_are_refused():
    with pytest.raises(relate.RelateError, match="no column in common"):
        relate.compare(scores_of(np.ones(6)), scores_of(np.ones(6), list("wxyz")))
