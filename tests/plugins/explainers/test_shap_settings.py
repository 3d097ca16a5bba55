"""Contributions at every width, groups of columns, the other indices, and workers."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import relate
from relate import RelateError
from tests.plugins.explainers.definitions import brute_force, small_model, tangle


def normal(rows, p, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, p))


def deep_tree(p):
    X = normal(200, p, 2)
    return DecisionTreeRegressor(random_state=0).fit(X, tangle(p)(X))


@pytest.mark.parametrize("settings", [{"interactions": False}, {"pairs": [(1, 2)]}])
def test_contributions_of_a_wide_quadratic_are_exact(settings):
    X, weights = normal(3, 120), np.triu(normal(120, 120, 1), 1)
    scores = relate.explain(lambda x: (x @ weights * x).sum(1), X, background=np.zeros((1, 120)), **settings)
    truth = X * (X @ (weights + weights.T)) / 2
    np.testing.assert_allclose(scores.contributions(), truth, atol=1e-9)
    assert scores.importance()["column"][0] == f"x{np.abs(truth).mean(0).argmax()}"
    np.testing.assert_allclose(scores.importance()["importance"], np.sort(np.abs(truth).mean(0))[::-1])


def test_sampled_contributions_come_near_the_exact_ones():
    arguments = {"model": tangle(10), "X": normal(2, 10), "background": normal(4, 10, 1)}
    exact, sampled = (relate.explain(**arguments, interactions=False, budget=b) for b in (1024, 1000))
    assert exact.exact and sampled.details["engine"] == "paired permutations"
    np.testing.assert_allclose(sampled.contributions(), exact.contributions(), atol=0.03)


def test_a_cap_that_fits_only_the_chosen_pairs_still_gives_them():
    scores = relate.explain(tangle(300), normal(40, 300), pairs=[(0, 1)], max_evaluations=200)
    assert len(scores.pairs()) == 1 and any("no room" in note for note in scores.notes)
    with pytest.raises(RelateError, match="Shapley values"):
        scores.contributions()


@pytest.mark.parametrize("kind", ["function", "trees", "terms"])
def test_a_group_is_one_player(kind):
    model, X = small_model()
    if kind != "terms":
        X = pd.DataFrame(normal(9, 6), columns=list("abcdef"))
        model = tangle(6) if kind == "function" else deep_tree(6)
    predict, groups = getattr(model, "predict", model), {"ae": ["e", "a"], "f": ["f", "c", 3]}
    scores = relate.explain(model, X[:1], background=X[1:5], column_groups=groups)
    assert scores.names == ("ae", "b", "f")

    def of_players(origins):
        """Each player's cell says which of the table's rows its columns come from."""
        owner = {"a": 0, "e": 0, "b": 1, "c": 2, "d": 2, "f": 2}
        mixed = pd.DataFrame({name: X[name].to_numpy()[origins[owner[name]]] for name in X})
        return predict(mixed if kind == "terms" else mixed.to_numpy())

    truth = brute_force(of_players, np.zeros((1, 3), int), np.arange(1, 5).repeat(3).reshape(4, 3))
    np.testing.assert_allclose(scores.local[0], truth, atol=1e-5 * max(1, np.abs(truth).max()))


def test_ablation_replaces_a_group_together():
    X, groups = normal(3, 4), {"both": [0, 1]}
    scores = relate.explain(
        lambda x: x[:, :3].prod(1), X, "ablation", background=np.zeros((1, 4)), column_groups=groups
    )
    np.testing.assert_allclose(scores.local_pairs()["both", "x2"], X[:, :3].prod(1))


@pytest.mark.parametrize(
    ("index", "theirs"), [("shapley", "SII"), ("shapley-taylor", "STII"), ("banzhaf", "BII")]
)
@pytest.mark.parametrize("engine", ["auto", "general"])
def test_each_index_equals_shapiq(index, theirs, engine):
    shapiq = pytest.importorskip("shapiq")
    model, row, background = deep_tree(6), normal(1, 6), normal(5, 6, 1)

    def game(coalitions):
        mixed = np.where(np.atleast_2d(coalitions)[:, None], row, background)
        return model.predict(mixed.reshape(-1, 6)).reshape(-1, 5).mean(1)

    exact = shapiq.ExactComputer(n_players=6, game=game)
    truth, shapley = exact(theirs, order=2), exact("SV", order=1)
    scores = relate.explain(model, row, background=background, index=index, engine=engine)
    assert scores.details["engine"] == ("exact trees" if engine == "auto" else "enumeration")
    pairs = list(zip(*np.triu_indices(6, 1), strict=True))
    np.testing.assert_allclose(
        [2 * scores.local[0][pair] for pair in pairs], [truth[pair] for pair in pairs], atol=1e-8
    )
    np.testing.assert_allclose(scores.contributions().iloc[0], [shapley[(j,)] for j in range(6)], atol=1e-8)
    if index == "shapley-taylor":
        np.testing.assert_allclose(scores.main_effects().iloc[0], [truth[(j,)] for j in range(6)], atol=1e-8)


def test_workers_and_a_dask_cluster_give_the_same_result():
    distributed = pytest.importorskip("distributed")
    ours, table = small_model()
    cases = [
        (tangle(13), normal(40, 13), {"budget": 400, "max_background": 4}),
        (tangle(13), normal(40, 13), {"pairs": [(0, 5)], "budget": 300, "max_background": 4}),
        (deep_tree(5), normal(200, 5), {"max_background": 50}),
        (ours, table, {"max_background": 16, "max_rows": 120}),
    ]
    cluster = distributed.Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None)
    with cluster:
        for model, X, settings in cases:
            alone = relate.explain(model, X, **settings)
            for backend in ("threading", "dask"):
                with joblib.parallel_config(backend):
                    shared = relate.explain(model, X, n_jobs=2, **settings)
                np.testing.assert_array_equal(shared.local, alone.local)
                pd.testing.assert_frame_equal(shared.importance(), alone.importance())


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_the_multiprocessing_backend_gives_the_same_result(n_jobs):
    for model, X in [(tangle(9), normal(16, 9)), (deep_tree(5), normal(200, 5))]:
        alone = relate.explain(model, X)
        with joblib.parallel_config("multiprocessing"):
            shared = relate.explain(model, X, n_jobs=n_jobs)
        np.testing.assert_array_equal(shared.local, alone.local)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"column_groups": [["x0", "x1"]]}, "must map"),
        ({"column_groups": {"g": "x0"}}, "list of one or more"),
        ({"column_groups": {"g": []}}, "list of one or more"),
        ({"column_groups": {"g": ["x0", "nope"]}}, "'nope'"),
        ({"column_groups": {"g": ["x0"], "h": [0]}}, "in the groups 'g' and 'h'"),
        ({"column_groups": {"x2": ["x0", "x1"]}}, "name of a column outside"),
        ({"column_groups": {"g": [0, 1]}, "pairs": [("x0", "x2")]}, "is in a group"),
        ({"index": "sobol"}, "index must be"),
        ({"index": "banzhaf", "budget": 200}, "only computed exactly"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"interactions": False, "pairs": [(0, 1)]}, "measures no pair"),
        ({"interactions": False, "budget": 5}, "too small for 8 columns"),
        ({"engine": "tree", "index": "banzhaf"}, "takes no index"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(RelateError, match=message):
        relate.explain(tangle(8), normal(40, 8), **settings)
