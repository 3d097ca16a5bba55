import dataclasses

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from scipy.stats import spearmanr

import relate

NAMES = list("abcd")
UPPER = np.triu_indices(4, 1)  # ab ac ad bc bd cd


def scores_of(values, names=NAMES, method="m", rows=None):
    square = np.zeros((*np.shape(values)[:-1], 4, 4))
    square[..., UPPER[0], UPPER[1]] = values
    return relate.EdgeScores(names, square, method=method, quantity="interaction", rows=rows)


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
    assert found.compared.iloc[0, 1] == 1 and found.overlap.iloc[0, 1] == 1
    assert np.isnan(found.correlation.iloc[0, 1])  # one pair has no order
    assert found.edges["target"].tolist() == ["d", "d"]


def test_a_graph_ranks_by_dependence_and_serves_as_a_truth(make_graph):
    graph = make_graph(NAMES, {("a", "b"): (0.1, 0, 0), ("a", "c"): (0.2, 0, 0), ("c", "d"): (0.5, 0, 0)})
    # Its probabilities would give the opposite order.
    graph = dataclasses.replace(
        graph, _scores=np.where(graph._kept, 1 - 2 * graph._effects["dependence"], 0.1)
    )
    scores = scores_of([1, 2, 0, 0, 0, 3])
    assert relate.compare(graph, scores).correlation.iloc[0, 1] == pytest.approx(1)
    for truth in (graph, graph.edges(), graph.adjacency().iloc[::-1], graph.adjacency().to_numpy()):
        assert relate.compare(scores, truth=truth).methods["auc"].item() == 1


def test_shared_zeros_do_not_pass_for_agreement(make_graph):
    names, correlations = [f"x{j}" for j in range(20)], []
    pairs = list(zip(*np.triu_indices(20, 1), strict=True))
    for seed in range(20):
        rng = np.random.default_rng(seed)
        edges = [(names[pairs[k][0]], names[pairs[k][1]]) for k in rng.choice(len(pairs), 20, replace=False)]
        sizes = rng.random((2, 20))
        graphs = [make_graph(names, dict(zip(edges, np.tile(one, (3, 1)).T, strict=True))) for one in sizes]
        scores = [
            relate.EdgeScores(names, graph._weights(), method="m", quantity="edge use") for graph in graphs
        ]
        found = relate.compare(*scores, *graphs)
        # Two methods, two graphs, and one of each.
        np.testing.assert_allclose(found.correlation.iloc[::2, 1::2], spearmanr(*sizes).statistic)
        assert (found.compared.iloc[0, 1], found.shared.iloc[0, 1]) == (20, 190)
        correlations.append(found.correlation.iloc[0, 1])
    assert abs(np.mean(correlations)) < 0.2


def test_the_overlap_of_two_sparse_methods_is_not_that_of_their_edges():
    found = relate.compare(scores_of([2, 1, 0, 0, 0, 0]), scores_of([1, 2, 0, 0, 0, 0]))
    assert found.overlap.iloc[0, 1] == 0


def test_among_keeps_the_agreement_to_a_graphs_edges(make_graph):
    first, second = scores_of([6, 5, 4, 3, 2, 1]), scores_of([4, 5, 6, 3, 2, 1])
    graph = make_graph(list("dcba"), {(name, "a"): (0.1, 0, 0) for name in "bcd"}, directed=True)
    found = relate.compare(first, second, among=graph)
    assert found.correlation.iloc[0, 1] == pytest.approx(-1) and found.shared.iloc[0, 1] == 3
    assert relate.compare(first, second).correlation.iloc[0, 1] > 0.7
    assert np.isnan(relate.compare(first, second, among=make_graph(NAMES)).correlation.iloc[0, 1])
    with pytest.raises(relate.RelateError, match="none of the scores' columns"):
        relate.compare(first, among=make_graph(list("xy")))


@pytest.fixture
def by_row(make_graph):
    """Row 107 uses c-d far more than the others do, and a-b far less."""
    values = np.zeros((20, 6))
    values[:, [0, 1, 5]] = [2, -1, 0.1]
    values[7, [0, 5]] = [0, -4.1]
    local = scores_of(values, rows=range(100, 120))
    graph = make_graph(list("dcba"), {("a", "b"): (0.3, 0, 0), ("c", "d"): (0.5, 0, 0)})
    return relate.compare({"local": local, "graph": graph})


def test_a_rows_edges_beside_the_global_ones(by_row):
    table = by_row.row(107)
    assert list(table) == ["source", "target", "local", "local (global)", "graph", "graph (global)"]
    assert (table["source"] + table["target"]).tolist() == ["cd", "ab", "ac", "ad", "bc", "bd"]
    np.testing.assert_allclose(table["local"], [-4.1, 0, -1, 0, 0, 0])
    np.testing.assert_allclose(table["local (global)"], [0.3, 1.9, 1, 0, 0, 0])
    np.testing.assert_allclose(table["graph (global)"], [0.5, 0.3, 0, 0, 0, 0])
    assert table["graph"].isna().all()


def test_a_row_is_matched_by_name_and_what_was_not_measured_stays_missing():
    first = scores_of([[1, 2, 3, 4, 5, 6]] * 2)
    second = scores_of([[6, 5, np.nan, 3, 2, 1]], names=list("dcba"), method="other")
    found = relate.compare(first, second)
    table = found.row(0).set_index(["source", "target"]).sort_index()
    np.testing.assert_array_equal(table["other"], [1, 2, np.nan, 3, 5, 6])
    with pytest.warns(relate.RelateWarning, match="not explained by 'other'"):
        assert found.row(1)["other"].isna().all()


def test_a_row_that_cannot_be_shown_says_why(by_row):
    with pytest.raises(relate.RelateError, match=r"No method explained a row 7.*'100'"):
        by_row.row(7)
    with pytest.raises(relate.RelateError, match="local values"):
        relate.compare(scores_of(np.ones(6))).plot(0)
    with pytest.raises(relate.RelateError, match="index is unique"):
        relate.compare(scores_of(np.ones((2, 6)), rows=[1, 1])).row(1)


def test_the_plot_keeps_each_columns_place_and_marks_the_unusual_edges(by_row):
    def coloured(panel):
        return sorted(to_hex(chord.get_edgecolor()) for chord in panel.patches)

    graph, row = by_row.plot(107).child_axes
    places = [{text.get_text(): text.get_position() for text in panel.texts[:4]} for panel in (graph, row)]
    assert places[0] == places[1] and set(places[0]) == set(NAMES) and len(graph.patches) == 2
    assert coloured(row).count("#d55e00") == coloured(row).count("#0072b2") == 1
    assert row.texts[-1].get_text() == "c – d\nsize 4.1, usually 0.3"
    assert by_row.plot(100).child_axes[1].texts[-1].get_text() == "no edge is unusual"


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
        ({"among": [("a", "b")]}, "among must be a relate.Graph"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises(relate.RelateError, match=message):
        relate.compare(scores_of(np.ones(6)), **settings)


def test_scores_over_different_columns_are_refused():
    with pytest.raises(relate.RelateError, match="no column in common"):
        relate.compare(scores_of(np.ones(6)), scores_of(np.ones(6), list("wxyz")))
