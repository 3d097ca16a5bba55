"""What drives it, which pairs are backed, what is redundant, and why this row."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression

import relate
from relate.reporting.analysis.explained_rows import stratified_by_prediction

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")


@pytest.fixture
def saved(tmp_path):
    def save(report):
        report.save(tmp_path / "r.html")
        report.save(tmp_path / "r.json")
        content = json.loads((tmp_path / "r.json").read_text("utf-8"))
        return content | {section["id"] + "_": section for section in content["sections"]}

    return save


@pytest.fixture
def quick(make_graph):
    def make(model, X, y=None, **settings):
        return relate.report(model, X, y, **{"methods": ["shap"], "graph": make_graph(list(X))} | settings)

    return make


def test_importance_and_direction_of_planted_columns(normal_table, quick, saved):
    X = normal_table(["up", "down", "bowl", "left", "right", "idle"], 200)
    X["kind"] = np.resize(["plain", "rich", "poor"], len(X))
    X["flag"] = np.resize([0, 1], len(X))
    terms = {
        "up": lambda x: 5 * x.up,
        "down": lambda x: -np.exp(x.down),
        "bowl": lambda x: x.bowl**2,
        "kind": lambda x: x.kind.map({"plain": 0, "rich": 3, "poor": -3}).astype(float),
        "flag": lambda x: -x.flag,
    }
    report = quick(lambda x: sum(term(x) for term in terms.values()) + x.left * x.right, X)
    columns = report.columns.set_index("column")
    assert columns["direction"].to_dict() == {
        "up": "up",
        "down": "down",
        "flag": "down",
        "kind": "by category",
        "idle": "none",
    } | dict.fromkeys(["bowl", "left", "right"], "mixed")
    assert columns["importance"].is_monotonic_decreasing and columns.loc["idle", "importance"] == 0
    for name, term in terms.items():
        assert columns.loc[name, "importance"] == pytest.approx(
            abs(term(X) - term(X).mean()).mean(), rel=0.25
        )
    drawn = {row["column"]: row for row in saved(report)["drivers_"]["columns"]}
    assert drawn["kind"]["summary"] == "Highest for rich, lowest for poor"
    assert drawn["left"]["curve"]["partner"]["name"] == "right"
    assert np.polyfit(drawn["up"]["curve"]["x"], drawn["up"]["curve"]["y"], 1)[0] == pytest.approx(
        5, rel=0.05
    )


@pytest.mark.parametrize("rare, lowest", [(-40, "rare"), (-0.3, "poor")])
def test_a_rare_value_is_named_as_the_extreme_only_beyond_chance(normal_table, quick, saved, rare, lowest):
    X = normal_table("ab", 200).assign(kind=["rare", *np.resize(["rich", "poor"], 199)])
    X.loc[0, "a"] = 0
    levels = {"rich": 3, "poor": 0, "rare": rare}

    def model(x):
        return x.kind.map(levels).astype(float) + x.a * (x.kind == "rich") + x.b

    drawn = {row["column"]: row for row in saved(quick(model, X))["drivers_"]["columns"]}
    assert drawn["kind"]["summary"] == f"Highest for rich, lowest for {lowest}"


def test_the_highest_category_is_found_and_drawn_however_many_are_commoner(normal_table, quick, saved):
    kinds = np.repeat([f"k{k}" for k in range(20)], [12] * 16 + [2, 2, 2, 2])
    X = normal_table("a", 200).assign(kind=kinds)
    levels = {f"k{k}": k / 20 for k in range(20)} | {"k17": 9, "k18": -9}
    report = quick(lambda x: x.kind.map(levels).astype(float) + x.a / 10, X, train=(X[::7], None))
    [drawn, _] = saved(report)["drivers_"]["columns"]
    assert drawn["summary"] == "Highest for k17, lowest for k18"
    marks = [label for _, label in drawn["curve"]["marks"]]
    assert (marks[0], marks[-1], len(marks)) == ("k18", "k17", 13) and "other" in marks


def test_the_picker_offers_the_worst_mistakes(normal_table, quick, saved):
    X = normal_table("ab", 40)
    y = X.a + 0.01 * X.b + pd.Series({3: 5, 8: -7, 20: 4}).reindex(X.index, fill_value=0)
    rows = saved(quick(lambda x: x.a, X, y, rows=[0], train=(X, y)))["rows_"]["rows"]
    assert [row["label"] for row in rows if "mistake" in row["reason"]] == ["Row 8", "Row 3", "Row 20"]


def test_a_wide_black_box_gets_its_contributions_on_more_rows_than_its_pairs(normal_table, quick, saved):
    X, weights = normal_table([f"c{j}" for j in range(12)], 400), np.arange(12.0)
    content = saved(quick(lambda x: x.to_numpy() @ weights, X, methods=["shap", "ablation"]))
    assert content["drivers_"]["rows"] == 400 > 2 * content["rows_"]["methods"][0]["rows"]
    columns = pd.DataFrame(content["column_table"]).set_index("column").loc[X.columns]
    truth = (X - X.mean()).abs().mean() * weights
    assert (abs(columns["importance"] - truth) <= 2 * columns["importance_stderr"] + 1e-9).all()


def test_the_highest_of_some_rows_is_not_called_the_highest_of_all(normal_table, quick, monkeypatch):
    monkeypatch.setattr("relate.reporting.analysis.explained_rows.POOL_ROWS", 300)
    for rows, words in {300: ", the highest, ", 400: ", the highest of 300 rows, "}.items():
        findings = quick(lambda x: x.a + x.b, normal_table(["a", "b"], rows)).findings
        assert any(words in finding for finding in findings)


def test_any_row_is_explained_and_adds_up(normal_table, quick):
    X = normal_table(["base", "b", "c"], 400).set_axis([f"r{k}" for k in range(400)])
    background = X[:16]

    def model(x):
        return x.base * x.b + 2 * x.c

    report = quick(model, X, train=(background, None))
    for label in X.index[::50]:
        row, steps = X.loc[label], report.row(label)
        assert (steps.name, list(steps.index)) == (label, ["base (report)", "base", "b", "c"])
        assert steps.iloc[0] == pytest.approx(model(background).mean())
        assert steps["c"] == pytest.approx(2 * (row.c - background.c.mean()))
        assert steps.sum() == pytest.approx(model(row))
    wide = quick(model, X)
    assert len({wide.row(label).iloc[0].round(9) for label in X.index[::80]}) == 1
    with pytest.raises(relate.RelateError, match="no row 'r400'"):
        report.row("r400")
    with pytest.raises(relate.RelateError, match="Shapley"):
        quick(model, X, methods=[]).row("r0")
    copy = pickle.loads(pickle.dumps(report))
    pd.testing.assert_frame_equal(copy.columns, report.columns)
    with pytest.raises(relate.RelateError, match="no longer has its model"):
        copy.row("r0")


def test_findings_lead_with_a_backed_pair_and_name_an_accident(normal_table, quick, saved):
    X = normal_table("abcd", 1200)
    y = 3 * X.a + 0.15 * X.a * X.b + np.random.default_rng(1).normal(0, 0.3, len(X))

    def model(x):
        return 3 * x.a + 0.15 * x.a * x.b + x.c * x.d

    report = quick(model, X, y.rename("rentals"), held_out=True, methods=["shap", "ablation"])
    pairs = report.pairs.set_index(["source", "target"])
    assert pairs["backed"].dropna().to_dict() == {("a", "b"): True, ("c", "d"): False}
    assert pairs.index[pairs["interacting"]].tolist() == [("c", "d")]
    content = saved(report)
    said = [finding["headline"] for finding in content["findings"] if finding["section"] == "effects"]
    assert said == [
        "The data back a joint effect of a with b, but in the model it is not clearly large.",
        "The data do not back c with d.",
    ]
    assert "1,200 rows" in content["effects_"]["backing"]
    assert [plot["backed"] for plot in content["effects_"]["plots"]] == [False, True]
    assert f"off by about {abs(model(X) - y).mean():.2f} rentals" in content["findings"][0]["headline"]
    assert quick(model, X).pairs["backed"].isna().all()


def test_rows_in_which_a_column_never_changes_back_none_of_its_pairs(normal_table, quick, saved):
    X = normal_table("ab", 600).assign(year=np.repeat([0, 1], 300))

    def model(x):
        return x.year * (3 + np.sign(np.sin(9 * x.a))) + x.a * x.b

    y = model(X) + np.random.default_rng(1).normal(0, 0.3, len(X))
    report = quick(model, X[300:], y[300:], held_out=True, train=(X[:300], None))
    assert report.pairs.set_index(["source", "target"])["backed"].dropna().to_dict() == {("a", "b"): True}
    content = saved(report)
    assert content["drivers_"]["columns"][0]["summary"] == "Raises it in nearly all of these rows"
    assert "No pair with 'year' was tested: such a column is constant in these rows" in json.dumps(content)


def test_a_tree_ensembles_pairs_are_tested_on_more_rows_than_it_explains(normal_table, quick, saved):
    X = normal_table("abc", 3200)
    y = X.a * X.b + X.c + np.random.default_rng(1).normal(size=len(X))
    model = HistGradientBoostingRegressor(max_iter=20, max_depth=4).fit(X[:1000], y[:1000])
    report = quick(model, X[1000:], y[1000:], held_out=True)
    assert "2,200 rows" in saved(report)["effects_"]["backing"]
    assert report.pairs.query("backed")[["source", "target"]].to_numpy().tolist() == [["a", "b"]]


def test_a_column_that_is_mostly_zero_keeps_the_turn_in_its_curve(normal_table, quick):
    X = normal_table("ab", 200).assign(gain=np.where(np.arange(200) < 150, 0, np.arange(200) - 149.0))
    report = quick(lambda x: x.a + np.select([x.gain > 20, x.gain > 0], [3, -3]), X)
    assert report.columns.set_index("column").loc["gain", "direction"] == "mixed"


def test_a_classifiers_findings_speak_of_chances(normal_table, quick):
    X = normal_table("abc", 200)
    y = pd.Series(np.where(X.a + X.b / 2 + X.c.sample(frac=1, random_state=0).to_numpy() > 0, "yes", "no"))
    model = LogisticRegression().fit(X, y)
    said = " ".join(quick(model, X, y.rename("churn")).findings)
    assert f"right for {model.score(X, y):.0%}" in said and "chance that churn is yes" in said
    assert not re.search("nats|logit|log-odds|R²|AUC", said)


def test_correlation_is_pandas_on_the_rows_that_have_both_cells(normal_table, quick):
    X = normal_table("abc", 60).assign(b=lambda x: (1e9 + x.a + x.b).mask(x.c > 0.5), same=1.0)
    X = X.assign(two=np.where(X.a > 0, "yes", "no"), three=np.resize(list("uvw"), 60))
    expected = X.assign(two=X.two == "yes", three=np.nan).corr()
    pairs = quick(lambda x: x.a, X, methods=[]).pairs
    np.testing.assert_allclose(
        pairs["correlation"],
        [expected.loc[pair] for pair in zip(pairs.source, pairs.target, strict=True)],
        1e-5,
    )


def test_a_plugin_named_like_a_new_column_keeps_its_name(normal_table, quick):
    class Mine(relate.Explainer):
        name = "correlation"

        def explain(self, model, data):
            return relate.EdgeScores(model.names, np.full((2, 2), 3), method="m", quantity="dependence")

    X = normal_table("ab", 30)
    [pair] = quick(lambda x: x.a, X, methods=[Mine()]).pairs.to_dict("records")
    assert (pair["correlation"], pair["correlation (report)"]) == (6, pytest.approx(X.a.corr(X.b)))


def test_the_first_rows_span_the_outputs_whatever_the_seed(normal_table):
    X = normal_table("ab", 1000)
    model = relate.Predictor(lambda x: x.a, X)
    orders = [stratified_by_prediction(model, X, np.random.default_rng(seed)) for seed in range(40)]
    assert all(sorted(order.index) == list(X.index) for order in orders)
    means = np.array([order.iloc[:32].mean() for order in orders])
    assert means.mean() == pytest.approx(X.a.mean(), abs=0.03) and means.std() < 32**-0.5 / 2


def test_redundancy_is_named_with_no_model_and_twins_are_counted_together(normal_table, quick, saved):
    X = normal_table(["a", "b", "c", "x", "e", "free"], 400)
    X = X.assign(total=X.a + X.b + X.c, twin=X.x + 0.15 * X.e).drop(columns="e")
    graph = relate.learn_graph(X, "screen", random_state=0)
    report = relate.report(None, X, graph=graph)
    content = saved(report)
    summed, twins = content["redundancy_"]["groups"]
    assert summed == {"columns": ["a", "b", "c", "total"], "sentences": ["total is the sum of a, b and c."]}
    assert re.fullmatch(r"(x|twin) is 9[78]% predictable, mostly from (x|twin)\.", twins["sentences"][0])
    assert report.findings[0] == "total is the sum of a, b and c. In all, 6 columns form 2 redundant groups."
    columns = report.columns.set_index("column")
    assert columns["importance"].isna().all() and columns["group"].isna().sum() == 1
    assert columns.loc["free", "predictability"] < 0.05 and "drivers_" not in content

    few = X[:32]
    leading = quick(lambda t: t.x + t.twin + 1.5 * t.free, X, graph=graph, train=(few, None))
    ranked = saved(leading)["drivers_"]
    assert ranked["columns"][0]["column"] == "free"
    [said] = [finding for finding in leading.findings if "split their credit" in finding]
    assert "for free" in said and "at number 2" in said
    group, both = ranked["groups"][0], X.x + X.twin - (few.x + few.twin).mean()
    assert (set(group["columns"]), group["rank"]) == ({"x", "twin"}, 1)
    assert group["importance"] == pytest.approx(both.abs().mean(), rel=0.1)


def test_a_report_with_no_model_refuses_what_needs_one(normal_table, make_graph):
    X = normal_table("ab", 30)
    with pytest.raises(relate.RelateError, match="no model takes no 'y'"):
        relate.report(None, X, X.a)
    with pytest.raises(relate.RelateError, match="without a model"):
        relate.report(None, X, graph=make_graph(["a", "b"])).row(0)


def key_paths(value, path=""):
    """Every key of the JSON file, with each section under its id."""
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{path}/{item['id']}" if path == "/sections" else path)
    elif isinstance(value, dict) and not path.endswith(("/settings", "/versions")):
        for key, item in value.items():
            yield f"{path}/{key}"
            yield from key_paths(item, f"{path}/{key}")


@pytest.mark.parametrize("release", ["64cd2b8", "77b10d1"])
def test_released_keys_and_columns_are_still_there(release, normal_table, make_graph, tmp_path):
    """Each file was written by this same report, at that release."""
    X, graph = normal_table("abc", 60), make_graph(list("abc"), {("a", "c"): (0.3, 0.01, 0)})
    report = relate.report(lambda x: x.a * x.b, X, X.c, graph=graph, methods=["shap", "graph"])
    report.save(tmp_path / "r.json")
    content = json.loads((tmp_path / "r.json").read_text("utf-8"))
    released = json.loads((Path(__file__).parents[2] / "released" / "report" / f"{release}.json").read_text())
    assert set(released["keys"]) - set(key_paths(content)) == set()
    assert set(released["pairs"]) <= set(report.pairs) and content["columns"] == ["a", "b", "c"]
    assert set(released.get("columns", [])) <= set(report.columns)
