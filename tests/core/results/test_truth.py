"""What compare says of a graph's kept edges, against scikit-learn and counts by hand."""

import numpy as np
import pytest
from sklearn import metrics

import relate

NAMES = list("abcde")


def graph_of(edges, directed=False, names=NAMES, weak=""):
    scores = np.zeros((1, len(names), len(names)))
    for score, listed in ((0.9, edges), (0.6, weak)):
        for source, target in listed.split():
            scores[0, names.index(source), names.index(target)] = score
    scores = scores if directed else np.maximum(scores, scores.mT)
    return relate.Graph(names, scores, scores > 0, directed=directed)


def scored(graph, truth):
    truth = [tuple(pair) for pair in truth.split()] if isinstance(truth, str) else truth
    return relate.compare(graph, truth=truth).methods.iloc[0]


def test_a_perfect_ranking_does_not_hide_false_edges():
    found = scored(graph_of("ab bc cd", weak="ac ad ae de"), "ab cb cd")
    assert found[["auc", "edges", "recall", "shd"]].tolist() == [1, 7, 1, 4]
    assert found[["precision", "f1"]].tolist() == pytest.approx([3 / 7, 0.6])


@pytest.mark.parametrize("seed", range(5))
def test_random_graphs_agree_with_scikit_learn(seed):
    true, kept = np.triu(np.random.default_rng(seed).random((2, 8, 8)) < 0.4, 1)
    both = (kept | kept.T)[None]
    found = scored(relate.Graph(list("abcdefgh"), both, both), true.T)
    pairs = true[np.triu_indices(8, 1)], kept[np.triu_indices(8, 1)]
    expected = metrics.precision_recall_fscore_support(*pairs, average="binary")[:3]
    assert found[["precision", "recall", "f1"]].tolist() == pytest.approx(expected)
    assert found["shd"] == round(28 * metrics.hamming_loss(*pairs))


@pytest.mark.parametrize(
    ("edges", "truth", "distance"),
    [
        ("ab bc", "ab bc", 0),
        ("ba bc", "ab bc", 1),  # reversed
        ("ab ba bc", "ab bc", 1),  # left without a direction
        ("ab ba bc", "ab ba bc", 0),
        ("ba de ed", "ab bc", 3),
        ("ba bc", "ab ba bc cb", 0),  # a truth with no directions
        ("ba bc", graph_of("ab bc"), 0),
        ("ba bc", graph_of("ab bc", directed=True), 1),
    ],
)
def test_the_distance_counts_a_wrong_direction_once(edges, truth, distance):
    assert scored(graph_of(edges, directed=True), truth)["shd"] == distance


def test_empty_graphs_and_truths():
    nothing_true, nothing_kept = scored(graph_of("ab"), ""), scored(graph_of(""), "ab")
    assert nothing_true[["precision", "f1", "shd"]].tolist() == [0, 0, 1]
    assert nothing_true[["auc", "recall"]].isna().all()
    assert nothing_kept[["recall", "f1", "shd"]].tolist() == [0, 0, 1] and np.isnan(nothing_kept["precision"])


def test_columns_are_matched_by_name_and_only_graphs_have_edges():
    ranking = relate.EdgeScores(NAMES, np.eye(5, k=1), method="m", quantity="interaction")
    found = relate.compare(ranking, graph_of("ab", names=list("cba")), truth=[("a", "b"), ("d", "e")]).methods
    assert np.isnan(found.loc["m", "f1"])
    assert found.loc["fixed", ["precision", "recall", "shd"]].tolist() == [1, 0.5, 1]
