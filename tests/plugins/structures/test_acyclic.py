"""The acyclicity constraint, its learners, and interventions."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

import relate
from relate.data.schema import Node
from relate.testing import simulate
from relate_plugins import DGAP, GranDAG, Notears, NotearsMLP
from relate_plugins.structures.common.acyclicity import cyclicity, without_cycles
from relate_plugins.structures.common.matrix import Design
from relate_plugins.structures.common.pruning import significant_parents
from relate_plugins.structures.gran_dag import path_products
from relate_plugins.structures.notears import TILT, _Problem


def is_acyclic(matrix):
    return nx.is_directed_acyclic_graph(nx.DiGraph(np.asarray(matrix)))


@pytest.mark.parametrize("seed", range(20))
def test_the_constraint_and_the_cycle_breaker_on_random_graphs(seed):
    rng = np.random.default_rng(seed)
    scores = rng.uniform(0.5, 1, (6, 6)) * (rng.random((6, 6)) < rng.random() / 2) * (1 - np.eye(6))
    weights = torch.tensor(scores, requires_grad=True)
    ours, plain = cyclicity(weights), torch.linalg.matrix_exp(weights).trace() - 6
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(torch.autograd.grad(ours, weights), torch.autograd.grad(plain, weights))
    assert (ours < 1e-10) == is_acyclic(scores)
    kept = without_cycles(scores, scores > 0)
    assert is_acyclic(kept) and scores[kept].all()
    for source, target in np.argwhere((scores > 0) & ~kept):
        assert nx.has_path(nx.DiGraph(kept & (scores > scores[source, target])), target, source)


def test_path_products_are_the_sum_over_paths():
    first, second, third = (torch.randn(shape) for shape in ((3, 4, 3), (3, 5, 4), (3, 1, 5)))
    plain = torch.einsum("jhi,jkh,jmk->ji", first.abs(), second.abs(), third.abs())
    torch.testing.assert_close(path_products(first, [second, third]), plain / (4 * 5))


def test_notears_objective_is_the_papers():
    rng = np.random.default_rng(0)
    values, parts = rng.standard_normal((50, 4)), torch.tensor(rng.random(24) / 2, requires_grad=True)
    backward = parts.reshape(2, 12)[:, [3, 6, 7, 9, 10, 11]].sum()
    weights = torch.zeros(4, 4).double().masked_scatter(~torch.eye(4).bool(), parts[:12] - parts[12:])
    penalty = 0.1 * parts.sum() + TILT * np.square(values).mean(0).min() * backward
    X, h = torch.tensor(values), torch.linalg.matrix_exp(weights * weights).trace() - 4
    plain = (X - X @ weights).square().sum() / 100 + penalty + 3 / 2 * h**2 + 2 * h
    value, gradient = _Problem(Design(values, np.arange(4)), 0.1).objective(parts.detach().numpy(), 3, 2)
    assert value == pytest.approx(plain.item())
    np.testing.assert_allclose(gradient, torch.autograd.grad(plain, parts)[0])


def test_notears_finds_a_linear_graph_and_by_default_ignores_units():
    case = simulate("linear-dag", seed=1, columns=5, edges=5)
    table, truth = case.X, case.directed
    np.testing.assert_array_equal(relate.learn_graph(table, Notears(standardize=False)).adjacency(), truth)
    pair = table.iloc[:, np.argwhere(truth.to_numpy())[0]]
    for units in ([1, 1], [1e200, 1], [1, 1e200]):
        assert relate.learn_graph(pair * units, "notears").adjacency().to_numpy().tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize("structure", [NotearsMLP(steps=600), GranDAG(steps=600)], ids=lambda s: s.name)
def test_the_networks_orient_an_edge_that_has_no_correlation(structure):
    a, noise, other = np.random.default_rng(0).standard_normal((3, 1000))
    table = pd.DataFrame({"b": a**2 + noise / 2, "other": other, "a": a})
    edges = relate.learn_graph(table, structure, random_state=0).edges()
    assert edges[["source", "target"]].to_numpy().tolist() == [["a", "b"]]


@pytest.mark.parametrize(
    "structure",
    [Notears(0, 0), NotearsMLP(threshold=0, steps=20), GranDAG(steps=20, alpha=1), DGAP(acyclic=True)],
    ids=lambda s: s.name,
)
def test_the_graph_is_acyclic_even_when_dense_or_untrained(structure):
    table = simulate("linear-dag", 100, 0, columns=4, edges=6).X
    graph = relate.learn_graph(table, structure, max_steps=20, random_state=0)
    assert graph.directed and len(graph.edges()) == 6 and is_acyclic(graph.adjacency())


def test_acyclic_dgap_keeps_required_edges_and_refuses_a_required_cycle():
    table = simulate("linear-dag", 100, 0, columns=4, edges=6).X
    path = [("x4", "x2"), ("x2", "x1")]
    settings = DGAP(acyclic=True, required=path, per_class=True, target_node=True)
    graph = relate.RelateClassifier(settings, max_steps=20).fit(table.drop(columns="x3"), table.x3 > 0).graph_
    for label in (False, True):
        assert is_acyclic(graph.adjacency(label)) and all(graph.adjacency(label).loc[e] for e in path)
    with pytest.raises(relate.RelateError, match="required edges form a cycle"):
        relate.learn_graph(table, DGAP(acyclic=True, required=[*path, ("x1", "x4")]))


@pytest.mark.parametrize("shape", ["chain", "fork"])
def test_interventions_tell_a_chain_from_a_fork(shape):
    case = simulate(f"intervened-{shape}")
    table, was_set, truth = case.X, case.interventions, case.directed
    graph = relate.learn_graph(
        table, DGAP(acyclic=True), interventions=was_set, max_steps=1100, random_state=0
    )
    np.testing.assert_array_equal(graph.adjacency(), truth)


def test_a_cell_that_was_set_is_not_reconstructed_but_still_feeds_its_children():
    schema = relate.Schema((Node("a", "numeric"), Node("b", "numeric")))
    module, cells = DGAP(directed=True).build(schema).eval(), torch.randn(20, 2)
    edges, links = relate.Edges(torch.tensor([[[0.0, 1], [0, 0]]])), torch.tensor([[0, 0, 1]])

    def measured(was_set, shift):
        rows = relate.Rows(schema, cells + torch.tensor(shift))
        batch = rows.with_interventions(torch.tensor(was_set).expand(20, 2)).batch()
        return module.losses(batch, edges)["reconstruction"], module.deletion_losses(batch, edges, links)

    assert measured([False, True], [0, 0])[0] == measured([False, True], [0, 3])[0]
    assert measured([True, False], [0, 0])[0] != measured([True, False], [3, 0])[0]
    assert not measured([False, True], [0, 0])[1].any() and measured([True, False], [0, 0])[1].any()


def test_pruning_takes_a_column_whose_values_differ_only_by_rounding():
    rng = np.random.default_rng(0)
    flag, other = np.resize([0.3, 0.1 + 0.2, -0.6], 600), rng.standard_normal(600)
    values = np.column_stack([flag, other, 3 * flag + rng.standard_normal(600)])
    candidates = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0.0]])
    kept = significant_parents(Design(values, np.arange(3)), candidates, 0.001)
    assert np.argwhere(kept).tolist() == [[0, 2]]
