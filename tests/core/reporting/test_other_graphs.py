import json
import sys

import numpy as np
import pandas as pd
import pytest

import relate
from relate.cli import main
from relate.cli.plugins import parse_plugin, parse_structures
from relate_plugins import GES, PC, Fixed, GraphicalLasso

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")


@pytest.fixture(scope="module")
def table():
    a, b, c, d, e = np.random.default_rng(0).standard_normal((5, 300))
    return pd.DataFrame({"a": a, "b": a + b + c, "c": c, "d": d, "e": d + e, "y": a * d})


def test_each_graph_is_a_column_and_a_figure(table, tmp_path, make_graph):
    class Broken(relate.Structure):
        def build(self, schema):
            raise KeyError("oops")

    X = table.drop(columns="y").assign(d=table.d.mask(table.index < 3))
    compare = ["glasso", PC(0.001), Broken(), GraphicalLasso(0.99), "lds"]
    report = relate.report(lambda t: t.a * t.c, X, methods=[], graph=make_graph(list(X)), compare=compare)
    pairs = report.pairs.set_index(["source", "target"])
    assert set(pairs.index[pairs["pc"] == 1]) == {("a", "b"), ("b", "c"), ("d", "e")}
    direct = relate.learn_graph(X, "glasso").probabilities()
    assert pairs["glasso"].to_dict() == {pair: direct.loc[pair] for pair in pairs.index}
    assert not pairs["glasso (2)"].any()

    report.save(tmp_path / "report.json")
    text = (tmp_path / "report.json").read_text()
    others = next(s for s in json.loads(text)["sections"] if s["id"] == "graph")["others"]
    drawn = {(edge["source"], edge["target"], edge["arrow"]) for edge in others[1]["edges"]}
    assert drawn == {("a", "b", True), ("c", "b", True), ("d", "e", False)}
    for said in (
        "absolute partial correlation",
        "no Broken graph",
        "no target was given",
        "the 3 of 300 rows",
    ):
        assert said in text


def test_an_unknown_structure_is_refused(table):
    with pytest.raises(relate.RelateError, match="no structure named 'glaso'"):
        relate.report(lambda t: t.a, table, compare=["glaso"])


def test_lists_of_structures_on_the_command_line():
    texts = ["glasso, pc:alpha=0.01,test=gsq,ges", 'fixed:edges=[["a","b"],["b","c"]],glasso:penalty=0.2']
    edges = Fixed((("a", "b"), ("b", "c")))
    assert parse_structures(texts) == [GraphicalLasso(), PC(0.01, "gsq"), GES(), edges, GraphicalLasso(0.2)]


@pytest.mark.parametrize("kind", ["structure", "task"])
def test_every_setting_of_every_plugin_can_be_typed(kind):
    registry = relate.Registry()
    for name in registry.providers(kind):
        plugin = registry.get(kind, name)()
        typed = ",".join(f"{key}={json.dumps(value)}" for key, value in plugin.get_params().items())
        assert parse_plugin(kind, f"{name}:{typed}") == plugin


def test_compare_and_interventions_on_the_command_line(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table[["a", "b", "y"]].assign(were_set=["a", None, "A,b"] * 100).to_csv("data.csv", index=False)

    def run(options):
        with pytest.raises(SystemExit) as stop:
            main(f"report data.csv -t y -o r.json --max-steps 20 --interventions were_set {options}".split())
        return stop.value.code

    assert run("") == 2 and "cannot use interventions" in capsys.readouterr().err
    assert not run("--structure dgap:acyclic=true --task pairwise:rank=2 --compare glasso,pc")
    content = json.loads((tmp_path / "r.json").read_text())
    assert content["columns"] == ["a", "b"] and content["pairs"]["columns"][-2:] == ["glasso", "pc"]
    assert any("no account of the interventions" in notice for notice in content["notices"])


def test_a_missing_extra_is_said_aloud_and_the_report_is_still_made(table, make_graph, monkeypatch):
    monkeypatch.setitem(sys.modules, "causallearn.utils.PCUtils.Meek", None)
    with pytest.warns(relate.RelateWarning, match=r'no pc graph.*pip install "\.\[causal\]"'):
        report = relate.report(
            lambda x: x.a * x.b, table[["a", "b"]], graph=make_graph(["a", "b"]), methods="shap", compare="pc"
        )
    assert "shap" in report.pairs and "pc" not in report.pairs
