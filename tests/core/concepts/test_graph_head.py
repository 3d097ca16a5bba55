import copy
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LinearRegression, LogisticRegression
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss

import relate
from relate_plugins import DGAP, GAT

NAMES = list("abcdef")
MIXING = torch.randn(6, 12, generator=torch.Generator().manual_seed(0))


def draw(count):
    """Concepts that are independent, but that f mostly copies e. The class is a xor b, and c."""
    c = (torch.rand(count, 6) < 0.5).float()
    c[:, 5] = c[:, 4].where(torch.rand(count) < 0.7, c[:, 5])
    return (
        (2 * c - 1) @ MIXING + 0.1 * torch.randn(count, 12),
        c,
        2 * (c[:, 0] != c[:, 1]).long() + c[:, 2].long(),
    )


class Birdwatcher(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = nn.Linear(12, 6)
        self.head = relate.GraphHead(concepts=NAMES, n_classes=4, task=GAT(hidden=16))

    def forward(self, x):
        c = self.encoder(x)
        return c, self.head(c)


def train(model, optimizer, steps):
    x, labels, y = draw(1000)
    model.train()
    for rows in torch.randint(len(x), (steps, 64)):
        c, logits = model(x[rows])
        loss = cross_entropy(logits, y[rows]) + model.head.auxiliary_loss(c, y[rows])
        optimizer.zero_grad()
        (loss + 5 * binary_cross_entropy_with_logits(c, labels[rows])).backward()
        optimizer.step()
    model.eval()


def adam(model):
    return torch.optim.Adam(
        [{"params": model.encoder.parameters()}, *model.head.parameter_groups(0.01)], 0.02
    )


@pytest.fixture(scope="module")
def stages():
    """A user's model after the user's loop, and again after calibration."""
    torch.manual_seed(0)
    model = Birdwatcher()
    train(model, adam(model), 300)
    before = copy.deepcopy(model)
    x, _, y = draw(600)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.head.calibrate(model.encoder(x), y)
    return before, model


def test_calibration_keeps_the_true_edges_alone_and_predicts_as_well(stages):
    x, _, y = draw(2000)
    before, after = ((model(x)[1].argmax(1) == y).float().mean() for model in stages)
    assert before > 0.98 and after > before - 0.005
    loose, settled = (model.head.graph() for model in stages)
    assert "uncalibrated" in repr(loose) and loose.edges()["dependence"].isna().all()
    edges = settled.edges().set_index(["source", "target"])
    assert settled.method == "dgap" and set(edges.index) == {("a", "b"), ("e", "f")}
    assert edges["origin"].isna().all()  # a head's state does not hold them
    # Each of e and f tells log 2 - H(0.85) = 0.27 nats about the other.
    assert edges.loc[("e", "f"), "dependence"] == pytest.approx(0.54, abs=0.25)
    assert edges.loc[("a", "b"), "task_use"] > 0.3 > edges.loc[("e", "f"), "task_use"]


def test_calibration_leaves_no_edge_between_independent_concepts_that_were_memorised():
    torch.manual_seed(1)
    head = relate.GraphHead(list("abcdefgh"), None, task=GAT(hidden=8))
    c = 3 * torch.randn(2600, 8)
    y = 4 + 3 * c[:, 0].sigmoid() - 2 * c[:, 1].sigmoid() + 0.3 * torch.randn(2600)
    optimizer = torch.optim.Adam(head.parameter_groups(0.02))
    for _ in range(120):
        optimizer.zero_grad()
        (mse_loss(head(c[:200])[:, 0], y[:200]) + head.auxiliary_loss(c[:200], y[:200])).backward()
        optimizer.step()
    head.eval()
    before = mse_loss(head(c[600:])[:, 0], y[600:])
    assert len(head.graph().edges()) > 10
    head.calibrate(c[200:600], y[200:600], max_steps=300)
    assert head.graph().edges().empty
    assert mse_loss(head(c[600:])[:, 0], y[600:]) <= before < 0.3


def test_the_state_dict_carries_the_calibration(stages):
    x, fresh = draw(20)[0], Birdwatcher().eval()
    for model in (stages[1], stages[0]):
        fresh.load_state_dict(model.state_dict())
        assert fresh.head.calibrated == (model is stages[1])
        assert fresh.head.network.structure.gates.edge_logits.requires_grad != fresh.head.calibrated
        assert torch.equal(fresh(x)[1], model(x)[1])
        pd.testing.assert_frame_equal(fresh.head.graph().edges(), model.head.graph().edges())


def test_training_goes_on_after_calibration_with_the_gates_frozen(stages):
    model = copy.deepcopy(stages[0])
    optimizer, (x, _, y) = adam(model), draw(100)
    train(model, optimizer, 2)
    with torch.inference_mode():
        c = model(x)[0]
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore", relate.RelateWarning)
        model.head.calibrate(c, y, max_steps=20)
    gates, bias = model.head.graph().probabilities(), model.head.network.task.bias.clone()
    train(model, optimizer, 5)
    assert model.head.graph().probabilities().equals(gates)
    assert not torch.equal(model.head.network.task.bias, bias)


def test_a_calibration_that_hurts_says_so(stages):
    model, (x, _, y) = copy.deepcopy(stages[1]), draw(200)
    model.head.network.structure_plugin = DGAP(forbidden=[(a, b) for a in "ab" for b in NAMES if a != b])
    with pytest.warns(relate.RelateWarning, match="raised the error rate"):
        model.head.calibrate(model.encoder(x), y, max_steps=20)


def test_a_linear_start_is_the_regression_in_the_targets_units():
    torch.manual_seed(0)
    c = torch.randn(500, 2) * torch.tensor([3.0, 40]) + torch.tensor([0, 200])
    values = torch.stack([c[:, 0].sigmoid(), c[:, 1]], 1)
    y = 1000 + values @ torch.tensor([50.0, -1]) + torch.randn(500)
    head = relate.GraphHead({"wings": "binary", "mass": "continuous"}, None, task=GAT(hidden=8))
    head.start_linear(c, y)
    head.network.task.adds.zero_()  # the untrained task adds a little
    head(c[:3])  # a training batch leaves the scale that the weights were fitted to
    expected = LinearRegression().fit(values, y).predict(values)
    np.testing.assert_allclose(head.eval()(c)[:, 0].detach(), expected, atol=0.2)


@pytest.mark.parametrize("product", [False, True])
def test_calibration_keeps_the_task_only_if_it_adds_to_the_linear_start(product):
    torch.manual_seed(0)
    c = 3 * torch.randn(2400, 3)
    logits = 2 * c[:, 2].sigmoid() - 1 + product * 3 * c[:, 0].sign() * c[:, 1].sign()
    y = logits.sigmoid().bernoulli().long()
    settings = {"structure": "full", "task": GAT(hidden=16, dropout=0)}
    head, fresh = (relate.GraphHead(list("abc"), 2, **settings) for _ in range(2))
    optimizer, plain = torch.optim.Adam(head.parameter_groups(0.02)), copy.deepcopy(head.state_dict())
    with torch.inference_mode():
        head.start_linear(c[:150].clone(), y[:150].clone())
    for _ in range(80):
        optimizer.zero_grad()
        cross_entropy(head(c[:150]), y[:150]).backward()
        optimizer.step()
    with torch.inference_mode():
        head.calibrate(c[150:400].clone(), y[150:400].clone(), max_steps=100)
    cross_entropy(head(c), y).backward()  # training can go on

    peer = LogisticRegression().fit(c[:150].sigmoid(), y[:150]).predict_log_proba(c[400:].sigmoid())
    gain = cross_entropy(torch.tensor(peer), y[400:]) - cross_entropy(head.eval()(c[400:]), y[400:])
    assert gain > (0.1 if product else -0.01)
    assert (head.graph().edges()["task_use"] != 0).any() == product

    own, blind = (
        relate.explain(model, rows[:4], "shap", background=rows[4:9]).local
        for model, rows in (
            (head, c),
            (lambda x: head(torch.tensor(np.array(x))).diff().detach()[:, 0], c.numpy()),
        )
    )
    np.testing.assert_allclose(own, blind, atol=1e-3)

    fresh.eval().load_state_dict(head.state_dict())
    fresh.load_state_dict({}, strict=False)
    assert torch.equal(fresh(c, {"a": 1}), head(c, {"a": 1}))
    fresh.load_state_dict(plain)
    assert fresh.state_dict().keys() == plain.keys()
    with pytest.raises(relate.RelateError, match="is calibrated"):
        head.start_linear(c, y)


def test_the_auxiliary_loss_trains_the_gates_and_never_the_encoder():
    model, (x, _, y) = Birdwatcher(), draw(32)
    c, _ = model(x)
    loss = model.head.auxiliary_loss(c, y)
    assert loss == model.head.auxiliary_loss(c, y)  # the same sample of the graph
    copy.deepcopy(model)
    loss.backward()
    assert model.encoder.weight.grad is None
    assert model.head.network.structure.gates.edge_logits.grad.abs().sum() > 0


def test_only_training_is_random():
    head, c = relate.GraphHead(NAMES, 3, task=GAT(dropout=0)), torch.randn(5, 6)
    assert len({head(c).sum().item() for _ in range(10)}) > 1
    head.eval()
    assert len({head(c).sum().item() for _ in range(3)}) == 1


def test_logits_and_probabilities_are_the_same_input():
    of_logits, of_chances = (
        relate.GraphHead(NAMES, 3, inputs=kind).eval() for kind in ("logits", "probabilities")
    )
    of_chances.load_state_dict(of_logits.state_dict())
    c = torch.randn(5, 6)
    torch.testing.assert_close(of_logits(c), of_chances(c.sigmoid()))


@pytest.mark.parametrize("precision", ["double", "autocast"])
@pytest.mark.parametrize(
    ("structure", "task"),
    [
        ("dgap", "gat"),
        (DGAP(per_class=True, target_node=True), "gat-paper"),
        (DGAP(directed=True), "pairwise"),
        ("lds", "gcn"),
        ("full", "mlp"),
    ],
)
def test_plugins_and_precisions(structure, task, precision):
    torch.manual_seed(0)
    concepts = {"wings": "binary", "colour": ["red", "green", "blue"], "mass": "continuous"}
    head = relate.GraphHead(concepts, 2, structure=structure, task=task, passes="logits")
    c, y = torch.randn(40, 5) + torch.tensor([0, 0, 0, 0, 50]), torch.arange(40) % 2
    head(c)
    exact = head.eval()(c).detach()
    assert head.reader.center[2] == pytest.approx(50, abs=1)
    if precision == "double":
        head, c = head.to(torch.float64), c.double()
    c.requires_grad_()
    with torch.autocast("cpu", enabled=precision == "autocast"), warnings.catch_warnings():
        torch.testing.assert_close(head(c).float(), exact, atol=0.05, rtol=0.05)
        loss = cross_entropy(head.train()(c), y) + head.auxiliary_loss(c, y)
        loss.backward()
        warnings.simplefilter("ignore", relate.RelateWarning)
        head.calibrate(c, y, max_steps=10)
    assert c.grad.isfinite().all() and c.grad.abs().sum() > 0
    assert head.calibrated and head.training and head(c).dtype == c.dtype


def test_explanations_are_over_the_concepts(stages):
    model = stages[1]
    c = model.encoder(draw(40)[0])
    pairs = relate.explain(model.head, c, "shap").pairs()
    assert pairs.loc[0, ["source", "target"]].tolist() == ["a", "b"]
    assert pairs.loc[0, "score"] > 10 * pairs.loc[1, "score"]
    predictor = relate.Predictor(model.head, c)
    np.testing.assert_allclose(predictor.predict_proba(c), model.head(c).softmax(1).detach(), atol=1e-5)


def test_a_report_says_that_a_head_is_not_calibrated(stages, tmp_path):
    x, _, y = draw(30)
    report = relate.report(
        stages[0].head, stages[0].encoder(x), y, methods=["ablation"], graph=stages[1].head.graph()
    )
    report.save(tmp_path / "report.html")
    assert "The head is not calibrated" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda head: head(torch.zeros(4, 5)), r"shape \[4, 5\], but the 6 concepts need \[rows, 6\]"),
        (lambda head: head(torch.tensor([[0, 0, torch.nan, 0, 0, 0]])), "NaN or infinity for 'c'"),
        (lambda head: head.auxiliary_loss(torch.zeros(2, 6), torch.tensor([0, 3])), "from 0 to 2"),
        (lambda head: head.calibrate(torch.zeros(20, 6), torch.zeros(19)), "each of 20 rows"),
        (lambda head: head.calibrate(torch.zeros(5, 6), torch.zeros(5)), "at least 10 rows"),
        (lambda head: head.start_linear(torch.zeros(5, 6), torch.zeros(5)), "start_linear needs at least"),
        (
            lambda _: relate.GraphHead(NAMES, 3, inputs="probabilities")(-torch.ones(1, 6)),
            "not probabilities",
        ),
        (lambda _: relate.GraphHead(NAMES, 1), "n_classes .* must be a whole number from 2 up, not 1"),
        (lambda _: relate.GraphHead(6, 2), "must list the names"),
        (lambda _: relate.GraphHead(["a", "a"], 2), "'a' occurs twice"),
        (lambda _: relate.GraphHead({"a": "binary", "b": "ordinal"}, 2), "'b' must be 'binary'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(relate.RelateError, match=message):
        call(relate.GraphHead(NAMES, 3))
