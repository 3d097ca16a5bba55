import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import relate
from relate import Predictor, RelateError
from tests.samples import SinglePrecisionOnly

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

X = np.random.default_rng(0).normal(size=(11, 3)).astype("float32")
CODES = np.random.default_rng(0).integers(0, 4, size=(11, 3))


class Ending(nn.Module):
    def __init__(self, outputs, end):
        super().__init__()
        torch.manual_seed(0)
        self.linear, self.end = nn.Linear(3, outputs), end

    def forward(self, x):
        return self.end(self.linear(x))


class Lookup(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(4, 1)

    def forward(self, x):
        return self.table(x).sum((1, 2))


def trace(module, rows=X):
    return torch.jit.trace(module, torch.as_tensor(rows), check_trace=False)


def export(module, rows=X):
    return torch.export.export(module, (torch.as_tensor(rows[:4]),))


def centred(z):
    return z - z.mean(1, keepdims=True)


@pytest.mark.parametrize(
    ("outputs", "end", "expected"),
    [
        (1, torch.sigmoid, lambda z: np.c_[-z, z]),
        (1, lambda z: z.sigmoid_().squeeze(1), lambda z: np.c_[-z, z]),
        (1, lambda z: torch.hstack([1 - z.sigmoid(), z.sigmoid()]), lambda z: np.c_[-z, z]),
        (1, nn.Sequential(nn.Sequential(nn.Sigmoid()), nn.Flatten(0)), lambda z: np.c_[-z, z]),
        (3, lambda z: z.softmax(-1), centred),
        (3, lambda z: nn.functional.log_softmax(z, 1), centred),
        (3, nn.Sigmoid(), lambda z: z),
    ],
)
@pytest.mark.parametrize("record", [lambda module: module, trace], ids=["plain", "traced"])
def test_a_final_squash_is_left_off_wherever_it_is(outputs, end, expected, record):
    module, far = Ending(outputs, end), X * 1e3
    predictor = Predictor(record(module), X)
    logits = module.linear(torch.as_tensor(far)).detach().numpy()
    np.testing.assert_allclose(predictor.outputs(far), expected(logits), atol=1e-3)
    raw = module(torch.as_tensor(X)).detach().reshape(len(X), -1)[:, -1]
    np.testing.assert_allclose(predictor.replace(scale="raw").outputs(X)[:, -1], raw, atol=1e-6)


def test_a_sigmoid_that_is_not_the_end_stays():
    module = Ending(1, lambda z: 5 * z.sigmoid())
    predictor = Predictor(module, X)
    assert not predictor.classifies
    np.testing.assert_allclose(predictor.outputs(X), module(torch.as_tensor(X)).detach())
    assert "between 0 and 1" in Predictor(Ending(1, lambda z: 1 / (1 + (-z).exp())), X).notes[0]


def test_nid_reads_the_weights_under_a_sigmoid_in_forward():
    hidden = nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 1))
    module = Ending(1, torch.sigmoid)
    module.linear = hidden
    found, expected = (relate.explain(m, X, "nid") for m in (module, nn.Sequential(*hidden, nn.Sigmoid())))
    pd.testing.assert_frame_equal(found.matrix(), expected.matrix())
    assert any("own weights" in note for note in found.notes)


def test_an_exported_module_takes_any_number_of_rows():
    module = Ending(1, torch.sigmoid)
    program = export(module)
    for form in (program, program.module()):
        np.testing.assert_allclose(relate.explain(form, X).local, relate.explain(module, X).local, atol=1e-5)


@pytest.mark.parametrize(
    "record", [lambda module, rows: module, trace, export], ids=["plain", "traced", "exported"]
)
@pytest.mark.parametrize("table", [CODES, CODES.astype(float), pd.DataFrame(CODES).astype("category")])
def test_an_embedding_gets_positions(record, table):
    module = Lookup()
    found = Predictor(record(module, CODES), table).explained(table)
    np.testing.assert_allclose(found, module(torch.as_tensor(CODES)).detach(), atol=1e-6)


@pytest.mark.parametrize(
    ("module", "table", "message"),
    [
        (Lookup(), CODES + 9, "out of range"),
        (Lookup(), X, "one tensor"),
        (nn.Bilinear(3, 3, 1), X, "one tensor"),
        (nn.Linear(4, 1), X, "shapes cannot be multiplied"),
        (nn.Linear(1, 1), [["x"]], "takes numbers"),
    ],
)
def test_a_module_that_cannot_take_the_table(module, table, message):
    with pytest.raises(RelateError, match=message):
        Predictor(module, table)


@pytest.mark.parametrize("layer", [nn.BatchNorm1d(3), nn.Dropout()])
def test_a_module_that_was_traced_in_training_mode_is_refused_and_unchanged(layer):
    traced = trace(nn.Sequential(layer, nn.Linear(3, 1)))
    before = copy.deepcopy(traced.state_dict())
    with pytest.raises(RelateError, match="training mode"):
        Predictor(traced, X)
    assert all(torch.equal(value, before[name]) for name, value in traced.state_dict().items())


def test_two_threads_share_a_module():
    first_in, second_in, first_out = (threading.Event() for _ in range(3))

    class Waiting(nn.Dropout):
        def forward(self, x):
            if len(x) == 1:
                first_in.set()
                assert second_in.wait(20)
            elif len(x) == 2:
                second_in.set()
                assert first_out.wait(20)
            return super().forward(x).sum(1)

    module = Waiting()
    predictor = Predictor(module, X)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(predictor.explained, X[:1])
        assert first_in.wait(20)
        second = pool.submit(predictor.explained, X[:2])
        first.result()
        first_out.set()
        np.testing.assert_allclose(second.result(), X[:2].sum(1), atol=1e-6)
    assert module.training


def test_half_precision_is_no_mismatch():
    assert Predictor(Ending(3, nn.Softmax(1)).bfloat16(), X).classifies


def on_apples_gpu(module):
    module.register_forward_hook(lambda module, inputs, outputs: outputs.as_subclass(SinglePrecisionOnly))
    return module


@pytest.mark.parametrize("last", [nn.Identity(), nn.LogSoftmax(1), nn.Softmax(1), nn.Sigmoid()])
def test_outputs_leave_the_device_before_they_are_made_double(last):
    rows = np.random.default_rng(0).normal(size=(9, 3))
    module = nn.Sequential(nn.Linear(3, 3), last)
    expected = Predictor(module, rows).outputs(rows)
    np.testing.assert_allclose(Predictor(on_apples_gpu(module), rows).outputs(rows), expected)


def test_so_do_those_of_a_relate_model():
    rows = np.random.default_rng(0).normal(size=(40, 3))
    model = relate.RelateRegressor(structure="full", task="linear", max_steps=1).fit(rows, rows[:, 0])
    predictor, expected = Predictor(model, rows), model.predict(rows)
    on_apples_gpu(model.network_)
    np.testing.assert_allclose(predictor.explained(rows), expected, atol=1e-5)
