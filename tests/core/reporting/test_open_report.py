"""A report knows no method by name: plugins drive its verdicts and add to its page."""

import dataclasses
import importlib
import json
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from markupsafe import Markup
from sklearn.tree import DecisionTreeRegressor

import relate
from relate.interfaces.registry import default_registry
from relate.runtime import interrupts
from relate.training import run
from relate_plugins import DGAP, NID, SHAP, Fixed

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")
SCREENED = "abcdefghijklmnopqrstu"  # so many columns that shap measures only a shortlist
PLANTED = {("a", "b"): "dependent", ("c", "d"): "interacting"}


def model(x):
    return x.a + x.b + x.c * x.d


@pytest.fixture
def X(normal_table):
    return normal_table("abcd").assign(b=lambda x: x.a + x.b)


@pytest.fixture
def registry():
    yield default_registry()
    default_registry.cache_clear()


@pytest.fixture
def example(registry, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "tutorials" / "example_plugin")
    registry.add_hooks(importlib.import_module("relate_example"), "relate-example")


@pytest.fixture
def saved(tmp_path):
    def save(report):
        for name in ("r.json", "r.html"):
            report.save(tmp_path / name)
        content = json.loads((tmp_path / "r.json").read_text("utf-8"))
        return content, (tmp_path / "r.html").read_text("utf-8").partition("<script")[0]

    return save


def verdicts(report):
    found = report.pairs.set_index(["source", "target"])["verdict"]
    return found[found != "neither"].to_dict()


def renamed(plugin):
    return type("Renamed", (plugin,), {"name": f"my-{plugin.name[::-1]}"})


def assert_same_evidence(first, second):
    evidence = [report.pairs.loc[:, :"note"].drop(columns="measured_by") for report in (first, second)]
    pd.testing.assert_frame_equal(*evidence)
    assert "untested" not in set(evidence[0]["verdict"])


@pytest.mark.parametrize("columns", ["abcd", SCREENED], ids=["narrow", "screened"])
def test_renaming_the_explainers_changes_no_verdict(columns, registry, normal_table, make_graph):
    X, graph = normal_table(columns, 60), make_graph(list(columns), {("a", "b"): (0.3, 0.01, 0)})
    quick_nid = dataclass(frozen=True)(type("Quick", (NID,), {"__annotations__": {"steps": int}, "steps": 5}))
    plugins = [registry.get("explainer", name) for name in registry.providers("explainer")]
    plugins = [quick_nid if plugin is NID else plugin for plugin in plugins]
    first = relate.report(model, X, graph=graph, methods=plugins)
    second = relate.report(model, X, graph=graph, methods=list(map(renamed, plugins)))
    assert_same_evidence(first, second)
    assert verdicts(second) == PLANTED
    np.testing.assert_array_equal(first.pairs.iloc[:, -4:], second.pairs.iloc[:, -4:])


@pytest.mark.parametrize("name", sorted(default_registry().providers("structure")))
def test_renaming_a_structure_changes_no_verdict(name, registry, X):
    X, plugin, reports = X[:100], registry.get("structure", name), []
    quick = {"steps": 60} if "steps" in plugin().get_params() else {}
    for structure in (plugin(**quick), renamed(plugin)(**quick)):
        graph = relate.RelateRegressor(structure, max_steps=10, random_state=0).fit(X, model(X)).graph_
        reports.append(relate.report(model, X, graph=graph, methods=["ablation"]))
    assert_same_evidence(*reports)


def test_the_example_plugin_alone_gives_verdicts_and_a_section(example, X, saved):
    report = relate.report(model, X, graph=relate.learn_graph(X, "correlation"), methods=["swap"])
    assert verdicts(report) == PLANTED and set(report.pairs["measured_by"]) == {"swap"}
    content, page = saved(report)
    assert content["sections"][-2]["blocks"][1]["rows"] == [
        ["a", 1, 0],
        ["b", 1, 0],
        ["c", 0, 1],
        ["d", 0, 1],
    ]
    assert "<h2>Each column’s partners</h2>" in page
    assert report.pairs["dependence"].notna().sum() == 1  # the core measures any structure's edges


def test_a_graph_without_figures_gives_verdicts_by_its_kept_edges(example, X, saved):
    graph = dataclasses.replace(relate.learn_graph(X, "correlation"), _effects={})
    report = relate.report(model, X, graph=graph, methods=["swap"])
    content, page = saved(report)
    assert verdicts(report) == PLANTED
    assert "has no dependence figures" in content["notices"][0] and content["rule"]["dependence"] is None
    assert "The graph links a with b." in page and "nats" not in page


def test_a_models_own_graph_is_used_if_it_tested_a_pair(example, X, saved):
    for structure, said in (("correlation", "(correlation) is the source"), ("full", "one was learned")):
        fitted = relate.RelateRegressor(structure, max_steps=5, random_state=0).fit(X, model(X))
        report = relate.report(fitted, X, methods=[])
        assert said in saved(report)[1] and report.pairs["kept"].sum() == 1


@pytest.mark.parametrize("edges", [(), (("a", "c"),)])
def test_a_fixed_graph_is_taken_at_its_word(edges, X):
    graph = relate.learn_graph(X, Fixed(edges))
    # Where its edges are measured, the figures decide.
    assert verdicts(relate.report(model, X, graph=graph, methods=["ablation"])) == {("c", "d"): "interacting"}
    report = relate.report(model, X, graph=dataclasses.replace(graph, _effects={}), methods=["ablation"])
    assert verdicts(report) == {("c", "d"): "interacting", **dict.fromkeys(edges, "dependent")}
    assert report.pairs["task_use"].isna().all()
    assert ("no dependence figures" in repr(report)) == bool(edges)


def test_only_declared_effect_sizes_drive_verdicts(X, make_graph):
    class Undeclared(relate.Explainer):
        name = "shap"

        def explain(self, model, data):
            values, errors = np.full((4, 4), 0.5), np.full((4, 4), 9.0)
            errors[0, 1] = 0
            return relate.EdgeScores(
                model.names, values, method="shap", quantity="interaction", stderr=errors
            )

    class Declared(Undeclared):
        capabilities = relate.Capabilities(quantity="interaction", effect_sizes=True)

    tree, graph = DecisionTreeRegressor(max_depth=3).fit(X, model(X)), make_graph(list(X))
    pairs = relate.report(tree, X, graph=graph, methods=[Undeclared(), SHAP(engine="tree")]).pairs
    assert set(pairs["verdict"]) == {"untested"} and {"shap", "shap (path-dependent)"} < set(pairs)
    assert verdicts(relate.report(tree, X, graph=graph, methods=[Declared()])) == {("a", "b"): "interacting"}


class Rough(relate.Explainer):
    name = "a-rough-one"
    capabilities = relate.Capabilities(quantity="interaction", effect_sizes=True)

    def explain(self, model, data):
        ones = 1 - np.eye(len(model.names))
        return relate.EdgeScores(model.names, ones, method=self.name, quantity="interaction")


@pytest.mark.parametrize(
    ("columns", "name"), [("abcd", "a-rough-one"), (SCREENED, "a-rough-one"), ("abcd", "shap")]
)
def test_installing_an_explainer_changes_no_verdict(columns, name, registry, normal_table, make_graph):
    X, graph = normal_table(columns, 60), make_graph(list(columns), {("a", "b"): (0.3, 0.01, 0)})
    del registry._offers["explainer"]["nid"]  # it is slow, and gives no verdict
    before = relate.report(model, X, graph=graph)
    plugin = type("Installed", (Rough,), {"name": name})
    registry.add_hooks(SimpleNamespace(relate_explainers=relate.hookimpl(lambda: [plugin])), "another")
    after = relate.report(model, X, graph=graph)
    pd.testing.assert_frame_equal(after.pairs[before.pairs.columns], before.pairs)
    assert name in after.pairs


@pytest.mark.parametrize(
    ("columns", "methods", "measured_by"),
    [
        ("abcd", [Rough, "shap"], {"a-rough-one"}),
        ("abcd", ["shap", Rough], {"shap"}),
        ("abcd", ["ablation", Rough], {"ablation"}),
        (SCREENED, ["ablation", "shap", Rough], {"shap", "ablation"}),  # shap takes the shortlist
    ],
)
def test_the_order_of_the_methods_is_their_rank(columns, methods, measured_by, normal_table, make_graph):
    report = relate.report(model, normal_table(columns, 60), graph=make_graph(list(columns)), methods=methods)
    assert set(report.pairs["measured_by"]) == measured_by


def test_a_section_is_escaped_and_a_failing_one_stops_nothing(registry, X, make_graph, saved):
    @registry.register
    class Loud(relate.Section):
        title = Markup("<u>title")

        def content(self, model, data, pairs):
            return [Markup("<u>text"), pd.DataFrame({"<u>column": [Markup("<u>cell"), None] * 600})]

    @registry.register
    class Broken(relate.Section):
        def content(self, model, data, pairs):
            pairs["verdict"] = "spoilt"
            yield "So far, so good."
            raise KeyError("<u>oops")

    @registry.register
    class Silent(relate.Section):
        def content(self, model, data, pairs):
            return None

    report = relate.report(model, X, graph=make_graph(list(X)), methods=[])
    content, page = saved(report)
    assert [section["id"] for section in content["sections"][-3:]] == ["methods", "plugin-Loud", "about"]
    assert content["notices"] == ["The section 'Broken' is left out: it failed with KeyError: '<u>oops'"]
    assert "<u>" not in page and all(
        f"&lt;u&gt;{part}" in page for part in ("title", "text", "column", "cell")
    )
    assert "first 1,000 of 1,200 rows" in page and set(report.pairs["verdict"]) == {"untested"}


def test_ctrl_c_in_a_fit_inside_a_report_is_passed_on(X, make_graph, monkeypatch):
    calls, backward, now = [], torch.Tensor.backward, time.monotonic

    def interrupt_once(*arguments, **settings):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return backward(*arguments, **settings)

    monkeypatch.setattr(torch.Tensor, "backward", interrupt_once)
    monkeypatch.setattr(time, "monotonic", lambda: now() + 60)  # not soon after another test's Ctrl-C
    with pytest.raises(KeyboardInterrupt):
        relate.report(model, X, methods=[], graph=make_graph(list(X)), compare=[DGAP(screen=False)])


def test_ctrl_c_in_a_reports_own_graph_is_passed_on(X, monkeypatch):
    def interrupt_measuring(network, rows, *arguments, **settings):
        if rows is not None:
            raise KeyboardInterrupt
        return describe(network, rows, *arguments, **settings)

    describe = run.describe_graph
    monkeypatch.setattr(run, "describe_graph", interrupt_measuring)
    monkeypatch.setattr(interrupts, "_last_kept", -np.inf)
    with pytest.raises(KeyboardInterrupt):
        relate.report(model, X, methods=[])
    with pytest.warns(relate.RelateWarning, match="Unfinished"):  # by itself, the same fit keeps its work
        relate.learn_graph(X)


def test_a_row_and_its_background_are_encoded_once(X, monkeypatch):
    fitted = relate.RelateRegressor("full", max_steps=5, random_state=0).fit(X, model(X))
    sizes, features = [], type(fitted.encoding_).features
    monkeypatch.setattr(
        type(fitted.encoding_), "features", lambda self, rows: sizes.append(len(rows)) or features(self, rows)
    )
    relate.explain(fitted, X[50:51], "shap", background=X[:16])
    assert sizes == [1, 16]

    rows, predictor = X[:5].copy(), relate.Predictor(fitted, X)
    predictor.features(rows).zero_()
    np.testing.assert_allclose(predictor.predict(rows), fitted.predict(rows), atol=1e-5)
    rows["a"] += 1
    np.testing.assert_allclose(predictor.predict(rows), fitted.predict(rows), atol=1e-5)
