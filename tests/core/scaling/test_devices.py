from collections import defaultdict

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import relate
from relate.data.encoding import Encoding
from relate.model.network import Network
from relate.runtime.seeds import seeded
from relate.training.history import History
from relate_plugins import DGAP, GAT, VGAE
from relate_plugins.structures.common.acyclicity import CyclePenalty
from relate_plugins.tasks import fused
from tests.samples import SinglePrecisionOnly, messy_table, mixed_rows, mixed_schema

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


def waits_by_phase(monkeypatch, **settings):
    """For each phase, whether each step did something that on a GPU would make the host wait."""
    waits, steps = [], defaultdict(list)

    class Operations(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            name, tags = operation.overloadpacket.__name__, set(operation.tags)
            if name.startswith(("index", "_index_put")):
                if any(getattr(index, "dtype", None) == torch.bool for index in tree_leaves(args[1:2])):
                    waits.append(name)
            elif tags & {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}:
                waits.append(name)
            return operation(*args, **kwargs or {})

    class Transfers(TorchFunctionMode):
        """On the CPU these reach no operation."""

        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function.__name__ in ("cpu", "numpy", "tolist", "tensor", "as_tensor", "__array__"):
                waits.append(function.__name__)
            return function(*args, **kwargs or {})

    def advance(history):
        history.step += 1
        steps[history.phase].append(bool(waits))
        waits.clear()

    monkeypatch.setattr(History, "advance", advance)
    monkeypatch.setattr(
        fused, "suits", lambda *_: False
    )  # as on a GPU, which the compiled loops do not serve
    with Operations(), Transfers():
        model = relate.fit(messy_table(120), "label", max_steps=100, device="cpu", random_state=0, **settings)
    return steps, model.history_


@pytest.mark.parametrize(
    ("screen", "phases", "gate_steps"),
    [
        (True, ["predictor"], 0),
        (False, ["warm-up", "gates", "reconstruction", "predictor"], 30),
    ],
)
def test_only_the_checks_wait_for_the_device(monkeypatch, screen, phases, gate_steps):
    steps, checks = waits_by_phase(monkeypatch, structure=DGAP(screen=screen))
    assert list(steps) == phases
    assert len(steps.get("gates", ())) == gate_steps
    for phase, waited in steps.items():
        # A phase's first step follows its setting up, and its last check follows its last step.
        assert sum(waited[1:]) == (checks.phase == phase).sum() - 1


def test_the_watch_sees_the_rows_of_a_class_being_picked(monkeypatch):
    steps, _ = waits_by_phase(monkeypatch, structure=DGAP(per_class=True))
    assert all(steps["gates"])


def test_a_step_makes_every_tensor_on_the_networks_device():
    """The meta device holds no values: it refuses a read, and a tensor that was left on the CPU."""
    network, rows = Network(mixed_schema(), DGAP(), GAT()).to("meta"), mixed_rows()
    rows = relate.Rows(rows.schema, rows._cells.float().to("meta"), rows.target.to("meta"))
    sum(network.losses(rows.batch(), network.structure.sample()).values()).backward()
    assert network.structure.gates.edge_logits.grad.device.type == "meta"


@needs_gpu
@pytest.mark.parametrize(
    "settings", [{}, {"structure": DGAP(per_class=True, target_node=True)}, {"task": "pairwise"}]
)
def test_a_fit_on_a_gpu_ends_on_the_cpu(table, settings):
    model = relate.fit(table, "y", max_steps=300, device="cuda", stability=2, random_state=0, **settings)
    assert {parameter.device.type for parameter in model.network_.parameters()} == {"cpu"}
    assert model.score(table, table.y) > 0.85
    assert model.graph_.frequencies().loc["a", "b"] == 1


@needs_gpu
def test_a_fit_on_a_gpu_resumes(table, tmp_path, stop_in):
    settings = {"max_steps": 100, "device": "cuda", "random_state": 0}
    stop_in("predictor", 10)
    relate.fit(table, "y", checkpoint=tmp_path, **settings)
    stop_in(None, 0)
    resumed, whole = (relate.fit(table, "y", checkpoint=folder, **settings) for folder in (tmp_path, None))
    np.testing.assert_allclose(resumed.predict_proba(table), whole.predict_proba(table), atol=0.05)


@pytest.mark.parametrize("structure", [DGAP(), VGAE([("a", "b")], steps=2)])
def test_a_fit_makes_no_doubles_on_apples_gpu(table, structure, monkeypatch):
    encode = Encoding._encode

    def cells_on_the_gpu(self, X):
        cells, originals = encode(self, X)
        return cells.as_subclass(SinglePrecisionOnly), originals

    settings = {"structure": structure, "max_steps": 10, "random_state": 0}
    expected = relate.fit(table, "y", **settings).predict_proba(table)
    with monkeypatch.context() as patch:
        patch.setattr(Encoding, "_encode", cells_on_the_gpu)
        model = relate.fit(table, "y", **settings)
    np.testing.assert_allclose(model.predict_proba(table), expected, atol=1e-4)


def test_nor_does_the_penalty_on_cycles():
    gates = torch.rand(1, 4, 4)
    assert CyclePenalty()(gates.as_subclass(SinglePrecisionOnly)) == CyclePenalty()(gates) > 0


def test_apples_gpu_is_seeded_and_put_back(monkeypatch):
    generator = torch.Generator().manual_seed(1)  # in place of the one that only a Mac has
    monkeypatch.setattr(torch._C, "_has_mps", True)
    monkeypatch.setattr(torch.mps, "_get_default_mps_generator", lambda: generator)
    with seeded(7, torch.device("mps", 0)):
        assert generator.initial_seed() == 7
    assert generator.initial_seed() == 1
