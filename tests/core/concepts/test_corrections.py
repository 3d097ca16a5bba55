import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import entr, softmax
from sklearn.metrics import log_loss
from torch import nn

import relate
from relate.concepts.corrections.graph_evidence import covariance_selection
from relate.concepts.corrections.target_evidence import GivenClass, TargetEvidence
from relate.concepts.corrections.wrong_corrections import ERROR_RATE
from relate.concepts.encoder.beliefs import Reader
from relate.concepts.spec import Concepts
from relate_plugins import Fixed

CODES = np.random.default_rng(0).integers(2, size=(12, 10))
NAMES = list("abcdefghij")


def linear(weight, bias):
    layer = nn.Linear(*np.shape(weight)[::-1])
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    return layer


def species(count, seed):
    """Each of 12 classes has its own 10 concepts. The inputs are their exact logits under heavy noise."""
    rng = np.random.default_rng(seed)
    y = rng.integers(12, size=count)
    return (2 * CODES[y] - 1 + 1.6 * rng.normal(size=(count, 10))) * 2 / 1.6**2, CODES[y], y


def bayes(x, labels, cells):
    """Each class's probability, given the inputs and the true concepts in some cells."""
    possible = (CODES[:, cells] == labels[:, None, cells]).all(2)
    return softmax(np.where(possible, x @ (CODES - 0.5).T, -np.inf), 1)


def attached(labelled=True, **settings):
    x, labels, y = species(1500, 0)
    head = linear(CODES - 0.5, np.zeros(12))
    model = relate.ConceptModel(
        nn.Identity(), NAMES, head=head, passes="logits", structure="fixed", random_state=0, **settings
    )
    return model.fit(x, labels if labelled else None, y)


@pytest.fixture(scope="module")
def model():
    return attached()


X, LABELS, Y = species(600, 1)
FIRST = pd.DataFrame(LABELS[:, :3], columns=NAMES[:3])


def test_corrections_give_nearly_the_posterior_of_the_class_and_of_the_other_concepts(model):
    exact = bayes(X, LABELS, [0, 1, 2])
    assert np.abs(model.predict_proba(X, FIRST) - exact).sum(1).mean() / 2 < 0.1
    plain, spread = (
        np.abs(model.intervene(X, FIRST, spread=s) - exact @ CODES)[NAMES[3:]] for s in (False, True)
    )
    assert spread.mean(axis=None) < 0.65 * plain.mean(axis=None)
    assert np.array_equal(model.predict_proba(X, {"a": np.nan}), model.predict_proba(X))


def test_corrections_spread_without_concept_labels():
    with pytest.warns(relate.RelateWarning, match="no concept labels"):
        model = attached(labelled=False)
    plain, spread = (model.intervene(X, FIRST, spread=s)[NAMES[3:]] for s in (False, True))
    assert ((spread > 0.5) == LABELS[:, 3:]).mean(axis=None) > ((plain > 0.5) == LABELS[:, 3:]).mean(
        axis=None
    ) + 0.04


def test_one_wrong_correction_is_outvoted_and_rules_nothing_out(model):
    wrong = pd.DataFrame(LABELS, columns=NAMES).assign(a=1 - LABELS[:, 0])
    assert np.mean(model.predict(X, wrong) == Y) > 0.7
    before, after = model.predict_proba(X), model.predict_proba(X, wrong[["a"]])
    assert (after / before).min() > 0.0099
    assert log_loss(Y, after) < log_loss(Y, before) + np.log(2 / ERROR_RATE)


def test_a_correction_travels_along_a_chain_as_normal_theory_says():
    rng, names = np.random.default_rng(0), list("abcde")
    covariance = np.pad(0.8 ** np.abs(np.subtract.outer(range(4), range(4))), (0, 1)) + np.diag(
        [0, 0, 0, 0, 1]
    )
    x = 3 * rng.normal(size=(2500, 5))
    labels = x + rng.multivariate_normal(np.zeros(5), covariance, 2500)
    model = relate.ConceptModel(
        nn.Identity(),
        dict.fromkeys(names, "continuous"),
        head=linear(np.eye(5)[4:], [0.0]),
        structure=Fixed(list(itertools.pairwise("abcd"))),
        random_state=0,
    ).fit(x, labels, labels[:, 4])
    moved = model.intervene(x[:50], {"a": x[:50, 0] + 1}, spread=True) - x[:50]
    np.testing.assert_allclose(moved.mean(), covariance[0], atol=0.08)
    assert model.suggest(x[:5], count=1)["concept"].eq("e").all()


def test_the_covariance_keeps_the_edges_and_has_no_other_partial_correlation():
    sample = np.cov(np.random.default_rng(0).normal(size=(5, 12)))
    ring = np.isin(np.abs(np.subtract.outer(range(5), range(5))), (0, 1, 4))
    fitted = covariance_selection(sample, ring)
    np.testing.assert_allclose(fitted[ring], sample[ring], atol=1e-5)
    np.testing.assert_allclose(np.linalg.inv(fitted)[~ring], 0, atol=1e-4)


def test_the_factored_evidence_equals_its_definition():
    torch.manual_seed(0)
    reader = Reader(Concepts({"a": "binary", "b": ["x", "y", "z"]}), "logits")
    beliefs, truth = reader(torch.randn(6, 4)), reader.of_labels(torch.tensor([[1, 2.0]] * 6))
    by_class, classes = torch.randn(4, 2, 3) * reader.used, torch.randn(6, 4).softmax(1)
    given = GivenClass(
        TargetEvidence(by_class, torch.full((2, 1), 0.7), torch.ones(2), None, None), reader, beliefs
    )

    table = beliefs[:, None, :, :3] ** 0.7 * by_class.exp()  # [rows, classes, concepts, values]
    table /= table.sum(3, keepdim=True)
    mean = (classes[..., None, None] * table).sum(1)
    information = torch.special.entr(mean).sum(2) - (
        classes[..., None] * torch.special.entr(table).sum(3)
    ).sum(1)
    likelihood = ((1 - ERROR_RATE) * table[:, :, 0, 1] + ERROR_RATE / 2) * (
        (1 - ERROR_RATE) * table[:, :, 1, 2] + ERROR_RATE / 3
    )
    torch.testing.assert_close(given.mean(classes)[..., :3], mean)
    torch.testing.assert_close(given.information(classes), information)
    torch.testing.assert_close(given.log_likelihood(truth, torch.ones(6, 2).bool()), likelihood.log())


def test_the_gain_through_the_head_is_the_mutual_information():
    """The class is whether a and b differ. c is the most doubtful, and says nothing."""

    class Differ(nn.Module):
        def forward(self, p):
            return p[:, 0] * (1 - p[:, 1]) + p[:, 1] * (1 - p[:, 0])

    rng = np.random.default_rng(0)
    labels = rng.random((400, 3)) < (x := rng.random((400, 3)))
    settings = {"encoder_gives": "probabilities", "structure": "fixed", "random_state": 0}
    model = relate.ConceptModel(nn.Identity(), list("abc"), head=Differ(), **settings)
    model.fit(x, labels, labels[:, 0] != labels[:, 1])
    row = np.array([[0.7, 0.9, 0.5]])
    found = model.suggest(row, spread=False)
    entropy = {p: entr(p) + entr(1 - p) for p in (0.34, 0.7, 0.9)}
    assert found["concept"].tolist() == ["a", "b", "c"] == model.suggest(row)["concept"].tolist()
    np.testing.assert_allclose(
        found["priority"], [entropy[0.34] - entropy[0.9], entropy[0.34] - entropy[0.7], 0], atol=1e-5
    )
    first = found.loc[0, ["value", "alternative", "prediction", "prediction_then"]]
    assert first.tolist() == [1, 0, False, True]
    assert model.suggest(row, policy=relate.ExpectedGain({"a": 20}))["concept"][0] == "b"
    assert model.suggest(row, {"a": 1})["concept"].tolist() == ["b", "c"]
    assert model.suggest(row, {"a": 1, "b": 0, "c": 0}).empty


def test_the_gain_beats_the_fixed_orders_and_its_curve_follows_suggest(model):
    curves = model.intervention_curves(
        X, LABELS, Y, orders=["gain", "uncertain", "random"], counts=[2], spread="target"
    )
    gain, *others = curves["accuracy"]
    assert gain > max(others) + 0.05
    known = pd.DataFrame(np.nan, range(len(X)), NAMES)
    for _ in range(2):
        asked = model.suggest(X, known, count=1)["concept"]
        known = known.mask(asked.to_numpy(str)[:, None] == np.array(NAMES), LABELS)
    assert np.mean(model.predict(X, known) == Y) == gain


def test_a_users_policy_is_asked_anew_and_groups_go_together():
    class LastFirst(relate.Policy):
        def priorities(self, state):
            seen.append("".join(np.array(state.names)[state.corrected[0]]))
            return np.arange(len(state.names))

    seen, model = [], attached(concept_groups={"pair": ["e", "g"]})
    labels = pd.DataFrame(LABELS, columns=NAMES).assign(i=np.nan)
    curve = model.intervention_curves(X, labels, Y, orders=LastFirst(), counts=[4])
    assert seen == ["", "eg", "egj", "eghj"] and curve["order"].item() == "LastFirst"


def test_a_graph_head_takes_corrections_in_the_users_loop():
    torch.manual_seed(0)
    head = relate.GraphHead(NAMES, 12, structure="fixed", task="mlp")
    x, _, y = (torch.tensor(part) for part in species(1000, 2))
    optimizer = torch.optim.Adam(head.parameter_groups(0.01))
    for _ in range(40):
        optimizer.zero_grad()
        nn.functional.cross_entropy(head(x), y).backward()
        optimizer.step()
    c, known = torch.tensor(X).float().requires_grad_(), torch.tensor(LABELS).float()
    known[:, 3:] = torch.nan
    with pytest.raises(relate.RelateError, match="only after calibrate"):
        head.intervene(c, known, spread=True)
    plain = head.eval().intervene(c, known)
    plain.sum().backward()
    assert torch.equal(plain[:, 3:], c[:, 3:]) and torch.equal(c.grad, known.isnan().float())
    torch.testing.assert_close(plain[:, :3].sigmoid(), known[:, :3])

    x, labels, y = species(1000, 3)
    head.calibrate(x, y, concept_labels=labels, max_steps=10)
    fresh = relate.GraphHead(NAMES, 12, structure="fixed", task="mlp").eval()
    fresh.load_state_dict(head.state_dict())
    outputs = head(plain), head(head.intervene(c, known, spread=True)), fresh(c, known)
    none, concepts, target = (log_loss(Y, logits.double().softmax(1).detach()) for logits in outputs)
    assert concepts < none and target < none - 0.1
    assert target < log_loss(Y, bayes(X, LABELS, [0, 1, 2])) + 0.15
    assert not set(fresh.suggest(c[:9], known[:9])["concept"]) & set("abc")


def test_a_file_of_format_1_spreads_as_it_did(tmp_path):
    path = Path(__file__).parents[2] / "saved_models" / "format-1" / "concepts.relate"
    released = [0.0, 0.257639, 0.213696, 0.528665, 0.407052]  # what 64cd2b8 gives
    relate.load(path, encoder=nn.Linear(4, 5)).save(tmp_path / "again")
    for file in (path, tmp_path / "again"):
        model, x = relate.load(file, encoder=nn.Linear(4, 5)), torch.tensor([[0.5, -1.0, 0.3, 1.0]])
        np.testing.assert_allclose(model.intervene(x, {"wings": 0}, spread=True).loc[0], released, atol=1e-5)
        assert len(model.suggest(x)) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.suggest(X[:2], policy=relate.ExpectedGain({"z": 1})), "no concept 'z'"),
        (lambda _: relate.ExpectedGain({"a": 0}), "must be a positive number"),
        (lambda m: m.suggest(X[:2], count=0), "count must be"),
        (lambda m: m.suggest(X[:2], spread="all"), "spread must be"),
        (lambda m: m.intervene(X[:2], {"a": 1}, spread="target"), "pass the corrections to predict"),
        (lambda m: m.predict(X[:2], {"a": 2}), "cannot be 2"),
        (
            lambda m: m.suggest(
                X[:2], policy=type("Short", (relate.Policy,), {"priorities": lambda *_: [1]})()
            ),
            "'Short' must give a finite number for each row and concept",
        ),
    ],
)
def test_mistakes_are_named(model, call, message):
    with pytest.raises(relate.RelateError, match=message):
        call(model)
