import io
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import relate
from relate.cli import main
from relate.cli.plugins import parse_plugin

QUICK = "--max-steps 40 --quiet"


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 120
    x = rng.normal(size=n)
    return pd.DataFrame(
        {
            "x": x.round(4),
            "=z": (x + rng.normal(0, 0.3, n)).round(4),
            "doors": rng.choice(["None", "2", "5+"], n),
            "ward": np.arange(n) // 6,
            "part": ["train", "train", "dev", "test"] * (n // 4),
            "y": np.where(x + rng.normal(0, 0.5, n) > 0, "=yes", "no"),
        }
    )


@pytest.fixture
def run(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.to_csv("data.csv", index=False)

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture(scope="module")
def saved(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "model.relate"
    fitting = table[table["part"] != "test"].drop(columns=["ward", "part"])
    relate.fit(fitting, "y", structure="full", max_steps=40, random_state=0).save(path)
    return path


@pytest.fixture
def calls(monkeypatch):
    """What the command hands to relate.fit and relate.report, neither of which is run."""
    seen = SimpleNamespace()

    def fit(table, target, **settings):
        seen.fitted, seen.settings = table, settings
        return SimpleNamespace(notices_=[])

    def report(model, X, y, **options):
        seen.X, seen.y, seen.options = X, y, options
        return SimpleNamespace(save=lambda path: None, findings=[])

    monkeypatch.setitem(vars(relate), "fit", fit)
    monkeypatch.setitem(vars(relate), "report", report)
    return seen


@pytest.mark.parametrize("line", ["--help", "inspect data.csv"])
def test_quick_commands_import_neither_torch_nor_scikit_learn(run, line):
    command = [sys.executable, "-X", "importtime", "-c", "from relate.cli import main; main()", *line.split()]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    packages = {row.split("|")[-1].strip().split(".")[0] for row in imported.splitlines()}
    assert "typer" in packages and not packages & {"torch", "sklearn"}


def test_version_and_plugins(run):
    assert run("--version").out == f"relate {relate.__version__}\n"
    assert ["structure", "dgap", "relate-dgap"] in [
        line.split()[:3] for line in run("plugins").out.splitlines()
    ]


def test_inspect(run, table):
    result = run("inspect data.csv --categorical Ward --drop part")
    lines = [line.split() for line in result.out.splitlines()]
    assert lines[0] == ["120", "rows,", "6", "columns"] and result.err == ""
    assert [line[1] for line in lines[3:]] == [
        "numeric",
        "numeric",
        "categorical",
        "categorical",
        "left",
        "categorical",
    ]
    assert f"None ({(table['doors'] == 'None').sum()})" in result.out


@pytest.mark.parametrize(
    "line, message",
    [
        ("report nowhere.csv -t y", "no file nowhere.csv"),
        ("report data.csv -t nothing", "no column 'nothing'"),
        ("report data.csv --split part", "--target"),
        ("fit data.csv -o model", "--target"),
        ("report data.csv --drop part --rows 3", "--target"),
        ("report data.csv -t y --drop part --by x", "2 to 12 values"),
        ("report data.csv -t y --drop part --by doors", "50 of each value"),
        ("report data.csv --model one_class.csv", "--run-pickled-code"),
        ("report one_class.csv -t y", "only one class"),
        ("report three_rows.csv -t y", "only 3 rows"),
        ("report data.csv -t y -o missing/report.html", "no folder missing"),
        ("report data.csv -t y -o report.pdf", "must end in .html"),
        ("fit data.csv -t y -o ./data.csv", "overwrite the input"),
        ("fit data.csv -t y -o .", "folder"),
        ("report data.csv -t y --split doors", "must be train, dev, val or test"),
        ("report data.csv -t y --split y", "different columns"),
        ("report data.csv -t y --drop part --rows 121", "rows run from 1 to 120"),
        ("report data.csv -t y --rows first", "row numbers"),
        ("report data.csv -t y --drop part --structure dgpa", "known ones"),
        ("report data.csv -t y --drop part --structure dgap:sparsity=high", "must be a number"),
        ("report data.csv -t y --drop part --task gat:depth=3", "no setting 'depth'"),
        ("report data.csv --model other.relate --max-steps 3", "not fitted again"),
        ("predict data.csv data.csv", "data.csv"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(run, table, tmp_path, calls, line, message):
    table.assign(y="no").to_csv("one_class.csv", index=False)
    table.head(3).to_csv("three_rows.csv", index=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(line)
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1) and message in result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before and vars(calls) == {}


def test_the_report_gets_only_rows_that_were_not_fitted_on(run, table, calls):
    table.assign(y=table["y"].where(table.index != 1)).to_csv("data.csv", index=False)
    result = run("report data.csv -t Y --rows 3,120")
    assert sorted([*calls.fitted.index, *calls.X.frame.index]) == [1, *range(3, 121)]
    assert calls.X.frame.loc[[3, 120], "x"].tolist() == table["x"].iloc[[2, 119]].tolist()
    assert calls.options["held_out"] and calls.options["train"][0].frame.index.equals(calls.fitted.index)
    for notice in ("Left out 1 of 120 rows", "--split part"):
        assert notice in result.err and notice in " ".join(calls.options["notices"])


def test_groups_stay_together(run, table, calls):
    run("report data.csv -t y --group ward --rows 1")
    wards = table["ward"].to_numpy()
    reported = calls.X.frame
    assert not set(wards[calls.fitted.index - 1]) & set(wards[reported.index - 1])
    assert 1 in reported.index and "ward" not in calls.fitted and "ward" not in reported
    assert calls.X.groups.astype(int).tolist() == wards[reported.index - 1].tolist()
    assert calls.settings["groups"].index.equals(calls.fitted.index)


def test_a_given_split_is_kept(run, calls):
    run("report data.csv -t y --split part")
    assert list(calls.X.frame.index) == list(range(4, 121, 4)) and len(calls.fitted) == 90
    assert "part" not in calls.fitted
    assert "Row 1 is for fitting" in run("report data.csv -t y --split part --rows 1").err


@pytest.mark.parametrize("option, held_out, count", [("", False, 120), ("--split part", True, 30)])
def test_a_saved_model_is_held_out_only_with_a_split(run, saved, calls, option, held_out, count):
    run(f"report data.csv --model {saved} {option}")
    assert (calls.options["held_out"], len(calls.X.frame), hasattr(calls, "fitted")) == (
        held_out,
        count,
        False,
    )


def test_a_saved_model_knows_its_classes_in_another_spelling(run, table, saved, calls):
    table.assign(y=table["y"].str.upper()).to_csv("data.csv", index=False)
    run(f"report data.csv --model {saved}")
    assert calls.y.tolist() == table["y"].tolist()


def test_plugin_settings(monkeypatch):
    @dataclass(frozen=True)
    class Settings(relate.Structure):
        name = "settings"
        on: bool = False
        weight: float = 1.0
        pairs: tuple = ()
        mode: str = "a"

        def build(self, schema):
            raise NotImplementedError

    registry = relate.Registry(installed=False)
    registry.register(Settings)
    for module in ("relate.interfaces.registry", "relate.cli.plugins"):
        monkeypatch.setattr(f"{module}.default_registry", lambda: registry)
    parsed = parse_plugin("structure", 'settings:on=true,pairs=[["a","b"]],weight=2,mode=b')
    assert parsed == Settings(True, 2, (("a", "b"),), "b")


def test_fit_gives_the_model_that_python_gives(run, table, saved):
    assert run(f"fit data.csv -t y --split part --drop ward --structure full -o new.relate {QUICK}").code == 0
    np.testing.assert_array_equal(*(relate.load(path).predict_proba(table) for path in ("new.relate", saved)))


def test_predict_keeps_each_row_and_each_category(run, table, saved):
    new = table[table["doors"] != "5+"].drop(columns="y").iloc[:, ::-1]
    new.to_csv("new.csv", index=False, sep=";", decimal=",")
    result = run(f"predict {saved} new.csv --keep ward")
    written = pd.read_csv(io.StringIO(result.out))
    assert list(written) == ["row", "ward", "predicted_y", "probability_=yes", "probability_no"]
    assert set(written["predicted_y"]) == {"'=yes", "no"} and result.err == ""
    np.testing.assert_allclose(written.iloc[:, 3:], relate.load(saved).predict_proba(new), atol=1e-6)
    new.drop(columns="x").to_csv("new.csv", index=False)
    assert "lacks 'x'" in run(f"predict {saved} new.csv").err


def test_graph_formats(run, saved, tmp_path):
    assert [run(f"graph {saved} -o g.{form}").code for form in ("csv", "graphml", "png", "svg")] == [0] * 4
    assert set(pd.read_csv("g.csv")[["source", "target"]].stack()) == {"x", "'=z", "doors"}
    assert nx.read_graphml("g.graphml").has_edge("x", "=z")
    assert (tmp_path / "g.png").read_bytes().startswith(b"\x89PNG") and b"<svg" in (
        tmp_path / "g.svg"
    ).read_bytes()


def test_a_control_character_in_a_name_leaves_xml_that_parses(run, table):
    named = table[["x", "=z", "y"]].rename(columns={"x": "a\x01", "=z": "a\x0b\uffff"})
    relate.fit(named, "y", structure="full", max_steps=2).save("odd.relate")
    assert [run(f"graph odd.relate -o g.{form}").code for form in ("graphml", "svg")] == [0, 0]
    assert set(nx.read_graphml("g.graphml")) == {r"a\x01", r"a\x0b\uffff"}
    assert ElementTree.parse("g.svg").getroot().tag.endswith("svg")


def test_the_readers_options(run, tmp_path):
    (tmp_path / "s.csv").write_text("Q1,Q2\nAge,Day\nid1,id2\n30,24-01-13\n-9,24-01-14\n999,24-01-15\n50,\n")
    shown = run(
        "inspect s.csv --header-row 1,2 --skip-rows 3 --missing -9 --missing 999 --dates year-first"
    ).out
    assert all(part in shown for part in ("4 rows", "Q1: Age", "30 to 50", "2024-01-13 to 2024-01-15"))
    assert "takes line numbers" in run("inspect s.csv --skip-rows two").err


def test_a_model_of_format_1_reads_two_digit_years_as_it_did(run):
    folder = Path(__file__).parents[1] / "saved_models" / "format-1"
    shutil.copy(folder / "default-regressor.relate", "old.relate")
    rows = pd.read_csv(folder / "rows.csv", keep_default_na=False).head(2)

    def predicted(*dates):
        rows.assign(day=dates).to_csv("new.csv", index=False)
        result = run("predict old.relate new.csv --dates day-first")
        assert result.code == 0
        return result.out

    assert (
        predicted("01/02/31", "03/04/69") == predicted("2031-02-01", "1969-04-03") == predicted(47880, 25296)
    )
    assert predicted("01/02/31", "03/04/69") != predicted("1931-02-01", "1969-04-03")


def test_a_report_from_start_to_end(run, tmp_path):
    result = run(f"report data.csv -t y --split part --drop ward --rows 4 -o report.json {QUICK}")
    assert result.code == 0 and result.out.endswith("Wrote report.json\n")
    assert "y in data.csv" in json.loads((tmp_path / "report.json").read_text()).values()


def test_time_orders_the_rows_and_a_saved_model_predicts_without_it(run, table):
    days = pd.date_range("2024-01-01", periods=len(table))[::-1]
    table.drop(columns="part").assign(day=days).to_csv("days.csv", index=False)
    result = run(f"report days.csv --target y --time day --structure screen -o r.json {QUICK}")
    assert result.code == 0 and "last fifth" in result.err
    assert "day" not in json.loads(Path("r.json").read_text())["columns"]
    assert "also follows the changes" in Path("r.json").read_text()
    assert run(f"fit days.csv --target y --time day --structure screen -o m.relate {QUICK}").code == 0
    assert relate.load("m.relate").time == "day" and run("predict m.relate data.csv").code == 0
