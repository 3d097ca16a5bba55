import json
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import relate
from relate.interfaces import registry
from relate.reporting.analysis import measuring
from relate.reporting.wording.formats import fixed
from relate.stats.orderings import auc_by_row
from relate_plugins.explainers.shapley.explainer import SHAP
from relate_plugins.structures.dgap import DGAP

NEARLY_AS_GOOD = "A linear model does better, by under 2% of its gain over guessing."


def product(x):
    return x.a * x.b + x.c


@pytest.fixture
def X(normal_table):
    return normal_table("abc").set_axis([f"r{k}" for k in range(300)])


@pytest.fixture
def content(tmp_path, make_graph):
    """Make a report, also as a page, and give its saved content with the sections by id."""

    def make(model, X, y=None, **settings):
        defaults = {"methods": ["shap"], "graph": make_graph(list("abc"))}
        report = relate.report(model, X, y, **defaults | settings)
        report.save(tmp_path / "report.html")
        report.save(tmp_path / "report.json")
        saved = json.loads((tmp_path / "report.json").read_text("utf-8"))
        page = (tmp_path / "report.html").read_text("utf-8")
        return saved | {section["id"] + "_": section for section in saved["sections"]} | {"page": page}

    return make


def test_the_score_is_held_out_only_when_told(X, content):
    y = product(X) + np.random.default_rng(1).normal(0, 0.3, len(X))
    found = content(product, X, y)
    assert found["model_"]["scores"][0]["scores"]["r2"] == pytest.approx(r2_score(y, product(X)))
    assert (
        "held-out" not in json.dumps(found["findings"][:1] + found["facts"])
        and "cross-validated" in found["page"]
    )
    assert found["warnings"] == []

    found = content(product, X[200:], y[200:], held_out=True, train=(X[:200], y[:200]))
    _, linear, guess = (row["scores"]["r2"] for row in found["model_"]["scores"])
    assert "100 held-out rows" in found["findings"][0]["headline"]
    assert linear == pytest.approx(LinearRegression().fit(X[:200], y[:200]).score(X[200:], y[200:]), abs=0.03)
    assert guess == pytest.approx(r2_score(y[200:], np.full(100, y[:200].mean())))


@pytest.mark.parametrize("kind", [LinearRegression, LogisticRegression, LinearSVC])
@pytest.mark.parametrize(("signal", "warning"), [(0, "guessing"), (2, "a linear model")])
def test_the_warning_names_the_baseline(kind, signal, warning, X, content):
    """A lead of two errors is luck in about one run of twenty, so one run of four may have no warning."""
    said = []
    for seed in range(2, 6):
        y = signal * X["a"] + np.random.default_rng(seed).normal(size=len(X))
        y = y if kind is LinearRegression else np.where(y > 0, "yes", "no")
        bent = make_pipeline(FunctionTransformer(lambda rows: rows + 0.02 * rows**3), kind())
        found = content(bent.fit(X[:150], y[:150]), X[150:], y[150:], train=(X[:150], y[:150]), methods=[])
        said += [caution["headline"] for caution in found["warnings"]]
    expected = [f"The model is {how} than {warning}." for how in ("not clearly better", "worse")]
    expected += [NEARLY_AS_GOOD] * bool(signal)
    assert sum(headline in expected for headline in said) >= 3 and len(said) <= 4


@pytest.mark.parametrize(
    ("bend", "headline"),
    [(0.05, NEARLY_AS_GOOD), (0.2, "The model is worse than a linear model.")],
)
def test_a_gap_of_no_account_is_not_called_worse(bend, headline, X, content):
    """With no noise any gap is clear. A bend b costs about 3 b² of the variance."""
    [warning] = content(lambda x: x.a + bend * x.a**2, X, X["a"].rename("y"), methods=[])["warnings"][-1:]
    assert warning["headline"] == headline


def test_a_linear_model_is_not_told_that_a_linear_one_would_do(X, content):
    y = 2 * X["a"] + X["b"] + np.random.default_rng(0).normal(size=len(X))
    train = X[:150], y[:150] > 0
    assert content(LogisticRegression().fit(*train), X[150:], y[150:] > 0, train=train)["warnings"] == []
    [warning] = content(lambda x: x.a, X[150:], y[150:], train=(X[:150], y[:150]))["warnings"]
    assert warning["headline"] == "The model is linear, but worse than the linear baseline."


def test_a_function_that_gives_log_odds_is_scored_by_auc(X, content):
    y = product(X) + np.random.default_rng(0).normal(size=len(X)) > 0
    assert content(product, X, y)["model_"]["scores"][0]["scores"] == {
        "auc": pytest.approx(roc_auc_score(y, product(X)))
    }


def test_the_error_of_the_auc_is_the_bootstraps():
    rng = np.random.default_rng(0)
    y = (rng.random(300) < 0.2).astype(int)
    score = y + rng.normal(size=300)
    by_row = auc_by_row(y, np.column_stack([-score, score]), np.ones(300))
    resampled = [roc_auc_score(y[at], score[at]) for at in rng.integers(300, size=(200, 300))]
    assert by_row.mean() == pytest.approx(roc_auc_score(y, score))
    assert by_row.std() / 300**0.5 == pytest.approx(np.std(resampled), rel=0.15)


@pytest.mark.parametrize("rows", [None, ["r250", "r3"]])
def test_each_row_shows_its_own_values_and_edges(rows, X, content):
    background = X[:32]
    found = content(product, X, product(X), rows=rows, train=(background, product(background)))
    shown = found["rows_"]["rows"]
    if rows:
        assert [row["label"] for row in shown[:2]] == ["Row r250", "Row r3"]
    for row in shown:
        cells = X.loc[row["label"].removeprefix("Row ")]
        np.testing.assert_allclose(np.array(row["values"], dtype=float), cells, rtol=1e-4)
        second_difference = ((cells.a - background.a) * (cells.b - background.b)).mean()
        assert row["edges"][0] == [{"source": "a", "target": "b", "value": pytest.approx(second_difference)}]
        assert sum(row["contributions"]) == pytest.approx(
            product(cells) - product(background).mean(), abs=1e-6
        )
    unusual = X.loc[found["rows_"]["departures"][0]["row"]]
    for named in found["rows_"]["departures"]:
        assert shown[named["place"]]["label"] == f"Row {named['row']}"
    assert abs(unusual.a * unusual.b) > 2


def test_an_effect_plot_is_the_models_mean_output(X, content):
    X = X.assign(b=np.where(X["b"] > 0, "up", "down"))
    plot = content(lambda x: x.a * (x.b == "up") + 5, X)["effects_"]["plots"][0]
    assert (plot["along"]["name"], plot["lines"]["labels"]) == ("a", ["down", "up"])
    np.testing.assert_allclose(plot["values"], 5 + np.outer([0, 1], plot["along"]["positions"]), rtol=1e-6)


def test_third_party_explainers_appear_and_failures_stop_nothing(X, content, monkeypatch):
    class Verdict(relate.Explainer):
        """Multiplies the columns."""

        name = "verdict"

        def explain(self, model, data):
            values = data.to_numpy()
            return relate.EdgeScores(
                model.names, values[:, None] * values[..., None], method="v", quantity="edge use"
            )

    class Broken(relate.Explainer):
        def explain(self, model, data):
            raise KeyError("<oops>")

    class Picky(Broken):
        def why_not(self, model):
            return "It needs an image."

    own = relate.Registry(installed=False)
    for plugin in (Verdict, Broken, Picky, SHAP):
        own.register(plugin)
    for module in (registry, measuring):
        monkeypatch.setattr(module, "default_registry", lambda: own)
    found = content(product, X, methods=None)
    assert found["methods_"]["left_out"] == [
        {"name": "Broken", "reason": "it failed with KeyError: '<oops>'"},
        {"name": "Picky", "reason": "It needs an image."},
    ]
    assert "Multiplies the columns." in found["page"] and "<oops>" not in found["page"]
    assert pd.DataFrame(**found["pairs"]).loc[0, "verdict"] == "interacting"
    assert "verdict (method)" in found["pairs"]["columns"]
    row = found["rows_"]["rows"][0]
    cells, edge = X.loc[row["label"].removeprefix("Row ")], row["edges"][1][0]
    assert edge["value"] == pytest.approx(2 * cells[edge["source"]] * cells[edge["target"]])


def test_a_report_repeats_and_leaves_the_model_alone(X, content):
    y = pd.cut(product(X), [-99, -0.5, 0.5, 99], labels=["low", "mid", "high"]).astype(str)
    model = GradientBoostingClassifier(n_estimators=10, random_state=0).fit(X, y)
    before = pickle.dumps(model)
    first = content(model, X, y)
    assert first == content(model, X, y) and pickle.dumps(model) == before
    assert first["pairs"] == content(model, X, y, random_state=1)["pairs"]  # trees are exact
    assert content(product, X)["pairs"] != content(product, X, random_state=1)["pairs"]
    assert "class 'mid'" in content(model, X, y, output="mid")["output"]


def test_our_own_model_with_messy_columns_and_a_graph_for_each_class(X, content):
    y = np.where(product(X) > 0, "yes", "no")
    X = X.assign(
        b=np.where(X["b"] > 0, "up", "down"),
        c=X["c"].mask(X["c"] > 1),
        day=pd.date_range("2020-01-01", periods=len(X)),
        constant=1,
    )
    structure = DGAP(per_class=True, target_node=True, required=[("a", "b"), ("a", "c")])
    with pytest.warns(relate.RelateWarning):
        model = relate.RelateClassifier(structure, max_steps=60, random_state=0).fit(X, y)
    methods = ["graph", "shap", "ablation", "attention", "edge-attribution"]
    found = content(model, X[:60], y[:60], graph=None, methods=methods, notices=["Mind the gap."])
    assert found["methods_"]["left_out"] == [] and len(found["methods_"]["faithfulness"]) == 5
    assert [graph["label"] for graph in found["classes_"]["graphs"]] == ["no", "yes"]
    assert found["notices"][:2] == ["Mind the gap.", *model.notices_[:1]]
    assert found["about_"]["settings"]["Structure"].startswith("dgap: DGAP(")
    deleted = model.with_graph(np.zeros((4, 4))).decision_function(X[:60])
    assert found["model_"]["graph_use"][1]["scores"]["auc"] == pytest.approx(roc_auc_score(y[:60], deleted))


def test_a_graph_that_cannot_be_learned_leaves_the_pairs_untested(X, content):
    found = content(product, X[:4], product(X[:4]), graph=None)
    assert found["verdicts"]["untested"] == 3 and "none could be learned" in found["notices"][0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rows": [3]}, "no row '3'"),
        ({"rows": [True] * 3}, "not a mask"),
        ({"y": [1, 2]}, "one value for each"),
        ({"y": [np.nan] + [1.0] * 299}, "missing in 1 rows"),
        ({"train": np.zeros((5, 3))}, "the pair"),
        ({"methods": ["lime"]}, "no explainer named 'lime'"),
        ({"graph": np.eye(3)}, "must be a relate.Graph"),
        ({"random_state": -1}, "random_state"),
    ],
)
def test_bad_input(settings, message, X):
    with pytest.raises(relate.RelateError, match=message):
        relate.report(product, X, **settings)


def test_no_other_kind_of_file_is_written(X, make_graph, tmp_path):
    report = relate.report(product, X, methods=[], graph=make_graph(list("abc")))
    with pytest.raises(relate.RelateError, match=r"\.html, \.json or \.csv"):
        report.save(tmp_path / "report.pdf")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("dtype", ["category", "str", "boolean", "Int64", "datetime64[s]"])
def test_every_kind_of_column_is_drawn_and_keeps_its_type(dtype, X, content):
    high = X["b"] > 0
    column = high if dtype == "boolean" else high.astype(int) * 86_400
    X = X.assign(b=column.astype(dtype).mask(X["c"] > 1.5))
    mark = X["b"][high].dropna().iloc[0]

    def model(rows):
        assert rows["b"].dtype == X["b"].dtype
        return rows["a"] * rows["b"].isin([mark])

    plot = content(model, X, model(X))["effects_"]["plots"][0]
    np.testing.assert_allclose(plot["values"], np.outer([0, 1], plot["along"]["positions"]), atol=1e-6)


def test_a_module_over_vectors_is_reported_without_effect_plots(content, make_graph):
    class Dot(torch.nn.Module):
        def forward(self, vectors):
            return (vectors[:, 0] * vectors[:, 2]).sum(1)

    X = torch.randn(60, 3, 8, generator=torch.Generator().manual_seed(0))
    found = content(Dot(), X, Dot()(X), rows=[7], graph=make_graph(["x0", "x1", "x2"]))
    assert found["pairs"]["data"][0][:3] == ["x0", "x2", "interacting"]
    assert "has no axis" in found["effects_"]["notes"][0]
    assert found["rows_"]["rows"][0]["values"] == ["a vector of 8"] * 3


def test_a_figure_that_rounds_to_zero_has_no_sign():
    assert [fixed(value) for value in (-0.0004, -0.0006, 0.25)] == ["0.000", "−0.001", "0.250"]


def test_a_classifiers_pair_plot_says_that_it_averages_log_odds(X, make_graph, tmp_path):
    y = product(X) + X["a"] > 0
    model = GradientBoostingClassifier(n_estimators=10, random_state=0).fit(X, y)
    for scale, warned in [("log-odds", True), ("probability", False)]:
        report = relate.report(model, X[:40], scale=scale, methods=["shap"], graph=make_graph(list("abc")))
        report.save(tmp_path / "report.html")
        assert ("averaged on log-odds" in (tmp_path / "report.html").read_text("utf-8")) == warned
        assert ("averaged on log-odds" in report.plot("pair", "a", "b").get_title("left")) == warned


def test_a_method_that_is_left_out_is_named_once(X, content):
    assert (
        "<b>attention</b>: needs a relate model" in content(product, X, methods=["shap", "attention"])["page"]
    )
