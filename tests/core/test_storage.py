import json
import os

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.torch
import torch

import relate
from relate import RelateError
from relate_plugins import DGAP, Fixed
from tests import samples

TABLE = samples.messy_table(60)


@pytest.fixture(scope="module")
def model():
    return relate.fit(TABLE, "label", max_steps=20, random_state=0)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.relate")
    return tmp_path / "model.relate"


def rewrite_header(path, change):
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["relate"])
    change(header)
    tensors = safetensors.torch.load(path.read_bytes())
    path.write_bytes(safetensors.torch.save(tensors, {"relate": json.dumps(header)}))


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("label", {}),
        ("flag", {"structure": DGAP(per_class=True, target_node=True), "task": "gat-paper"}),
        ("size", {"structure": DGAP(directed=True, required=[("flag", "day")]), "task": "pairwise"}),
        ("colour", {"structure": Fixed([("flag", "day")]), "task": "gcn", "drop": ["twin"]}),
        ("label", {"structure": "full", "task": "mlp", "random_state": np.random.RandomState(0)}),
    ],
)
def test_a_model_comes_back_whole(target, settings, tmp_path):
    model = relate.fit(TABLE, target, max_steps=20, **settings)
    model.save(tmp_path / "m")
    state = torch.get_rng_state()
    loaded = relate.load(tmp_path / "m")
    assert torch.equal(state, torch.get_rng_state())
    assert type(loaded) is type(model)
    assert set(vars(loaded)) == set(vars(model))
    assert np.array_equal(loaded.predict(TABLE), model.predict(TABLE))
    assert loaded.predict(TABLE).dtype == model.predict(TABLE).dtype
    assert np.array_equal(loaded._outputs(TABLE), model._outputs(TABLE))
    np.testing.assert_equal(vars(loaded.graph_), vars(model.graph_))
    pd.testing.assert_frame_equal(loaded.history_, model.history_)


def test_a_changed_graph_is_saved(model, tmp_path):
    changed = model.with_graph(np.eye(6, k=1))
    changed.save(tmp_path / "m")
    loaded = relate.load(tmp_path / "m")
    assert np.array_equal(loaded.predict_proba(TABLE), changed.predict_proba(TABLE))
    assert loaded.graph_.adjacency().equals(changed.graph_.adjacency())


def test_a_plugin_is_never_found_by_import_path(path):
    rewrite_header(path, lambda header: header["task"].update(name="relate_plugins.GAT"))
    with pytest.raises(RelateError, match="not installed"):
        relate.load(path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "no model file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-10]), "cut short"),
        (lambda path: path.write_text("a,b\n1,2\n"), "not a relate model"),
        (
            lambda path: path.write_bytes(safetensors.torch.save({"w": torch.ones(1)})),
            "not a model that relate saved",
        ),
        (lambda path: rewrite_header(path, lambda header: header.update(format=99)), "format 99.*upgrade"),
        (lambda path: rewrite_header(path, lambda header: header.pop("graph")), "damaged"),
        (
            lambda path: rewrite_header(path, lambda header: header["task"]["settings"].update(hidden=8)),
            "damaged",
        ),
    ],
)
def test_a_bad_file_is_named(path, damage, message):
    damage(path)
    with pytest.raises(RelateError, match=message):
        relate.load(path)


def test_a_failed_write_leaves_the_old_file_whole(model, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(RelateError, match="no space left"):
        model.with_graph(np.zeros((6, 6))).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
