"""The checks of an explainer."""

import copy
from typing import Any
from unittest import SkipTest

import numpy as np

from relate.explaining.explain import explain
from relate.explaining.predictor import Predictor
from relate.results.edge_scores import EdgeScores
from relate.testing.subject import Subject, require, same


def shapes(subject: Subject) -> None:
    scores = _scores(subject)
    require(
        list(scores.names) == list(subject.table), f"the names are {scores.names}, not the model's columns"
    )
    require(not np.isinf(scores.matrix().to_numpy()).any(), "a score is infinite")


def repeatability(subject: Subject) -> None:
    require(
        same(_scores(subject).matrix(), _scores(subject, again=True).matrix()),
        "the same seed gave two results",
    )


def row_independence(subject: Subject) -> None:
    among_all = _scores(subject)
    if among_all.local is None:
        raise SkipTest("it has no local values")
    among_few = _scores(subject, rows=subject.table.loc[among_all.rows[:2]])
    require(
        same(among_all.local[:2], among_few.local), "a row's values depend on which other rows are explained"
    )


def empty_graph(subject: Subject) -> None:
    scores = _scores(subject, subject.model.with_graph(np.zeros((subject.table.shape[1],) * 2)))
    require(np.isfinite(scores.pairs()["score"]).all(), "a score is not finite for a model without edges")


def model_unchanged(subject: Subject) -> None:
    model = copy.deepcopy(subject.model)
    _scores(subject, model)
    before, after = subject.model.network_.state_dict(), model.network_.state_dict()
    require(
        all(same(before[k], after[k]) for k in before) and not model.network_.training, "it changed the model"
    )


def _scores(subject: Subject, model: Any = None, rows: Any = None, again: bool = False) -> EdgeScores:
    """The first result is kept, since an explainer may be slow."""
    usual = model is None and rows is None and not again
    if usual and subject.scores is not None:
        return subject.scores
    model = copy.deepcopy(subject.model) if model is None else model
    rows = subject.table if rows is None else rows
    if reason := subject.plugin.why_not(Predictor(model, rows)):
        raise SkipTest(reason)
    # One fixed background row, so that drawing the background is not taken for a fault.
    fixed = {"background": subject.table[-1:]} if "background" in subject.plugin.get_params() else {}
    scores = explain(model, rows, subject.plugin, random_state=0, progress=False, **fixed)
    if usual:
        subject.scores = scores
    return scores


CHECKS = (shapes, repeatability, row_independence, empty_graph, model_unchanged)
