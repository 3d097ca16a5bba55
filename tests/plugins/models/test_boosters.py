"""LightGBM, XGBoost and CatBoost, each against its own public prediction."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logit

import relate
from relate import Predictor, RelateError, RelateWarning
from relate.explaining.libraries import open_model_file
from relate_plugins import SHAP

lightgbm, xgboost, catboost = map(pytest.importorskip, ["lightgbm", "xgboost", "catboost"])
stores_categories = pytest.mark.skipif(
    not hasattr(xgboost.Booster, "get_categories"), reason="XGBoost stores no categories before 3.1"
)

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b b", "c"])
TWO = (X.a * X.c + X["b b"] > 0).astype(int)
THREE = np.digitize(X.a + X.c, [-0.5, 0.5])
LABELS = np.c_[X.a * X["b b"] > 0, X.c > 0].astype(int)
COUNTS = rng.poisson(np.exp(1 + 0.6 * X.a + 0.6 * X.c)) + 1
FOREST = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}


def lgb(kind="Classifier", **settings):
    return getattr(lightgbm, f"LGBM{kind}")(**{"n_estimators": 8, "verbose": -1, "n_jobs": 1, **settings})


def xgb(kind="Classifier", **settings):
    return getattr(xgboost, f"XGB{kind}")(**{"n_estimators": 8, "n_jobs": 1, **settings})


def cat(kind="Classifier", **settings):
    quiet = {"iterations": 8, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return getattr(catboost, f"CatBoost{kind}")(**{**quiet, **settings})


def largest_pair(model, rows=X[:6], **settings):
    return relate.explain(model, rows, background=X[-4:], **settings).pairs()["score"].max()


@pytest.mark.parametrize(
    "model",
    [
        lgb(**FOREST),
        lgb(sigmoid=0.3),
        lgb(sigmoid=2, **FOREST),
        lgb(objective="cross_entropy"),
        xgb(booster="dart"),
        xgb("RFClassifier"),
        xgb(objective="reg:logistic"),
        cat(),
        cat(loss_function="CrossEntropy"),
        cat(loss_function="MultiClass"),
    ],
)
def test_two_classes_are_on_the_models_own_log_odds(model):
    model.fit(X, TWO)
    expected = logit(model.predict_proba(X)[:, 1].astype(float))
    for form in filter(None, [model, getattr(model, "booster_", None)]):
        np.testing.assert_allclose(Predictor(form, X).explained(X), expected, atol=1e-4)


def test_a_forest_that_stopped_early_averages_the_trees_that_it_uses():
    stop = lightgbm.early_stopping(2, verbose=False)
    settings = {"objective": "binary", "verbose": -1, **FOREST}
    rows, rest = lightgbm.Dataset(X[:200], TWO[:200]), lightgbm.Dataset(X[200:], TWO[200:])
    booster = lightgbm.train(settings, rows, 50, [rest], callbacks=[stop], keep_training_booster=True)
    assert 0 < booster.best_iteration < booster.current_iteration()
    np.testing.assert_allclose(Predictor(booster, X).explained(X), logit(booster.predict(X)))


@pytest.mark.parametrize(
    "model",
    [
        lgb(objective="multiclassova", sigmoid=0.5, max_depth=1),
        cat(loss_function="MultiClassOneVsAll", depth=1),
    ],
)
def test_one_against_the_rest_gives_each_class_its_own_log_odds(model):
    predictor = Predictor(model.fit(X, THREE), X, output=2)
    np.testing.assert_allclose(predictor.outputs(X), logit(model.predict_proba(X)), atol=1e-4)
    assert predictor.output == "log-odds of class 2" and largest_pair(predictor) < 1e-6


def test_a_custom_objective_is_not_called_log_odds():
    def objective(y, raw):
        chance = 1 / (1 + np.exp(-3 * raw))
        return 3 * (chance - y), 9 * chance * (1 - chance)

    model = lgb(objective=objective).fit(X, TWO)
    predictor = Predictor(model, X)
    np.testing.assert_allclose(predictor.explained(X), model.predict(X, raw_score=True))
    assert predictor.output == "raw score of class 1" and not predictor.has_probabilities
    assert "custom objective" in predictor.notes[0]


@pytest.mark.parametrize(
    ("model", "probabilities"),
    [
        (xgb(objective="binary:hinge"), False),
        (xgb(objective="binary:logitraw"), True),
        (xgb(objective="reg:squarederror"), False),
        (lgb(objective="regression"), False),
    ],
)
def test_objectives_whose_predict_proba_is_no_probability(model, probabilities):
    predictor = Predictor(model.fit(X, TWO), X)
    assert predictor.has_probabilities == probabilities and len(np.unique(predictor.explained(X))) > 2
    assert (predictor.predict(X) == model.predict(X)).all()


def test_a_booster_that_gives_class_numbers_is_explained_on_its_logits():
    model = xgb(objective="multi:softmax").fit(X, THREE)
    predictor = Predictor(model.get_booster(), X)
    np.testing.assert_allclose(predictor.predict_proba(X), model.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("model", [xgb(max_depth=2), cat(loss_function="MultiLogloss")])
def test_several_labels_are_not_several_classes(model):
    predictor = Predictor(model.fit(X, LABELS), X, output=1)
    np.testing.assert_allclose(predictor.outputs(X), logit(model.predict_proba(X)), atol=1e-3)
    assert (predictor.predict(X) == model.predict(X)).all()
    assert predictor.output == "log-odds of label 1" and not predictor.classifies


@pytest.mark.parametrize(
    ("model", "y", "link", "inverse"),
    [
        (lgb("Regressor", objective="tweedie", max_depth=1), COUNTS, "log", np.exp),
        (lgb("Regressor", objective="gamma", max_depth=1, **FOREST), COUNTS, "log", np.exp),
        (lgb("Regressor", reg_sqrt=True, max_depth=1), COUNTS, "square-root", np.square),
        (xgb("Regressor", objective="count:poisson", max_depth=1), COUNTS, "log", np.exp),
        (
            xgb("Regressor", objective="reg:logistic", max_depth=1),
            THREE / 2,
            "logit",
            lambda z: 1 / (1 + np.exp(-z)),
        ),
        (cat("Regressor", loss_function="Poisson", depth=1, learning_rate=0.1), COUNTS, "log", np.exp),
        (
            cat("Regressor", loss_function="Tweedie:variance_power=1.5", depth=1, learning_rate=0.3),
            COUNTS,
            "log",
            np.exp,
        ),
    ],
)
def test_stumps_behind_a_link_add_up_on_the_margin(model, y, link, inverse):
    plain = Predictor(model.fit(X, y), X)
    margin = plain.replace(scale="margin")
    np.testing.assert_allclose(plain.explained(X), model.predict(X))
    np.testing.assert_allclose(inverse(margin.explained(X)), model.predict(X), rtol=1e-5)
    np.testing.assert_allclose(margin.predict(X), model.predict(X))
    assert f"{link} link" in plain.notes[0] and f"{link} link" in margin.output and not margin.notes
    assert largest_pair(margin) < 1e-6 < largest_pair(plain)


def test_catboost_matches_columns_by_name_also_when_it_came_from_a_file(tmp_path):
    model = cat().fit(X, np.array(["no", "yes"])[TWO])
    model.save_model(tmp_path / "model")
    shown = X.iloc[:, ::-1].assign(extra=1)
    for form in (model, *(cls().load_model(tmp_path / "model") for cls in (type(model), catboost.CatBoost))):
        predictor = Predictor(form, shown)
        assert predictor.names == tuple(X) and predictor.classes == ("no", "yes")
        np.testing.assert_allclose(predictor.predict_proba(shown), model.predict_proba(X))
    model.set_probability_threshold(0.6)
    assert (Predictor(model, X).predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("named", [True, False])
def test_catboost_gets_integer_categories_as_integers(named):
    table = X.assign(region=THREE)
    model = cat("Regressor", cat_features=[3]).fit(table if named else table.to_numpy(object), THREE * X.a)
    scores = relate.explain(model, table[:5], background=table[5:9].astype(float))
    outputs = model.predict(table[:9])
    np.testing.assert_allclose(scores.local.sum((1, 2)), outputs[:5] - outputs[5:].mean(), atol=1e-6)


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array])
@pytest.mark.parametrize("make", [xgb, lgb, cat])
def test_sparse_rows_stay_sparse(make, form):
    cells = (X.to_numpy() > 0) * np.ceil(X.to_numpy())
    matrix = sparse.csr_matrix(cells) if make is cat else form(cells)
    model = make("Regressor").fit(matrix, 3.0 * (cells[:, 0] > 0) * (cells[:, 1] > 0) + cells[:, 2])
    settings = {"engine": "general", "background": matrix[6:10]}
    expected = relate.explain(lambda rows: model.predict(sparse.csr_matrix(rows)), cells[:6], **settings)
    found = relate.explain(model, matrix[:6], background=matrix[6:10])
    np.testing.assert_allclose(found.local, expected.local, atol=1e-5)


def test_stored_zeros_that_change_the_answer_are_an_error():
    matrix = sparse.csr_matrix(np.where(X > 0, X, 0))
    model = xgb("Regressor").fit(matrix, 5 * (X.a > 0))
    matrix.data[matrix.indptr[np.flatnonzero(X.a > 0)[2]]] = 0
    with pytest.raises(RelateError, match=r"not the model's own prediction.*stores some zeros"):
        Predictor(model, matrix)


# As a file's reader gives it, and as the model was fitted on it: no category is in sorted order.
READ = X.assign(
    size=np.array(["small", "large", "huge"])[THREE],
    code=(TWO * 3 + 7).astype(float),
    grade=np.array(["low", "high"])[LABELS[:, 1]],
)
TYPED = READ.assign(
    size=pd.Categorical(READ["size"], ["small", "large", "huge"]),
    code=pd.Categorical(READ["code"].astype(int), [10, 7]),
    grade=pd.Categorical(READ["grade"], ["low", "high"], ordered=True),
)
TARGET = (THREE == 1) + TWO + LABELS[:, 1]


def save(model, path):
    getattr(model, "booster_", model).save_model(path, **({"format": "json"} if path.stem == "cat" else {}))
    return path.rename(path.with_name("model.bin"))


@pytest.mark.parametrize("kind", ["Regressor", "Classifier"])
@pytest.mark.parametrize(
    ("make", "settings", "file"),
    [
        (lgb, {}, "m.txt"),
        pytest.param(xgb, {"enable_categorical": True}, "m.json", marks=stores_categories),
        pytest.param(xgb, {"enable_categorical": True}, "m.ubj", marks=stores_categories),
        (cat, {"cat_features": ["size", "code", "grade"]}, "m.cbm"),
        (cat, {}, "cat.json"),
    ],
)
def test_a_librarys_own_file_predicts_on_a_table_that_was_read_from_text(
    tmp_path, make, settings, file, kind
):
    typed = X if file == "cat.json" else TYPED
    fitted = make(kind, **settings).fit(typed, TARGET)
    model, conform = open_model_file(save(fitted, tmp_path / file))
    table = conform(READ.iloc[:, ::-1].assign(target=TARGET))
    predictor = Predictor(model, table)
    assert (table["target"] == TARGET).all() and predictor.names == tuple(typed)
    if kind == "Classifier":
        np.testing.assert_allclose(predictor.predict_proba(table), fitted.predict_proba(typed), atol=1e-5)
    else:
        np.testing.assert_allclose(predictor.predict(table), fitted.predict(typed), atol=1e-5)


def test_lightgbm_takes_categories_as_codes_and_from_polars(capfd):
    table = TYPED[["a", "size"]]
    model = lgb("Regressor").fit(table, TARGET)
    codes = table.assign(size=table["size"].cat.codes).to_numpy()
    for shown in (codes, pytest.importorskip("polars").from_pandas(table)):
        np.testing.assert_allclose(Predictor(model, shown).explained(shown), model.predict(table))
    assert "Fatal" not in "".join(capfd.readouterr())


def test_a_variance_is_never_taken_for_the_prediction():
    model = cat("Regressor", loss_function="RMSEWithUncertainty").fit(X, COUNTS)
    np.testing.assert_allclose(Predictor(model, X).explained(X), model.predict(X)[:, 0])


def test_a_report_on_the_margin_scores_the_predictions():
    model = lgb("Regressor", objective="tweedie", max_depth=1, learning_rate=0.5).fit(X, COUNTS)
    settings = {"methods": [SHAP(max_rows=8, max_background=4)], "graph": relate.learn_graph(X, "full")}
    report = relate.report(model, X, COUNTS, scale="margin", **settings)
    assert report.pairs["interaction"].max() < 1e-6
    assert not any("guessing" in caution["headline"] for caution in report._content["warnings"])


def test_an_estimators_file_keeps_its_best_iteration(tmp_path):
    fitted = xgb("Regressor", n_estimators=40, learning_rate=1, early_stopping_rounds=3)
    fitted.fit(X[:200], COUNTS[:200], eval_set=[(X[200:], COUNTS[200:])], verbose=False)
    model, _ = open_model_file(save(fitted, tmp_path / "m.json"))
    assert fitted.best_iteration < 30
    np.testing.assert_allclose(Predictor(model, X).predict(X), fitted.predict(X))


def test_an_estimator_of_xgboost_2_1_which_fails_scikit_learns_checks(tmp_path, monkeypatch):
    fitted = xgb(n_estimators=40, learning_rate=1, early_stopping_rounds=3)
    fitted.fit(X[:200], COUNTS[:200] > 4, eval_set=[(X[200:], COUNTS[200:] > 4)], verbose=False)
    path, expected = save(fitted, tmp_path / "m.json"), fitted.predict_proba(X)

    def no_tags(model):
        raise AttributeError("'super' object has no attribute '__sklearn_tags__'")

    monkeypatch.setattr(xgboost.XGBClassifier, "__sklearn_tags__", no_tags, raising=False)
    assert fitted.best_iteration + 1 < fitted.get_booster().num_boosted_rounds()
    for model in (fitted, open_model_file(path)[0]):
        predictor = Predictor(model, X.iloc[:, ::-1])
        np.testing.assert_allclose(predictor.predict_proba(X), expected, atol=1e-6)


def test_tables_and_files_that_do_not_fit(tmp_path):
    path = save(lgb("Regressor").fit(TYPED.drop(columns="grade"), TARGET), tmp_path / "m.txt")
    _, conform = open_model_file(path)
    with pytest.warns(RelateWarning, match="'size' has 1 cells.*'tiny'"):
        assert conform(READ.assign(size=["tiny", *READ["size"][1:]]))["size"].isna().sum() == 1
    with pytest.raises(RelateError, match=r"'code' holds values.*categories such as 10, 7"):
        conform(READ.assign(code=1))
    with pytest.raises(RelateError, match="lacks 'size'"):
        conform(READ.drop(columns="size"))
    for start in (path.read_bytes()[:900], b'{"learner": {', b"CBM1 and no more"):
        path.write_bytes(start)
        with pytest.raises(RelateError, match="cannot read"):
            open_model_file(path)
    for other in (b"", b"tree,height\n1,2\n", b'{"a": 1}', b"\x80\x04"):
        path.write_bytes(other)
        assert open_model_file(path) is None


@pytest.mark.parametrize("make", [lgb, xgb, cat])
def test_an_unfitted_model_and_rows_that_it_refuses(make):
    with pytest.raises(RelateError, match="not fitted"):
        Predictor(make(), X)
    with pytest.raises(RelateError, match="rows were refused"):
        Predictor(make().fit(X, TWO), X.assign(a="text"))


@pytest.mark.parametrize(
    "labels",
    [[("visits", 1), ("visits", 2), ("spend", 1)], [("a", "x", ""), ("a b", "y", "u"), ("c", "", "")]],
)
@pytest.mark.parametrize("make", [xgb, cat])
def test_column_names_of_several_levels(make, labels):
    table = X.set_axis(pd.MultiIndex.from_tuples(labels), axis=1)
    model = make("Regressor").fit(table, X.c)
    scores = relate.explain(model, table.iloc[:, ::-1], max_rows=300)
    assert scores.details["engine"] == "exact trees" and scores.importance().column[0] == str(labels[2])
    np.testing.assert_allclose(scores.details["outputs"], model.predict(table))


@pytest.mark.parametrize(
    ("settings", "y", "met"),
    [
        ({"classes_count": 5}, THREE, (0, 1, 2)),
        ({"classes_count": 3}, 2 * TWO, (0, 2)),
        ({"class_names": list("zabc")}, np.array(list("abc"))[THREE], tuple("abc")),
        ({"classes_count": 4, "loss_function": "MultiClassOneVsAll"}, THREE + 1, (1, 2, 3)),
    ],
)
def test_a_catboost_class_that_was_in_no_row_is_left_out(settings, y, met):
    model = cat(**{"loss_function": "MultiClass", **settings}).fit(X, y)
    predictor = Predictor(model, X)
    assert predictor.classes == met and "never met" in predictor.notes[0]
    expected = model.predict_proba(X)[:, np.isin(model.classes_, met)]
    np.testing.assert_allclose(predictor.predict_proba(X), expected)
    assert relate.explain(predictor, X[:2], background=X[2:6]).details["engine"] == "exact trees"


@pytest.mark.parametrize(("kind", "y"), [("Regressor", 10 + X.a * X.c), ("Classifier", X.a > 1)])
def test_path_dependent_values_start_from_catboosts_bias(kind, y):
    model = cat(kind, boost_from_average=True).fit(X, y)
    own = model.get_feature_importance(catboost.Pool(X[:5]), type="ShapValues")
    scores = relate.explain(model, X[:5], engine="tree")
    assert abs(model.get_scale_and_bias()[1]) > 1
    np.testing.assert_allclose(np.c_[scores.local.sum(2), scores.base_values], own, atol=1e-6)


def test_catboosts_trees_take_a_boolean_category_as_catboost_does():
    table = X.assign(c=X.c > 0)
    model = cat("Regressor", cat_features=["c"]).fit(table, X.a * table.c)
    exact, general = (
        relate.explain(model, table[:4], background=table[4:12], engine=e) for e in ("auto", "general")
    )
    assert exact.details["engine"] == "exact trees"
    np.testing.assert_allclose(exact.local, general.local, atol=1e-6)
