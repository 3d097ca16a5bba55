import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from torch_geometric import nn as geometric

import relate
from relate.testing import simulate
from relate_plugins import VGAE
from relate_plugins.structures.vgae import AutoEncoder, associations
from tests.samples import assert_same_values_and_gradients, mixed_rows, pairs_of, random_graphs


@pytest.fixture(scope="module")
def planted():
    case = simulate("blocks", columns=50)
    edges = np.random.default_rng(0).permutation(np.argwhere(np.triu(case.dependence)))
    named = case.X.columns.to_numpy()[edges].tolist()
    return case, named[10:], named[:10]


def test_the_papers_loss_is_torch_geometrics():
    sizes, known = associations(mixed_rows(40)), random_graphs(symmetric=True, seed=1) > 0
    model, noise = AutoEncoder(sizes, known, VGAE(direct=False)), torch.randn(5, 16)
    model.pair_weights.data += 1

    def convolve(layer, x):
        weights = {"lin.weight": layer.weight, "bias": layer.bias}
        return torch.func.functional_call(geometric.GCNConv(*layer.weight.T.shape), weights, (x, edges))

    edges, others = known.nonzero().T, (~known).triu(1).nonzero().T
    mean, log_spread = convolve(model.second, convolve(model.first, sizes[0]).relu()).chunk(2, 1)
    peer, noise = geometric.VGAE(torch.nn.Identity()), noise / 4  # its sigmoid saturates on large logits
    plain = (
        peer.recon_loss(mean + noise * log_spread.exp(), edges, others) + peer.kl_loss(mean, log_spread) / 5
    )
    assert_same_values_and_gradients(model.loss(noise), plain, list(model.parameters()))


def test_the_features_are_the_largest_correlations_of_two_columns():
    rows = mixed_rows(5000)
    table = rows.frame()
    parts = {
        name: pd.get_dummies(cells, dtype=float).mask(cells.isna(), axis=0) if name in "bd" else table[[name]]
        for name, cells in table.items()
    }
    wide = pd.concat(parts, axis=1)
    sizes = wide.fillna(wide.mean()).corr().abs().groupby(level=0).max().T.groupby(level=0).max()
    np.testing.assert_allclose(associations(rows)[0], sizes, atol=1e-6)


@pytest.mark.parametrize(("direct", "least"), [(True, 0.97), (False, 0.7)])
def test_it_ranks_hidden_edges_high_and_keeps_the_known_ones(planted, direct, least):
    case, known, hidden = planted
    graph = relate.learn_graph(case.X, VGAE(known, suggest=10, direct=direct), random_state=0)
    scores, edges = (
        graph.probabilities().to_numpy(),
        graph.edges().sort_values("probability", ascending=False),
    )
    missing = np.triu(scores < 1, 1)
    assert roc_auc_score(case.dependence.to_numpy()[missing], scores[missing]) > least
    assert pairs_of(edges[:-10]) == set(map(frozenset, known)) and not graph.tested().any(axis=None)
    assert edges["probability"][-10:].tolist() == sorted(scores[missing])[:-11:-1]
    assert not direct or len(pairs_of(edges[-10:]) & set(map(frozenset, hidden))) >= 6


def test_it_starts_from_another_structure_in_any_form_and_goes_through_a_file(planted, tmp_path):
    X = planted[0].X.iloc[:, :10]
    start = relate.learn_graph(X, "screen")
    forms = ("screen", start, start.edges(), start.edges()[["target", "source"]].to_numpy())
    graphs = [relate.learn_graph(X, VGAE(form, steps=20), random_state=0) for form in forms]
    assert all(graph.probabilities().equals(graphs[0].probabilities()) for graph in graphs)
    assert len(graphs[0].edges()) == len(start.edges()) + -(-len(start.edges()) // 5)
    model = clone(relate.RelateRegressor(VGAE(start, steps=20), max_steps=20)).fit(X, X.x1 * X.x2)
    model.save(tmp_path / "model")
    loaded = relate.load(tmp_path / "model")
    assert loaded.structure == model.structure and loaded.graph_.edges().equals(model.graph_.edges())
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


def test_with_nothing_known_or_nothing_missing(planted):
    X = planted[0].X.iloc[:, :2]
    with pytest.warns(relate.RelateWarning, match="no known edge"):
        assert relate.learn_graph(X, VGAE([])).edges().empty
    assert len(relate.learn_graph(X, VGAE("full")).edges()) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"edges": [("x1", "age")]}, "names 'age'"),
        ({"edges": None}, "edges must be pairs"),
        ({"edges": "glaso"}, "no structure named 'glaso'"),
        ({"edges": "dgap"}, "learn its graph first"),
        ({"suggest": -1}, "suggest must"),
        ({"latent": 0}, "latent must"),
    ],
)
def test_bad_settings_are_named(planted, settings, message):
    with pytest.raises(relate.RelateError, match=message):
        relate.learn_graph(planted[0].X.iloc[:, :4], VGAE(**settings))
