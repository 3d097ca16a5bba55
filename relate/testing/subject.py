"""A plugin under test, with the small tables and models that its checks share."""

import copy
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from relate.data.rows import Batch
from relate.errors import RelateError
from relate.estimators.scikit import RelateClassifier
from relate.loading import load
from relate.model.band import Band
from relate.model.network import Network

#: The rows of the table that a plugin is checked on, and the steps of its fit. More make each check slower.
ROWS, _STEPS = 90, 30


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)


def same(first: Any, second: Any) -> bool:
    a, b = (np.asarray(v.detach() if isinstance(v, Tensor) else v, dtype=float) for v in (first, second))
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-4, atol=1e-5, equal_nan=True)


class Subject:
    def __init__(self, plugin: Any) -> None:
        self.plugin = plugin
        self.scores: Any = None  # an explainer's first result
        rng = np.random.default_rng(0)
        a, b, c = rng.standard_normal((3, ROWS))
        self.labels = np.digitize(a + b * c, [-0.5, 0.5])
        self.table = pd.DataFrame(
            {"a": a, "b": np.where(c > 2, np.nan, a + b), "c": c, "d": rng.choice([*"xyz"], ROWS)}
        )

    @cached_property
    def model(self) -> RelateClassifier:
        """A small fitted model that holds the plugin. A structure may refuse categories or gaps."""
        try:
            return self.fit()
        except RelateError:
            self.table = self.table.fillna(0).assign(d=np.random.default_rng(1).standard_normal(ROWS))
            return self.fit()

    def fit(self, task: str = "gat") -> RelateClassifier:
        parts = {"structure": Band(1), "task": task, self.plugin.kind: self.plugin}
        model = RelateClassifier(
            parts["structure"], parts["task"], max_steps=_STEPS, device="cpu", random_state=0, progress=False
        )
        return model.fit(self.table, self.labels)

    def network(self) -> Network:
        """A copy, so that no check sees what another did."""
        return copy.deepcopy(self.model.network_)

    def batch(self) -> Batch:
        return self.model.encoding_.rows(self.table[:8], self.labels[:8]).batch()


def repeatability(subject: Subject) -> None:
    first, second = subject.model, subject.fit()
    require(
        same(first.graph_.probabilities(), second.graph_.probabilities())
        and same(first.predict_proba(subject.table), second.predict_proba(subject.table))
        and same(first.predict_proba(subject.table), first.predict_proba(subject.table)),
        "the same seed gave two results; draw from torch's global generator, and not in evaluation mode",
    )


def save_and_load(subject: Subject) -> None:
    model = subject.model
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model")
        loaded = load(Path(folder) / "model", plugins=[subject.plugin, Band])
    require(
        same(model.predict_proba(subject.table), loaded.predict_proba(subject.table))
        and same(model.network_.structure.probabilities(), loaded.network_.structure.probabilities()),
        "the loaded model differs; keep all that is learned or drawn in parameters and buffers",
    )
