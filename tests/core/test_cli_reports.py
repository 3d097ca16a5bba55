"""Reports with no model, with another library's model, and by cohort; and the demo's story."""

import json
import pickle
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import relate
from relate.cli import main


@pytest.fixture
def table(tmp_path, monkeypatch):
    """b follows a in 2026 alone. The label needs a and the colour."""
    rng = np.random.default_rng(0)
    a, b, c, noise = rng.standard_normal((4, 600)).round(3)
    year, colour = rng.choice([2025, 2026], 600), rng.choice(["red", "blue", "green"], 600)
    label = np.where(2 * a + 2 * (colour == "red") + noise > 0.7, "yes", "no")
    table = pd.DataFrame(
        {"a": a, "b": b + 2 * a * (year == 2026), "c": c, "colour": colour, "year": year, "y": label}
    )
    monkeypatch.chdir(tmp_path)
    table.to_csv("data.csv", index=False)
    # The other methods are slow, and play no part here.
    report = relate.report
    quick = lambda model, *given, **options: report(  # noqa: E731
        model, *given, **({} if model is None else {"methods": ["shap"]}) | options
    )
    monkeypatch.setitem(vars(relate), "report", quick)
    return table


def run(line, code=0):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    assert (stop.value.code or 0) == code


def content(line):
    run(f"{line} -o out.json")
    return json.loads(Path("out.json").read_text("utf-8"))


def auc(found):
    return next(part for part in found["sections"] if part["id"] == "model")["scores"][0]["scores"]["auc"]


def test_a_table_alone_gives_its_graph_and_a_report(table):
    options = "data.csv --structure screen --drop y,year"
    run(f"graph {options} -o edges.csv")
    assert pd.read_csv("edges.csv")[["source", "target"]].to_numpy().tolist() == [["a", "b"]]
    run(f"report {options} -o pairs.csv")
    pairs = pd.read_csv("pairs.csv")
    assert len(pairs) == 6 and pairs.query("dependent")[["source", "target"]].to_numpy().tolist() == [
        ["a", "b"]
    ]


def test_a_librarys_own_file_is_explained_with_or_without_the_target(table, capsys):
    X = table[["colour", "c", "a"]].astype({"colour": "category"})
    model = lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1).fit(X, table["y"])
    model.booster_.save_model("model.txt")
    table.assign(part=["train", "test"] * 300).to_csv("data.csv", index=False)
    found, notes = content("report data.csv --model model.txt --target y"), capsys.readouterr().err
    assert "'no' for 0, 'yes' for 1" in notes and "scored on all rows; pass --split part" in notes
    assert auc(found) == pytest.approx(roc_auc_score(table["y"], model.predict_proba(X)[:, 1]))
    assert found["facts"][0] == "A LightGBM booster" and found["facts"][-1].endswith("that y is yes")
    assert [row["column"] for row in content("report data.csv --model model.txt")["column_table"]] == [
        "a",
        "colour",
        "c",
    ]
    run("graph model.txt", 2)
    assert "is a model of lightgbm, which holds no graph" in capsys.readouterr().err


def test_a_pickle_is_opened_only_when_its_code_may_run(table, capsys):
    class Marker:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    Path("marker.pkl").write_bytes(pickle.dumps(Marker()))
    run("report data.csv --model marker.pkl", 2)
    assert "--run-pickled-code" in capsys.readouterr().err and not Path("ran").exists()
    model = LogisticRegression().fit(table[["c", "a"]], table["y"])
    Path("model.pkl").write_bytes(pickle.dumps(model))
    found = content("report data.csv --model model.pkl --target y --run-pickled-code")
    assert auc(found) == pytest.approx(roc_auc_score(table["y"], model.decision_function(table[["c", "a"]])))


@pytest.mark.parametrize(
    "options", ["--drop y", "--target y --task linear --max-steps 50", "--model model.relate"]
)
def test_cohorts_stand_side_by_side(table, options):
    if "model" in options:
        relate.fit(table.drop(columns="year"), "y", structure="screen", task="linear", max_steps=50).save(
            "model.relate"
        )
    else:
        options += " --structure screen"
    assert [
        finding["headline"] for finding in content(f"report data.csv --by year {options}")["findings"]
    ] == ["a and b are more closely related in year 2026 than in year 2025."]


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (["v1", "v1.0"], ["v1", "v1.0"]),
        (pd.to_datetime(["2025-01-01", "2026-01-01"]), ["2025-01-01", "2026-01-01"]),
        (pd.Categorical(["old", "new"], ["old", "unused", "new"]), ["old", "new"]),
    ],
)
def test_each_cohort_that_has_rows_keeps_its_own_name(table, values, names):
    table.assign(year=pd.Series(values).take(table["year"] - 2025).array).to_parquet("data.parquet")
    found = content("report data.parquet --by year --drop y --structure screen")
    assert [report["name"] for report in found["reports"]] == [f"year {name}" for name in names]


def test_the_demo_finds_its_story(table):
    found = content("demo")
    columns, pairs = pd.DataFrame(found["column_table"]).set_index("column"), pd.DataFrame(**found["pairs"])
    assert "simulated" in found["title"] and not found["warnings"]
    assert (columns.index[0], columns["direction"].iloc[0]) == ("km to centre", "down")
    group = columns.index[columns["group"] == columns.loc["total area", "group"]]
    assert set(group) == {name for name in columns.index if name.endswith("area")}
    pairs = pairs.set_index(["source", "target"])
    truth = relate.testing.simulate("flats")
    for flag, planted in {"backed": truth.interaction, "dependent": truth.dependence}.items():
        assert pairs[flag].eq(True).tolist() == [planted.loc[pair] for pair in pairs.index]
    assert pairs.loc[("building age", "heating bill"), "verdict"] == "dependent"
