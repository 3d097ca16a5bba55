"""Every structure goes through the same doors, and says what it does about awkward columns."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone

import relate
from relate.data.schema import Node
from relate.model.network import Network
from relate.testing import simulate
from relate.training.steps import Descent, descend
from relate_plugins import (
    DGAP,
    GES,
    LDS,
    PC,
    GranDAG,
    GraphicalLasso,
    Neighborhood,
    Notears,
    NotearsMLP,
    Pairwise,
)
from relate_plugins.structures.gate_search.unrolling import outputs_after_steps

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")

FIT_ONCE = [
    GraphicalLasso(),
    Neighborhood(),
    PC(),
    GES(),
    Notears(),
    NotearsMLP(steps=100),
    GranDAG(steps=100),
]
each_fit_once = pytest.mark.parametrize("structure", FIT_ONCE, ids=lambda s: s.name)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    a, b, c = rng.standard_normal((3, 200))
    table = pd.DataFrame({"a": a, "b": a + b / 2, "c": c, "kind": rng.choice(list("uvw"), 200)})
    return table.assign(c=table.c.mask(table.index < 7), y=np.where(a + c > 0, "yes", "no"))


@pytest.mark.parametrize("structure", [*FIT_ONCE, LDS(), DGAP(acyclic=True)], ids=lambda s: s.name)
def test_under_a_task_and_through_a_file(structure, table, tmp_path):
    model = relate.fit(table, "y", structure=structure, max_steps=20, random_state=0)
    scores = model.graph_.probabilities().to_numpy()
    assert model.graph_.adjacency().loc[["a", "b"], ["a", "b"]].to_numpy().any()
    assert scores.min() >= 0 and scores.max() <= 1 and not scores.diagonal().any()
    assert (model.graph_.score == "probability") == (structure.name == "dgap")
    model.save(tmp_path / "model.relate")
    loaded = relate.load(tmp_path / "model.relate")
    np.testing.assert_array_equal(loaded.predict_proba(table), model.predict_proba(table))
    np.testing.assert_array_equal(loaded.network_.structure.kept().adjacency[0], model.graph_.adjacency())
    assert (loaded.structure, loaded.graph_.score) == (structure, model.graph_.score)
    if structure in FIT_ONCE:
        assert any("rows that have any (in 'c')" in notice for notice in loaded.notices_)
        assert any("categories" in notice for notice in loaded.notices_)


@each_fit_once
def test_gaps_give_the_graph_of_the_complete_rows(structure, table):
    numbers = table[["a", "b", "c"]]
    with pytest.warns(relate.RelateWarning, match="leaves out the 7 of 200 rows"):
        graph = relate.learn_graph(numbers, structure, random_state=0)
    complete = relate.learn_graph(numbers.dropna(), structure, random_state=0)
    pd.testing.assert_frame_equal(graph.probabilities(), complete.probabilities())


@each_fit_once
def test_what_cannot_be_taken_is_refused(structure, table):
    with pytest.raises(relate.RelateError, match="cannot take columns of vectors"):
        relate.learn_graph(np.random.default_rng(0).normal(size=(30, 3, 4)), structure)
    with pytest.raises(relate.RelateError, match="no missing cell and has 0"):
        relate.learn_graph(table.assign(a=table.a.mask(table.a > 0), b=table.b.mask(table.a <= 0)), structure)
    with pytest.raises(relate.RelateError, match="cannot use interventions"):
        relate.learn_graph(table, structure, interventions=["a"] * 200)
    assert relate.learn_graph(table[["a"]], structure).edges().empty


def test_a_column_that_varies_only_in_incomplete_rows_gets_no_edge(table):
    numbers = pd.concat([table.a.where(table.c.isna(), 0).rename("first"), table[["c", "a", "b"]]], axis=1)
    with pytest.warns(relate.RelateWarning, match="no edges to 'first'"):
        edges = relate.learn_graph(numbers, "glasso").edges()
    assert edges[["source", "target"]].to_numpy().tolist() == [["a", "b"]]


@pytest.mark.parametrize("name", ["glasso", "neighborhood", "notears"])
def test_categories_have_no_order(name, table):
    rows = table[["c", "kind"]].dropna().assign(d=lambda t: (t.kind == "v") + table.a / 3)
    edges = relate.learn_graph(rows, name).edges()
    assert [set(pair) for pair in zip(edges["source"], edges["target"], strict=True)] == [{"kind", "d"}]


@pytest.mark.parametrize("name", ["glasso", "neighborhood"])
def test_more_columns_than_rows_and_a_copied_column(name):
    values = np.random.default_rng(0).standard_normal((20, 25))
    edges = relate.learn_graph(np.column_stack([values, 2 * values[:, 0]]), name).edges()
    assert edges.loc[0, ["source", "target"]].tolist() == ["x0", "x25"] and len(edges) < 10


@pytest.mark.parametrize(
    "structure",
    [
        GraphicalLasso(-1),
        Neighborhood(rule="xor"),
        PC(alpha=1),
        PC(test="t"),
        GES("aic"),
        Notears("high"),
        NotearsMLP(steps=2.5),
        GranDAG(layers=0),
        LDS(unroll=-1),
    ],
    ids=repr,
)
def test_a_bad_setting_is_named(structure, table):
    with pytest.raises(relate.RelateError, match=rf"{structure.name}'s \w+ must"):
        relate.fit(table, "y", structure=structure)


def test_lds_finds_the_planted_pairs():
    case = simulate("products", 2000)
    graph = relate.learn_graph(
        case.X.assign(y=case.y), "lds", target="y", task="pairwise", max_steps=800, random_state=0
    )
    assert set(graph.edges()["source"] + graph.edges()["target"]) == {"x1x2", "x3x4"}


@pytest.mark.parametrize("task", ["gat", "gat-paper", "gcn", "pairwise"])
def test_lds_unrolls_through_every_task(task, table):
    model = relate.RelateClassifier(LDS(unroll=2), task, max_steps=14, random_state=0)
    twin = clone(model).set_params(structure__unroll=0)
    first, second = (m.fit(table.drop(columns="y"), table.y).graph_.probabilities() for m in (model, twin))
    assert np.isfinite(first.to_numpy()).all() and not first.equals(second)


def test_lds_says_what_it_needs(table):
    with pytest.raises(relate.RelateError, match="name a target"):
        relate.learn_graph(table, "lds")
    with pytest.raises(relate.RelateError, match="'mlp' ignores the graph"):
        relate.fit(table, "y", structure="lds", task="mlp")


def test_the_hypergradient_passes_through_the_inner_step():
    torch.manual_seed(0)
    schema = relate.Schema(tuple(Node(name, "numeric") for name in "abc"), Node("y", "numeric"))
    network, cells = Network(schema, LDS(), Pairwise(4, 2)).double().eval(), torch.randn(64, 3).double()
    batch, descent = relate.Rows(schema, cells, cells.prod(1)).batch(), Descent(network.weights(), 0.1)
    descend(network.losses(batch, network.edges), descent)
    for _, squares, _ in descent.moments:  # so large that the step's own gradient cannot move it
        squares.fill_(100)
    descent.slow_to(1e4)

    def outputs(adjacency, steps=(batch,)):
        return outputs_after_steps(network, descent, steps, batch.features[:4], relate.Edges(adjacency))

    adjacency = (network.adjacency / 2).requires_grad_()
    assert torch.autograd.gradcheck(outputs, [adjacency], atol=1e-4)
    assert not torch.allclose(outputs(adjacency), outputs(adjacency, ()), atol=1e-2)
