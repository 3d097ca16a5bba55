"""The code in the README, the docs and the tutorials runs, and their links lead somewhere."""

import re
import sys
from pathlib import Path
from types import ModuleType

import matplotlib.pyplot as plt
import nbclient
import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync

from relate.interfaces.registry import default_registry

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])
NOTEBOOKS = sorted((ROOT / "tutorials").glob("*.ipynb"))


def page_id(page):
    return page.relative_to(ROOT).as_posix()


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)], ids=page_id)
def test_a_pages_code_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "page", module := ModuleType("page"))
    try:
        for block in python_blocks(page):
            exec(compile(block, str(page), "exec"), vars(module))
    finally:
        default_registry.cache_clear()  # a page may register a plugin
        plt.close("all")


@pytest.fixture(scope="module")
def kernel():
    """One for all the notebooks, since a new one takes seconds to import torch."""
    manager = AsyncKernelManager()  # the first notebook starts it
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_tutorial_runs(path, kernel, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(f"import os\nos.chdir({str(tmp_path)!r})\n%reset -f"))
    client = nbclient.NotebookClient(notebook, km=kernel, timeout=600)
    client.execute()
    client.kc.stop_channels()
    assert any(cell.get("outputs") for cell in notebook.cells)


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            found = anchors(target.read_text(encoding="utf-8"))
            assert anchor in found or anchor.rpartition(".")[0] in found  # make docs checks a class's members


def anchors(text):
    """Those of the headings, and of the names that an API page documents."""
    headings = [re.sub(r"[^\w -]", "", heading.lower()) for heading in re.findall(r"^#+ (.*)", text, re.M)]
    return [*(heading.replace(" ", "-") for heading in headings), *re.findall(r"^::: (.*)", text, re.M)]
