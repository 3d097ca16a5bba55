"""--weight, --offset and --cv."""

import functools
import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import relate
from relate.cli import main


@pytest.fixture
def claims(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((120, 3)).round(3), columns=["a", "b", "log_years"])
    table["share"] = np.arange(120) % 4
    table["claims"] = rng.poisson(np.exp(2 + table.log_years + table.a / 2))
    monkeypatch.chdir(tmp_path)
    table.to_csv("data.csv", index=False)
    monkeypatch.setitem(vars(relate), "report", functools.partial(relate.report, methods=[]))
    return table


def run(line):
    with pytest.raises(SystemExit) as stop:
        main(f"report data.csv -t claims -q -o out.json {line}".split())
    return stop.value.code or json.loads(Path("out.json").read_text("utf-8"))


def test_a_saved_model_is_scored_with_the_files_weights_and_offsets(claims):
    rows = lightgbm.Dataset(claims[["a", "b"]].to_numpy(), claims.claims, init_score=claims.log_years)
    model = lightgbm.train({"objective": "poisson", "verbose": -1, "num_threads": 1}, rows, 20)
    model.save_model("model.txt")
    found = run("--model model.txt --offset log_years --weight share")
    [scores] = [section["scores"][0]["scores"] for section in found["sections"] if section["id"] == "model"]
    predicted = model.predict(claims[["a", "b"]].to_numpy()) * np.exp(claims.log_years)
    assert scores["r2"] == pytest.approx(r2_score(claims.claims, predicted, sample_weight=claims.share))
    assert found["rows"]["scored"] == 90 and found["output"] == "the predicted rate"


def test_with_folds_every_row_is_held_out(claims):
    found = run("--cv 2 --weight share --max-steps 10 --structure full --task mlp --problem regression")
    assert {"90 held-out rows", "2 folds"} <= set(found["facts"]) and "share" not in found["columns"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--weight a", "negative in"),
        ("--offset log_years", "as --model"),
        ("--cv 3 --split share", "leave out"),
    ],
)
def test_a_wrong_option_is_named(claims, capsys, line, cause):
    assert run(line) in (1, 2)
    assert cause in capsys.readouterr().err
