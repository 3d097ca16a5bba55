"""glasso, neighborhood, pc and ges, against their libraries and against planted graphs."""

import sys

import numpy as np
import pandas as pd
import pytest
from causallearn.graph.Endpoint import Endpoint
from causallearn.search.ConstraintBased.PC import pc
from causallearn.search.ScoreBased.GES import ges
from scipy.optimize import minimize
from sklearn import covariance
from sklearn.linear_model import Lasso
from sklearn.preprocessing import scale

import relate
from benchmarks.datasets import known_graph, numbered
from relate.testing import simulate
from relate_plugins import GES, PC, GraphicalLasso, Neighborhood
from relate_plugins.structures.glasso import _refitted_log_determinant

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")


def kept(table, structure):
    return relate.learn_graph(table, structure).adjacency().to_numpy()


def arrows(table, structure):
    edges = relate.learn_graph(table, structure).edges()
    return set(edges["source"] + edges["target"])


def library_edges(graph):
    matrix, at = np.zeros((graph.num_vars,) * 2, dtype=bool), graph.node_map
    for edge in graph.get_graph_edges():
        i, j = at[edge.get_node1()], at[edge.get_node2()]
        matrix[i, j] = True
        matrix[j, i] = (edge.get_endpoint1(), edge.get_endpoint2()) != (Endpoint.TAIL, Endpoint.ARROW)
    return matrix


def categories(seed, rows=600):
    rng = np.random.default_rng(seed)
    a, b, noise = rng.integers(3, size=(3, rows))
    c = np.maximum(a, b)
    codes = np.column_stack([a, b, np.where(rng.random(rows) < 0.8, c, noise), rng.integers(2, size=rows)])
    return pd.DataFrame(np.array(list("uvw"))[codes], columns=list("abcd")), codes


@pytest.mark.parametrize(("seed", "penalty"), [(0, 0.05), (1, 0.1), (2, 0.3)])
def test_glasso_is_scikit_learns(seed, penalty):
    table = simulate("linear-dag", 300, seed, columns=8, edges=8).X
    precision = covariance.GraphicalLasso(penalty, enet_tol=1e-7).fit(scale(table)).precision_
    partial = np.abs(precision) / np.sqrt(np.outer(np.diag(precision), np.diag(precision))) - np.eye(8)
    graph = relate.learn_graph(table, GraphicalLasso(penalty))
    np.testing.assert_array_equal(graph.adjacency(), (precision != 0) & ~np.eye(8, dtype=bool))
    np.testing.assert_allclose(graph.probabilities(), partial, atol=1e-5)
    assert graph.score == "absolute partial correlation"


def test_the_refit_is_the_likeliest_covariance_on_a_cycle():
    correlation = np.corrcoef(simulate("nonlinear-dag", columns=4, edges=3).X.T)
    support = np.roll(np.eye(4), 1, 1) + np.roll(np.eye(4), -1, 1) > 0
    free = np.triu(support | np.eye(4, dtype=bool))

    def deviance(entries):
        half = np.zeros((4, 4))
        half[free] = entries
        spectrum = np.linalg.eigvalsh(half + half.T)
        return (correlation * (half + half.T)).sum() - np.log(spectrum).sum() if spectrum[0] > 0 else 1e6

    best = minimize(deviance, np.eye(4)[free] / 2).fun
    assert _refitted_log_determinant(correlation, support) + 4 == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("name", ["glasso", "neighborhood"])
@pytest.mark.parametrize("seed", range(3))
def test_extended_bic_finds_a_chain_and_nothing_in_noise(name, seed):
    noise = np.random.default_rng(seed).standard_normal((2000, 8))
    chain = np.eye(8, k=1) + np.eye(8, k=-1)
    values = noise @ np.linalg.inv(np.linalg.cholesky(np.eye(8) + 0.25 * chain))
    np.testing.assert_array_equal(kept(numbered(values), name), chain > 0)
    assert not kept(numbered(noise), name).any()


@pytest.mark.parametrize(("rule", "join"), [("and", np.logical_and), ("or", np.logical_or)])
def test_neighborhood_is_a_lasso_for_each_column(rule, join):
    table = simulate("linear-dag", 300, 0, columns=8, edges=10).X
    values, chosen = scale(table), np.zeros((8, 8), dtype=bool)
    for j, others in enumerate(~np.eye(8, dtype=bool)):
        lasso = Lasso(0.05, tol=1e-10, max_iter=100_000).fit(values[:, others], values[:, j])
        chosen[others, j] = lasso.coef_ != 0
    assert (chosen != chosen.T).any()
    np.testing.assert_array_equal(kept(table, Neighborhood(0.05, rule=rule)), join(chosen, chosen.T))


@pytest.mark.parametrize(("seed", "alpha"), [(0, 0.05), (1, 0.01), (2, 0.3)])
def test_pc_and_ges_are_causal_learns_on_numbers(seed, alpha):
    table = simulate("linear-dag", 200, seed, columns=7, edges=9).X
    direct = pc(table.to_numpy(), alpha, "fisherz", show_progress=False).G
    np.testing.assert_array_equal(kept(table, PC(alpha)), library_edges(direct))
    np.testing.assert_array_equal(kept(table, "ges"), library_edges(ges(table.to_numpy())["G"]))


def test_pc_and_ges_are_causal_learns_on_categories():
    table, codes = categories(0)
    for structure, test in (("pc", "chisq"), (PC(test="gsq"), "gsq")):
        direct = pc(codes, 0.05, test, show_progress=False).G
        np.testing.assert_array_equal(kept(table, structure), library_edges(direct))
    np.testing.assert_array_equal(kept(table, "ges"), library_edges(ges(codes, "local_score_BDeu")["G"]))
    assert arrows(table, "ges") == {"ac", "bc"}


def test_pc_is_causal_learns_on_asia(data_folder):
    table = known_graph(data_folder, "asia")[0]
    direct = pc(table.apply(lambda c: pd.factorize(c)[0]).to_numpy(), 0.05, "chisq", show_progress=False).G
    np.testing.assert_array_equal(kept(table, "pc"), library_edges(direct))


@pytest.mark.parametrize("structure", [PC(0.001), "ges"])
def test_a_collider_has_arrows_and_a_chain_has_none(structure):
    a, b, c = np.random.default_rng(0).standard_normal((3, 1000))
    assert arrows(pd.DataFrame({"a": a, "b": a + b + c, "c": c}), structure) == {"ab", "cb"}
    assert arrows(pd.DataFrame({"a": a, "b": a + b, "c": a + b + c}), structure) == {"ab", "ba", "bc", "cb"}


@pytest.fixture(scope="module")
def chain():
    a, b, c, d = np.random.default_rng(0).standard_normal((4, 1000))
    return pd.DataFrame({"a": a, "b": a + b, "c": a + b + c, "d": d})


@pytest.mark.parametrize(
    ("known", "expected"),
    [
        ({"required": ["ab"]}, "ab bc"),  # b is no collider, so the arrow carries on
        ({"forbidden": ["ba"]}, "ab bc"),
        ({"forbidden": ["ac", "ca"]}, "ab ba bc cb"),
        ({"forbidden": ["ab", "ba"]}, "bc cb"),
        ({"required": ["cd"], "forbidden": ["ba"]}, "ab bc cd"),
        ({"required": ["ab", "bc", "ca"]}, "ab bc ca"),
    ],
)
def test_pc_keeps_to_required_and_forbidden_edges(chain, known, expected):
    settings = {name: [tuple(pair) for pair in pairs] for name, pairs in known.items()}
    assert arrows(chain, PC(0.001, **settings)) == set(expected.split())


def test_pc_saves_its_forbidden_pairs_as_untested(chain, tmp_path):
    structure = PC(forbidden=[("a", "b"), ("b", "a"), ("c", "b")])
    model = relate.RelateRegressor(structure, "linear", max_steps=2).fit(chain.drop(columns="d"), chain.d)
    model.save(tmp_path / "model")
    tested = relate.load(tmp_path / "model").graph_.tested()
    assert not tested.loc["a", "b"] and tested.loc["b", "c"] and tested.loc["c", "b"]


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        (PC(required=[("a", "b")], forbidden=[("a", "b")]), "both required and forbidden"),
        (PC(forbidden=[("a", "z")]), "'forbidden' names 'z'"),
        (PC(required=("a", "b")), "must list pairs"),
    ],
)
def test_pc_refuses_edges_that_it_cannot_keep_to(chain, structure, message):
    with pytest.raises(relate.RelateError, match=message):
        relate.learn_graph(chain, structure)


def test_ges_takes_two_categorical_columns():
    table = categories(0)[0]
    assert arrows(table[["a", "c"]], "ges") == {"ac", "ca"}
    assert arrows(table[["a", "d"]], "ges") == set()


def test_numbers_among_categories_are_cut_and_the_user_is_told():
    table, codes = categories(1)
    table["e"] = codes[:, 0] + np.random.default_rng(0).normal(0, 0.3, len(table))
    with pytest.warns(relate.RelateWarning, match="cut 'e' into 3 ranges"):
        assert {"ae", "ea"} & arrows(table, "pc")
    with pytest.raises(relate.RelateError, match="more than two categories in 'a', 'b', 'c'"):
        kept(table, GES("bic"))


@pytest.mark.parametrize("name", ["pc", "ges"])
def test_columns_that_determine_each_other_are_named(name):
    table = numbered(np.random.default_rng(0).standard_normal((100, 3)))
    with pytest.raises(relate.RelateError, match=r"exactly \('x1', 'x3', 'total'\)"):
        kept(table.assign(total=table.x1 + table.x3), name)


@pytest.mark.parametrize("name", ["pc", "ges"])
def test_without_the_extra_a_fit_says_how_to_install_it_and_a_saved_model_loads(name, tmp_path, monkeypatch):
    table = simulate("linear-dag", 200, 0, columns=5, edges=6).X
    model = relate.fit(table, "x1", structure=name, max_steps=10)
    model.save(tmp_path / "model.relate")
    for module in [m for m in sys.modules if m.startswith("causallearn")]:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(relate.RelateError) as error:
        kept(table, name)
    assert (
        str(error.value)
        == f'{name} needs causal-learn; run pip install ".[causal]" in the checkout of relate.'
    )
    np.testing.assert_array_equal(relate.load(tmp_path / "model.relate").predict(table), model.predict(table))
