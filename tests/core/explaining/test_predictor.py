from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from torch import nn

import relate
from relate import Predictor, RelateError

X = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 3)), columns=["a", "b b", "年龄"])
BINARY = np.where(X.a + X["b b"] > 0, "yes", "no")
THREE = np.digitize(X.a, [-0.5, 0.5])


def centred(logits):
    return logits - logits.mean(1, keepdims=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", [LogisticRegression(), GaussianNB(), MLPClassifier((4,), max_iter=5)])
def test_classifiers_are_on_log_odds_even_where_probabilities_round(model):
    predictor = Predictor(model.fit(X, BINARY), X)
    np.testing.assert_allclose(predictor.explained(X), logit(model.predict_proba(X)[:, 1]), atol=1e-6)
    np.testing.assert_allclose(predictor.replace(output="no").explained(X), -predictor.explained(X))
    np.testing.assert_allclose(predictor.predict_proba(X), model.predict_proba(X))
    assert predictor.output == "log-odds of class 'yes'" and (predictor.predict(X) == model.predict(X)).all()
    assert np.abs(predictor.explained(X * 1e4)).max() > 100 and not predictor.notes
    predictor = Predictor(model.fit(X, THREE), X)
    np.testing.assert_allclose(predictor.outputs(X), centred(np.log(model.predict_proba(X))), atol=1e-6)
    assert (predictor.chosen(X) == model.predict(X)).all()


def test_clipped_probabilities_are_noted():
    forest = RandomForestClassifier(5, random_state=0).fit(X, BINARY)
    assert "raised to 0.001" in relate.explain(forest, X[:5]).notes[-1]
    assert not any("raised" in note for note in relate.explain(forest, X[:5], scale="probability").notes)


def test_a_classifier_without_probabilities_gives_its_decision_function():
    model = LinearSVC().fit(X, BINARY)
    predictor = Predictor(model, X)
    np.testing.assert_allclose(predictor.explained(X), model.decision_function(X))
    assert predictor.output.startswith("decision function") and not predictor.has_probabilities


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("y", [THREE > 0, THREE], ids=["binary", "three"])
def test_boosted_trees_give_raw_margins(library, named, y):
    module, table = pytest.importorskip(library), X if named else X.to_numpy()
    if library == "lightgbm":
        model = module.LGBMClassifier(n_estimators=4, verbose=-1, n_jobs=1).fit(table, y)
        booster, margins = model.booster_, model.booster_.predict(table, raw_score=True)
    else:
        model = module.XGBClassifier(n_estimators=4, n_jobs=1).fit(table, y)
        booster, margins = model.get_booster(), model.predict(table, output_margin=True)
    expected = margins if margins.ndim == 1 else centred(margins).max(1)
    shown = X.iloc[:, ::-1].assign(extra=1) if named else X
    for form in (model, booster):
        predictor = Predictor(form, shown)
        assert predictor.names == tuple(X.columns) and predictor.classifies
        np.testing.assert_allclose(predictor.explained(shown), expected, atol=1e-6)


def test_a_pipeline_has_one_player_for_each_of_the_users_columns():
    table = X.assign(kind=np.array(["p", "q", "r"])[THREE])
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(encode, LinearRegression()).fit(table, X["b b"] + 2 * (THREE == 1))
    effects = relate.explain(model, table[:4], background=table).main_effects()
    assert list(effects) == list(table)
    np.testing.assert_allclose(effects["kind"], 2 * ((THREE[:4] == 1) - (THREE == 1).mean()), atol=1e-8)


@pytest.mark.parametrize("step", [StandardScaler(), PCA()])
def test_a_pipeline_that_ends_in_our_model(step):
    ours = relate.RelateClassifier(structure="full", max_steps=2, random_state=0)
    model = make_pipeline(step, ours).fit(X, BINARY)
    predictor = Predictor(model, X)
    assert (predictor.graph is None) if isinstance(step, PCA) else predictor.graph.names == tuple(X.columns)
    margins = model.decision_function(X[:4])
    np.testing.assert_allclose(
        relate.explain(model, X[:4]).local.sum((1, 2)), margins - margins.mean(), atol=1e-5
    )


@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray, lambda table: pd.DataFrame(table.to_numpy())])
def test_a_column_that_our_model_left_out_is_no_player(form):
    table = form(X.assign(constant=1.0).iloc[:, [0, 3, 1, 2]])
    with pytest.warns(relate.RelateWarning):
        model = relate.RelateRegressor(structure="full", max_steps=2, random_state=0).fit(table, 100 + X.a)
    scores, values = relate.explain(model, table[:4]), model.predict(table[:4])
    assert scores.names == tuple(model.graph_.names) and len(scores.names) == 3
    np.testing.assert_allclose(scores.local.sum((1, 2)), values - values.mean(), atol=1e-4)


@pytest.mark.parametrize("method", ["shap", "ablation", "nid"])
def test_a_module_runs_in_eval_mode_and_is_left_as_it_was(method):
    module = nn.Sequential(
        nn.Linear(3, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 3)
    ).double()
    module[2].eval()
    before = {name: value.clone() for name, value in module.state_dict().items()}
    first, second = (relate.explain(module, X[:9], method) for _ in range(2))
    pd.testing.assert_frame_equal(first.matrix(), second.matrix())
    assert [part.training for part in module.modules()] == [True, True, True, False, True, True]
    assert all(torch.equal(value, before[name]) for name, value in module.state_dict().items())
    assert first.output == "centred logit of each row's predicted class"


@pytest.mark.parametrize(
    ("outputs", "squash"), [(1, nn.Sigmoid()), (3, nn.Softmax(1)), (3, nn.LogSoftmax(1))]
)
def test_a_linear_module_that_ends_in_probabilities_does_not_interact(outputs, squash):
    assert relate.explain(nn.Sequential(nn.Linear(3, outputs), squash), X[:9]).pairs()["score"].max() < 1e-5


@pytest.mark.parametrize(
    "table",
    [
        X.astype("float32"),
        X.to_numpy().astype(int),
        torch.tensor(X.to_numpy()),
        pd.DataFrame(X.to_numpy(), columns=[5, 6, 7]),
        X.assign(
            day=pd.date_range("2020", periods=90, tz="UTC"),
            count=pd.array([1, None] * 45, dtype="Int64"),
            word=pd.Series(["x", "y"] * 45, dtype=object),
        ),
    ],
)
def test_a_callable_gets_the_type_that_it_was_shown_and_cannot_spoil_it(table):
    def function(rows):
        assert type(rows) is type(table)
        if isinstance(rows, pd.DataFrame):
            assert rows.dtypes.equals(table.dtypes)
            rows.iloc[:, 0] *= 2
            return rows.iloc[:, 0] * rows.iloc[:, 1]
        assert rows.dtype == table.dtype
        rows[:, 0] *= 2
        return rows[:, 0] * rows[:, 1]

    x = np.array(
        table.iloc[:8, :2] if isinstance(table, pd.DataFrame) else table[:8, :2].tolist(), dtype=float
    )
    product = 2 * x.prod(1)
    totals = relate.explain(function, table[:8]).local.sum((1, 2))
    np.testing.assert_allclose(totals, product - product.mean(), atol=1e-5)


def test_each_vector_is_one_player():
    table = np.random.default_rng(0).normal(size=(5, 3, 4))
    scores = relate.explain(lambda x: (x[:, 0] * x[:, 2]).sum(1), table, background=np.zeros((1, 3, 4)))
    np.testing.assert_allclose(scores.local_pairs()["x0", "x2"], (table[:, 0] * table[:, 2]).sum(1))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (lambda rows: rows.a * np.nan, {}, "NaN or infinity"),
        (lambda rows: rows.a.sum(), {}, r"shape \[\] for 32 rows"),
        (lambda rows: rows.to_numpy().T, {}, r"shape \[3, 32\]"),
        (lambda rows: ["yes"] * len(rows), {}, "not an array of numbers"),
        (lambda rows: rows.a, {"scale": "probability"}, "needs class probabilities"),
        (lambda rows: rows.a, {"scale": "logit"}, "must be one of"),
        (LogisticRegression().fit(X, BINARY), {"output": "maybe"}, "'no', 'yes'"),
        (LogisticRegression().fit(X.assign(more=1), BINARY), {}, "lacks 'more'"),
        (LogisticRegression().fit(np.eye(2), [0, 1]), {}, "takes 2 columns"),
        (LogisticRegression(), {}, "not fitted"),
        (relate.RelateClassifier(), {}, "not fitted"),
        (LogisticRegression, {}, "is a class"),
        ("model.relate", {}, "not a model"),
    ],
)
def test_bad_models_and_choices(model, settings, message):
    with pytest.raises(RelateError, match=message):
        relate.explain(model, X, **settings)


def test_a_third_party_explainer_takes_the_common_settings():
    @dataclass(frozen=True)
    class Covariance(relate.Explainer):
        factor: float

        def explain(self, model, data):
            values = self.factor * data.cov()
            return relate.EdgeScores(
                model.names, values, method="cov", quantity="dependence", output=model.output
            )

    model = LogisticRegression().fit(X, BINARY)
    scores = relate.explain(model, X, Covariance(1), factor=2, output="no", progress=False, random_state=3)
    pd.testing.assert_frame_equal(scores.matrix(), 2 * X.cov())
    assert scores.output == "log-odds of class 'no'"
