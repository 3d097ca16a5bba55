"""Structures of other people's that train a graph: with a search of their own, or with the default one."""

from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import relate
from relate.storage.parts import restore_plugin
from relate.training import resuming
from relate.training.history import History


@pytest.fixture(scope="module")
def table():
    a, noise, c = np.random.default_rng(0).standard_normal((3, 300))
    return pd.DataFrame({"a": a, "b": a + 0.3 * noise, "c": c, "y": a + c})


class Gated(relate.StructureModule):
    """Each gate is pulled to its pair's squared correlation."""

    def __init__(self, nodes):
        super().__init__()
        self.logits = nn.Parameter(torch.zeros(1, nodes, nodes))

    def probabilities(self):
        return (self.logits + self.logits.mT).sigmoid() * (1 - torch.eye(self.logits.shape[1]))

    def gate_parameters(self):
        return [self.logits]

    def sample(self):
        return relate.Edges(self.probabilities())

    def losses(self, batch, edges):
        return {
            "match": 100 * (edges.adjacency - batch.features[..., 0].T.corrcoef().square()).square().sum()
        }


class OwnSearch(Gated):
    def train_graph(self, search):
        optimizer, batches = search.optimizer([self.logits], 0.2), search.batches(search.rows)

        def losses():
            return search.on_batch(lambda batch: self.losses(batch, self.sample()), next(batches))

        for step in search.steps("matching", search.limit(100, 0.5), [self, optimizer, batches]):
            search.descend(self, losses, optimizer)
            if step % 10 == 0:
                search.record()
                search.trace()


@dataclass(frozen=True)
class Mine(relate.Structure):
    owns: bool = False
    flags: tuple = ()

    def build(self, schema):
        module = (OwnSearch if self.owns else Gated)(len(schema))
        vars(module).update(self.flags)
        return module


def test_a_file_without_a_setting_gets_its_former_default():
    class Later(Mine):
        former_defaults = MappingProxyType({"owns": True})

    for saved, owns in [({}, True), ({"owns": False}, False)]:
        assert restore_plugin("structure", {"name": "Later", "settings": saved}, [Later]).owns is owns


def fit(table, structure, **settings):
    return relate.fit(
        table, "y", structure=structure, max_steps=60, batch_size=64, random_state=0, **settings
    )


def test_a_search_of_its_own_gets_the_history_and_checkpoints(table, tmp_path, monkeypatch):
    whole = fit(table, Mine(owns=True))
    assert whole.graph_.edges()[["source", "target"]].to_numpy().tolist() == [["a", "b"]]
    assert whole.history_.query("phase == 'matching'")["step"].tolist() == [10, 20, 30]
    assert len(whole.graph_.plot_training().lines[0].get_xdata()) == 3

    def advance(history):
        history.step += 1
        if history.step == 17:
            raise MemoryError

    monkeypatch.setattr(resuming, "SECONDS_APART", 0)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(History, "advance", advance)
        fit(table, Mine(owns=True), checkpoint=tmp_path)
    resumed = fit(table, Mine(owns=True), checkpoint=tmp_path)
    np.testing.assert_array_equal(resumed.predict(table), whole.predict(table))
    pd.testing.assert_frame_equal(resumed.history_, whole.history_)


@pytest.mark.parametrize("flag", [("cross_fit", False), ("warm_up", False), ("unroll", 1)])
def test_gates_alone_get_the_default_search_and_its_flags_count(table, flag):
    usual, flagged = fit(table, Mine()), fit(table, Mine(flags=(flag,)))
    assert flagged.graph_.edges()[["source", "target"]].to_numpy().tolist() == [["a", "b"]]
    assert ("warm-up" in set(flagged.history_["phase"])) == (flag[0] != "warm_up")
    assert not usual.graph_.probabilities().equals(flagged.graph_.probabilities())


@pytest.mark.parametrize(
    ("structure", "tested", "measured"),
    [("dgap", 3, True), ("glasso", 3, True), ("full", 0, True), ("lds", 0, True), ("fixed", 0, False)],
)
def test_a_graph_says_what_it_tested_and_measured(table, structure, tested, measured, tmp_path):
    fit(table, structure).save(tmp_path / "model")
    graph = relate.load(tmp_path / "model").graph_
    assert (graph.tested().sum().sum() // 2, graph.measures_dependence) == (tested, measured)
