"""The arguments of a report, checked and put in one form."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from relate.concepts.model import ConceptModel
from relate.data.cells import holds_vectors
from relate.data.frames import as_frame, similar_column
from relate.data.given import GivenTable
from relate.data.row_dependence import RowDependence
from relate.data.survival import split_survival
from relate.data.table import Table
from relate.data.target import read_target
from relate.errors import RelateError, listing
from relate.explaining.cross_fitting import TESTED_ROW, CrossFitted
from relate.explaining.predictor import Predictor
from relate.runtime.seeds import choose_seed
from relate.stats.sampling import draw_by_weight, effective_rows

#: Each chosen row is explained by every method and stored in the page: more cost time and file size.
MOST_CHOSEN_ROWS = 100
#: A report shows a highest, a lowest and a middle row, and a pair takes two columns.
FEWEST_ROWS = 3
FEWEST_COLUMNS = 2


class _Rows(NamedTuple):
    """One of a report's tables, as it was given."""

    frame: pd.DataFrame
    target: pd.Series | None
    groups: Any
    time: pd.Series | None
    weights: Any
    offset: Any
    #: For a survival target, which then holds the times.
    events: Any

    @classmethod
    def read(
        cls, model: Predictor | None, given: GivenTable, frame: pd.DataFrame, y: Any, what: str
    ) -> "_Rows":
        events, y = split_survival(y)
        target = None if y is None else read_target(y, len(frame), what)
        return cls(frame, target, given.groups, _row_times(model, given), given.weights, given.offset, events)

    def where(self, kept: np.ndarray) -> "_Rows":
        return _Rows(*(None if part is None else part[kept] for part in self))

    def with_weight(self) -> "_Rows":
        """A weight of 0 leaves the row out."""
        return self if self.weights is None else self.where(self.weights > 0)

    def understood(self, kinds: Mapping[str, str] | None) -> Table:
        weights, offset = (None if part is None else np.asarray(part) for part in (self.weights, self.offset))
        if weights is not None and not np.ptp(weights):
            weights = None
        return Table.read(
            self.frame,
            self.target,
            groups=self.groups,
            time=self.time,
            weights=weights,
            offset=offset,
            kinds=kinds,
            lenient=True,
        )

    def lacks(self, other: "_Rows") -> list[str]:
        """The arguments without which these rows cannot stand beside the other's."""
        own = {"sample_weight": (self.weights, other.weights), "offset": (self.offset, other.offset)}
        return [name for name, (mine, theirs) in own.items() if mine is None and theirs is not None]

    def can_join(self, other: "_Rows") -> bool:
        """Both need a target. Groups or times that only one has would leave the other's errors unknown."""
        if self.target is None or other.target is None or self.events is not None:
            return False
        return (self.groups is None) == (other.groups is None) and (self.time is None) == (other.time is None)

    def joined(self, other: "_Rows") -> "_Rows":
        """These rows, and then those of the other that are not these very rows again."""
        is_new = ~_digests(other).isin(_digests(self)).to_numpy()

        def both(own: Any, others: Any) -> Any:
            if own is None:
                return None
            parts = [part if hasattr(part, "iloc") else pd.Series(part) for part in (own, others)]
            return pd.concat([parts[0], parts[1].iloc[is_new]], ignore_index=True)

        return _Rows(*map(both, self, other))


def _digests(rows: _Rows) -> pd.Series:
    """A number for each row, from its label, its target, and its cells but for vectors."""
    assert rows.target is not None
    columns = [column for _, column in rows.frame.items() if not holds_vectors(column)]
    by_position = [column.reset_index(drop=True) for column in (*columns, rows.target)]
    return pd.util.hash_pandas_object(
        pd.concat(by_position, axis=1, ignore_index=True).set_axis(rows.frame.index)
    )


@dataclass(frozen=True)
class Inputs:
    """What a report is made from. Both tables have the model's columns, and the same kinds."""

    #: The rows that are scored and explained.
    table: Table
    train: Table | None
    #: The rows on which pairs are tested: ``table``'s, and then those of ``train`` if they can join them.
    labelled: Table | None
    held_out: bool
    #: The positions of the rows that the user asked to see.
    rows: list[int] | None
    #: A ConceptModel's true concepts, with a column for each of its encoder's outputs.
    concept_labels: np.ndarray | None
    seed: int
    progress: bool | str
    #: X as it came, which for a ConceptModel may be images or text.
    given: Any = None
    #: For a survival target: whether an event ended each row's time, which ``table`` has as its target.
    events: np.ndarray | None = None
    #: Whether groups were given, as opposed to repeats that were noticed.
    grouped: bool = False
    #: With ``cv``, the number of folds.
    folds: int = 0
    #: How many rows were left out for their weight of 0, and because no fold tests them.
    weightless: int = 0
    untested: int = 0
    #: The arguments for want of which the training rows were left out.
    train_lacks: tuple[str, ...] = ()

    @classmethod
    def read(
        cls,
        model: Predictor | None,
        X: Any,
        y: Any,
        *,
        train: Any,
        rows: Any,
        concept_labels: Any,
        held_out: bool,
        random_state: int | None,
        progress: bool | str,
    ) -> Self:
        """Check the arguments of `relate.report`. A `GivenTable` brings its groups and weights along."""
        given = GivenTable.of(X)
        frame = as_frame(given.original) if model is None else model.frame(given)
        scored = _Rows.read(model, given, frame, y, "target").with_weight()
        weightless = len(frame) - len(scored.frame)
        if isinstance(model, CrossFitted):
            scored = scored.where(model.folds.of_each_row >= 0)
        _check_size(scored)
        if (
            model is not None
            and model._over_concepts
            and (given.weights is not None or given.offset is not None)
        ):
            raise RelateError("A concept model's report takes no sample_weight or offset.")
        if model is not None and y is not None and model._mixes_targets:
            raise RelateError(
                "The model predicts several targets, and a report is about one; say which one y is with "
                "output=0, output=1 and so on."
            )

        kinds = settled_kinds(model)
        training = None if model is None or train is None else _read_training_rows(model, train)
        train_lacks = () if training is None else tuple(training.lacks(scored))
        training = None if train_lacks else training
        training_table = None if training is None else training.understood(kinds)
        table = scored.understood(kinds if training_table is None else dict(training_table.kinds))
        if isinstance(model, CrossFitted):
            table = dataclasses.replace(table, frame=table.frame.rename_axis(TESTED_ROW))

        labelled = None if y is None else table
        if training is not None and scored.can_join(training):
            labelled = scored.joined(training).understood(table.kinds)

        return cls(
            table=table,
            train=training_table,
            labelled=labelled,
            held_out=held_out,
            rows=None if rows is None else _chosen_positions(rows, table.labels, frame.index),
            concept_labels=_read_concept_labels(model, concept_labels, len(table)),
            seed=choose_seed(random_state),
            progress=progress,
            given=given.original,
            events=scored.events,
            grouped=given.groups is not None,
            weightless=weightless,
            untested=len(frame) - weightless - len(table),
            folds=len(model.members) if isinstance(model, CrossFitted) else 0,
            train_lacks=train_lacks,
        )

    @property
    def frame(self) -> pd.DataFrame:
        return self.table.frame

    @property
    def y(self) -> pd.Series | None:
        return self.table.target

    @property
    def dependence(self) -> RowDependence:
        return self.table.dependence

    @property
    def reference_table(self) -> Table:
        """The rows that stand for the data: the training rows, if they were given."""
        return self.table if self.train is None else self.train

    @functools.cached_property
    def reference(self) -> pd.DataFrame:
        """Those rows for whatever takes no weights. If they have any, the rows are drawn by them."""
        table = self.reference_table
        if table.weights is None:
            return table.frame
        return table.frame.iloc[draw_by_weight(table.weights, self.seed)].reset_index(drop=True)


def settled_kinds(model: Predictor | None) -> dict[str, str] | None:
    """The columns' kinds, where one of relate's own models settled them in its fit."""
    if model is None or model.schema is None:
        return None
    return dict(zip(model.names, model.final.encoding_.kinds.values(), strict=True))


def positions_of(labels: list[Any], index: pd.Index) -> list[int]:
    """Where each label stands in the index. A label that is given twice counts once."""
    flat = index.to_flat_index()
    matches = [(label, flat.get_indexer_for([label])) for label in labels]
    if absent := [label for label, positions in matches if positions[0] < 0]:
        raise RelateError(f"The table has no row {listing(absent)}; its index labels are {listing(flat, 3)}.")
    if repeated := [label for label, positions in matches if len(positions) > 1]:
        raise RelateError(f"Several rows have the label {listing(repeated)}; give the table a unique index.")
    return list(dict.fromkeys(int(positions[0]) for _, positions in matches))


def _check_size(scored: _Rows) -> None:
    if scored.weights is not None and (worth := round(effective_rows(scored.weights))) < FEWEST_ROWS:
        raise RelateError(
            f"sample_weight lies on so few rows that they count as {worth}, and a report needs "
            f"{FEWEST_ROWS}; look for a wild value among the weights."
        )
    rows, columns = scored.frame.shape
    if rows < FEWEST_ROWS or columns < FEWEST_COLUMNS:
        raise RelateError(
            f"A report needs at least {FEWEST_ROWS} rows and {FEWEST_COLUMNS} columns, but the table has "
            f"{rows} and {columns}; to report on a few rows, pass many as X and name the few in rows."
        )


def _read_training_rows(model: Predictor, train: Any) -> _Rows:
    if not isinstance(train, tuple | list) or len(train) != 2:
        raise RelateError("train must be the pair (X_train, y_train).")
    X, y = train
    given = GivenTable.of(X)
    return _Rows.read(model, given, model.frame(given, "training table"), y, "training target").with_weight()


def _row_times(model: Predictor | None, given: GivenTable) -> pd.Series | None:
    """The times that were given, or else the column by which one of relate's own models ordered its rows."""
    times = given.time
    if times is None and model is not None:
        times = _model_time_column(model, given)
    if times is None or times.nunique() <= 1:  # one moment gives the rows no order
        return None
    return times


def _model_time_column(model: Predictor, given: GivenTable) -> pd.Series | None:
    name = getattr(model.final, "time", None)
    if model.network is None or name is None or not hasattr(given.original, "columns"):
        return None
    if str(name) in given.frame:
        return given.frame[str(name)]
    similar = similar_column(given.frame, str(name))
    return None if similar is None else given.frame[similar]


def _read_concept_labels(model: Predictor | None, labels: Any, count: int) -> np.ndarray | None:
    if model is None or labels is None:
        return None
    if not isinstance(model.model, ConceptModel):
        raise RelateError(f"concept_labels are only for a ConceptModel, and this is {model.description}.")
    return model.model._labels(labels, count).numpy()


def _chosen_positions(rows: Any, index: pd.Index, given: pd.Index) -> list[int]:
    """``given`` has all the rows of X, and ``index`` those that the report uses."""
    labels = list(rows) if pd.api.types.is_list_like(rows) else [rows]
    if any(isinstance(label, bool | np.bool_) for label in labels) and index.dtype != bool:
        raise RelateError("rows takes index labels, not a mask; pass X.index[mask].")
    if not 0 < len(labels) <= MOST_CHOSEN_ROWS:
        raise RelateError(f"rows must name from 1 to {MOST_CHOSEN_ROWS} rows, not {len(labels):,}.")
    if left_out := [label for label in labels if label in given and label not in index]:
        raise RelateError(f"Row {listing(left_out)} was left out: its weight is 0, or no fold tests it.")
    return positions_of(labels, index)
