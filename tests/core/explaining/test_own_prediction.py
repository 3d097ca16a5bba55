"""The rule for all models, the user's own container, and the hook for a library."""

import datetime
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import relate
import relate_plugins.models
from relate import ModelCalls, Predictor, RelateError
from relate.interfaces import registry

X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=list("abc"))


class Stranger:
    def score(self, rows):
        return rows["a"].to_numpy()

    def chance(self, rows):
        return 1 / (1 + np.exp(-self.score(rows)))


@pytest.fixture
def offer(monkeypatch):
    """An empty registry, and a function that adds to it a library whose calls are as given."""
    own = relate.Registry(installed=False)
    monkeypatch.setattr(registry, "default_registry", lambda: own)

    def add(calls, name="strange"):
        members = {"package": Stranger.__module__.partition(".")[0], "calls": lambda self, m, rows: calls(m)}
        own.register(type(name, (relate.ModelLibrary,), members))

    return add


def test_a_callable_needs_no_plugin_and_a_stranger_does(offer):
    np.testing.assert_allclose(Predictor(lambda rows: rows.a, X).explained(X), X.a)
    with pytest.raises(RelateError, match="not a model that an installed plugin can call"):
        Predictor(Stranger(), X)
    offer(lambda model: ModelCalls(model.score, "chance", "logits", ["no", "yes"]))
    assert Predictor(Stranger(), X).output == "log-odds of class 'yes'"
    offer(lambda model: ModelCalls(model.score, "score"), "rival")
    with pytest.raises(RelateError, match="'rival', 'strange' all claim"):
        Predictor(Stranger(), X)


@pytest.mark.parametrize(
    "calls",
    [
        lambda m: ModelCalls(lambda rows: 1.02 * m.score(rows), "chance", "logits"),
        lambda m: ModelCalls(lambda rows: 1e9 + m.score(rows), lambda rows: 1e9 + 1.01 * m.score(rows)),
        lambda m: ModelCalls(m.chance, "chance", link="log", margin=m.score, inverse_link=np.exp),
        lambda m: ModelCalls(lambda rows: rows.to_numpy(), "score"),
        lambda m: ModelCalls(m.score, lambda rows: m.score(rows) * np.nan),
    ],
)
def test_a_plugin_that_misreads_a_model_gives_an_error_and_no_result(offer, calls):
    offer(calls)
    with pytest.raises(RelateError, match="not the model's own prediction"):
        Predictor(Stranger(), X)


def test_a_wrapper_that_changes_the_answer_is_found_out():
    class Clipping(Pipeline):
        def predict(self, rows):
            return super().predict(rows).clip(0)

    with pytest.raises(RelateError, match="it gives 0 where relate has -"):
        Predictor(Clipping([("linear", LinearRegression())]).fit(X, X.a), X)


@pytest.mark.parametrize("rows", [1, 2, 40])
def test_a_random_model_is_no_mismatch(rows):
    rng = np.random.default_rng(0)
    for _ in range(20):
        assert Predictor(lambda x: x[:, 0] + rng.normal(size=len(x)), X[:rows].to_numpy()).scale == "raw"


def test_a_callable_gets_polars_rows_with_their_types():
    pl = pytest.importorskip("polars")
    table = pl.DataFrame(
        {
            "a": [1.0, float("nan"), 3.0, 4.0],
            "count": pl.Series([1, None, 2, 5], dtype=pl.Int16),
            "size": pl.Series(["s", "l", "s", None], dtype=pl.Enum(["s", "l"])),
            "word": pl.Series(["x", "y", "y", "x"], dtype=pl.Categorical),
            "flag": [True, None, False, True],
            "day": [datetime.date(2020, 1, day) for day in (1, 2, 3, 4)],
        }
    )

    def function(rows):
        assert rows.schema == table.schema
        return rows["a"].fill_nan(7) * rows["count"].fill_null(-1) + rows["day"].dt.day()

    outputs = function(table).to_numpy()
    np.testing.assert_allclose(relate.explain(function, table).local.sum((1, 2)), outputs - outputs.mean())


def test_a_pipeline_gets_the_frames_that_it_takes():
    pl = pytest.importorskip("polars")
    table = pl.from_pandas(X)
    product = FunctionTransformer(lambda rows: rows.select(pl.col("a") * pl.col("b")))
    for_pandas = make_column_transformer((StandardScaler(), make_column_selector("a|b")))
    for step, fitted_on in ((product, table), (for_pandas, X)):
        model = make_pipeline(step, LinearRegression()).fit(fitted_on, X.a * X.b)
        shown = table.select("c", "b", "a")
        np.testing.assert_allclose(Predictor(model, shown).explained(shown), model.predict(fitted_on))
    np.testing.assert_allclose(Predictor(lambda rows: rows.iloc[:, 0], table).explained(table), X.a)


def test_a_callable_gets_an_arrow_table():
    table = pa.table(X)
    np.testing.assert_allclose(Predictor(lambda rows: rows.column("b"), table).explained(table), X.b)


def test_a_callable_gets_tensors_of_the_users_device_and_type():
    class Elsewhere(torch.Tensor):
        device = torch.device("meta")

    seen = set()

    def function(rows):
        seen.add((rows.device.type, rows.dtype))
        return np.zeros(len(rows))

    relate.explain(function, torch.ones(4, 2, dtype=torch.bfloat16).as_subclass(Elsewhere))
    assert seen == {("meta", torch.bfloat16)}


def test_the_plugins_load_without_the_optional_libraries(monkeypatch):
    monkeypatch.setattr(relate_plugins, "models", relate_plugins.models)  # importing it again rebinds this
    for name in [name for name in sys.modules if name.startswith("relate_plugins.models")]:
        monkeypatch.delitem(sys.modules, name)
    for name in ("lightgbm", "xgboost", "catboost", "polars", "statsmodels", "interpret"):
        monkeypatch.setitem(sys.modules, name, None)
    assert {"lightgbm", "xgboost", "catboost"} <= set(relate.Registry().providers("model"))
