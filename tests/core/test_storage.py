import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.torch
import torch

import relate
from relate import RelateError
from relate.runtime.files import write_atomically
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
            lambda path: rewrite_header(path, lambda header: header["task"]["settings"].update(hidden=12)),
            "damaged",
        ),
    ],
)
def test_a_bad_file_is_named(path, damage, message):
    damage(path)
    with pytest.raises(RelateError, match=message):
        relate.load(path)


def test_damage_anywhere_in_the_file_is_noticed(path):
    whole = path.read_bytes()
    start = 8 + int.from_bytes(whole[:8], "little")
    places = [*np.random.default_rng(0).integers(start, len(whole), 20), whole.index(b"colour")]
    for at in places:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(RelateError, match="checksum"):
            relate.load(path)


def test_a_file_without_a_checksum_opens(model, path):
    rewrite_header(path, lambda header: None)
    assert b"sha256" not in path.read_bytes()
    assert np.array_equal(relate.load(path).predict(TABLE), model.predict(TABLE))


def test_what_a_killed_write_left_is_removed_by_a_later_one(tmp_path):
    killed = "import os, sys, relate.runtime.files as f; os.fsync = os._exit; "
    killed += "f.write_atomically(sys.argv[1], b'x')"
    for name in "ab":
        subprocess.run([sys.executable, "-c", killed, tmp_path / name], check=False)
    assert len(list(tmp_path.glob(".*"))) == 2
    write_atomically(tmp_path / "a", b"new")
    (other,) = tmp_path.glob(".*")  # for all we know, b is still being written
    os.utime(other, (0, 0))
    write_atomically(tmp_path / "a", b"new")
    assert list(tmp_path.iterdir()) == [tmp_path / "a"]


def test_two_writes_of_one_file_may_overlap(tmp_path, monkeypatch):
    def overtake(descriptor):
        monkeypatch.undo()
        write_atomically(tmp_path / "a", b"second")

    monkeypatch.setattr(os, "fsync", overtake)
    write_atomically(tmp_path / "a", b"first")
    assert [path.read_bytes() for path in tmp_path.iterdir()] in ([b"first"], [b"second"])


def test_a_failed_write_leaves_the_old_file_whole(model, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(RelateError, match="no space left"):
        model.with_graph(np.zeros((6, 6))).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
