import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import relate
from relate_plugins import DGAP

METHODS = ["shap", "ablation"]


def pairs_of(model, X, graph=None, methods=METHODS):
    return relate.report(model, X, methods=methods, graph=graph).pairs.set_index(["source", "target"])


def test_planted_verdicts_with_a_learned_graph(normal_table):
    X = normal_table("abcdef", 1500)
    X["b"], X["d"] = 0.6 * X["a"] + 0.8 * X["b"], 0.6 * X["c"] + 0.8 * X["d"]
    pairs = pairs_of(lambda x: x.a * x.b + np.sin(2 * x.c) + x.d**2 + x.e * x.f, X)
    verdicts = pairs["verdict"]
    # The scale that the page and the docs give for the figure.
    assert pairs["dependence"].nlargest(2).mean() == pytest.approx(0.6**2 / (1 - 0.6**2), rel=0.3)
    assert verdicts[verdicts != "neither"].to_dict() == {
        ("a", "b"): "both",
        ("c", "d"): "dependent",
        ("e", "f"): "interacting",
    }


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e-12, 0), (1e9, 0), (1, 1e9)])
def test_the_effect_size_is_free_of_the_outputs_units(factor, offset, normal_table, make_graph):
    X = normal_table("abcd")
    pairs = pairs_of(lambda x: offset + factor * (x.a * x.b + 0.01 * x.c * x.d), X, make_graph(list("abcd")))
    assert pairs.index[pairs["interacting"]].tolist() == [("a", "b")]
    assert pairs.loc[("a", "b"), "interaction"] == pytest.approx(2 / np.pi, rel=0.2)  # the mean of |ab|


@pytest.mark.parametrize(
    "model",
    [
        lambda x: np.exp(x.a) + x.b**2 + x.c,
        lambda x: (x.a + x.b + x.c + 1e7).astype(np.float32),
        lambda x: (x.a + x.b + 1) - x.a - x.b,
        lambda x: np.zeros(len(x)),
        LogisticRegression(),
        torch.nn.Linear(3, 1, dtype=torch.bfloat16),
    ],
    ids=["additive", "coarse float32", "rounding alone", "constant", "logistic", "bfloat16"],
)
def test_rounding_is_never_an_interaction(model, normal_table, make_graph):
    X = normal_table("abc")
    if isinstance(model, LogisticRegression):
        model.fit(X, X.sum(axis=1) > 0)
    if isinstance(model, torch.nn.Linear):
        torch.nn.init.ones_(model.weight), torch.nn.init.constant_(model.bias, 200)
    assert set(pairs_of(model, X, make_graph(list("abc")))["verdict"]) == {"neither"}


@pytest.mark.parametrize(
    ("figures", "verdict", "note"),
    [
        ((0.2, 0.02, 0.1), "dependent", ""),
        ((0.001, 0.001, 0.5), "neither", ""),  # opened by the task
        ((0.005, 0.001, np.nan), "neither", ""),
        ((0.08, 0.06, 0.1), "dependent", "edge kept, but unclear"),
        ((0.05, 0.06, 0.1), "neither", "edge kept, but unclear"),
        ((0.05, 0.06, np.nan), "dependent", "edge kept, but unclear"),  # no task could have opened it
        ((0.05, 0.06, 0.002), "dependent", "edge kept, but unclear"),  # nor one that gains so little
        ((3.0, 0.1, 0), "dependent", "may hide an interaction"),
    ],
)
def test_dependence_rests_on_the_figure(figures, verdict, note, normal_table, make_graph):
    graph = make_graph(list("cba"), {("a", "b"): figures})
    pairs = pairs_of(lambda x: x.a + x.b, normal_table("abc", 40), graph, ["shap"])
    assert pairs.loc[("a", "b"), ["verdict", "note"]].tolist() == [verdict, note]
    assert pairs["kept"].sum() == 1


def test_copies_may_hide_an_interaction_even_without_an_edge(normal_table, make_graph):
    X = normal_table("abcd").assign(c=lambda x: x.a**3, d=lambda x: x.d > 0)
    X["e"] = np.where(X["d"], "yes", "no")
    pairs = pairs_of(lambda x: x.a + x.b, X, make_graph(list(X)))
    assert set(pairs.index[pairs["may_hide"]]) == {("a", "c"), ("d", "e")}


def test_the_two_directions_of_a_pair_add_up(normal_table, make_graph):
    graph = make_graph(list("ab"), {("a", "b"): (0.1, 0.03, 0), ("b", "a"): (0.2, 0.04, 0)}, directed=True)
    pair = pairs_of(lambda x: x.a, normal_table("ab", 40), graph).iloc[0]
    assert pair[["dependence", "dependence_stderr"]].tolist() == pytest.approx([0.3, 0.05])


def test_what_was_not_measured_is_untested(normal_table, make_graph):
    X = normal_table("abc", 60)
    assert set(pairs_of(lambda x: x.a * x.b, X, make_graph(list("abc")), ["graph"])["verdict"]) == {
        "untested"
    }
    pairs = pairs_of(lambda x: x.a * (x.b + x.c), X, make_graph(list("ab")))
    assert pairs.loc[("a", "b"), "verdict"] == "interacting"
    assert pairs.loc[("a", "c"), ["verdict", "interacting"]].tolist() == ["untested", True]


def test_there_is_no_top_k_cut_on_a_screened_table(normal_table, make_graph):
    names = [f"c{j}" for j in range(21)]
    pairs = pairs_of(
        lambda x: np.square(x[:, :10].sum(1)) - np.square(x[:, :10]).sum(1),
        normal_table(names).to_numpy(),
        make_graph([f"x{j}" for j in range(21)]),
    )
    assert set(pairs.index[pairs["interacting"]]) == {(f"x{i}", f"x{j}") for j in range(10) for i in range(j)}
    assert pairs["measured_by"].value_counts().to_dict() == {"ablation": 170, "shap": 40}


def test_screened_pairs_are_on_the_scale_of_the_measured_ones(normal_table, make_graph):
    # Each of 63 pairs is in one product of three signs. Its index is 1/2, and its second difference 1.
    X = np.sign(normal_table([f"c{j}" for j in range(21)]).to_numpy())

    def model(x):
        return (x * np.roll(x, 1, axis=1) * np.roll(x, 3, axis=1)).sum(1)

    pairs = pairs_of(model, X, make_graph([f"x{j}" for j in range(21)]))
    acting = pairs[pairs["ablation"] > 1e-9]
    assert len(acting) == 63
    sizes = acting.groupby("measured_by")["interaction"].median()
    assert acting["ablation"].median() == pytest.approx(1, abs=0.15)
    assert sizes[["shap", "ablation"]].to_numpy() == pytest.approx(0.5 / model(X).std(), rel=0.15)


def test_a_rough_screen_clears_pairs_but_convicts_none(normal_table, make_graph):
    X = normal_table([f"c{j}" for j in range(50)])
    pairs = pairs_of(lambda x: x.c3 * x.c40, X, make_graph(list(X)), ["ablation"])
    assert pairs["verdict"].value_counts().to_dict() == {"neither": 1224, "untested": 1}
    assert (
        pairs_of(lambda x: x.c3 * x.c40, X, make_graph(list(X))).loc[("c3", "c40"), "verdict"]
        == "interacting"
    )


def test_a_forbidden_pair_is_untested_rather_than_independent():
    X = pd.DataFrame(np.random.default_rng(0).standard_normal((200, 3)), columns=list("abc"))
    X["b"] += 3 * X["a"]
    graph = relate.learn_graph(X, DGAP(forbidden=[("a", "b")]), max_steps=20, random_state=0)
    pairs = relate.report(lambda rows: rows["a"] + rows["c"], X, graph=graph, methods=["shap"]).pairs
    assert pairs.loc[pairs["verdict"] == "untested", ["source", "target"]].to_numpy().tolist() == [["a", "b"]]
