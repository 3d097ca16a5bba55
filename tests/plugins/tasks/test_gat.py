import pytest
import torch
from torch.nn import functional

from relate import Edges, RelateError
from relate_plugins import GAT, Linear, Pairwise
from relate_plugins.layers import Neighbours
from tests import samples


def linear(layer, node, values):
    return values @ layer.weight[node].T + layer.bias[node, :, 0]


def plain_embedding(embedding, features, j):
    angles = features[:, j, :1] * embedding.frequency[j, :, 0] + embedding.phase[j, :, 0]
    waves = angles.sin() * embedding.amplitude[j, :, 0] * (5 * embedding.loudness[j, 0]).exp()
    return linear(embedding.linear, j, torch.cat([features[:, j], waves], 1))


def plain_gat(module, features, graph, target_edges=None):
    """Node by node, with a softmax over the neighbours of a smoothed LeakyReLU. graph is [rows, i, j]."""
    nodes, heads = features.shape[1], module.heads
    states = torch.stack([plain_embedding(module.embedding, features, j) for j in range(nodes)], 1)
    scores = torch.stack([3 * linear(module.scores, j, states[:, j]).tanh() for j in range(nodes)], 1)
    output, maps = module.bias, []
    for j in range(nodes):
        s = scores[:, :, :heads] + scores[:, j, None, heads:]  # [rows, senders, heads]
        weights = torch.logaddexp(s, 0.2 * s).exp() * (graph[:, :, j] + (torch.arange(nodes) == j))[..., None]
        weights = weights / weights.sum(1, keepdim=True)
        state = states[:, j] + (weights[..., None] * states.unflatten(2, (heads, -1))).sum(1).flatten(1)
        block = linear(module.block_value, j, states[:, j]) * functional.silu(
            linear(module.block_gate, j, state)
        )
        read = linear(module.read_state, j, state) + linear(module.read_block, j, block)
        output = output + read * (1 if target_edges is None else target_edges[0, j])
        maps.append(weights)
    return output, torch.stack(maps, 3).transpose(1, 2)


def plain_pairwise(module, features, graph):
    nodes = range(features.shape[1])
    states = [functional.silu(plain_embedding(module.embedding, features, j)) for j in nodes]
    bases = [linear(module.basis, j, states[j]) - module.centre[j, :, 0] for j in nodes]
    output = module.bias + sum(linear(module.shape, j, states[j]) for j in nodes)
    for i in nodes:
        for j in nodes[i + 1 :]:
            edge = (graph[:, i, j] + graph[:, j, i])[:, None] / 2
            output = output + edge * ((bases[i] * bases[j]) @ module.pair[:, :, i, j].T)
    return output


@pytest.mark.parametrize("graph_rows", [1, 7])
@pytest.mark.parametrize("target_node", [False, True])
def test_gat_equals_its_plain_twin(graph_rows, target_node):
    module = samples.scrambled(GAT(hidden=8, heads=2).build(samples.mixed_schema()))
    features = samples.mixed_rows().batch().features.requires_grad_()
    adjacency = samples.random_graphs(graph_rows, 1).requires_grad_()
    target = (
        torch.tensor([[1.0, 0, 1, 1, 0]], dtype=torch.double, requires_grad=True) if target_node else None
    )
    samples.assert_same_values_and_gradients(
        module(features, adjacency, target),
        plain_gat(module, features, adjacency[:, 0], target)[0],
        [features, adjacency, *module.parameters(), *[target] * target_node],
    )


def test_gat_shows_the_attention_that_it_uses():
    module = samples.scrambled(GAT(hidden=8, heads=2).build(samples.mixed_schema()))
    features, adjacency = samples.mixed_rows().batch().features, samples.random_graphs(1)
    torch.testing.assert_close(
        module.attention(features, Edges(adjacency)), plain_gat(module, features, adjacency)[1]
    )


@pytest.mark.parametrize("graph_rows", [1, 7])
def test_pairwise_equals_its_plain_twin(graph_rows):
    module = samples.scrambled(Pairwise(hidden=6, rank=3).build(samples.mixed_schema()))
    module.centre.normal_()
    features = samples.mixed_rows().batch().features
    adjacency = samples.random_graphs(graph_rows, 1).requires_grad_()
    samples.assert_same_values_and_gradients(
        module(features, adjacency),
        plain_pairwise(module, features, adjacency[:, 0]),
        [adjacency, *module.parameters()],
    )


@pytest.mark.parametrize("task", [GAT(hidden=8), Pairwise()])
@pytest.mark.parametrize("seed", range(4))
def test_terms_add_up_to_the_output(task, seed):
    graphs = 3 if seed % 2 else 1
    module = samples.scrambled(task.build(samples.mixed_schema(graphs=graphs)), seed)
    features = samples.mixed_rows(seed=seed).batch().features
    target = torch.tensor([[1.0, 0, 1, 1, 0]]).double().expand(graphs, -1) if seed > 1 else None
    edges = Edges(samples.random_graphs(graphs, seed=seed), target)
    terms = sum(module.term(scope, features[:, scope], edges) for scope in module.scopes(edges))
    torch.testing.assert_close(terms + module.bias, module(features, edges.adjacency[None], target))


def test_gat_combines_columns_only_within_two_hops():
    module = samples.scrambled(GAT(hidden=8).build(samples.mixed_schema()))
    path = torch.diag(torch.ones(4), 1).double()
    rows = samples.mixed_rows(2, seed=3).batch().features

    def second_difference(i, j):
        mixed = rows[0].repeat(4, 1, 1)
        mixed[[1, 3], i], mixed[[2, 3], j] = rows[1, i], rows[1, j]
        return (
            (torch.tensor([1.0, -1, -1, 1]).double() @ module(mixed, (path + path.T)[None, None])).abs().max()
        )

    assert second_difference(0, 2) > 1e-6
    assert second_difference(0, 4) < 1e-12


@pytest.mark.parametrize(
    ("task", "setting"),
    [
        (GAT(hidden=30), "hidden"),
        (GAT(hidden=8.0), "hidden"),
        (GAT(dropout=1), "dropout"),
        (GAT(dropout="0.1"), "dropout"),
        (GAT(members=0), "members"),
        (Linear(1.5), "members"),
        (Pairwise(rank=0), "rank"),
    ],
)
def test_impossible_sizes_are_refused(task, setting):
    with pytest.raises(RelateError, match=setting):
        task.build(samples.mixed_schema())


def test_only_a_long_table_starts_with_fine_waves():
    schema = samples.mixed_schema()
    short, long = (GAT().sized_for(schema, each * len(schema)).build(schema) for each in (999, 1000))
    assert long.embedding.frequency.max() > 3 * short.embedding.frequency.max()
    assert GAT(fine=False).sized_for(schema, 10**6).fine is False


@pytest.mark.parametrize("graph_rows", [1, 7])
def test_members_are_separate_networks_whose_mean_is_still_a_sum_of_terms(graph_rows):
    single = GAT(hidden=8, heads=2).build(samples.mixed_schema())
    stacked = samples.scrambled(GAT(hidden=8, heads=2, members=3).build(samples.mixed_schema()))
    features, adjacency = samples.mixed_rows().batch().features, samples.random_graphs(graph_rows, 1)
    edges = Edges(adjacency[0], torch.tensor([[1.0, 0, 1, 1, 0]]).double())
    each, maps = stacked.member_outputs(features, adjacency, edges.target), []
    for member in range(3):
        weights = {name: values[member::3] for name, values in stacked.state_dict().items()}
        single.double().load_state_dict(weights | {"bias": stacked.bias.view(3, -1)[member]})
        torch.testing.assert_close(
            each[:, member], plain_gat(single, features, adjacency[:, 0], edges.target)[0]
        )
        maps.append(plain_gat(single, features, adjacency[0])[1])
    torch.testing.assert_close(stacked.attention(features, edges), sum(maps) / 3)
    terms = sum(stacked.term(scope, features[:, scope], edges) for scope in stacked.scopes(edges))
    whole = stacked(features, adjacency[:1], edges.target)
    torch.testing.assert_close(terms + stacked.bias.view(3, -1).mean(0), whole)


def test_sums_along_a_sparse_graph_equal_the_dense_product_to_the_second_derivative():
    generator = torch.Generator().manual_seed(0)
    graph = torch.rand(1, 80, 80, generator=generator).double()
    graph = (graph * 50 * (graph < 0.02)).requires_grad_()
    values = torch.randn(80, 3, 5, generator=generator).double().requires_grad_()
    assert Neighbours(graph)._bags
    sums = Neighbours(graph).sum(values), torch.einsum("ij,icr->jcr", graph[0], values)
    torch.testing.assert_close(*sums)
    slopes = [torch.autograd.grad(s.sin().sum(), [graph, values], create_graph=True) for s in sums]
    torch.testing.assert_close(*slopes)
    torch.testing.assert_close(
        *(torch.autograd.grad(sum(s.square().sum() for s in pair), [graph, values]) for pair in slopes)
    )
