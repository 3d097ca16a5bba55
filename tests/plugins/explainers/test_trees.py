"""The exact engine for trees, against the definition evaluated on the model itself."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import relate
from relate_plugins import SHAP
from relate_plugins.explainers.trees import read_xgboost
from relate_plugins.explainers.trees.ensemble import Unserved
from tests.plugins.explainers.definitions import brute_force, replaced
from tests.plugins.models.test_boosters import stores_categories

lightgbm, xgboost, catboost = map(pytest.importorskip, ["lightgbm", "xgboost", "catboost"])
LIGHT = {"n_estimators": 6, "verbose": -1, "n_jobs": 1, "min_child_samples": 4, "min_data_per_group": 4}
XG = {"n_estimators": 6, "n_jobs": 1, "enable_categorical": True}
CAT = {"iterations": 6, "depth": 4, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
ONE_HOT = {**CAT, "cat_features": ["d"], "one_hot_max_size": 50, "learning_rate": 0.5}


def table(kind, rows=300, seed=0):
    """Four columns, with ties and zeros, and a target in which they all act together."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)).round(1), columns=list("abc"))
    X["d"] = rng.integers(0, 40, rows) if kind == "many" else rng.integers(0, 5, rows)
    y = X.a * X.b + (X.d % 3 == 1) * (2 + X.a) * X.c + X.d % 2
    if kind != "full":
        holes = rng.random(rows) < 0.2
        X["c"], y = X.c.mask(holes), y + 2 * holes * (X.a > 0)
    if kind in ("text", "many", "gaps"):
        X["d"] = ("k" + X.d.astype(str)).mask((rng.random(rows) < 0.2) & (kind != "text")).astype("category")
    return X, y


def assert_exact(model, rows, background, **settings):
    scores = relate.explain(model, rows, background=background, **settings)
    assert scores.details["engine"] == "exact trees" and scores.exact, scores.notes
    predictor = relate.Predictor(model, rows, scale=settings.get("scale"))
    for at, output in enumerate(predictor.chosen(rows)):
        truth = brute_force(lambda x, k=output: predictor.outputs(x)[:, k], rows[at : at + 1], background)
        np.testing.assert_allclose(scores.local[at], truth, atol=1e-5)
    total = scores.contributions().sum(axis=1) + scores.base_values
    np.testing.assert_allclose(total, predictor.explained(rows), atol=1e-5)
    return scores


def encoded(final, *steps, **settings):
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore", drop="first")
    numbers = make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler())
    columns = make_column_transformer(
        (encoder, ["d"]), (numbers, ["c", "a"]), remainder="passthrough", **settings
    )
    return make_pipeline(columns, *steps, final)


LIGHT_REGRESSOR, LIGHT_CLASSIFIER = (
    functools.partial(kind, **LIGHT) for kind in (lightgbm.LGBMRegressor, lightgbm.LGBMClassifier)
)
# The model, its table, and its number of classes (or, below zero, of targets).
CASES = {
    "lightgbm": (LIGHT_REGRESSOR(), "gaps", 0),
    "lightgbm, many categories": (LIGHT_REGRESSOR(cat_smooth=1), "many", 0),
    "lightgbm, zero as missing": (LIGHT_REGRESSOR(zero_as_missing=True), "holes", 0),
    "lightgbm, nothing as missing": (LIGHT_REGRESSOR(use_missing=False), "holes", 0),
    "lightgbm, dart": (LIGHT_CLASSIFIER(boosting_type="dart"), "text", 2),
    "lightgbm, sigmoid": (LIGHT_CLASSIFIER(sigmoid=2.5), "text", 2),
    "lightgbm, forest": (LIGHT_CLASSIFIER(boosting_type="rf", subsample=0.7, subsample_freq=1), "holes", 2),
    "lightgbm, classes": (LIGHT_CLASSIFIER(), "gaps", 3),
    "xgboost": (xgboost.XGBRegressor(**XG), "many", 0),
    "xgboost, one against the rest": (xgboost.XGBClassifier(**XG, max_cat_to_onehot=9), "gaps", 2),
    "xgboost, classes": (xgboost.XGBClassifier(**XG, num_parallel_tree=2, subsample=0.8), "text", 3),
    "xgboost, dart": (xgboost.XGBRegressor(**XG, booster="dart", rate_drop=0.5), "holes", 0),
    "xgboost, own missing": (xgboost.XGBRegressor(**XG, missing=0), "full", 0),
    "xgboost, pruned": (xgboost.XGBRegressor(n_estimators=6, tree_method="exact", gamma=3), "holes", 0),
    "xgboost, vectors": (xgboost.XGBRegressor(**XG, multi_strategy="multi_output_tree"), "holes", -2),
    "xgboost, sparse one-hot": (encoded(xgboost.XGBRegressor(**XG), sparse_threshold=1), "many", 0),
    "catboost": (catboost.CatBoostRegressor(**CAT, nan_mode="Max"), "holes", 0),
    "catboost, one-hot": (catboost.CatBoostClassifier(**ONE_HOT), "text", 2),
    "catboost, classes": (catboost.CatBoostClassifier(**CAT), "holes", 3),
    "catboost, any shape": (catboost.CatBoostClassifier(**ONE_HOT, grow_policy="Lossguide"), "text", 3),
    "deep tree": (tree.DecisionTreeRegressor(), "holes", 0),
    "forest, targets": (ensemble.RandomForestRegressor(3), "holes", -2),
    "forest, classes": (ensemble.ExtraTreesClassifier(3), "holes", 3),
    "forest, two classes": (ensemble.RandomForestClassifier(3, class_weight="balanced"), "full", 2),
    "boosting, exponential": (
        ensemble.GradientBoostingClassifier(n_estimators=5, loss="exponential"),
        "full",
        2,
    ),
    "boosting, classes": (ensemble.GradientBoostingClassifier(n_estimators=9, n_iter_no_change=1), "full", 3),
    "histograms": (ensemble.HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=3), "many", 0),
    "histograms, classes": (
        ensemble.HistGradientBoostingClassifier(max_iter=5, early_stopping=True),
        "gaps",
        3,
    ),
    "one-hot and selection": (
        encoded(tree.DecisionTreeRegressor(), SelectKBest(f_regression, k=7)),
        "text",
        0,
    ),
}


def target(y, classes):
    if classes < 0:
        return np.column_stack([y, 1 - y.abs()])
    return pd.qcut(y, classes, labels=False) if classes else y


@pytest.mark.parametrize("case", CASES)
def test_values_equal_the_definition(case):
    model, kind, classes = CASES[case]
    X, y = table(kind)
    model.fit(X, target(y, classes))
    votes = case.startswith("forest") and classes > 0
    scores = assert_exact(model, X[:4], X[4:24], **({"scale": "probability"} if votes else {}))
    assert scores.pairs()["score"][0] > 1e-3


@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_early_stopping_and_the_libraries_own_objects(library, tmp_path):
    X, y = table("holes")
    held = [(X[:40], y[:40] * 0.3)]
    if library == "lightgbm":
        data, valid = lightgbm.Dataset(X, y), lightgbm.Dataset(*held[0])
        stop = [lightgbm.early_stopping(3, verbose=False)]
        model = lightgbm.train({"verbose": -1}, data, 50, [valid], callbacks=stop, keep_training_booster=True)
        assert model.best_iteration < model.num_trees()
        models = [model]
    elif library == "xgboost":
        model = xgboost.XGBRegressor(n_jobs=1, early_stopping_rounds=3).fit(
            X, y, eval_set=held, verbose=False
        )
        assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
        models = [model, model.get_booster()]
    else:
        model = catboost.CatBoostRegressor(**CAT | {"iterations": 30}, learning_rate=0.3).fit(
            X, y, eval_set=held
        )
        assert model.tree_count_ < 30
        model.save_model(str(tmp_path / "model.cbm"))
        models = [model, catboost.CatBoostRegressor().load_model(str(tmp_path / "model.cbm"))]
    for model in models:
        assert_exact(model, X[:2], X[4:12])


@pytest.mark.parametrize(
    "case", ["lightgbm", pytest.param("xgboost", marks=stores_categories), "catboost, one-hot", "histograms"]
)
def test_categories_that_are_new_or_in_another_order_and_cells_never_missing_before(case):
    model, kind, classes = CASES[case]
    X, y = table(kind)
    model.fit(X, target(y, classes))
    rows = X[:3].assign(a=[np.nan, 0, 1], d=pd.Categorical(["k4", "k1", "k2"], ["k4", "k2", "k1"]))
    background = X[4:12].assign(d=X.d[4:12].cat.remove_unused_categories())
    if case != "xgboost":  # which refuses a new category
        rows["d"] = rows.d.cat.rename_categories({"k2": "new"})
    scores = relate.explain(model, rows, background=background)
    assert scores.details["engine"] == "exact trees"
    general = relate.explain(model, rows, background=background, engine="general")
    np.testing.assert_allclose(scores.local, general.local, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_random_small_ensembles(seed):
    rng = np.random.default_rng(seed)
    X, y = table(rng.choice(["holes", "full"]), int(rng.integers(40, 200)), seed)
    X = X.assign(e=rng.integers(0, 2, len(X)))[list(rng.permutation(list("abcde"))[: rng.integers(1, 6)])]
    classes, depth, count = int(rng.choice([0, 2, 4])), int(rng.integers(1, 9)), int(rng.integers(1, 5))
    kinds, settings = [
        ((lightgbm.LGBMRegressor, lightgbm.LGBMClassifier), LIGHT | {"n_estimators": count}),
        ((xgboost.XGBRegressor, xgboost.XGBClassifier), XG | {"n_estimators": count}),
        (
            (catboost.CatBoostRegressor, catboost.CatBoostClassifier),
            {**CAT, "depth": None, "iterations": count},
        ),
        (
            (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier),
            {"max_iter": count},
        ),
    ][seed % 4]
    model = kinds[classes > 0](**settings, max_depth=depth).fit(X, target(y, classes))
    assert_exact(model, X[:2], X[1 : rng.integers(2, 20)])


def test_long_paths_and_many_rows():
    """More players on a path than the kernel indexes directly, and more rows than it takes at once."""
    rng = np.random.default_rng(0)
    X = (rng.random((2300, 20)) < 0.08).astype(float)
    model = tree.DecisionTreeRegressor(random_state=0).fit(X, X @ 0.8 ** np.arange(20) + X[:, 0] * X[:, 15])
    assert model.get_depth() > 15
    groups = {"rest": [f"x{j}" for j in range(16, 20)]}
    scores = relate.explain(model, X, max_background=2300, column_groups=groups)
    np.testing.assert_allclose(scores.details["residual"], 0, atol=1e-9)
    some = relate.explain(model, X[:2], background=X[2:5], column_groups=groups)
    general = relate.explain(
        model, X[:2], background=X[2:5], column_groups=groups, engine="general", budget=2**17
    )
    np.testing.assert_allclose(some.local, general.local, atol=1e-9)
    halves = [
        relate.explain(model, X[-3:], background=half, max_background=1150, column_groups=groups)
        for half in np.split(X, 2)
    ]
    np.testing.assert_allclose(scores.local[-3:], (halves[0].local + halves[1].local) / 2, atol=1e-9)


@functools.cache
def boosted(classes=0):
    X, y = table("gaps")
    return (LIGHT_CLASSIFIER if classes else LIGHT_REGRESSOR)().fit(X, target(y, classes)), X


def test_chosen_pairs_no_pairs_threads_and_too_many_values_agree(monkeypatch):
    model, X = boosted(3)
    every = relate.explain(model, X)
    assert len(every.rows) == 300 and "stderr" not in every.pairs()
    np.testing.assert_array_equal(relate.explain(model, X, n_jobs=3).local, every.local)
    some, none = relate.explain(model, X, pairs=[("d", "a")]), relate.explain(model, X, interactions=False)
    pd.testing.assert_frame_equal(some.local_pairs(), every.local_pairs()[[("a", "d")]])
    assert none.pairs().empty
    monkeypatch.setattr("relate_plugins.explainers.trees.engine.MOST_LOCAL_VALUES", 100)
    totals = relate.explain(model, X, max_rows=300)
    assert totals.local is None and "too many to keep" in totals.notes[-1]
    pd.testing.assert_frame_equal(totals.pairs(), every.pairs())
    for scores in (some, none, totals):
        pd.testing.assert_frame_equal(scores.contributions(), every.contributions())
        pd.testing.assert_frame_equal(scores.importance(), every.importance())


@pytest.mark.parametrize("columns", [["a"], ["d", "c"], list("abcd")])
def test_curves_are_the_mean_output_over_the_background(columns):
    model, X = boosted(3)
    predictor, rows, background = relate.Predictor(model, X), X[:3], X[5:40]
    truth = [
        predictor.outputs(replaced(rows[at : at + 1], background, X.columns.get_indexer(columns))).mean(0)
        for at in range(3)
    ]
    np.testing.assert_allclose(
        SHAP().partial_dependence(predictor, rows, columns, background), truth, atol=1e-10
    )


def test_ablation_equals_that_of_the_model_as_a_black_box():
    model, X = boosted()
    leaves, calls = (relate.explain(m, X[:9], "ablation", background=X[9:30]) for m in (model, model.predict))
    assert leaves.details["evaluations"] == 0 < calls.details["evaluations"]
    np.testing.assert_allclose(leaves.local, calls.local, atol=1e-10)


@pytest.mark.parametrize("case", ["lightgbm", "xgboost", "catboost", "histograms"])
def test_a_log_link_is_served_before_the_link(case):
    X, y = table("holes")
    model = {
        "lightgbm": LIGHT_REGRESSOR(objective="tweedie"),
        "xgboost": xgboost.XGBRegressor(**XG, objective="count:poisson"),
        "catboost": catboost.CatBoostRegressor(**CAT, loss_function="Poisson", learning_rate=0.1),
        "histograms": ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=5),
    }[case].fit(X, y.abs())
    assert_exact(model, X[:2], X[2:9], scale="margin")
    assert "add up with scale='margin'" in relate.explain(model, X[:2], background=X[2:9]).notes[0]


@pytest.mark.parametrize(
    "model", [xgboost.XGBRegressor(**XG), LIGHT_REGRESSOR(), tree.DecisionTreeRegressor()]
)
def test_sparse_input(model):
    X, y = table("full")
    X = sparse.csr_matrix(X.where(X.abs() > 0.5, 0).to_numpy())
    scores = relate.explain(model.fit(X, y), X[:1], background=X[1:9])
    truth = brute_force(
        lambda x: model.predict(sparse.csr_matrix(x.to_numpy())), X[:1].toarray(), X[1:9].toarray()
    )
    assert scores.details["engine"] == "exact trees"
    np.testing.assert_allclose(scores.local[0], truth, atol=1e-5)


def test_a_report_explains_many_rows_against_many():
    (model, X), found = boosted(), []

    class Watched(SHAP):
        def explain(self, model, data):
            found.append(super().explain(model, data))
            return found[-1]

    graph = relate.learn_graph(X, "full")
    relate.report(model, pd.concat([X] * 4, ignore_index=True), methods=[Watched], graph=graph)
    assert found[0].details["engine"] == "exact trees"
    assert len(found[0].rows) == len(found[0].details["background_rows"]) == 1000


class Rounding(ensemble.RandomForestRegressor):
    def predict(self, X):
        return super().predict(X).round(1)


RARELY_BOTH = preprocessing.FunctionTransformer(lambda X: X.assign(c=(X.a > 2) & (X.b > 2)))
UNSERVED = {
    "scale='probability'": (ensemble.RandomForestClassifier(3), "full", 2, 0),
    "target statistics": (catboost.CatBoostRegressor(**CAT, cat_features=["d"]), "text", 0, 0),
    "linear models": (LIGHT_REGRESSOR(linear_tree=True), "full", 0, 0),
    "PolynomialFeatures": (
        make_pipeline(preprocessing.PolynomialFeatures(), LIGHT_REGRESSOR()),
        "full",
        0,
        0,
    ),
    "FunctionTransformer": (make_pipeline(RARELY_BOTH, LIGHT_REGRESSOR()), "full", 0, 0),
    "do not add up": (Rounding(3), "full", 0, 1e7),
}


@pytest.mark.parametrize("reason", UNSERVED)
def test_where_it_cannot_serve_the_general_engine_does_and_says_why(reason):
    model, kind, classes, offset = UNSERVED[reason]
    X, y = table(kind)
    scores = relate.explain(model.fit(X, target(y + offset, classes)), X[:3], background=X[3:9])
    assert scores.details["engine"] == "enumeration" and any(reason in note for note in scores.notes)


def test_a_large_offset_neither_hides_a_mismatch_nor_makes_one():
    X, y = table("full")
    with pytest.raises(relate.RelateError, match="does not explain"):
        relate.explain(Rounding(3).fit(X, y + 1e4), X[:9], engine="tree")
    model = ensemble.RandomForestRegressor(3).fit(X, y + 1e4)
    assert np.abs(relate.explain(model, X[:9], engine="tree").details["residual"]).max() < 1e-6
    assert_exact(model, X[:2], X[2:6])


def test_trees_that_agree_only_on_the_real_rows_are_not_trusted():
    X = pd.DataFrame({"a": [0, 1, 0, 1] * 9, "b": [0, 1, 1, 0] * 9})
    model = Rounding(1, bootstrap=False).fit(X, 0.44 * (X.a != X.b))
    scores = relate.explain(model, X[:1], background=X[1:2])
    assert "mix the cells" in scores.notes[0] and scores.pairs()["score"][0] == pytest.approx(0.8)


def test_log_odds_are_not_taken_for_probabilities_where_a_class_is_rare():
    X = pd.DataFrame(np.vstack([np.ones(8), 1 - np.eye(8), np.eye(8)]))
    model = tree.DecisionTreeClassifier(random_state=0).fit(X[:9], X[:9].all(axis=1))
    # Only one mixture in 256 is of the rare class.
    for at in range(4):
        row, background = X[1 + at : 2 + at], X[9 + at : 10 + at]
        found, truth = (
            relate.explain(model, row, background=background, engine=e) for e in ("auto", "general")
        )
        assert np.abs(truth.local).max() > 0.1
        np.testing.assert_allclose(found.local, truth.local, atol=1e-5)


def test_a_report_keeps_to_its_budget_if_the_trees_fail_on_later_rows():
    X, y = table("full")

    class Capped(ensemble.RandomForestRegressor):
        def predict(self, X):
            return super().predict(X) * (X["a"] < 9)

    model = relate.Predictor(Capped(2, max_depth=3).fit(X, y), X)
    settings = SHAP(background=X).within_budget(model, 2000, None)
    assert settings["max_rows"] == 1000
    scores = relate.explain(model, X.assign(a=10.0), background=X, **settings)
    assert 0 < scores.details["evaluations"] <= 2000


@pytest.mark.parametrize("method", ["shap", "ablation"])
def test_a_background_takes_the_categories_of_the_rows(method):
    X, y = table("gaps")
    background = X[4:12]
    reordered = background.assign(d=background.d.cat.reorder_categories(X.d.cat.categories[::-1]))
    for model in (LIGHT_REGRESSOR().fit(X, y), lambda rows: rows.d.cat.codes**2 * rows.a):
        expected = relate.explain(model, X[:3], method, background=background)
        for other in (background.astype({"d": object}), background.to_numpy(), reordered):
            found = relate.explain(model, X[:3], method, background=other)
            np.testing.assert_allclose(found.local, expected.local)
            np.testing.assert_equal(found.details.get("base_values"), expected.details.get("base_values"))
        with pytest.raises(relate.RelateError, match="numbers in the background"):
            relate.explain(model, X[:3], method, background=background.assign(d=background.d.cat.codes))


@stores_categories
def test_xgboost_is_not_assumed_to_read_a_new_category_as_missing():
    X, y = table("text")
    trees = read_xgboost.read(xgboost.XGBRegressor(**XG).fit(X, y))
    with pytest.raises(Unserved, match="never saw"):
        trees.cells(X.assign(d=X.d.cat.rename_categories({"k2": "k1b"})), trees.features)


def test_catboosts_integer_categories_may_come_as_floats():
    X, y = table("full")
    model = catboost.CatBoostRegressor(**ONE_HOT).fit(X, y)
    assert_exact(model, X[:2], X[4:12].astype(float))
    assert_exact(model, X[:2].astype(float), X[4:12])


def test_the_kernel_compiles_where_nothing_can_be_written(monkeypatch):
    from numba.core import caching

    from relate_plugins.explainers.trees import kernel

    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    assert kernel.compiled(kernel._place_on_path.py_func)(np.array([4, 7, 0]), 2, 7) == 1
