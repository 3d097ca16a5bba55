import functools
import json

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.model_selection import cross_val_score

import relate
from relate import RelateError, RelateWarning
from relate.cli import main
from relate.training import resuming
from relate_plugins import DGAP

#: The default search takes no steps, and so has none to be stopped in.
GRADIENTS = DGAP(screen=False)


class PowerCut(BaseException):
    pass


def assert_same(first, second):
    torch.testing.assert_close(first.network_.state_dict(), second.network_.state_dict(), rtol=0, atol=0)
    pd.testing.assert_frame_equal(first.history_, second.history_, check_exact=True)
    pd.testing.assert_frame_equal(first.graph_.edges(), second.graph_.edges(), check_exact=True)
    np.testing.assert_array_equal(first.graph_._trace, second.graph_._trace)


@pytest.fixture
def fit(table):
    return functools.partial(relate.fit, table, "y", max_steps=60, batch_size=32, random_state=0)


@pytest.mark.parametrize(
    ("phase", "step", "settings"),
    [
        ("predictor", 5, {}),
        ("warm-up", 5, {"structure": GRADIENTS}),
        ("gates", 12, {"structure": GRADIENTS}),
        ("reconstruction", 2, {"structure": GRADIENTS}),
        ("predictor", 13, {"task": "pairwise", "problem": "regression"}),
        ("gates", 7, {"structure": GRADIENTS, "task": "mlp"}),
        ("gates", 7, {"structure": DGAP(fixed_penalty=0.001, per_class=True)}),
        ("gates", 7, {"structure": "lds"}),
    ],
)
def test_a_killed_fit_resumes_to_the_same_model(fit, tmp_path, monkeypatch, stop_in, phase, step, settings):
    monkeypatch.setattr(resuming, "SECONDS_APART", 0)
    monkeypatch.setattr("os.fsync", lambda _: None)
    before = stop_in(phase, step, PowerCut)
    with pytest.raises(PowerCut):
        fit(checkpoint=tmp_path, **settings)
    monkeypatch.setattr(resuming, "SECONDS_APART", 1000)
    after = stop_in(None, 0)
    resumed = fit(checkpoint=tmp_path, **settings)
    whole = stop_in(None, 0)
    assert_same(resumed, fit(**settings))
    assert before[:-1] + after == whole


def test_a_finished_fit_is_not_repeated_and_its_seed_is_remembered(fit, tmp_path, stop_in):
    first = fit(checkpoint=tmp_path / "new" / "folder", random_state=None)
    taken = stop_in(None, 0)
    assert_same(fit(checkpoint=tmp_path / "new" / "folder", random_state=None), first)
    assert not taken
    first.save(tmp_path / "model.relate")
    assert relate.load(tmp_path / "model.relate").checkpoint is None


def test_another_runs_folder_is_refused_and_left_alone(table, tmp_path):
    settings = {"max_steps": 10, "random_state": 0, "checkpoint": tmp_path}
    relate.fit(table, "y", **settings)
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert sorted(files) == ["relate-checkpoint.json", "training.safetensors"]
    for rows, changes, named in [
        (table.assign(c=table.c.mask(table.index == 77, 0)), {}, "'data'"),
        (table.assign(y=1 - table.y), {}, "'data'"),
        (table.assign(c=2 * table.c), {}, "'data'"),
        (table, {"random_state": 1}, "'seed'"),
        (table, {"max_steps": 11}, "'max_steps'"),
        (table, {"structure__sparsity": 2}, "'structure'"),
        (table, {"task": "mlp"}, "'task'"),
    ]:
        with pytest.raises(RelateError, match=f"from a run that differs in {named}"):
            relate.fit(rows, "y", **settings | changes)
    assert files == {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    (tmp_path / "training.safetensors").write_bytes(files["training.safetensors"][:-9])
    with pytest.raises(RelateError, match="is damaged; delete that file"):
        relate.fit(table, "y", **settings)
    (tmp_path / "training.safetensors").write_bytes(files["training.safetensors"])
    (tmp_path / "relate-checkpoint.json").unlink()
    with pytest.raises(RelateError, match="is from another run"):
        relate.fit(table, "y", **settings | {"random_state": 1})
    with pytest.raises(RelateError, match="is a file; name a folder"):
        relate.fit(table, "y", checkpoint=tmp_path / "training.safetensors")


@pytest.mark.parametrize(
    ("phase", "step", "said"),
    [
        ("gates", 20, "not settled"),
        ("reconstruction", 2, "graph is final"),
        ("predictor", 1, "graph is final"),
    ],
)
def test_ctrl_c_keeps_a_model_that_predicts(fit, table, stop_in, phase, step, said):
    taken = stop_in(phase, step)
    with pytest.warns(RelateWarning, match=f"Unfinished: .*{said}.*Stability was not measured"):
        model = fit(max_steps=150, stability=5, structure=GRADIENTS)
    assert taken[-1] == phase
    assert model.notices_[-1].startswith("Unfinished")
    assert model.score(table, table.y) > 0.85
    assert model.graph_.edges().dependence.notna().all() == (phase != "gates")


def test_ctrl_c_is_raised_where_no_predictor_has_been_trained(fit, stop_in):
    stop_in("gates", 3)
    with pytest.raises(KeyboardInterrupt):
        fit(structure=GRADIENTS, task="mlp")


def test_ctrl_c_gets_out_of_a_search_and_of_a_loop(fit, table, stop_in):
    stop_in("predictor", 3)
    with pytest.raises(KeyboardInterrupt):
        cross_val_score(relate.RelateClassifier(max_steps=40), table.drop(columns="y"), table.y)
    stop_in("predictor", 1)
    with pytest.warns(RelateWarning, match="Unfinished"):
        fit()
    stop_in("predictor", 1)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("relate.runtime.interrupts.INSISTING", 600)
        fit()


def test_the_command_saves_an_interrupted_fit_and_says_so(table, tmp_path, monkeypatch, stop_in, capsys):
    monkeypatch.chdir(tmp_path)
    table.to_csv("data.csv", index=False)
    command = [
        "fit",
        "data.csv",
        "--target",
        "y",
        "--max-steps",
        "60",
        "--checkpoint",
        "run",
        "-o",
        "m.relate",
    ]
    stop_in("predictor", 10)
    with pytest.raises(SystemExit, match="130"):
        main(command)
    assert "Note: Unfinished: the fit was interrupted" in capsys.readouterr().err
    relate.report(relate.load("m.relate"), table.drop(columns="y"), methods=["graph"]).save("report.json")
    assert (
        json.loads((tmp_path / "report.json").read_text())["warnings"][0]["headline"]
        == "The fit is unfinished."
    )
    taken = stop_in(None, 0)
    with pytest.raises(SystemExit, match=r"^0"):
        main(command)
    assert set(taken) == {"predictor"}
    assert not relate.load("m.relate").notices_
