"""The compiled loops against torch's own operations in double precision, which have plain twins."""

import copy

import numba
import numpy as np
import pytest
import torch

from relate import Edges
from relate_plugins import GAT
from relate_plugins.kernels.lanes import LANES, exp, sin, view
from relate_plugins.tasks import fused
from tests import samples

TASKS = [
    GAT(hidden=8, heads=2, dropout=0, members=3),
    GAT(hidden=2, heads=2, dropout=0),
]


@pytest.fixture
def runs(monkeypatch):
    """The kernels that ran."""
    seen, apply = [], fused.Fused.apply
    monkeypatch.setattr(
        fused.Fused, "apply", lambda kernel, *rest: seen.append(kernel) or apply(kernel, *rest)
    )
    return seen


def both(task, rows, seed=0):
    """A module in single precision and in double, each with its arguments."""
    exact = samples.scrambled(task.build(samples.mixed_schema()), seed).train()
    features, graph = (
        samples.mixed_rows(rows, seed=seed).batch().features,
        samples.random_graphs(1, 1, seed=seed),
    )
    arguments = features, graph, torch.tensor([[1.0, 0, 0.5, 1, 0]]).double() if seed else None
    single = [None if part is None else part.float() for part in arguments]
    return (copy.deepcopy(exact).float(), single), (exact, arguments)


def assert_near(found, expected):
    for one, other in zip(found, expected, strict=True):
        torch.testing.assert_close(
            one.double(), other.double(), rtol=0, atol=1e-4 * (other.abs().max().item() + 1e-3)
        )


def gradients(output, inputs, **options):
    return torch.autograd.grad(output.sin().sum(), inputs, materialize_grads=True, **options)


def test_exp_and_sin_are_as_exact_as_their_arguments():
    @numba.njit
    def apply(x, found):
        for k in range(len(x)):
            view(found)[0, k], view(found)[1, k] = (
                exp(view(x)[k]),
                sin(view(x)[k]),
            )

    x = np.linspace(-40, 40, 100 * LANES, dtype=np.float32).reshape(100, -1)
    x[0, :4] = -1e30, 1e30, 12_345.678, np.nan
    found = np.empty((2, *x.shape), np.float32)
    apply(x, found)
    np.testing.assert_allclose(found[0], np.exp(x.clip(-40, 40).astype(float)), rtol=3e-6)
    assert (np.abs(found[1] - np.sin(x.astype(float))) <= 2e-7 * (1 + np.abs(x)))[~np.isnan(x)].all()
    assert np.nanmax(np.abs(found[1])) <= 1 + 1e-6 and np.isnan(found[1, 0, 3])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(("rows", "seed"), [(1, 0), (64, 1), (150, 2)])
def test_outputs_and_gradients(task, rows, seed, runs):
    found = []
    for module, arguments in both(task, rows, seed):
        inputs = list(module.parameters())
        found.append((output := module(*arguments), *gradients(output, inputs)))
    assert len(runs) == 1
    assert_near(*found)


@pytest.mark.parametrize("task", TASKS[:1])
def test_a_gradient_can_be_differentiated(task, runs):
    found = []
    for module, arguments in both(task, 9):
        first = gradients(module(*arguments), list(module.parameters()), create_graph=True)
        found.append(
            gradients(torch.cat([part.flatten() for part in first]) / 100, list(module.parameters()))
        )
    assert runs
    assert_near(*found)


def test_dropout_drops_the_same_units(monkeypatch, runs):
    (module, arguments), _ = both(GAT(hidden=8, dropout=0.5, members=2), 70)
    found = []
    for _ in range(2):
        torch.manual_seed(0)
        found.append((output := module(*arguments), *gradients(output, list(module.parameters()))))
        monkeypatch.setattr(fused, "suits", lambda *_: False)
    assert len(runs) == 1
    assert_near(*found)


def test_terms(runs):
    found = []
    for module, (features, graph, target) in both(TASKS[0], 250, seed=1):
        edges = Edges(graph[0], target)
        found.append([module.eval().term(scope, features[:, scope], edges) for scope in module.scopes(edges)])
    assert len(runs) == 3
    assert_near(*found)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@pytest.mark.parametrize("task", TASKS[:1])
def test_tracing_and_vmap_see_torchs_own_operations(task):
    (module, (features, graph, _)), _ = both(task, 2 * fused.FEWEST_ROWS)
    halves = features.unflatten(0, (2, -1))
    with torch.no_grad():
        expected = module.eval()(features, graph)
        traced = torch.jit.trace(module, (halves[0], graph), check_trace=False)
        mapped = torch.vmap(lambda rows: module(rows, graph))(halves)
        assert_near(
            [torch.cat([traced(rows, graph) for rows in halves]), mapped.flatten(0, 1)], [expected] * 2
        )


def test_torch_serves_where_numba_is_switched_off(monkeypatch, runs):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    assert_near(*([module(*arguments)] for module, arguments in both(TASKS[0], 70)))
    assert not runs
