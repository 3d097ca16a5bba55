"""The closed-form structure, and the dgap that starts from it."""

import numpy as np
import pandas as pd
import pytest

import relate
from relate.testing import simulate
from relate_plugins import DGAP, Screen
from tests import samples

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")


def pairs(X, structure="screen", **settings):
    return samples.pairs_of(relate.learn_graph(X, structure, random_state=0, **settings).edges())


def named(*texts):
    return {frozenset(text.split()) for text in texts}


@pytest.mark.parametrize(
    "name", ["chains", "spread", "series", "walks", "linked-series", "repeats", "sorted"]
)
def test_finds_the_planted_graph(name):
    case = simulate(name, seed=1)
    pd.testing.assert_frame_equal(relate.learn_graph(case.X, "screen").adjacency(), case.dependence)


def test_takes_every_kind_of_column():
    table = samples.messy_table(600)
    noise = np.random.default_rng(1).standard_normal((600, 3))
    table["vector"] = list(noise + np.outer(table.flag, [1.0, 0.0, -1.0]))
    assert pairs(table) == named("size twin", "size label", "colour label", "size colour", "flag vector")


def test_in_a_series_a_slow_column_keeps_its_links_and_two_are_untested():
    X, days = simulate("series").X.iloc[:, :2], np.arange(1000)
    X = X.assign(month=(days // 30 % 12).astype(str), season=(days // 90 % 4).astype(str), day=days)
    X["heat"] = np.random.default_rng(0).standard_normal(1000) + 2 * (X.month == "6")
    graph = relate.learn_graph(X, "screen", time="day", categorical=["month", "season"])
    assert samples.pairs_of(graph.edges()) == named("month heat")
    assert not graph.tested().loc["month", "season"] and graph.tested().loc["month", "x1"]
    assert graph.redundancy().set_index("column").predictability["season"] > 0.9


def test_two_vectors_are_measured_component_by_component():
    steps = np.random.default_rng(0).standard_normal((1500, 2, 3)).cumsum(1)
    assert relate.learn_graph(steps, "screen").edges().dependence.item() == pytest.approx(
        3 * np.log(2), rel=0.1
    )


def test_finds_a_rare_category_and_both_parents_of_a_child():
    rng = np.random.default_rng(0)
    rare, other, flip, free = rng.random((4, 4000)) < np.c_[[0.01, 0.06, 0.05, 0.5]]
    X = pd.DataFrame(
        {"a": rare, "b": other, "either": rare | other, "test": (rare | other) ^ flip, "c": free}
    )
    assert pairs(X) == named("a either", "b either", "a b", "either test")


def test_a_copy_does_not_hide_its_columns_other_links():
    a, noise = np.random.default_rng(0).standard_normal((2, 400))
    edges = relate.learn_graph(pd.DataFrame({"a": a, "copy": -a, "b": a + noise}), "screen").edges()
    assert edges.target.tolist() == ["copy", "b"]
    assert edges.association[1] == pytest.approx(0.5**0.5, abs=0.05)


def test_few_tables_of_awkward_noise_have_any_edge():
    found = 0
    for rng in map(np.random.default_rng, range(20)):
        X = pd.DataFrame({"heavy": rng.standard_cauchy(120), "skewed": rng.lognormal(0, 2, 120)})
        X["zeros"], X["rare"] = rng.poisson(0.2, 120) * rng.random(120), rng.random(120) < 0.04
        X["many"], X["gaps"] = (
            rng.choice([*"abcdefghijkl"], 120),
            np.where(rng.random(120) < 0.5, np.nan, rng.random(120)),
        )
        found += bool(pairs(X))
    assert found <= 2


def test_no_figure_depends_on_the_rows_set_aside():
    X = samples.messy_table()[["size", "twin", "day"]]
    first, second = (relate.learn_graph(X, max_steps=1, random_state=seed).edges() for seed in (0, 1))
    assert len(first) == 1
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_sparsity_asks_for_more_evidence():
    a, b, c = np.random.default_rng(0).standard_normal((3, 500))
    X = pd.DataFrame({"a": a, "b": 2 * a + b, "c": 0.3 * a + c})
    assert pairs(X) == named("a b", "a c") > pairs(X, Screen(sparsity=10)) == named("a b")
    with pytest.raises(relate.RelateError, match="screen's sparsity must be a number from 0 up"):
        pairs(X, Screen(sparsity=-1))


@pytest.mark.parametrize("others", [3, 27])
def test_the_gates_open_what_the_screen_cannot_see(others):
    names = [*(f"x{j}" for j in range(others)), *"abc"]
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(2000, len(names))), columns=names)
    X["c"] = X.a ^ X.b
    edges = relate.learn_graph(X, random_state=0).edges()
    assert not pairs(X) and samples.pairs_of(edges) == named("a b", "a c", "b c")
    np.testing.assert_allclose(edges.dependence, 2 * np.log(2), rtol=0.01)


@pytest.mark.parametrize("classifies", [False, True])
def test_the_targets_pairs_are_open_before_any_step(classifies):
    case = simulate("products", rows=3000)
    y = case.y + 2 * case.X.x5 + 2 * case.X.x6  # which interact only on the scale of probabilities
    estimator = relate.RelateClassifier if classifies else relate.RelateRegressor
    graph = estimator(max_steps=2, random_state=0).fit(case.X, y > 0 if classifies else y).graph_
    assert samples.pairs_of(graph.edges()) == named("x1 x2", "x3 x4")


def test_a_pair_that_both_screens_find_ranks_above_a_closer_one_that_the_target_does_not_need():
    a, b, c, d, noise = np.random.default_rng(0).standard_normal((5, 2000))
    X = pd.DataFrame({"a": a, "b": b + 0.5 * a, "c": c, "d": d + 0.8 * c})
    y = X.a * X.b + 2 * noise
    alone = relate.learn_graph(X, random_state=0).probabilities()
    joint = relate.RelateRegressor(max_steps=6, random_state=0).fit(X, y).graph_.probabilities()
    assert alone.loc["c", "d"] > alone.loc["a", "b"] > 0.5
    assert joint.loc["a", "b"] > joint.loc["c", "d"] > 0.5


def test_screen_false_gives_every_pair_a_gate_that_starts_open():
    X = np.random.default_rng(0).standard_normal((100, 5))
    assert (len(pairs(X, DGAP(), max_steps=6)), len(pairs(X, DGAP(screen=False), max_steps=6))) == (0, 10)
