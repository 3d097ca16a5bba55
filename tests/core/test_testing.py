import re
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch import nn

import relate
from relate import Edges, EdgeScores, Registry
from relate.interfaces.registry import KINDS
from relate.testing import check_plugin, parametrize_with_checks
from relate.testing.checks import _CHECKS, _checks
from relate_plugins import DGAP, GAT, NID, GranDAG, NotearsMLP

REGISTRY = Registry()
# These train for seconds at each call; a shorter training runs the same code.
SHORTER = {plugin.name: plugin(steps=40) for plugin in (NID, GranDAG, NotearsMLP)}
DEFAULTS = [
    SHORTER.get(name) or REGISTRY.get(kind, name) for kind in KINDS for name in REGISTRY.providers(kind)
]


@parametrize_with_checks([*DEFAULTS, DGAP(per_class=True, target_node=True)])
def test_default_plugins(check):
    check()


class Gated(relate.StructureModule):
    """A sound structure, but for the one fault that it is asked to have."""

    def __init__(self, nodes, fault):
        super().__init__()
        self.fault, self.seen, self.unsaved = fault, 0, 0.0
        self.logits = nn.Parameter(torch.ones(1, nodes, nodes))
        self.weight = nn.Parameter(torch.zeros(nodes, nodes))

    def fit(self, rows):
        self.unsaved = {"repeatability": np.random.default_rng().random(), "save_and_load": 1.0}.get(
            self.fault, 0
        )

    def gate_parameters(self):
        return [self.logits]

    def probabilities(self):
        chances = (self.logits + self.logits.mT + self.unsaved).sigmoid() * (1 - torch.eye(len(self.weight)))
        return chances * {"probability_range": 3, "label_leakage": self.seen % 2}.get(self.fault, 1)

    def sample(self):
        return Edges(self.probabilities().detach() if self.fault == "gradients" else self.probabilities())

    def losses(self, batch, edges):
        x, mask = batch.features[..., 0], edges.adjacency[0]
        self.seen = int(batch.target[0])
        if self.fault == "self_reconstruction":
            mask = mask + torch.eye(len(mask))
        if self.fault == "row_independence":
            x = x - x.mean(0)
        loss = (x @ (self.weight * mask) - x).square().mean()
        return {"loss": loss + 1 / mask.sum() if self.fault == "empty_graph" else loss}


class Lopsided(Gated):
    def probabilities(self):
        return super().probabilities().triu()


@dataclass(frozen=True)
class BrokenStructure(relate.Structure):
    fault: str = ""

    def build(self, schema):
        return (Lopsided if self.fault == "shapes" else Gated)(len(schema), self.fault)


class Wrapped(nn.Module):
    def __init__(self, schema, fault):
        super().__init__()
        self.inner, self.fault = GAT(hidden=8).build(schema), fault
        self.scopes = self.inner.scopes
        self.unsaved = torch.tensor(np.random.default_rng().random(schema.outputs)).float() * (
            fault == "save_and_load"
        )

    def forward(self, features, adjacency):
        if self.fault == "shapes" and len(adjacency) > 1:
            return self.inner(features, adjacency)[:, :1]
        outputs = (
            self.inner(features, adjacency.detach() if self.fault == "gradients" else adjacency)
            + self.unsaved
        )
        if self.fault == "repeatability":
            return outputs + torch.rand_like(outputs)
        if self.fault == "row_independence":
            return outputs - outputs.mean(0)
        return outputs / adjacency.sum() if self.fault == "empty_graph" else outputs

    def attention(self, features, edges):
        return self.inner.attention(features, edges) * (2 if self.fault == "probability_range" else 1)

    def term(self, scope, features, edges):
        return self.inner.term(scope, features, edges) * (2 if self.fault == "terms" else 1)


@dataclass(frozen=True)
class BrokenTask(relate.Task):
    fault: str = ""

    def build(self, schema):
        return Wrapped(schema, self.fault)


@dataclass(frozen=True)
class BrokenExplainer(relate.Explainer):
    fault: str = ""

    def explain(self, model, data):
        size = len(model.names)
        factor = {"repeatability": np.random.default_rng().random(), "row_independence": len(data)}.get(
            self.fault, 1
        )
        if self.fault == "empty_graph":
            factor = 1 / int(model.network.adjacency.sum())
        if self.fault == "model_unchanged":
            model.network.adjacency.zero_()
        names = model.names[::-1] if self.fault == "shapes" else model.names
        return EdgeScores(
            names, np.full((len(data), size, size), factor), method="m", quantity="interaction", rows=data
        )


@dataclass(frozen=True)
class BrokenAdapter(relate.Adapter):
    fault: str = ""

    def features(self, beliefs, schema):
        return {
            "shapes": beliefs[..., :-1],
            "repeatability": beliefs + torch.rand_like(beliefs),
            "row_independence": beliefs - beliefs.mean(0),
            "node_independence": beliefs.softmax(1),
            "gradients": beliefs.round(),
        }.get(self.fault, beliefs)


BROKEN = [BrokenStructure, BrokenTask, BrokenExplainer, BrokenAdapter]


@pytest.mark.parametrize("plugin", BROKEN)
def test_without_its_fault_each_broken_plugin_passes_everything(plugin):
    assert set(check_plugin(plugin)["status"]) == {"passed"}


@pytest.mark.parametrize(
    ("plugin", "name"), [(p, check.__name__) for p in BROKEN for check in _CHECKS[p.kind]]
)
def test_each_check_fails_on_its_fault(plugin, name):
    with pytest.raises((AssertionError, ZeroDivisionError)):
        _checks(plugin(fault=name))[name]()


def test_failures_and_skips_come_with_their_reasons():
    with pytest.raises(AssertionError, match=re.escape("gradients: no gradient reaches the beliefs")):
        check_plugin(BrokenAdapter(fault="gradients"))
    assert check_plugin("mlp").loc["gradients"].tolist() == ["skipped", "it does not use the graph"]
