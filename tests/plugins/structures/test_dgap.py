import math

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn import functional

import relate
from relate import Edges, RelateError
from relate.testing import simulate
from relate_plugins import DGAP, Fixed
from relate_plugins.structures.gate_search.gates import Gates
from tests import samples


def plain_losses(network, features, adjacency):
    """Section 3.1: one network for each node, fed the other nodes times its column of the graph."""
    inputs, losses = network._inputs(features).T, []
    for j, node in enumerate(samples.NODES):
        own = j if len(network.first) > 1 else 0
        masked = inputs * adjacency[network.owner, j]
        hidden = functional.silu(masked @ network.first[own].T + network.first_bias[j, :, 0])
        change = hidden @ network.second.weight[own].T + network.second.bias[own, :, 0]
        output = (network.base[j, :, 0] + network.gain[j, 0] * change)[:, : node.width]
        if node.kind == "categorical":
            loss = functional.cross_entropy(output, features[:, j, : node.width].argmax(1), reduction="none")
        else:
            normal = torch.distributions.Normal(output[:, 0], (network.log_variance[j].exp() + 1e-3).sqrt())
            loss = -normal.log_prob(features[:, j, 0]) - 0.5 * math.log(2 * math.pi)
        losses.append(torch.where(features[:, j, -1] > 0, 0, loss))
    return torch.stack(losses, 1)


def started(**settings):
    rows = samples.mixed_rows(30)
    module = samples.scrambled(DGAP(hidden=4, **settings).build(rows.schema))
    module.fit(rows)
    return module, rows.batch()


@pytest.mark.parametrize("settings", [{}, {"shared_network": True}, {"per_class": True}])
def test_reconstruction_equals_its_plain_twin(settings):
    module, batch = started(**settings)
    adjacency = samples.random_graphs(len(module.networks)).requires_grad_()
    losses = [
        plain_losses(net, batch.features, graph).sum(1)
        for net, graph in zip(module.networks, adjacency, strict=True)
    ]
    expected = torch.stack(losses, 1).gather(1, batch.target[:, None] % len(losses)).mean()
    fast = module.losses(batch, Edges(adjacency))["reconstruction"]
    samples.assert_same_values_and_gradients(fast, expected, [adjacency, *module.networks.parameters()])


@pytest.mark.parametrize("per_class", [False, True])
@pytest.mark.parametrize("target_node", [False, True])
def test_deletion_losses_equal_running_again_without_the_edge(per_class, target_node):
    module, batch = started(per_class=per_class, target_node=target_node, directed=True)
    adjacency = samples.random_graphs(3 if per_class else 1)
    edges = Edges(adjacency, torch.ones(len(adjacency), 5).double() if target_node else None)
    links = edges.joined()[:, :5].nonzero()
    before, expected = module.losses(batch, edges)["reconstruction"], []
    for link in links:
        graphs = edges.joined().clone()
        graphs[tuple(link)] = 0
        changed = Edges(graphs[:, :5, :5], graphs[:, :5, 5] if target_node else None)
        expected.append(module.losses(batch, changed)["reconstruction"] - before)
    torch.testing.assert_close(module.deletion_losses(batch, edges, links).mean(0), torch.stack(expected))


@pytest.mark.parametrize("gumbel", [False, True])
def test_samples_are_hard_symmetric_and_as_frequent_as_their_probability(gumbel):
    torch.manual_seed(0)
    nothing = torch.zeros(3, 3, dtype=torch.bool)
    gates = Gates(4000, nothing, nothing, directed=False, start=math.log(0.3 / 0.7))
    sample = gates.sample(gumbel=gumbel)
    assert set(sample.unique().tolist()) == {0, 1}
    assert torch.equal(sample, sample.mT)
    torch.testing.assert_close(sample.mean(0), 0.3 * (1 - torch.eye(3)), atol=0.025, rtol=0)
    assert (torch.autograd.grad(sample.sum(), gates.edge_logits)[0][:, 0, 1] > 0).all()


def test_the_papers_penalties():
    module, batch = started(fixed_penalty=0.001, directed=True, two_cycle_penalty=0.5)
    p = module.probabilities()[0].detach().numpy()
    cycles = sum(math.cosh(p[i, j] * p[j, i]) - 1 for i in range(5) for j in range(5) if i != j)
    assert module.losses(batch, module.kept())["sparsity"].item() == pytest.approx(
        0.001 * p.sum() + 0.5 * cycles
    )


def test_finds_curved_edges_that_have_no_correlation():
    false_edges = 0
    for seed in range(1, 5):
        case = simulate("chains", 1000, seed)
        graph = relate.learn_graph(case.X.iloc[:, :9], random_state=0)
        edges = graph.edges()
        true = edges[[case.dependence.loc[pair] for pair in zip(edges.source, edges.target, strict=True)]]
        assert len(true) == 6 and (true.dependence > 3 * true.dependence_stderr).all()
        false_edges += len(edges) - len(true)
    assert false_edges <= 1  # each table has a 5% chance of one


def test_keeps_almost_nothing_of_noise_where_the_fixed_penalty_keeps_most():
    X = np.random.default_rng(0).standard_normal((120, 10))
    assert len(relate.learn_graph(X, random_state=0, max_steps=1200).edges()) <= 1
    assert len(relate.learn_graph(X, DGAP(fixed_penalty=0.001), random_state=0, max_steps=1200).edges()) > 22


def test_each_class_gets_its_own_graph_and_the_target_its_edges():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.standard_normal((900, 5)), columns=list("abcde")), rng.choice(["p", "q"], 900)
    X["b"] = np.where(y == "p", 0.8 * X.a + 0.6 * X.b, X.b)
    X["c"] = np.where(y == "q", 0.8 * X.a + 0.6 * X.c, X.c)
    X["d"] += 2 * (y == "p")
    structure = DGAP(per_class=True, target_node=True)
    graph = relate.RelateClassifier(structure, "mlp", max_steps=800, random_state=0).fit(X, y).graph_
    assert graph.adjacency("p").loc["a"].tolist() == [False, True, False, False, False]
    assert graph.adjacency("q").loc["a"].tolist() == [False, False, True, False, False]
    assert samples.pairs_of(graph.edges().query("dependence > 0.05")) == {frozenset("ab"), frozenset("ac")}
    assert graph.target_edges()["source"][0] == "d"
    assert "e" not in set(graph.target_edges()["source"])


def test_required_and_forbidden_edges_overrule_the_data():
    X = samples.messy_table()[["size", "twin", "flag"]]
    structure = DGAP(required=[("flag", "size")], forbidden=[("twin", "size")])
    graph = relate.learn_graph(X, structure, random_state=0, max_steps=400)
    assert samples.pairs_of(graph.edges()) == {frozenset(["flag", "size"])}
    assert graph.probabilities().loc["size", ["twin", "flag"]].tolist() == [0, 1]


def test_the_two_cycle_penalty_keeps_both_directions_from_standing():
    X = samples.messy_table()[["size", "twin"]]
    both, one = (
        relate.learn_graph(X, DGAP(directed=True, two_cycle_penalty=weight), random_state=0, max_steps=600)
        for weight in (0, 10)
    )
    assert len(both.edges()) == 2 > len(one.edges())


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        (DGAP(required=[("a", "z")]), "'z', which is not one of the model's columns"),
        (DGAP(required=("a", "b")), "must list pairs"),
        (DGAP(required=[("a", "b")], forbidden=[("b", "a")]), "both required and forbidden"),
        (DGAP(sparsity=-1), "sparsity must be a number from 0 up"),
        (DGAP(per_class=True), "needs a target with classes"),
        (DGAP(target_node=True), "need a target"),
        (Fixed(edges=[("a", "a")]), "to itself"),
    ],
)
def test_bad_settings_are_named(structure, message):
    with pytest.raises(RelateError, match=message):
        structure.build(relate.Schema(samples.NODES))
