"""A model for each fold, of which each answers for the rows that it did not see."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from relate.data.cross_validation import choose_splits
from relate.data.given import GivenTable
from relate.data.survival import split_survival
from relate.data.table import Table
from relate.data.target import read_target
from relate.errors import RelateError, listing
from relate.explaining.explain import explain
from relate.explaining.predictor import Predictor
from relate.explaining.refitting import Refitter
from relate.interfaces.explainer import Explainer
from relate.results.edge_scores import EdgeScores
from relate.results.joining import join_scores
from relate.stats.folds import Split

#: An index of this name holds positions among the tested rows, and so tells each row's fold.
TESTED_ROW = "tested row"


@dataclass(frozen=True, eq=False)
class Folds:
    #: The rows that have a weight, and their positions in the user's table.
    table: Table
    positions: np.ndarray
    #: Positions in ``table``.
    splits: list[Split]

    @classmethod
    def of(cls, cv: Any, refitter: Refitter, seed: int) -> Self:
        given, frame = refitter.given, refitter.frame
        target = read_target(split_survival(refitter.y)[1], len(frame))
        kept = np.ones(len(frame), bool) if given.weights is None else given.weights > 0
        groups, time, weights, offset = (
            None if part is None else part[kept]
            for part in (given.groups, given.time, given.weights, given.offset)
        )
        table = Table.read(
            frame[kept], target[kept], groups=groups, time=time, weights=weights, offset=offset, lenient=True
        )
        classifies = (
            is_classifier(refitter.estimator) if hasattr(refitter.estimator, "__sklearn_tags__") else False
        )
        splits = choose_splits(cv, table, kept, classifies=classifies, grouped=groups is not None, seed=seed)
        return cls(table, np.flatnonzero(kept), splits)

    @property
    def of_each_row(self) -> np.ndarray:
        """The fold that tests each row of ``table``, or -1. A splitter for series tests no early row."""
        folds = np.full(len(self.table), -1)
        for fold, (_, test) in enumerate(self.splits):
            folds[test] = fold
        return folds


class CrossFitted(Predictor):
    """It has the first member's attributes. Rows that are none of the tested ones get the members' mean."""

    def __init__(self, members: Sequence[Predictor], refitter: Refitter, folds: Folds) -> None:
        vars(self).update(vars(members[0]))
        self.graph = None  # each member may have its own
        self.members, self.refitter, self.folds = list(members), refitter, folds
        #: By position among the tested rows.
        self.row_folds = (every := folds.of_each_row)[every >= 0]

    @classmethod
    def fit(cls, refitter: Refitter, folds: Folds) -> Self:
        members = []
        for train, _ in folds.splits:
            member = refitter.fit(folds.positions[train])
            assert folds.table.target is not None
            if member.classifies and (unseen := set(folds.table.target) - set(member.classes)):
                raise RelateError(
                    f"One fold's training rows lack the class {listing(sorted(unseen), 5)}; "
                    "leave its rows out, or merge it with another."
                )
            members.append(member)
        # A relate model leaves out a column that is constant in its own rows.
        widest = max(members, key=lambda member: len(member.names))
        if uneven := {name for member in members for name in set(widest.names) ^ set(member.names)}:
            raise RelateError(
                f"Only some folds' models can use {listing(sorted(uneven), 5)}; leave that out."
            )
        return cls(members, refitter, folds)

    def _with_members(self, change: Callable[[Predictor], Predictor]) -> Self:
        return type(self)([change(member) for member in self.members], self.refitter, self.folds)

    def replace(self, *, output: Any = None, scale: str | None = None) -> Self:
        return self._with_members(lambda member: member.replace(output=output, scale=scale))

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for member in self.members for note in member.notes))

    def outputs(self, X: Any) -> np.ndarray:
        if not _are_tested(X):
            return np.mean([member.outputs(X) for member in self.members], axis=0)
        return self._by_fold(X, Predictor.outputs)

    def predict(self, X: Any) -> np.ndarray:
        if _are_tested(X):
            return self._by_fold(X, Predictor.predict)
        if self.classifies:
            return pd.Index(self.classes).to_numpy()[self.outputs(X).argmax(axis=1)]
        return np.mean([member.predict(X) for member in self.members], axis=0)

    def places_by_fold(self, rows: pd.DataFrame) -> Iterator[tuple[int, np.ndarray]]:
        """Each fold that has any of these tested rows, with their places among them."""
        assert _are_tested(rows)
        folds = self.row_folds[rows.index]
        return ((int(fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds))

    def _by_fold(self, rows: pd.DataFrame, ask: Callable[[Predictor, Any], np.ndarray]) -> np.ndarray:
        folds, places = zip(*self.places_by_fold(rows), strict=True)
        answers = [ask(self.members[fold], rows.iloc[own]) for fold, own in zip(folds, places, strict=True)]
        return np.concatenate(answers)[np.argsort(np.concatenate(places))]


def members_of(model: Predictor) -> list[Predictor]:
    return model.members if isinstance(model, CrossFitted) else [model]


def explain_by_place(model: Predictor, rows: pd.DataFrame, explainer: Explainer) -> EdgeScores:
    """`explain`, with the rows labelled by their places, and each explained by its own fold's model."""
    by_place = rows.reset_index(drop=True)
    if not isinstance(model, CrossFitted):
        return explain(model, by_place, explainer)
    parts = [
        explain(model.members[fold], by_place.iloc[places], _with_own_draws(explainer, fold))
        for fold, places in model.places_by_fold(rows)
    ]
    return join_scores(parts, by_place)


def explain_with_each(model: Predictor, rows: pd.DataFrame, explainer: Explainer) -> EdgeScores:
    """`explain`, for a method that gives global scores: every fold's model meets all the rows."""
    by_place = rows.reset_index(drop=True)
    parts = [explain(member, by_place, explainer) for member in members_of(model)]
    if len(parts) == 1 or parts[0].local_pairs() is not None:
        return parts[0]
    return join_scores(parts, by_place)


def _with_own_draws(explainer: Explainer, fold: int) -> Explainer:
    """The folds' errors are taken as independent, which they would not be with one draw of the background."""
    seed = explainer.get_params().get("random_state")
    return explainer.replace(random_state=seed ^ fold) if isinstance(seed, int) else explainer


def _are_tested(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and X.index.name == TESTED_ROW


def cross_fit(model: Any, given: GivenTable, y: Any, cv: Any, roles: Sequence[str], seed: int) -> CrossFitted:
    """Clone the estimator, and fit it on each fold's training rows."""
    if y is None:
        raise RelateError("cv= refits the model, and needs the target y for that.")
    read_target(split_survival(y)[1], len(given.frame))
    if isinstance(model, Predictor):
        refitted = cross_fit(model.model, given, y, cv, roles, seed)
        return refitted.replace(output=model._asked, scale=model._scale_asked)
    refitter = Refitter.of(model, given, y, roles)
    return CrossFitted.fit(refitter, Folds.of(cv, refitter, seed))
