import copy

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure

import relate
from relate import RelateError
from relate_plugins import DGAP
from relate_plugins.explainers.faithfulness import faithfulness, global_faithfulness, kept_pairs
from tests.plugins.explainers.definitions import EDGES, mixed_table, small_model


def without_edges(model, *edges):
    adjacency = model.graph_.adjacency()
    for source, target in edges:
        adjacency.loc[source, target] = adjacency.loc[target, source] = False
    return model.with_graph(adjacency)


def test_attribution_on_pairwise_is_what_deleting_each_edge_takes_away():
    model, X = small_model("pairwise")
    scores = relate.explain(model, X[:5], "edge-attribution")
    for edge in EDGES:
        loss = model.predict(X[:5]) - without_edges(model, edge).predict(X[:5])
        np.testing.assert_allclose(scores.local_pairs()[edge], loss, atol=1e-4)
    deletion = scores.details["faithfulness"]
    assert deletion["edges"] == 1 and deletion["top"] > deletion["random"]
    assert deletion["top"] == pytest.approx(scores.local_pairs().abs().max(axis=1).mean(), rel=1e-3)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("sharpness", [1, 100])
def test_attributions_on_gat_add_up_even_when_attention_is_sharp(classes, sharpness):
    model, X = copy.deepcopy(small_model("gat", classes))
    with torch.no_grad():
        model.network_.task.scores.weight *= sharpness
    predict = "decision_function" if classes else "predict"
    full, empty = (getattr(m, predict)(X[:8]).reshape(8, -1) for m in (model, without_edges(model, *EDGES)))
    change = (full - empty)[range(8), full.argmax(1)]
    scores = relate.explain(model, X[:8], "edge-attribution")
    np.testing.assert_allclose(scores.local.sum((1, 2)), change, atol=2e-3 * np.abs(change).mean())
    assert scores.quantity == "edge use" and scores.matrix().loc["a", "f"] == 0
    rough = relate.explain(model, X[:8], "edge-attribution", steps=2)
    np.testing.assert_allclose(rough.details["residual"], rough.local.sum((1, 2)) - change, atol=1e-4)
    assert "raise steps" in rough.notes[0]


def test_attribution_masks_every_class_graph():
    X, signal = mixed_table()
    model = relate.RelateClassifier(structure=DGAP(per_class=True), max_steps=2, random_state=0)
    model = model.fit(X, signal > 50).with_graph(small_model()[0].graph_.adjacency())
    change = model.decision_function(X[:4]) - without_edges(model, *EDGES).decision_function(X[:4])
    totals = relate.explain(model, X[:4], "edge-attribution").local.sum((1, 2))
    np.testing.assert_allclose(totals, change, atol=5e-3 * np.abs(change).mean())


def test_uniform_attention_is_one_whatever_the_degree():
    model, X = copy.deepcopy(small_model())
    scores = relate.explain(model, X[:5], "attention")
    into_b = scores.local[:, :, 1].sum(1) + scores.details["self_attention"][:, 1]
    np.testing.assert_allclose(into_b, 4, rtol=1e-5)
    assert scores.local[:, 0, 1].std() > 1e-3
    heads = [relate.explain(model, X[:5], "attention", maps=[m]).local for m in range(4)]
    np.testing.assert_allclose(np.mean(heads, axis=0), scores.local, atol=1e-6)
    for weights in model.network_.task.scores.parameters():
        weights.data.zero_()
    np.testing.assert_allclose(
        relate.explain(model, X, "attention").matrix(), model.graph_.adjacency(), atol=1e-6
    )


def test_a_uniform_edge_is_one_everywhere_and_is_not_drawn_as_strong():
    model, X = copy.deepcopy(small_model())
    for weights in model.network_.task.scores.parameters():
        weights.data.zero_()
    scores = relate.explain(model, X[:5], "attention")
    compared = relate.compare(scores)
    in_row = compared.row(100).query("attention > 0")[["attention", "attention (global)"]]
    for values in (scores.pairs()["score"][:4], scores.local_pairs(), compared.edges["score"], in_row):
        np.testing.assert_allclose(values, 1, atol=1e-6)
    assert not scores.plot("network", ax=Figure().subplots()).patches
    assert scores.plot(ax=Figure().subplots()).images[0].norm(1) == 0.5

    one_way = relate.EdgeScores(
        "abc", [[0, 1, 1], [0, 0, 0], [2, 0, 0]], method="m", quantity="edge use", uniform=1
    )
    assert one_way.pairs()["score"].tolist() == [1.5, 1, 0]


def test_the_deletion_test_of_a_global_method_deletes_its_first_edge_from_every_row():
    model, X = small_model("pairwise")
    scores = relate.explain(model, X[:40], "nid", steps=5)
    first = next(pair for pair in scores.pairs().itertuples() if (pair.source, pair.target) in EDGES)
    change = model.predict(X[:40]) - without_edges(model, (first.source, first.target)).predict(X[:40])
    assert scores.details["faithfulness"]["top"] == pytest.approx(np.abs(change).mean(), rel=1e-3)


def test_the_deletion_test_passes_the_true_order_and_seldom_a_random_one():
    X, _ = mixed_table(24)
    model = small_model("pairwise")[0].with_graph(1 - np.eye(6))
    predictor, rng = relate.Predictor(model, X), np.random.default_rng(0)
    pairs = kept_pairs(predictor)
    true = [model.predict(X) - without_edges(model, X.columns[pair]).predict(X) for pair in pairs]
    assert faithfulness(predictor, X, pairs, np.transpose(true), rng)["p_value"] == 0.05

    # The same favourites in every row: errors over rows alone would pass about a third of these.
    p_values = [global_faithfulness(predictor, X, rng.random((6, 6)), rng)["p_value"] for _ in range(40)]
    assert np.mean(np.array(p_values) <= 0.05) <= 0.15 and 0.4 < np.mean(p_values) < 0.65


@pytest.mark.parametrize("method", ["attention", "edge-attribution", "ablation", "graph"])
def test_a_graph_with_no_edges_scores_zero(method):
    model, X = small_model()
    assert (relate.explain(without_edges(model, *EDGES), X[:3], method).pairs()["score"] == 0).all()


def test_graph_gives_dependence_where_measured_and_otherwise_probability():
    model, X = small_model()
    given = relate.explain(model.with_graph(model.graph_), X, "graph")
    assert set(map(tuple, given.pairs().query("score == 1").iloc[:, :2].to_numpy())) == set(EDGES)
    assert given.local is None and "No dependence was measured" in given.notes[0]

    measured = copy.deepcopy(model)
    kept = model.graph_.adjacency().to_numpy()[None]
    sizes = kept * np.add.outer(range(6), range(6)) / 10
    effects = {"dependence": sizes, "dependence_stderr": sizes / 10}
    measured.graph_ = relate.Graph(model.graph_.names, kept, kept, _effects=effects)
    pairs, edges = relate.explain(measured, X, "graph").pairs()[:4], measured.graph_.edges()
    pd.testing.assert_frame_equal(pairs[["source", "target"]], edges[["source", "target"]])
    np.testing.assert_allclose(pairs[["score", "stderr"]], edges[["dependence", "dependence_stderr"]])


@pytest.mark.parametrize(
    ("task", "method", "message"),
    [
        (None, "graph", "learn_graph"),
        (None, "attention", "needs a relate model"),
        (None, "edge-attribution", "needs a relate model"),
        ("mlp", "edge-attribution", "ignores it"),
        ("pairwise", "attention", "attends"),
    ],
)
def test_a_method_that_does_not_apply_says_why(task, method, message):
    model, X = small_model(task or "gat")
    with pytest.raises(RelateError, match=message):
        relate.explain(model if task else model.predict, X, method)
