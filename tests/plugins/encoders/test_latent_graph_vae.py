import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import multivariate_normal
from torch.distributions import Bernoulli, Normal, kl_divergence

import relate
from relate_plugins import LatentGraphVAE
from tests.samples import assert_same_values_and_gradients, scrambled


def plain_prior(vae, node, z, gates):
    """p(z_n | its parents, c): the parents are the later nodes, each times its gate."""
    nodes, size = vae._shape
    if node == nodes - 1:
        return Normal(torch.zeros(size).double(), 1)
    outputs = vae.latents.priors[node](torch.cat([gates[i, node] * z[i] for i in range(node + 1, nodes)], -1))
    return Normal(outputs[..., :size], outputs[..., size:].exp().sqrt())


def plain_likelihood(vae, z):
    decoded = vae.decoder(torch.cat([z[node] for node in sorted(z)], -1))
    if vae.likelihood == "bernoulli":
        return Bernoulli(logits=decoded)
    return Normal(vae.center + vae.scale * decoded, vae.scale * (vae.log_variance.exp() + 0.01).sqrt())


def plain_bound(vae, x, gates, noise):
    """For one row: log p(x | z), less each node's KL(q(z_n | x, parents, c) || p(z_n | parents, c))."""
    nodes, size = vae._shape
    bottom_up, z, divergence = vae.encoder((x - vae.center) / vae.scale).view(nodes, 2, size), {}, 0
    for node in reversed(range(nodes)):
        prior, (mean, log_variance) = plain_prior(vae, node, z, gates), bottom_up[node]
        precision = 1 / log_variance.exp() + 1 / prior.variance
        posterior = Normal(
            (mean / log_variance.exp() + prior.mean / prior.variance) / precision, precision**-0.5
        )
        z[node] = posterior.mean + posterior.stddev * noise[node]
        divergence = divergence + kl_divergence(posterior, prior).sum()
    return plain_likelihood(vae, z).log_prob(x).sum() - divergence


def rows_for(likelihood, count=40):
    values = 5 + np.random.default_rng(0).standard_normal((count, 3)) @ [[1, 2, 0], [0, 1, 30], [0, 0, 9]]
    return torch.tensor(values > 5 if likelihood == "bernoulli" else values).double()


def fitted_to_factors(bend):
    """Six readings of two factors, one of which follows ``bend`` times the other's square."""
    rng = np.random.default_rng(0)
    first, second = rng.standard_normal((2, 1000))
    values = np.c_[first, bend * first**2 + 0.5 * second].repeat(3, 1) + 0.2 * rng.standard_normal((1000, 6))
    X = pd.DataFrame(values * [1, 10, 100, 1, 1, 1], index=range(5, 1005), columns=list("abcdef"))
    return X, LatentGraphVAE(6, 2, hidden=16).fit(X[:800], max_steps=400, random_state=0)


@pytest.fixture(scope="module")
def bent():
    return fitted_to_factors(1)


@pytest.mark.parametrize("likelihood", ["gaussian", "bernoulli"])
@pytest.mark.parametrize("size", [1, 2])
def test_the_bound_is_that_of_the_equations(likelihood, size):
    x, random = rows_for(likelihood, 6), torch.Generator().manual_seed(0)
    vae = LatentGraphVAE(3, 4, node_size=size, hidden=8, likelihood=likelihood)
    vae = scrambled(vae.fit(x, max_steps=1, random_state=0))
    gates, noise = vae._sampled_gates(0.7, random), vae._noise(6, random)
    fast = vae._bound(x, gates, noise)
    plain = torch.stack([plain_bound(vae, row, gates, own) for row, own in zip(x, noise, strict=True)])
    assert_same_values_and_gradients(fast, plain, list(vae.parameters()))


@pytest.mark.parametrize("likelihood", ["gaussian", "bernoulli"])
def test_importance_sampling_gives_the_integral(likelihood):
    x = rows_for(likelihood)
    vae = LatentGraphVAE(3, 2, hidden=8, likelihood=likelihood, edges="full")
    vae = vae.fit(x, max_steps=30, random_state=0).double().requires_grad_(False)
    grid = torch.cartesian_prod(*[torch.arange(-9, 9, 0.1).double()] * 2)
    z = {0: grid[:, :1], 1: grid[:, 1:]}
    prior = sum(plain_prior(vae, node, z, torch.ones(2, 2)).log_prob(z[node])[:, 0] for node in z)
    exact = (plain_likelihood(vae, z).log_prob(x[:4, None]).sum(2) + prior).logsumexp(1) + np.log(0.01)
    np.testing.assert_allclose(vae.log_likelihood(x[:4], samples=20_000), exact, atol=0.03)


def test_gaussian_rows_get_their_likelihood_and_only_dependent_factors_an_edge(bent):
    X, vae = fitted_to_factors(0)
    best = multivariate_normal(X.mean(), X.cov()).logpdf(X[800:]).mean()
    assert vae.log_likelihood(X[800:], 100).mean() == pytest.approx(best, abs=0.15)
    assert vae.graph().edges().empty
    assert bent[1].graph().edges()[["source", "target"]].to_numpy().tolist() == [["z2", "z1"]]


def test_it_gives_a_table_by_the_names_of_rows_and_columns(bent):
    X, vae = bent
    table, graph = vae.transform(X), vae.graph()
    assert table.index.equals(X.index) and list(table) == list(graph.names) == ["z1", "z2"]
    assert table.equals(vae.transform(X[list("fedcba")])) and graph.directed
    np.testing.assert_allclose(vae(X.to_numpy()[:3]).detach(), table[:3], atol=1e-5)


def test_a_fit_follows_its_seed_and_leaves_torchs_alone():
    x, vae = rows_for("gaussian"), LatentGraphVAE(3, 3, hidden=4)
    before = torch.get_rng_state()
    first, other, again = (vae.fit(x, max_steps=5, random_state=seed).transform(x) for seed in (1, 2, 1))
    assert first.equals(again) and not first.equals(other) and torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("settings", "edges"),
    [({"edges": "full", "sparsity": 9}, 3), ({"edges": "none"}, 0), ({"sparsity": 9}, 0)],
)
def test_gates_are_fixed_or_priced(settings, edges):
    vae = LatentGraphVAE(3, 3, hidden=4, **settings).fit(rows_for("gaussian"), max_steps=80, random_state=0)
    assert len(vae.graph().edges()) == edges


def test_it_is_the_encoder_of_a_concept_model_without_labels(bent, tmp_path):
    X, vae = bent
    x, y, before = torch.tensor(X.to_numpy()).float(), X.a.to_numpy() > 0, vae.transform(X)
    model = relate.ConceptModel(
        vae, vae.concepts, structure="full", train_encoder=False, max_steps=100, random_state=0
    )
    with pytest.warns(relate.RelateWarning, match="no concept labels"):
        model.fit(x[:800], y=y[:800])
    assert (model.predict(x[800:]) == y[800:]).mean() > 0.85 and vae.transform(X).equals(before)
    model.save(tmp_path / "model")
    loaded = relate.load(tmp_path / "model", encoder=LatentGraphVAE(6, 2, hidden=16))
    np.testing.assert_array_equal(loaded.predict_proba(x), model.predict_proba(x))
    assert loaded.encoder.graph().probabilities().equals(vae.graph().probabilities())


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda X, vae: vae.transform(X.drop(columns="c")), "lacks the column 'c'"),
        (lambda X, vae: vae.transform(X.to_numpy()[:, :4]), "rows of 6 numbers"),
        (lambda X, vae: vae.transform(X.mask(X > 2)), "missing or infinite"),
        (lambda X, vae: vae.transform(X.assign(a="red")), "numbers alone"),
        (lambda X, vae: LatentGraphVAE(6).transform(X), "not fitted"),
        (lambda X, vae: LatentGraphVAE(6).fit(X[:2]), "too few"),
        (lambda X, vae: LatentGraphVAE(6, likelihood="bernoulli").fit(X), "from 0 to 1"),
        (lambda X, vae: LatentGraphVAE(6, 0), "nodes must"),
        (lambda X, vae: LatentGraphVAE(6, edges="all"), "edges must"),
    ],
)
def test_bad_input_is_named(bent, use, message):
    with pytest.raises(relate.RelateError, match=message):
        use(*bent)
