import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import relate
from relate import RelateError
from relate_plugins import Fixed
from tests.plugins.explainers.definitions import brute_force, mixed_table, small_model, tangle

SINGLE_DRAWS = "paired differences, paired permutations"


def normal(rows, p, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, p))


@pytest.mark.parametrize("p", [1, 2, 5])
@pytest.mark.parametrize("case", ["plain", "equals its background", "integers", "integer background"])
def test_exact_values_equal_the_definition(p, case):
    function, X, background = tangle(p), 2 * normal(2, p), 2 * normal(3, p, 1)
    if case == "equals its background":
        X[:, 0] = background[:, 0] = 1
    if "integer" in case:
        X, background = X.astype(int) if case == "integers" else X, background.astype(int)
    scores = relate.explain(function, X, background=background)
    assert scores.exact and "stderr" not in scores.pairs() and not scores.notes
    for row, local in zip(X, scores.local, strict=True):
        np.testing.assert_allclose(local, brute_force(function, row[None], background), atol=1e-10)
    np.testing.assert_allclose(scores.local.sum((1, 2)), function(X) - function(background).mean())


def test_categories_and_missing_cells_equal_the_definition():
    X, _ = mixed_table()
    X = X.assign(d=X.d.astype("category"), f=X.f > 0)

    def function(rows):
        assert rows.dtypes.equals(X.dtypes)
        return rows.a * (rows.d == "red") + rows.c.isna() * rows.b * rows.f + np.sin(rows.e * rows.a)

    scores = relate.explain(function, X[:2], background=X[2:8])
    assert list(scores.rows) == [100, 101]
    for at in range(2):
        np.testing.assert_allclose(
            scores.local[at], brute_force(function, X[at : at + 1], X[2:8]), atol=1e-10
        )


def test_several_outputs_are_explained_one_at_a_time():
    X, background = normal(6, 4), normal(3, 4, 1)

    def function(x):
        return np.column_stack([tangle(4, seed)(x) for seed in range(3)])

    largest = function(X).argmax(1)
    assert len(set(largest)) > 1
    for output, columns in [(None, largest), (2, [2] * 6)]:
        local = relate.explain(function, X, background=background, output=output).local
        for at, column in enumerate(columns):
            np.testing.assert_allclose(
                local[at], brute_force(tangle(4, column), X[[at]], background), atol=1e-10
            )


def test_pairs_equal_shapiq_exact_sii():
    shapiq = pytest.importorskip("shapiq")
    function, row, background = tangle(7), normal(1, 7), normal(4, 7, 1)

    def game(coalitions):
        return function(np.where(np.atleast_2d(coalitions)[:, None], row, background)).mean(1)

    truth = shapiq.ExactComputer(n_players=7, game=game)("SII", order=2)
    values = relate.explain(function, row, background=background).local_pairs().iloc[0]
    expected = [truth[(int(i[1:]), int(j[1:]))] for i, j in values.index]
    np.testing.assert_allclose(values, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("p", "budget", "engine", "most_of_mean"),
    [(12, 900, SINGLE_DRAWS, 0.3), (13, 370, SINGLE_DRAWS, 0.3), (12, 1024, "paired regression", 0.36)],
)
def test_sampled_values_add_up_and_their_standard_errors_are_honest(p, budget, engine, most_of_mean):
    function, X, background = tangle(p), normal(3, p), normal(8, p, 1)
    exact = relate.explain(function, X, background=background, budget=2**p)
    runs = [
        relate.explain(function, X, background=background, budget=budget, random_state=s) for s in range(20)
    ]
    assert runs[0].details["engine"] == engine
    assert runs[0].details["budget"] <= budget
    assert not runs[0].exact and (runs[0].pairs()["stderr"] > 0).all()
    np.testing.assert_allclose(runs[0].local.sum((1, 2)), function(X) - function(background).mean())
    errors = np.array([run.local_pairs() - exact.local_pairs() for run in runs])
    claimed = np.array([run.local_stderr() for run in runs])
    assert 0.7 < np.sqrt((errors**2).mean() / (claimed**2).mean()) < 1.15
    # With no bias, the mean of 20 runs is off by about 1 / sqrt(20) of one run's error.
    # A regression is a ratio of sums, with a bias of a quarter of that error here.
    assert np.linalg.norm(errors.mean(0)) < most_of_mean * np.linalg.norm(errors) / 20**0.5
    shapley = np.mean([run.local.sum(2) for run in runs], axis=0)
    assert np.linalg.norm(shapley - exact.local.sum(2)) < 0.03 * np.linalg.norm(shapley)


@pytest.mark.parametrize("p", [20, 60])
def test_sampling_is_exact_for_a_quadratic(p):
    X, weights = normal(2, p), np.triu(normal(p, p, 1), 1)
    scores = relate.explain(lambda x: (x @ weights * x).sum(1) + x[:, 0], X, background=np.zeros((1, p)))
    expected = (weights + weights.T) * X[:, :, None] * X[:, None] / 2
    expected[:, 0, 0] = X[:, 0]
    np.testing.assert_allclose(scores.local, expected, atol=1e-6)


def test_chosen_pairs_of_a_wide_table_are_cheap_and_batches_are_bounded():
    X, background, calls = normal(2, 500), normal(4, 500, 1), []

    def function(x):
        calls.append(len(x))
        return x[:, 3] * x[:, 400] * x[:, 7] + x[:, 9] ** 2

    scores = relate.explain(function, X, background=background, pairs=[("x400", "x3"), (3, 9)], batch_size=50)
    # For the contributions, each row also walks four times through the columns with each background row.
    assert max(calls) <= 50 and sum(calls) < 5000 + 8 * 4 * 501
    np.testing.assert_allclose(scores.contributions().sum(axis=1) + scores.base_values, function(X))
    used = [3, 7, 400]
    truth = brute_force(lambda x: x.prod(axis=1), X[:1, used], background[:, used])
    assert scores.local[0, 400, 3] == pytest.approx(truth[0, 2])
    assert scores.local[0, 3, 9] == pytest.approx(0, abs=1e-12)
    assert len(scores.pairs()) == 2 and np.isnan(scores.local[0, 3, [3, 7]]).all()


@pytest.mark.parametrize("settings", [{}, {"budget": 180}, {"budget": 100}])
def test_batch_size_changes_nothing(settings):
    arguments = (tangle(8), normal(3, 8), "shap")
    small, usual = (relate.explain(*arguments, batch_size=size, **settings).local for size in (7, None))
    np.testing.assert_allclose(small, usual, atol=1e-10)


@pytest.mark.parametrize("method", ["shap", "ablation"])
@pytest.mark.parametrize("cap", [100, 700, 5000])
def test_the_cap_holds_and_sampling_is_noted(method, cap):
    calls = []
    function, X = (lambda x: calls.append(len(x)) or x[:, 0] * x[:, 1]), normal(500, 6)
    scores = relate.explain(function, X, method, max_evaluations=cap)
    # The probes, the check for randomness, the base value, and the rows themselves.
    unmixed = 64 + 16 + len(scores.details.get("background_rows", ())) + 2 * len(scores.rows)
    assert scores.details["evaluations"] <= min(cap, sum(calls)) and sum(calls) <= cap + unmixed
    assert f"{len(scores.rows)} of the 500 rows" in scores.notes[0] and "background" in scores.notes[1]


@pytest.mark.parametrize(
    ("task", "classes", "scale"),
    [("gat", 0, None), ("gat", 2, None), ("gat", 3, None), ("pairwise", 3, None), ("gat", 3, "probability")],
)
def test_our_models_equal_the_definition_term_by_term(task, classes, scale):
    model, X = small_model(task, classes)
    rows, background = X[:2], X[4:7]
    scores = relate.explain(model, rows, background=background, scale=scale)
    assert scores.exact and scores.details["by_term"] == (scale is None)
    predict = model.predict_proba if scale else model.decision_function if classes else model.predict
    for at in range(2):
        best = predict(rows)[at].argmax()
        truth = brute_force(
            lambda x, k=best: predict(x).reshape(len(x), -1)[:, k], rows[at : at + 1], background
        )
        assert np.abs(truth[0, 1]) > 5e-5
        np.testing.assert_allclose(scores.local[at], truth, atol=5e-6 * max(1, np.abs(truth).max()))
    general = relate.explain(model, rows, background=background, scale=scale, engine="general")
    assert not general.details["by_term"]
    np.testing.assert_allclose(scores.local, general.local, atol=1e-5 * max(1, np.abs(general.local).max()))


def test_chosen_pairs_of_our_model_and_a_model_with_no_edges():
    model, X = small_model()
    every = relate.explain(model, X[:3], background=X[3:6]).local
    for pairs in ([("c", "a"), ("a", "f")], [("a", "f")]):
        scores = relate.explain(model, X[:3], background=X[3:6], pairs=pairs)
        np.testing.assert_allclose(scores.contributions(), every.sum(2), atol=1e-5)
        some = scores.local
        measured = ~np.isnan(some)
        assert measured.sum() == 3 * 2 * len(pairs)
        np.testing.assert_allclose(some[measured], every[measured], atol=1e-6)
    bare = relate.explain(model.with_graph(np.zeros((6, 6))), X[:3])
    assert (bare.pairs()["score"] == 0).all() and len(bare.pairs()) == 15
    np.testing.assert_allclose(bare.details["residual"], 0, atol=1e-4)


def test_only_a_term_that_is_too_large_is_sampled():
    X = pd.DataFrame(normal(60, 40)).add_prefix("x")
    hub = [("x0", f"x{j}") for j in range(1, 18)]

    model = relate.RelateRegressor(structure=Fixed(edges=[*hub, ("x30", "x31")]), max_steps=2, random_state=0)
    scores = relate.explain(model.fit(X, X.x0 * X.x1), X[:2], background=X[2:4])
    stderr = scores.local_stderr()
    assert (stderr["x0", "x1"] > 0).all() and (stderr["x30", "x31"] == 0).all() and not scores.exact
    np.testing.assert_allclose(scores.details["residual"], 0, atol=1e-5)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "sklearn"])
@pytest.mark.parametrize("classes", [2, 3])
def test_tree_engine_is_on_our_scale_and_labelled(library, classes):
    X = pd.DataFrame(normal(300, 4), columns=list("abcd"))
    y = np.digitize(X.a * X.b + X.a, [-0.3, 0.3][: classes - 1])
    if library == "lightgbm":
        model = pytest.importorskip(library).LGBMClassifier(n_estimators=8, verbose=-1, n_jobs=1)
    elif library == "xgboost":
        model = pytest.importorskip(library).XGBClassifier(n_estimators=8, n_jobs=1)
    else:
        model = GradientBoostingClassifier(n_estimators=8) if classes == 2 else RandomForestClassifier(8)
    scale = "probability" if isinstance(model, RandomForestClassifier) else None
    scores = relate.explain(model.fit(X, y), X[:20], engine="tree", scale=scale)
    assert "path-dependent" in scores.method and scores.pairs().iloc[0, :2].tolist() == ["a", "b"]
    np.testing.assert_allclose(scores.details["residual"], 0, atol=1e-4)
    if scale:
        with pytest.raises(RelateError, match="try scale='probability'"):
            relate.explain(model, X[:20], engine="tree")


def test_shap_draws_our_values():
    import matplotlib.pyplot as plt
    import shap

    function, X = tangle(4), normal(12, 4)
    scores = relate.explain(function, X)
    flat = scores.to_shap(interactions=False)
    np.testing.assert_allclose(flat.values.sum(1) + flat.base_values, function(X))
    shap.plots.waterfall(flat[0], show=False)
    plt.close("all")
    shap.summary_plot(scores.to_shap(), show=False, rng=np.random.default_rng(0))
    assert len(plt.gcf().axes) >= 4
    plt.close("all")


def test_shap_draws_rows_with_any_kind_of_missing_cell():
    import matplotlib.pyplot as plt
    import shap

    cells = {"Int64": [1, None, 3], "boolean": [True, None, False], "string": ["u", None, "v"]}
    cells |= {"category": cells["string"], "object": [1.5, pd.NA, 2]}
    X = pd.DataFrame({kind: pd.Series(column * 10, dtype=kind) for kind, column in cells.items()})
    flat = relate.explain(lambda x: x.isna().sum(axis=1) ** 2, X).to_shap(interactions=False)
    assert flat.data[0].tolist() == [1, True, "u", "u", 1.5]
    assert list(map(str, flat.data[1])) == ["nan"] * 5
    shap.plots.bar(flat[1], show=False)
    assert "nan = Int64" in [label.get_text() for label in plt.gca().get_yticklabels()]
    for kind in ("Int64", "string"):
        shap.plots.scatter(flat[:, kind], show=False)
    plt.close("all")


def test_progress_bar(capsys):
    relate.explain(tangle(3), normal(4, 3))
    assert capsys.readouterr().err == ""
    relate.explain(tangle(3), normal(4, 3), progress=True)
    assert "shap" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"budget": 20}, "give at least 74"),
        ({"budget": 0}, "budget must be a whole number from 1 up"),
        ({"max_evaluations": 5}, "One row needs 256"),
        ({"pairs": [("x0", "nope")]}, "'nope'"),
        ({"pairs": ("x0", "x1")}, "list of pairs"),
        ({"pairs": [("x0", "x0")]}, "different columns"),
        ({"pairs": []}, "empty"),
        ({"background": np.zeros((2, 3))}, "background has 3 columns"),
        ({"background": np.zeros((0, 8))}, "background is empty"),
        ({"engine": "fast"}, "engine must be"),
        ({"engine": "tree"}, "TreeExplainer cannot explain"),
        ({"engine": "tree", "budget": 9}, "takes no budget"),
        ({"backgrond": None}, "no setting 'backgrond'"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(RelateError, match=message):
        relate.explain(tangle(8), normal(3, 8), **settings)


def test_one_row_needs_a_background():
    with pytest.raises(RelateError, match="background="):
        relate.explain(tangle(3), normal(1, 3))
