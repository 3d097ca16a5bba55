import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import relate
from relate.model.network import Network
from relate.training.members import blind_to_validation, member_lessons
from relate.training.preparation import prepare
from relate_plugins import GAT, Full
from tests import samples


def lessons(classifies, groups=None):
    table = samples.messy_table(120)
    y = table.pop("label") if classifies else table.pop("label").map(hash).rank(method="first")
    settings = {"validation_fraction": 0.2, "columns": {}, "device": torch.device("cpu"), "seed": 0}
    data = prepare(table, y, classifies=classifies, groups=groups, **settings)
    network = Network(data.rows.schema, Full(), GAT(hidden=8, dropout=0, members=4))
    return data, network, *member_lessons(network, data.fitting, data.validation)


@pytest.mark.filterwarnings("ignore::relate.RelateWarning")
@pytest.mark.parametrize("classifies", [True, False])
def test_a_member_learns_nothing_from_the_rows_that_it_is_validated_on(classifies):
    _, network, fitting, validation = lessons(classifies, groups=np.arange(120) // 3)
    held_out = validation.rows.target > -100
    assert (held_out.sum(1) == 1).all() and held_out.sum(0).tolist() == [24] * 4
    for member in range(4):
        groups = validation.rows.repeats[held_out[:, member]]
        theirs = fitting.rows.subset(torch.isin(fitting.rows.repeats, groups))
        (slope,) = torch.autograd.grad(fitting.losses(theirs.batch())["task"], network.task.block_gate.weight)
        assert [bool(slope[m::4].any()) for m in range(4)] == [m != member for m in range(4)]


@pytest.mark.filterwarnings("ignore::relate.RelateWarning")
def test_edges_are_measured_by_the_member_that_held_out_the_validation_rows():
    data, network, _, validation = lessons(True)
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
