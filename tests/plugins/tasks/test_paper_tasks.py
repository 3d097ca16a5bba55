import pytest
import torch
from torch.nn import functional

from relate import Edges
from relate_plugins import GCN, PaperGAT
from tests import samples


def first_states(projection, features):
    """[x_i || position_i || x] for each node and for CLS, and the one matrix that projects them."""
    cells = torch.cat([features, torch.zeros_like(features[:, :1])], 1)
    row = features.flatten(1)[:, None, projection.channels].expand(-1, cells.shape[1], -1)
    states = torch.cat([cells, projection.positions.expand(len(cells), -1, -1), row], 2)
    return states, torch.cat(
        [projection.of_cell.weight, projection.of_position.weight, projection.of_row.weight], 1
    )


def with_cls(adjacency, target):
    links = torch.ones(len(adjacency), dtype=torch.double) if target is None else target
    graph = torch.cat([torch.cat([adjacency, links[:, None]], 1), functional.pad(links, (0, 1))[None]])
    return graph + torch.eye(len(graph))


def plain_gat(network, features, graph):
    """Eq. 5 to 7: a softmax over all nodes, and then a sum over the neighbours."""
    states, first = first_states(network.projections[0], features)
    matrices = [first, *(layer.weight for layer in network.projections[1:])]
    for matrix, scorers in zip(matrices, network.scorers, strict=True):
        heads = []
        for weights, scorer in zip(matrix.chunk(network.heads), scorers, strict=True):
            values = states @ weights.T
            pairs = torch.cat(torch.broadcast_tensors(values[:, :, None], values[:, None]), -1)
            alpha = functional.leaky_relu(pairs @ scorer.T.flatten(), 0.2).softmax(-1)
            heads.append(functional.elu((alpha * graph.T) @ values))
        states = torch.cat(heads, -1)
    return states[:, -1]


def plain_gcn(network, features, graph):
    states, first = first_states(network.projections[0], features)
    scale = torch.diag(graph.sum(0) ** -0.5)
    for matrix in [first, *(layer.weight for layer in network.projections[1:])]:
        states = functional.elu(scale @ graph.T @ scale @ states @ matrix.T)
    return states[:, -1]


@pytest.mark.parametrize(
    ("task", "plain"), [(PaperGAT(hidden=8, layers=3), plain_gat), (GCN(hidden=8), plain_gcn)]
)
@pytest.mark.parametrize("graphs", [1, 3])
@pytest.mark.parametrize("target_node", [False, True])
def test_equals_its_plain_twin(task, plain, graphs, target_node):
    module = samples.scrambled(task.build(samples.mixed_schema(graphs=graphs)))
    features = samples.mixed_rows().batch().features
    adjacency = samples.random_graphs(graphs).requires_grad_()
    target = samples.random_graphs(graphs, seed=1)[:, 0] if target_node else None
    states = [
        plain(network, features, with_cls(adjacency[g], None if target is None else target[g]))
        for g, network in enumerate(module.networks)
    ]
    beta = torch.cat([state @ module.context for state in states], 1).softmax(1)
    expected = module.output(sum(beta[:, g, None] * state for g, state in enumerate(states)))
    samples.assert_same_values_and_gradients(
        module(features, adjacency[None], target), expected, [adjacency, *module.parameters()]
    )


def test_attention_sums_to_one_over_each_neighbourhood():
    module = samples.scrambled(PaperGAT(hidden=8, layers=3).build(samples.mixed_schema()))
    adjacency = samples.random_graphs(1)
    attention = module.attention(samples.mixed_rows().batch().features, Edges(adjacency))
    assert attention.shape == (7, 8, 5, 5)
    torch.testing.assert_close(attention.sum(2), torch.ones(7, 8, 5).double())
    assert ((attention > 0) == (adjacency + torch.eye(5) > 0)).all()
