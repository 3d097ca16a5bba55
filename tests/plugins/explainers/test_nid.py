import copy

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import relate
from relate_plugins.explainers.nid.imitator import Imitator, with_constant
from tests.plugins.explainers.definitions import small_model

X = StandardScaler().fit_transform(np.random.default_rng(0).normal(size=(200, 4)))
FIRST = [[3.0, -2, 1, 0], [0, 0, 5, 4]]


def perceptron(last, *middle):
    module = nn.Sequential(nn.Linear(4, 2), *middle, nn.ReLU(), nn.Linear(2, len(last))).double()
    module[0].weight.data, module[-1].weight.data = torch.tensor(FIRST).double(), torch.tensor(last).double()
    return module


def pair_scores(scores):
    return {
        (source, target): pytest.approx(score) for source, target, score in scores.pairs().to_numpy() if score
    }


def test_scores_and_sets_equal_the_papers_formula():
    scores = relate.explain(perceptron([[2.0, -0.25]], nn.Dropout()), X, "nid")
    assert pair_scores(scores) == {("x0", "x1"): 4, ("x0", "x2"): 2, ("x1", "x2"): 2, ("x2", "x3"): 1}
    sets = scores.details["sets"]
    assert sets["columns"].tolist() == [("x0", "x1"), ("x0", "x1", "x2"), ("x2", "x3")]
    np.testing.assert_allclose(sets["score"], [4, 2, 1])
    assert not scores.details["surrogate"]


def test_each_class_has_its_own_scores():
    module = perceptron([[1.0, 0], [-1, 1], [0, -1]])
    assert ("x2", "x3") not in pair_scores(relate.explain(module, X, "nid", output=0))
    assert pair_scores(relate.explain(module, X, "nid", output=2)) == {("x2", "x3"): 4}


@pytest.mark.parametrize("seed", range(3))
def test_units_do_not_matter(seed):
    units = 10 ** np.random.default_rng(seed).uniform(-3, 3, 4)
    module = perceptron([[2.0, -0.25]])
    rescaled = copy.deepcopy(module)
    rescaled[0].weight.data /= torch.tensor(units)
    before, after = relate.explain(module, X, "nid"), relate.explain(rescaled, X * units, "nid")
    np.testing.assert_allclose(after.matrix(), before.matrix(), rtol=1e-9)


def test_batch_normalisation_is_folded_in():
    module = perceptron([[2.0, -0.25]], nn.BatchNorm1d(2, eps=1e-12))
    module[1].running_var = torch.tensor([4.0, 1]).double()
    assert pair_scores(relate.explain(module, X, "nid"))["x0", "x1"] == 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_scikit_learn_perceptron_behind_a_scaler():
    pipeline = make_pipeline(StandardScaler(), MLPRegressor(hidden_layer_sizes=(2,), max_iter=1)).fit(
        X * [1, 10, 100, 5], X[:, 0]
    )
    pipeline[-1].coefs_ = [np.array(FIRST).T, np.array([[2.0], [-0.25]])]
    expected = relate.explain(perceptron([[2.0, -0.25]]), X, "nid").matrix()
    np.testing.assert_allclose(relate.explain(pipeline, X * [1, 10, 100, 5], "nid").matrix(), expected)
    pipeline[-1].activation = "identity"
    assert not pair_scores(relate.explain(pipeline, X, "nid"))


def test_our_perceptron_has_one_player_for_each_column():
    model, table = copy.deepcopy(small_model("mlp", 3))
    schema = model.encoding_.schema
    owners = np.array(schema.channels()) // schema.width
    model.network_.task.linear_layers()[0].weight.data[:, ~np.isin(owners, [2, 3])] = 0
    scores = relate.explain(model, table, "nid")
    assert list(pair_scores(scores)) == [("c", "d")] and not scores.details["surrogate"]


def test_a_module_that_is_not_its_chain_of_layers_gets_a_surrogate():
    class Gated(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = perceptron([[2.0, -0.25]])

        def forward(self, x):
            return self.layers(x) * x[:, 3:]

    scores = relate.explain(Gated(), X, "nid", steps=2)
    assert scores.details["surrogate"] and "too low to trust" in scores.notes[0]


def test_surrogate_finds_a_planted_pair_and_leaves_the_generators_alone():
    table = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.where(np.arange(200) % 2, "on", "off"))
    table.loc[::7, "d"] = np.nan

    def function(rows):
        return np.where(rows.kind == "on", rows.a, -rows.a) + np.sin(2 * rows.b) + rows.c.abs()

    states = torch.get_rng_state(), np.random.get_state()[1].copy()
    scores = relate.explain(function, table, "nid", steps=1500, max_rows=3000)
    assert torch.equal(states[0], torch.get_rng_state()) and (states[1] == np.random.get_state()[1]).all()
    pairs = scores.pairs()
    assert pairs.iloc[0, :2].tolist() == ["a", "kind"] and pairs["score"][0] > 3 * pairs["score"][1]
    assert scores.details["surrogate_r2"] > 0.95


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_surrogates_values_and_steps_are_those_of_autograd_and_adam(outputs):
    rng, owners = np.random.default_rng(0), np.array([0, 1, 1, 1, 2])
    network = Imitator(owners, outputs, rng)
    inputs, targets = rng.normal(size=(50, 5)), rng.normal(size=(50, outputs))
    fast = [*network.weights[:-1], *network.weights.own]
    plain = [torch.tensor(weights, requires_grad=True) for weights in fast]
    first, last, bias, second, second_bias, read_out, narrow, wide = plain

    def predict(rows):
        x = torch.tensor(with_constant(rows))
        own = [(narrow[0], [0, 5]), (narrow[1], [4, 5]), (wide[0], [1, 2, 3, 5])]
        alone = [
            (second[k] @ (w @ x[:, at].T).relu() + second_bias[k]).relu() for k, (w, at) in enumerate(own)
        ]
        return (x @ first).relu() @ last + torch.cat(alone).T @ read_out + bias

    np.testing.assert_allclose(network(inputs), predict(inputs).detach(), atol=1e-5)
    adam, penalty = torch.optim.Adam(plain), 0.01
    for step, batch in enumerate(np.random.default_rng(1).integers(50, size=(4, 128))):
        adam.zero_grad()
        error = (predict(inputs[batch]) - torch.tensor(targets[batch])).square().mean()
        (error + penalty * (first[:-1].abs().sum() + last.abs().sum())).backward()
        adam.param_groups[0]["lr"] = 0.01 * min(1, 2 * (1 - step / 4))
        adam.step()
    network.fit(inputs, targets, 4, penalty, np.random.default_rng(1), lambda steps: None)
    gradients = [*network.gradients[:-1], *network.gradients.own]
    for weights, gradient, expected in zip(fast, gradients, plain, strict=True):
        np.testing.assert_allclose(gradient, expected.grad, atol=1e-4)
        np.testing.assert_allclose(weights, expected.detach(), atol=1e-4)
