"""What a report says of a model's graph, and of the methods on its edges."""

import numpy as np
import pytest

import relate
from relate.reporting.analysis.edge_agreement import agree_on_edges


def said(report):
    findings = report._content["findings"]
    return [f"{one['headline']} {one['detail']}" for one in findings if one["section"] == "global-local"]


def test_the_findings_say_what_was_planted(planted_edges):
    support, row, agreement, parting = said(planted_edges)
    assert support.startswith(
        "The deletion test supports right, but not backwards and even. It leaves twin unclear."
    )
    assert "right moves the output 2.0 times" in support and "even, 95% are within 0% of uniform" in support
    assert row == "Row 7 uses e · f more than usual. By right its size is 29.0, against a mean of 1.70."
    assert agreement.startswith("On the order of the graph’s 8 edges, right and twin agree.")
    assert "−1.00: a · b is number 1 for right, and number 8 for backwards." in parting


def test_the_section_follows_the_four_answers(planted_edges):
    ids = [section["id"] for section in planted_edges._content["sections"]]
    assert ids[ids.index("rows") + 1] == "global-local"


@pytest.mark.parametrize(
    ("edges", "methods", "expected"),
    [
        ([], ["graph", "edge-attribution"], []),
        ([("a", "b")], [], []),
        ([("a", "b")], ["graph", "edge-attribution"], ["test was not run", "1 edge was not tested"]),
        ([("a", "b"), ("c", "d")], ["graph"], ["fewer than 5 edges"]),
    ],
)
def test_what_could_not_be_tested_is_not_called_a_failure(edges, methods, expected, model_on_graph, tmp_path):
    model, X = model_on_graph(edges)
    report = relate.report(model, X, graph=model.graph_, methods=methods)
    report.save(tmp_path / "r.html")
    text = " ".join(said(report))
    assert bool(text) == bool(expected) and all(words in text for words in expected)
    assert "but not" not in text and "clearly agree" not in text


def test_unrelated_methods_are_seldom_said_to_agree(make_graph):
    names, rng = list("abcdefghij"), np.random.default_rng(0)
    graph = make_graph(names, {("a", name): (0.1, 0, 0) for name in names[1:]})
    agreed = []
    for _ in range(20):
        squares = rng.random((4, 10, 10)) * graph.adjacency().to_numpy()
        scores = [relate.EdgeScores(names, one, method="m", quantity="edge use") for one in squares]
        agreed.append(bool(agree_on_edges(dict(zip("wxyz", scores, strict=True)), graph).alike))
    assert np.mean(agreed) <= 0.15


def test_a_strongest_pair_off_the_graph_is_named(make_graph):
    graph = make_graph(list("abc"), {("a", "b"): (0.1, 0, 0)})
    inside, outside = (
        relate.EdgeScores("abc", [[0, 2, 0], [0, 0, size], [0, 0, 0]], method="m", quantity="interaction")
        for size in (2, 3)
    )
    assert agree_on_edges({"in": inside, "out": outside}, graph).outsiders == [("out", "b", "c")]
