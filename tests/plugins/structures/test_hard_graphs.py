"""The default graph on tables that mislead a screen, against the graphs that were planted in them."""

import numpy as np
import pandas as pd
import pytest

import relate
from relate.testing import simulate
from relate_plugins import DGAP
from relate_plugins.structures.gate_search.networks import reconstruct
from tests import samples

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")


def among_abc(X, structure):
    adjacency = relate.learn_graph(X, structure, random_state=0).adjacency()
    return int(adjacency.loc[[*"abc"], [*"abc"]].sum().sum() / 2)


@pytest.mark.parametrize("name", ["zeros", "50-categories", "200-categories", "panel", "wild"])
def test_the_screen_joins_no_columns_that_only_seem_related(name):
    assert among_abc(simulate(f"no-edge-{name}").X, "screen") == 0


@pytest.mark.parametrize("name", ["product", "ratio", "maximum"])
def test_the_networks_close_what_a_joint_effect_explains(name):
    tables = [simulate(f"no-edge-{name}", seed=seed).X for seed in range(4)]
    assert sum(among_abc(X, "screen") > 0 for X in tables) >= 3
    # The tests have a level of 5%, so a false edge may be left in one table.
    assert sum(among_abc(X, "dgap") > 0 for X in tables) <= 1


def test_a_true_child_of_a_product_keeps_its_edge():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"months": rng.integers(1, 73, 2000), "price": rng.uniform(20, 110, 2000)})
    X["total"] = X.months * X.price
    X["tip"] = X.total * 0.1 + 60 * rng.standard_normal(2000)
    edges = samples.pairs_of(relate.learn_graph(X, random_state=0).edges())
    assert {pair for pair in edges if "tip" in pair} == {frozenset(["tip", "total"])}


def test_twins_are_parted_unless_one_feeds_the_other():
    case = simulate("joint-parents")
    noise = case.X.x15 - case.X[["x4", "x5", "x6"]].max(axis=1) / case.X[["x4", "x5", "x6"]].max(axis=1).std()
    graph = relate.learn_graph(case.X.assign(x16=case.X.x16 + 0.5 * noise), random_state=0)
    kept, edges = graph.adjacency(), graph.edges().set_index(["source", "target"])
    assert samples.pairs_of(graph.edges()[[not case.dependence.loc[pair] for pair in edges.index]]) == {
        frozenset(["x15", "x16"])
    }
    assert kept.to_numpy().sum() >= case.dependence.to_numpy().sum() - 2
    # The switch acts only jointly, so the screen cannot see it.
    assert edges.origin["x7", "x17"] == "gates" and edges.origin["x8", "x17"] == "screen"
    assert (edges.q_value < 0.05).all() and (edges.dependence > 0).all()


def test_sorting_the_rows_changes_nothing_that_the_networks_find():
    X = simulate("joint-parents", rows=1000).X
    as_given, by_x1 = (relate.learn_graph(rows, random_state=0).edges() for rows in (X, X.sort_values("x1")))
    assert "gates" in set(as_given.origin)
    pd.testing.assert_frame_equal(as_given, by_x1, atol=0.01)


def test_the_parity_of_three_signs_is_found():
    case = simulate("parity")
    pd.testing.assert_frame_equal(relate.learn_graph(case.X, random_state=0).adjacency(), case.dependence)


def test_a_target_that_is_a_product_of_three_gets_its_edges():
    case = simulate("triple-product", rows=2000)
    edges = relate.RelateRegressor(max_steps=2, random_state=0).fit(case.X, case.y).graph_.edges()
    assert samples.pairs_of(edges) == {frozenset(pair.split()) for pair in ("x1 x2", "x1 x3", "x2 x3")}
    assert set(edges.origin) == {"task"}


def test_origins_are_saved_and_missing_for_other_structures(tmp_path):
    a, b, c, d = np.random.default_rng(0).standard_normal((4, 300))
    X = pd.DataFrame({"a": a, "b": a + b, "c": c, "d": d})
    model = relate.RelateRegressor(DGAP(required=[("c", "d")]), max_steps=2, random_state=0).fit(X, a)
    model.save(tmp_path / "model.relate")
    assert relate.load(tmp_path / "model.relate").graph_.edges().origin.tolist() == ["screen", "required"]
    assert relate.learn_graph(X, "screen").edges().origin.isna().tolist() == [True]


def test_a_network_keeps_the_inputs_of_a_formula_and_measures_their_worth():
    rng = np.random.default_rng(0)
    a, b, idle, noise = rng.standard_normal((4, 2000))
    inputs = [part[:, None] for part in (a, np.sign(idle), b)]
    kept, outputs, gains = reconstruct(a * b + 0.1 * noise, inputs, np.arange(2000) < 800, 2, hidden=16)
    assert kept == [0, 2] and list(gains) == [2]
    assert np.median(np.abs(outputs - a * b)) < 0.02
    # Without b, the errors have the entropy of a product of normals (1.26) and not the noise's (-0.88).
    assert gains[2].mean() == pytest.approx(2.14, abs=0.2)
