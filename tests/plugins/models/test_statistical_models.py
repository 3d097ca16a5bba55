"""statsmodels and InterpretML, against their own coefficients and predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import relate
from relate import Predictor, RelateError
from relate.interfaces import registry

sm, smf, glassbox = map(
    pytest.importorskip, ["statsmodels.api", "statsmodels.formula.api", "interpret.glassbox"]
)
pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(200, 3)), columns=list("abc"))
DATA = X.assign(
    two=(rng.random(200) < expit(X.a + X.b)).astype(int),
    three=5 * np.digitize(X.a + X.b + rng.normal(size=200), [-0.5, 0.5]),
    count=rng.poisson(np.exp(1 + 0.4 * X.a + 0.4 * X.b) * rng.gamma(5, 0.2, 200)) + 1,
    share=expit(X.a + X.b + rng.normal(size=200)),
)
BINOMIAL, LINKS = sm.families.Binomial, sm.families.links


def largest_pair(model, **settings):
    return relate.explain(model, X[:6], background=X[-4:], **settings).pairs()["score"].max()


@pytest.mark.parametrize(
    "model",
    [
        smf.logit("two ~ a + b + c", DATA),
        smf.glm("two ~ a + b + c", DATA, family=BINOMIAL()),
        smf.gee("two ~ a + b + c", np.arange(200) // 4, DATA, family=BINOMIAL()),
        sm.Logit(DATA.two, sm.add_constant(X)),
        sm.Logit(DATA.two, sm.add_constant(X.to_numpy())),
    ],
)
def test_a_logistic_regression_is_explained_on_its_linear_predictor(model):
    results = model.fit()
    predictor = Predictor(results, X)
    expected = sm.add_constant(X).to_numpy() @ np.asarray(results.params)
    np.testing.assert_allclose(predictor.explained(X), expected)
    assert predictor.output == "log-odds of class 1" and largest_pair(predictor) < 1e-9


@pytest.mark.parametrize("classes", [("no", "yes"), (False, True)])
@pytest.mark.parametrize("link", [LINKS.Logit(), LINKS.CLogLog()])
def test_a_formula_models_the_first_of_two_named_classes(classes, link):
    data = DATA.assign(named=np.array(classes)[DATA.two])
    results = smf.glm("named ~ a + b", data, family=BINOMIAL(link)).fit()
    predictor = Predictor(results, X)
    chances = predictor.predict_proba(X)[:, 1] if predictor.classifies else predictor.explained(X)
    np.testing.assert_allclose(chances, 1 - results.predict(X))
    assert predictor.output.endswith(f"class {classes[1]!r}") and np.corrcoef(chances, DATA.two)[0, 1] > 0.3


@pytest.mark.parametrize(
    ("model", "link"),
    [
        (smf.poisson("count ~ a + b", DATA), "log"),
        (smf.negativebinomial("count ~ a + b", DATA), "log"),
        (smf.probit("two ~ a + b", DATA), "probit"),
        (smf.glm("share ~ a + b", DATA, family=BINOMIAL()), "logit"),
        (smf.glm("count ~ a + b", DATA, family=sm.families.Gamma()), "inversepower"),
    ],
)
def test_a_link_is_named_and_can_be_left_off(model, link):
    results = model.fit()
    plain = Predictor(results, X)
    margin = plain.replace(scale="margin")
    np.testing.assert_allclose(plain.explained(X), results.predict(X))
    np.testing.assert_allclose(
        margin.explained(X), results.params.iloc[0] + X[["a", "b"]] @ results.params[1:3]
    )
    assert f"{link} link" in plain.notes[0] and largest_pair(margin) < 1e-9 < largest_pair(plain)


def test_more_classes_and_ordered_ones():
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    results = smf.mnlogit("three ~ a + b", DATA).fit()
    predictor = Predictor(results, X)
    np.testing.assert_allclose(predictor.predict_proba(X), results.predict(X))
    assert predictor.classes == (0, 5, 10) and largest_pair(predictor) < 1e-9
    named = sm.MNLogit(DATA.three.map({0: "low", 5: "mid", 10: "top"}), X).fit()
    assert Predictor(named, X).classes == ("low", "mid", "top")
    ordered = OrderedModel(DATA.three, X).fit(method="bfgs", disp=False)
    np.testing.assert_allclose(Predictor(ordered, X).explained(X), X @ ordered.params[:3])


@pytest.mark.parametrize("kind", [sm.OLS, sm.NegativeBinomial, sm.RLM])
def test_columns_are_matched_by_name_with_or_without_the_constant(kind):
    design = sm.add_constant(X, prepend=False)
    results = kind(DATA["count"], design).fit()
    expected = results.predict(design)
    for table in (DATA.iloc[:, ::-1], design.iloc[:, ::-1], X.to_numpy(), design.to_numpy()):
        np.testing.assert_allclose(Predictor(results, table).explained(table), expected)
    with pytest.raises(RelateError, match="lacks 'b'"):
        Predictor(results, X.drop(columns="b"))
    results.remove_data()
    for table in (X, design):
        np.testing.assert_allclose(Predictor(results, table).explained(table), expected)


def test_a_formulas_players_are_the_columns_that_it_names():
    data = DATA.assign(
        **{"a b": X.a**2, "log": 1, "abs": 2, "region": np.array(["a", "b", "c"])[DATA.three // 5]}
    )
    results = smf.ols("count ~ Q('a b') * C(region) + np.log(np.abs(c))", data).fit()
    predictor = Predictor(results, data)
    assert predictor.names == ("c", "a b", "region") and not predictor.notes
    np.testing.assert_allclose(predictor.explained(data), results.fittedvalues)


def test_what_a_prediction_leaves_out_is_said_and_an_unfitted_model_is_refused():
    model = smf.poisson("count ~ a", DATA, exposure=np.full(200, 2.0))
    assert "exposure" in Predictor(model.fit(), X).notes[0]
    mixed = smf.mixedlm("count ~ a", DATA, groups=DATA.three).fit()
    assert "fixed effects alone" in Predictor(mixed, X).notes[0]
    with pytest.raises(RelateError, match="results that its fit returns"):
        Predictor(model, X)


def test_a_users_own_plugin_for_the_package_takes_the_defaults_place(monkeypatch):
    class Doubled(relate.ModelLibrary):
        package = "statsmodels"

        def calls(self, model, rows):
            return relate.ModelCalls(
                lambda rows: 2 * model.predict(rows), lambda rows: 2 * model.predict(rows)
            )

    plugins = relate.Registry()
    plugins.register(Doubled)
    monkeypatch.setattr(registry, "default_registry", lambda: plugins)
    results = smf.ols("count ~ a", DATA).fit()
    np.testing.assert_allclose(Predictor(results, X).explained(X), 2 * results.fittedvalues)


def machine(kind, **settings):
    quick = {"interactions": 0, "outer_bags": 1, "max_rounds": 20, "max_bins": 16, "n_jobs": 1}
    return getattr(glassbox, f"ExplainableBoosting{kind}")(**quick, **settings)


@pytest.mark.parametrize("objective", ["poisson_deviance", "gamma_deviance", "rmse_log"])
def test_a_boosting_machines_terms_add_up_before_its_link(objective):
    model = machine("Regressor", objective=objective).fit(X, DATA["count"])
    plain = Predictor(model, DATA.iloc[:, ::-1])
    margin = plain.replace(scale="margin")
    np.testing.assert_allclose(margin.explained(X), model.intercept_ + model.eval_terms(X).sum(1))
    assert plain.names == tuple(X) and "log link" in plain.notes[0] and largest_pair(margin) < 1e-9


@pytest.mark.parametrize("target", ["two", "three"])
def test_a_boosting_machine_that_was_fitted_on_an_array_takes_any_names(target):
    model = machine("Classifier").fit(X.to_numpy(), DATA[target])
    predictor = Predictor(model, X)
    np.testing.assert_allclose(predictor.predict_proba(X), model.predict_proba(X.to_numpy()))
    assert predictor.names == tuple(X) and largest_pair(predictor) < 1e-9
    with pytest.raises(RelateError, match="not fitted"):
        Predictor(machine("Classifier"), X)
