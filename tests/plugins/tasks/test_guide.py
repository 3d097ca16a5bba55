"""The plugin guide's task on a torch_geometric layer, as the page prints it."""

import sys
from types import ModuleType

import pytest
import torch

import relate
from relate_plugins import Fixed
from tests.samples import assert_same_values_and_gradients, mixed_rows, mixed_schema, random_graphs, scrambled
from tests.test_manual import ROOT, python_blocks


@pytest.fixture
def task(monkeypatch):
    (block,) = (block for block in python_blocks(ROOT / "docs" / "plugins.md") if "edge_index" in block)
    monkeypatch.setitem(sys.modules, "page", page := ModuleType("page"))
    imports = "from dataclasses import dataclass\nfrom torch import nn\nimport relate\n"
    exec(imports + block.partition("relate.testing.check_plugin")[0], vars(page))
    return page.Convolution()


@pytest.mark.parametrize("graphs", [1, 7])
def test_it_is_the_dense_convolution_and_absent_edges_get_a_gradient(task, graphs):
    module, features = scrambled(task.build(mixed_schema())), mixed_rows().batch().features
    adjacency = random_graphs(graphs, 1).requires_grad_()
    x = (features[..., None] * module.embedding).sum(2)
    x = module.layer.lin_root(x) + module.layer.lin_rel(adjacency[:, 0].mT @ x)
    plain = module.output(x.relu().flatten(1))
    assert_same_values_and_gradients(module(features, adjacency), plain, [adjacency, *module.parameters()])
    torch.testing.assert_close(module(features, adjacency.detach()), plain)


def test_it_learns_a_product_through_its_edge_alone(task):
    X = relate.testing.simulate("products", 1500).X.iloc[:, :3]
    scores = [
        relate.RelateRegressor(Fixed([edge]), task, max_steps=200, random_state=0)
        .fit(X[:1000], (X.x1 * X.x2)[:1000])
        .score(X[1000:], (X.x1 * X.x2)[1000:])
        for edge in (("x1", "x2"), ("x1", "x3"))
    ]
    assert scores[0] > 0.8 and scores[1] < 0.1
