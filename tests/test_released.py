"""What a release offered is still there: its names, parameters, defaults, plugins and flags."""

import json
from pathlib import Path

import pytest

import relate
from tests.released.surface import surface

ROOT = Path(__file__).parents[1]
RELEASES = sorted((ROOT / "tests" / "released").glob("*.json"))


def breaks(was, now):
    """The calls that a list of parameters allowed, and that a later one does not."""
    was, now = ([parameter.split(" ", 2) for parameter in listed] for listed in (was, now))
    present = {name: (position, kind, default) for position, (name, kind, default) in enumerate(now)}
    found = []
    for position, (name, kind, default) in enumerate(was):
        if name not in present:
            found.append(f"{name} is gone")
        elif kind == "POSITIONAL_OR_KEYWORD" and present[name][:2] != (position, kind):
            found.append(f"{name} has moved")
        elif default not in ("required", present[name][2]):
            found.append(f"{name} has another default")
    known = {name for name, _, _ in was}
    new = [
        name
        for name, kind, default in now
        if name not in known and default == "required" and "VAR" not in kind
    ]
    return found + [f"{name} is required" for name in new]


@pytest.mark.parametrize(
    ("now", "found"),
    [
        (["a POSITIONAL_OR_KEYWORD required", "b KEYWORD_ONLY 1", "c KEYWORD_ONLY None"], []),
        (["a POSITIONAL_OR_KEYWORD required"], ["b is gone"]),
        (["a KEYWORD_ONLY required", "b KEYWORD_ONLY 2"], ["a has moved", "b has another default"]),
        (["c POSITIONAL_OR_KEYWORD required", "b KEYWORD_ONLY 1"], ["a is gone", "c is required"]),
    ],
)
def test_a_break_is_seen(now, found):
    assert breaks(["a POSITIONAL_OR_KEYWORD required", "b KEYWORD_ONLY 1"], now) == found


@pytest.mark.parametrize("path", RELEASES, ids=lambda path: path.stem)
def test_all_that_was_released_is_kept(path):
    was, now = json.loads(path.read_text()), surface()
    assert [name for name in was["python"] if name not in now["python"]] == []
    broken = {name: breaks(listed, now["python"][name]) for name, listed in was["python"].items() if listed}
    assert {name: found for name, found in broken.items() if found} == {}
    for group, words in was["words"].items():
        assert set(words) <= set(now["words"][group]), group


@pytest.mark.parametrize("path", RELEASES, ids=lambda path: path.stem)
def test_a_released_tuple_unpacks_into_as_many_names(path):
    was = json.loads(path.read_text())["python"]
    released = [name for name in relate.__all__ if f"relate.{name}" in was]
    fields = [
        f"relate.{name}.{field}"
        for name in released
        for field in getattr(getattr(relate, name), "_fields", ())
    ]
    assert fields and [field for field in fields if field not in was] == []
