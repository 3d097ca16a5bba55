"""RowExplainer: its values, the rows that it is served, and its use by threads and workers."""

import copy
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import relate
from relate import RelateError, RowExplainer
from relate_plugins.explainers.trees import lookup

lightgbm = pytest.importorskip("lightgbm")
xgboost = pytest.importorskip("xgboost")
catboost = pytest.importorskip("catboost")


def loans(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "debt": rng.normal(size=rows),
            "age": rng.integers(18, 80, rows),
            "home": pd.Categorical(rng.choice(["own", "rent", "other"], rows)),
            "income": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
        }
    )
    y = X.debt * (X.home == "rent") + X.age / 30 - X.income.fillna(1) + X.debt
    return X, y


def boosted(X, y):
    return lightgbm.LGBMRegressor(n_estimators=12, min_child_samples=5, verbose=-1, n_jobs=1).fit(X, y)


def one_hot(final, **settings):
    encoder = OneHotEncoder(sparse_output=False, **settings)
    return make_pipeline(make_column_transformer((encoder, ["home"]), remainder="passthrough"), final)


X, y = loans()
MODELS = {
    "lightgbm": lambda: boosted(X, y),
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=6, enable_categorical=True, n_jobs=1).fit(X, y),
    "catboost": lambda: catboost.CatBoostRegressor(
        8, cat_features=["home"], one_hot_max_size=5, verbose=0, thread_count=1, allow_writing_files=False
    ).fit(X, y),
    "pipeline": lambda: one_hot(RandomForestRegressor(4, random_state=0)).fit(X, y),
}


@pytest.fixture(scope="module")
def served():
    models = {name: fit() for name, fit in MODELS.items()}
    return {name: (model, RowExplainer(model, X[:60])) for name, model in models.items()}


def by_definition(predict, row, background):
    """Shapley values as the mean, over all orders, of what each column adds as it takes the row's cell."""
    values = dict.fromkeys(background.columns, 0.0)
    for order in permutations(background.columns):
        mixed, before = background.copy(), predict(background).mean()
        for name in order:
            mixed[name] = row[name].repeat(len(mixed)).set_axis(mixed.index)
            after = predict(mixed).mean()
            values[name] += (after - before) / math.factorial(len(order))
            before = after
    return list(values.values())


def assert_adds_up(explainer, rows, outputs):
    np.testing.assert_allclose(
        explainer.contributions(rows).sum(axis=1) + explainer.base_value, outputs, atol=1e-5
    )


def test_contributions_are_the_shapley_values_of_the_definition(served):
    model, explainer = served["lightgbm"]
    row = X.iloc[[200]]
    np.testing.assert_allclose(
        explainer.contributions(row).loc[200], by_definition(model.predict, row, X[:60])
    )


@pytest.mark.parametrize("name", MODELS)
def test_values_equal_those_of_explain_and_add_up_to_the_models_output(served, name):
    model, explainer = served[name]
    expected = relate.explain(model, X[100:], background=X[:60], interactions=False).contributions()
    pd.testing.assert_frame_equal(
        explainer.contributions(X[100:]), expected, rtol=0, atol=1e-12, check_names=False
    )
    assert_adds_up(explainer, X[100:], model.predict(X[100:]))


@pytest.mark.parametrize(
    "limits",
    [{}, {"MOST_TABLE_VALUES": 3000}, {"MOST_TABLE_VALUES": 0, "MOST_BLOCK_SETS": 5000}, {"MOST_KINDS": 0}],
)
def test_deep_trees_give_the_same_values_with_all_some_or_no_tables(limits, monkeypatch):
    for name, limit in limits.items():
        monkeypatch.setattr(lookup, name, limit)
    wide = np.random.default_rng(1).normal(size=(400, 20))
    model = RandomForestRegressor(2, max_features=1, random_state=0).fit(wide, wide.sum(1))
    settings = {"column_groups": {"pair": [3, 7]}, "max_background": 30}
    expected = relate.explain(model, wide[:80], background=wide[80:], interactions=False, **settings)
    explainer = RowExplainer(model, wide[80:], **settings)
    np.testing.assert_allclose(explainer.contributions(wide[:80]), expected.contributions(), atol=1e-12)
    assert explainer.notes == ["The background is 30 of 320 rows, drawn at random."]


def test_a_row_gets_the_same_values_alone_among_thousands_and_in_any_form(served):
    explainer = served["lightgbm"][1]
    among_many = explainer.contributions(pd.concat([X] * 15)).iloc[-300:]
    pd.testing.assert_frame_equal(among_many, explainer.contributions(X), check_exact=True)
    for row in (X.iloc[[7]], X.iloc[7], X.iloc[7].to_dict(), X.iloc[[7], ::-1].assign(extra="ignored")):
        np.testing.assert_array_equal(explainer.contributions(row), among_many.iloc[[7]])
    assert explainer.contributions(X[:0]).shape == (0, 4)
    assert explainer.reasons(X[:0]).shape == (0, 5)


@pytest.mark.parametrize("rows", [1, 40])
def test_a_column_that_never_varies_in_the_background_gets_its_own_contribution(served, rows):
    model = served["pipeline"][0]
    background = X[X.home == "own"][:rows].assign(age=40)
    explainer, row = RowExplainer(model, background), X[(X.home == "rent") & (X.age > 70)][:1]
    found = explainer.contributions(pd.concat([background[:1], row])).iloc[1]
    np.testing.assert_allclose(found, by_definition(model.predict, row, background), atol=1e-9)


def test_among_many_classes_each_row_has_its_own_unless_one_is_named():
    numbers, grades = X.drop(columns="home"), pd.qcut(y, 3, ["a", "b", "c"]).astype(str)
    model = HistGradientBoostingClassifier(max_iter=4).fit(numbers, grades)
    logits = model.decision_function(numbers)
    logits -= logits.mean(1, keepdims=True)
    explainer = RowExplainer(model, numbers[:50])
    bases = explainer.base_value[model.predict(numbers)].to_numpy()
    np.testing.assert_allclose(explainer.contributions(numbers).sum(axis=1) + bases, logits.max(1))
    assert_adds_up(RowExplainer(model, numbers[:50], output="b"), numbers, logits[:, 1])


def test_reasons_are_the_columns_that_raise_the_output_most(served):
    explainer, rows = served["lightgbm"][1], X[:40].set_axis([f"loan {n}" for n in range(40)])
    expected = [
        [label, rank, column, rows.loc[label, column], contribution]
        for label, values in explainer.contributions(rows).iterrows()
        for rank, (column, contribution) in enumerate(values[values > 0].nlargest(2).items(), 1)
    ]
    expected = pd.DataFrame(expected, columns=["row", "rank", "column", "value", "contribution"])
    assert set(expected.groupby("row").size()) == {1, 2}
    pd.testing.assert_frame_equal(explainer.reasons(rows, top=2), expected)
    with pytest.raises(RelateError, match="top must be a whole number from 1"):
        explainer.reasons(rows, top=0)


def test_a_groups_reason_shows_all_its_cells(served):
    explainer = RowExplainer(served["lightgbm"][0], X[:60], column_groups={"money": ["debt", "income"]})
    reasons = explainer.reasons({"debt": 2.0, "age": 20, "home": "own", "income": -2.0}, top=1)
    assert reasons[["column", "value"]].values.tolist() == [["money", {"debt": 2.0, "income": -2.0}]]


ODD_CELLS = [
    ("home", "boat"),
    ("home", None),
    ("debt", None),
    ("debt", np.inf),
    ("debt", 1e39),
    ("age", 30.5),
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("column", "cell"), ODD_CELLS)
@pytest.mark.parametrize("name", MODELS)
def test_an_odd_cell_gets_the_models_own_output_or_an_error_that_names_it(served, name, column, cell):
    model, explainer = served[name]
    records = [X.iloc[0].to_dict(), X.iloc[1].to_dict() | {column: cell}, X.iloc[2].to_dict()]
    rows = pd.DataFrame(records)
    if (name, cell) == (
        "xgboost",
        "boat",
    ):  # it refuses some new categories, and takes others for a known one
        with pytest.raises(RelateError, match=r"'home'.*categories that XGBoost never saw"):
            explainer.contributions(rows)
        return
    try:
        outputs = model.predict(rows.astype({"home": "category"}))
    except Exception:
        with pytest.raises(
            RelateError, match=f"Column '{column}' holds .* in row 1, which the model does not take"
        ):
            explainer.contributions(rows)
    else:
        assert_adds_up(explainer, rows, outputs)
        assert_adds_up(explainer, records[1], outputs[1])


def test_a_gap_that_the_model_refuses_is_refused_though_its_trees_could_value_it():
    numbers = X[["debt", "age"]]
    explainer = RowExplainer(GradientBoostingRegressor(n_estimators=3).fit(numbers, y), numbers)
    with pytest.raises(RelateError, match="Column 'age' holds nan in row 0"):
        explainer.contributions({"debt": 1.0, "age": pd.NA})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows.drop(columns="age"), "lacks 'age'"),
        (
            lambda rows: rows.assign(age=["31", "old"]),
            r"Column 'age' holds 'old' \(str\), where .* holds numbers",
        ),
        (lambda rows: rows.assign(age=pd.Timestamp("2024-01-01")), "Column 'age' holds Timestamp"),
        (
            lambda rows: rows.assign(home=rows.home.cat.codes),
            r"Column 'home' holds \d \(int\), where .* holds text",
        ),
        (lambda rows: rows.assign(debt=[[1], [2]]), r"Column 'debt' holds \[1\] \(list\)"),
    ],
)
def test_a_missing_column_or_a_wrong_type_is_named(served, change, message):
    with pytest.raises(RelateError, match=message):
        served["lightgbm"][1].contributions(change(X[:2]))


@pytest.mark.parametrize("name", MODELS)
def test_other_types_for_the_same_cells_change_nothing(served, name):
    explainer = served[name][1]
    reordered = X.home.cat.reorder_categories(["rent", "own", "other"]).cat.add_categories("unused")
    for rows in (
        X.convert_dtypes(),
        X.astype(object),
        X.assign(home=reordered, age=X.age.astype("category")),
    ):
        pd.testing.assert_frame_equal(explainer.contributions(rows), explainer.contributions(X))


def test_threads_share_one_and_a_pickle_gives_the_same_values(served):
    explainer = served["lightgbm"][1]
    expected, revived = explainer.contributions(X[:48]), pickle.loads(pickle.dumps(explainer))
    with ThreadPoolExecutor(8) as pool:
        found = pd.concat(pool.map(revived.contributions, [X[at : at + 2] for at in range(0, 48, 2)]))
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


def test_without_a_seed_every_copy_still_draws_the_same_background(served):
    explainer = RowExplainer(served["lightgbm"][0], X, max_background=5, random_state=None)
    assert copy.copy(explainer).base_value == explainer.base_value


@pytest.mark.parametrize("columns", [3, 14])
def test_a_black_box_gets_the_values_of_explain_whatever_rows_come_with_a_row(columns):
    def function(rows):
        return np.tanh(rows.sum(1)) + rows[:, 0]

    table = np.random.default_rng(2).normal(size=(50, columns))
    rows, background = table[:6], table[6:]
    explainer = RowExplainer(function, background)
    expected = relate.explain(function, rows, background=background, interactions=False, max_rows=200)
    np.testing.assert_allclose(explainer.contributions(rows), expected.contributions(), atol=1e-12)
    np.testing.assert_allclose(explainer.contributions(rows[4:5]), expected.contributions()[4:5], atol=1e-12)
    assert_adds_up(explainer, rows, function(rows))
    assert any("estimates" in note for note in explainer.notes) == (columns == 14)


def test_a_black_box_names_the_category_that_its_encoder_refuses():
    model = one_hot(RandomForestClassifier(2, random_state=0)).fit(X, y > 1)
    explainer = RowExplainer(model, X[:20])
    assert "scale='probability'" in explainer.notes[0]
    with pytest.raises(RelateError, match="Column 'home' holds 'boat' in row 1"):
        explainer.contributions(X[:2].assign(home=["own", "boat"]))


class Slopes(relate.Explainer):
    """A plugin's engine: each column's distance from its mean, times 2."""

    name = "slopes"

    def explain(self, model, data):
        raise NotImplementedError

    def prepare(self, model, background):
        class Engine:
            players = {name: [name] for name in model.names}  # noqa: RUF012
            base_values, calls_model, notes = model.outputs(background).mean(0), False, ()

            def contributions(self, rows, output):
                return 2 * (rows - background.mean()).to_numpy()

        return Engine()


def test_a_plugin_offers_an_engine_which_is_held_to_the_model_on_unfamiliar_rows():
    background = pd.DataFrame({"a": [0, 2], "b": [1, 5]})
    explainer = RowExplainer(lambda rows: 2 * (rows.a + rows.b.round()), background, method=Slopes())
    assert explainer.contributions({"a": 4.5, "b": 1}).values.tolist() == [[7, -4]]
    with pytest.raises(RelateError, match=r"cells of 'b' are unlike the background's.*do not add up"):
        explainer.contributions({"a": 4, "b": 1.25})
    with pytest.raises(RelateError, match="'ablation' cannot be prepared"):
        RowExplainer(lambda rows: rows.a, background, method="ablation")
