"""The disk cache of compiled loops."""

import importlib
import sys

import numba
import pytest

KERNEL = """
from loops.middle import STEP
from relate_plugins.kernels.compiling import compiled

@compiled
def advance(x):
    return x + STEP
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "loops"
    folder.mkdir()
    (folder / "kernel.py").write_text(KERNEL)
    (folder / "middle.py").write_text("from loops.lanes import STEP\n")
    (folder / "lanes.py").write_text("STEP = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return folder


def run_afresh():
    """The kernel's answer, as a new process would get it, and whether it came from the disk."""
    try:
        advance = importlib.import_module("loops.kernel").advance
        return advance(10), bool(advance.stats.cache_hits)
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "loops"]:
            del sys.modules[name]


def test_a_change_in_a_file_that_the_kernel_imports_compiles_it_again(package):
    assert [run_afresh(), run_afresh()] == [(11, False), (11, True)]
    (package / "lanes.py").write_text("STEP = 20\n")
    assert [run_afresh(), run_afresh()] == [(30, False), (30, True)]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_a_file_that_was_cut_short_is_replaced(package, pattern, share):
    run_afresh()
    (file,) = package.parent.rglob(pattern)
    content = file.read_bytes()
    file.write_bytes(content[: int(share * len(content))])
    assert [run_afresh(), run_afresh()] == [(11, False), (11, True)]
