"""Models that earlier releases saved still open, and still predict what they did.

The files in saved_models/ are never written again. For a new format or a new plugin, run its add.py.
For a release, run it with that release's code, and give it the release's name.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import relate
from relate.interfaces.registry import Registry

FOLDER = Path(__file__).parent / "saved_models"
PATHS = sorted(FOLDER.glob("format-*/*.relate"))


def expected(path):
    return json.loads(path.with_suffix(".json").read_text())


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_opens_whole(path):
    was = expected(path)
    if "inputs" in was:
        model, rows = relate.load(path, encoder=torch.nn.Linear(4, 5)), torch.tensor(was["inputs"])
    else:
        model, rows = (
            relate.load(path),
            pd.read_csv(path.parent / "rows.csv", keep_default_na=False, na_values=[""]),
        )
    outputs = model.predict_proba(rows) if "classes" in was else model.predict(rows)
    np.testing.assert_allclose(outputs, was["outputs"], atol=1e-4)
    assert np.asarray(getattr(model, "classes_", [])).tolist() == was.get("classes", [])
    edges = json.loads(model.graph_.edges().to_json(orient="records"))
    assert [{key: edge[key] for key in old} for edge, old in zip(edges, was["edges"], strict=True)] == was[
        "edges"
    ]


@pytest.mark.parametrize("kind", ["structure", "task"])
def test_every_default_plugin_has_a_saved_model(kind):
    defaults = {
        name for name, providers in Registry().providers(kind).items() if providers == ["relate-dgap"]
    }
    assert {expected(path)[kind] for path in PATHS} == defaults
