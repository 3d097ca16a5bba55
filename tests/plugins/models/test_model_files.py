"""A model's file, with the file of the table that it was fitted on, predicts as the fitted model does."""

import joblib
import numpy as np
import pandas as pd
import pytest

import relate
from relate import Predictor, RelateError, RelateWarning
from relate.cli.model_file import open_model
from relate.cli.options import Columns, Reading, Splitting
from relate.cli.roles import read_dataset
from relate.explaining.libraries import open_model_file
from tests.plugins.models.test_boosters import COUNTS, X, cat, lgb, save, stores_categories, xgb

CATEGORIES = {
    "booleans": [False, True],
    "leading zeros": ["01", "02", "1", "003"],
    "padded": [" Private", "State  ", "Self  employed", " "],
    "dates": ["2024-01-02", "03/04/2024", "2024-02-01"],
    "case and gaps": ["Red", "red", "NA", "?"],
    "amounts": ["5%", "10%", "1.50", "1e3"],
    "accents": ["Berlin", "Köln", "München", "Wien"],
}


def fitted_on(library, categories, *, named=True):
    """A model in which each category has an effect of its own; its table; and the target."""
    codes = np.arange(len(X)) % len(categories)
    table, y = (
        pd.DataFrame({"a": X.a.round(2), "kind": [categories[code] for code in codes]}),
        X.a + 3 * codes,
    )
    if library == "catboost":
        table = table if named else table.to_numpy(object)
        return cat("Regressor", cat_features=[1], learning_rate=0.5).fit(table, y), table, y
    table = table.astype({"kind": "category"})
    model = (
        lgb("Regressor", min_data_per_group=5)
        if library == "lightgbm"
        else xgb("Regressor", enable_categorical=True)
    )
    return model.fit(table, y), table, y


def predictions(model_path, data_path):
    saved = open_model(model_path, run_pickled_code=True)
    rows = read_dataset(data_path, "y", Reading(), Columns(), Splitting(), None, saved).X
    return Predictor(saved.model, rows).predict(rows)


def written(table, y, path):
    table = pd.DataFrame(table).assign(y=y).iloc[:, [2, 0, 1]]
    writers = {".csv": table.to_csv, ".parquet": table.to_parquet, ".xlsx": table.to_excel}
    writers[path.suffix](path, index=False)
    return path


@pytest.mark.parametrize("kind", CATEGORIES)
@pytest.mark.parametrize(
    "library", ["catboost", "lightgbm", pytest.param("xgboost", marks=stores_categories)]
)
def test_categories_that_a_reader_would_make_something_else_of(tmp_path, library, kind):
    if (library, kind) == ("xgboost", "booleans"):
        pytest.skip("XGBoost takes no booleans as categories")
    model, table, y = fitted_on(library, CATEGORIES[kind])
    found = predictions(save(model, tmp_path / "m.ubj"), written(table, y, tmp_path / "t.csv"))
    np.testing.assert_allclose(found, model.predict(table), atol=1e-5)


@pytest.mark.parametrize("file", ["t.parquet", "t.xlsx"])
def test_other_files_and_a_pickle(tmp_path, file):
    model, table, y = fitted_on("catboost", ["01", " 1", "x "])
    joblib.dump(model, tmp_path / "model.joblib")
    found = predictions(tmp_path / "model.joblib", written(table, y, tmp_path / file))
    np.testing.assert_allclose(found, model.predict(table))


def test_a_model_with_no_names_takes_the_columns_that_the_target_leaves(tmp_path):
    model, cells, y = fitted_on("catboost", CATEGORIES["leading zeros"], named=False)
    data = written(pd.DataFrame(cells, columns=["a", "kind"]), y, tmp_path / "t.csv")
    np.testing.assert_allclose(predictions(save(model, tmp_path / "m.cbm"), data), model.predict(cells))


@pytest.mark.parametrize("library", ["catboost", "lightgbm"])
@pytest.mark.parametrize(
    ("in_fit", "in_file"),
    [([1, 2, 3], ["01", "02", "03"]), (["a", "b"], [" a", " b"]), ([False, True], ["FALSE", "TRUE"])],
)
def test_a_fit_that_saw_the_file_through_a_reader(tmp_path, library, in_fit, in_file):
    model, table, y = fitted_on(library, in_fit)
    respelt = table.assign(kind=table.kind.map(dict(zip(in_fit, in_file, strict=True))))
    found = predictions(save(model, tmp_path / "m"), written(respelt, y, tmp_path / "t.csv"))
    np.testing.assert_allclose(found, model.predict(table))


def test_catboost_says_when_it_knows_none_of_a_columns_values(tmp_path, recwarn):
    model, table, _ = fitted_on("catboost", ["north", "south", "east"])
    _, conform = open_model_file(save(model, tmp_path / "m.cbm"))
    conform(table)
    unused = cat("Regressor", cat_features=[1], ignored_features=[1]).fit(table, X.a)
    open_model_file(save(unused, tmp_path / "m.cbm"))[1](table)
    assert not recwarn
    with pytest.warns(RelateWarning, match="'kind'.*'NORTH'.*never saw"):
        conform(table.assign(kind=table.kind.str.upper()))


def test_lightgbm_with_a_column_of_codes_beside_one_of_categories(tmp_path):
    _, table, y = fitted_on("lightgbm", ["01", "02"])
    table["a"] = np.arange(len(X)) % 5 + 10
    model = lgb("Regressor", min_data_per_group=5).fit(table, y + table.a % 2, categorical_feature=[0, 1])
    found = predictions(save(model, tmp_path / "m"), written(table, y, tmp_path / "t.csv"))
    np.testing.assert_allclose(found, model.predict(table))


@stores_categories
@pytest.mark.parametrize(
    "categories", [["Москва", "Омск", "Санкт-Петербург"], ["café", "naïve", "🙂"], ["é", "f"]]
)
def test_categories_that_xgboost_garbles(tmp_path, categories):
    model, table, y = fitted_on("xgboost", categories)
    found = predictions(save(model, tmp_path / "m.json"), written(table, y, tmp_path / "t.csv"))
    np.testing.assert_allclose(found, model.predict(table), atol=1e-5)
    exact, general = (
        relate.explain(model, table[:3], background=table[3:9], engine=e) for e in ("auto", "general")
    )
    assert exact.details["engine"] == "exact trees"
    np.testing.assert_allclose(exact.local, general.local, atol=1e-5)


@stores_categories
def test_categories_that_xgboost_lost_are_not_guessed_silently(tmp_path):
    model, table, _ = fitted_on("xgboost", ["Кострома", "Омск", "Тула"])
    opened, conform = open_model_file(save(model, tmp_path / "m.json"))
    with pytest.warns(RelateWarning, match="lost the last 2 categories of 'kind'.*sorted order"):
        np.testing.assert_allclose(opened.predict(conform(table.astype({"kind": str}))), model.predict(table))
    with pytest.raises(RelateError, match="does not show which"):
        conform(table[table.kind != "Омск"].astype({"kind": str}))


@stores_categories
def test_xgboost_stores_the_categories_of_polars_rightly(tmp_path):
    polars = pytest.importorskip("polars")
    _, table, y = fitted_on("xgboost", CATEGORIES["accents"])
    other = polars.from_pandas(table.astype({"kind": str})).cast({"kind": polars.Enum(CATEGORIES["accents"])})
    model = xgb("Regressor", enable_categorical=True).fit(other, y)
    path, data = save(model, tmp_path / "m.json"), written(table, y, tmp_path / "t.csv")
    np.testing.assert_allclose(predictions(path, data), model.predict(other), atol=1e-5)
    np.testing.assert_allclose(Predictor(model, other).predict(other), model.predict(other), atol=1e-5)


def test_a_rankers_file_keeps_its_best_iteration(tmp_path):
    queries, grades = np.arange(len(X)) // 10, COUNTS.clip(0, 5)
    fitted = xgb("Ranker", n_estimators=40, learning_rate=1, early_stopping_rounds=3)
    held_out = {"eval_set": [(X[200:], grades[200:])], "eval_qid": [queries[200:]]}
    fitted.fit(X[:200], grades[:200], qid=queries[:200], verbose=False, **held_out)
    model, _ = open_model_file(save(fitted, tmp_path / "m.json"))
    assert fitted.best_iteration + 1 < fitted.get_booster().num_boosted_rounds()
    np.testing.assert_allclose(Predictor(model, X).predict(X), fitted.predict(X))
    scores = relate.explain(model, X[:3], background=X[3:9])
    np.testing.assert_allclose(scores.details["outputs"], fitted.predict(X[:3]))
    assert scores.details["engine"] == "exact trees"


@pytest.mark.parametrize("name", ["a\\b", "dir\\users", "ends\\", "tab\tbed"])
def test_lightgbm_with_a_name_that_breaks_its_json(tmp_path, name):
    _, table, y = fitted_on("lightgbm", ["x", "y"])
    table = table.assign(kind=table.kind.cat.as_ordered()).rename(columns={"a": name})
    fitted = lgb("Regressor").fit(table, y)
    model, conform = open_model_file(save(fitted, tmp_path / "m.txt"))
    scores = relate.explain(model, conform(table.astype({"kind": str})), max_rows=300)
    assert scores.details["engine"] == "exact trees" and name in scores.names
    np.testing.assert_allclose(scores.details["outputs"], fitted.predict(table))
