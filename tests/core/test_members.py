import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import relate
from relate.model.network import Network
from relate.training.members import blind_to_validation, member_objectives, scale_temperature
from relate.training.preparation import prepare
from relate_plugins import GAT, Full, Linear
from relate_plugins.tasks.linear import GAIN
from tests import samples


def objectives(classifies, groups=None):
    table = samples.messy_table(120)
    y = table.pop("label") if classifies else table.pop("label").map(hash).rank(method="first")
    settings = {"validation_fraction": 0.2, "columns": {}, "device": torch.device("cpu"), "seed": 0}
    data = prepare(table, y, classifies=classifies, groups=groups, **settings)
    network = Network(data.rows.schema, Full(), GAT(hidden=8, dropout=0, members=4))
    return data, network, *member_objectives(network, data.fitting, data.validation)


@pytest.mark.filterwarnings("ignore::relate.RelateWarning")
@pytest.mark.parametrize("classifies", [True, False])
def test_a_member_learns_nothing_from_the_rows_that_it_is_validated_on(classifies):
    _, network, fitting, validation = objectives(classifies, groups=np.arange(120) // 3)
    held_out = validation.rows.target > -100
    assert (held_out.sum(1) == 1).all() and held_out.sum(0).tolist() == [24] * 4
    for member in range(4):
        groups = validation.rows.repeats[held_out[:, member]]
        theirs = fitting.rows.subset(torch.isin(fitting.rows.repeats, groups))
        (slope,) = torch.autograd.grad(fitting.losses(theirs.batch())["task"], network.task.block_gate.weight)
        assert [bool(slope[m::4].any()) for m in range(4)] == [m != member for m in range(4)]


@pytest.mark.filterwarnings("ignore::relate.RelateWarning")
def test_edges_are_measured_by_the_member_that_held_out_the_validation_rows():
    data, network, _, validation = objectives(True)
    first = validation.rows.subset(validation.rows.target[:, 0] >= 0).batch().features
    assert torch.equal(first, data.validation.batch().features)
    each = network.task.member_outputs(first, network.adjacency[None])
    torch.testing.assert_close(blind_to_validation(network)(first), each[:, 0])
    torch.testing.assert_close(network(first), each.mean(1))


def test_linear_is_logistic_regression_and_its_members_are_saved(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1500, 4))
    y = X @ [2, -1, 0.5, 0] + 0.5 + rng.logistic(size=len(X)) > 0
    model = relate.RelateClassifier("full", "linear", random_state=0).fit(X, y)
    assert np.abs(model.predict_proba(X) - LogisticRegression().fit(X, y).predict_proba(X)).max() < 0.05
    model.save(tmp_path / "m.relate")
    loaded = relate.load(tmp_path / "m.relate")
    assert loaded.task.members == 6 and (loaded.predict_proba(X) == model.predict_proba(X)).all()


@pytest.mark.parametrize("task", [GAT(hidden=8, members=3), Linear(members=3)])
def test_rescaling_multiplies_every_output(task):
    module = samples.scrambled(task.build(samples.mixed_schema())).eval()
    arguments = samples.mixed_rows(20).batch().features, samples.random_graphs(1, 1)
    before = module.member_outputs(*arguments).detach()
    module.rescale(0.6)
    torch.testing.assert_close(module.member_outputs(*arguments), 0.6 * before)


@pytest.mark.parametrize("start", [0.9, 1.6])
def test_members_that_are_too_sure_or_too_shy_are_brought_to_the_true_odds(start):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.standard_normal(20_000), "b": rng.standard_normal(20_000)})
    y = pd.Series(2 * X.a + rng.logistic(size=len(X)) > 0)
    data = prepare(
        X, y, classifies=True, validation_fraction=0.2, columns={}, device=torch.device("cpu"), seed=0
    )
    network = Network(data.rows.schema, Full(), Linear(members=3))
    network.task.weight.data[:, 0, 0, 1] = 2 * start / GAIN
    scale_temperature(network, member_objectives(network, data.fitting, data.validation)[1], 512)
    assert GAIN * network.task.weight[0, 0, 0, 1].item() == pytest.approx(2, abs=0.12)
