"""The arguments of a report, checked and put in one form."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from relate.concepts.model import ConceptModel
from relate.data.frames import as_frame, similar_column
from relate.data.given import GivenTable
from relate.data.row_dependence import RowDependence
from relate.data.table import Table
from relate.data.target import read_target
from relate.errors import RelateError, listing
from relate.explaining.predictor import Predictor
from relate.runtime.seeds import choose_seed

#: Each chosen row is explained by every method and stored in the page: more cost time and file size.
MOST_CHOSEN_ROWS = 100
#: A report shows a highest, a lowest and a middle row, and a pair takes two columns.
FEWEST_ROWS = 3
FEWEST_COLUMNS = 2


@dataclass(frozen=True)
class Inputs:
    """What a report is made from. Both tables have the model's columns, and the same kinds."""

    #: The rows that are scored and explained.
    table: Table
    train: Table | None
    held_out: bool
    #: The positions of the rows that the user asked to see.
    rows: list[int] | None
    #: A ConceptModel's true concepts, with a column for each of its encoder's outputs.
    concept_labels: np.ndarray | None
    seed: int
    progress: bool | str
    #: X as it came, which for a ConceptModel may be images or text.
    given: Any = None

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
        """Check the arguments of `relate.report`. A `GivenTable` brings its groups and times along."""
        given = GivenTable.of(X)
        frame = as_frame(given.original) if model is None else model.frame(given)
        _check_size(frame)
        if model is not None and y is not None and model._mixes_targets:
            raise RelateError(
                "The model predicts several targets, and a report is about one; say which one y is with "
                "output=0, output=1 and so on."
            )

        kinds = settled_kinds(model)
        training_table = None
        if model is not None and train is not None:
            training_table = _read_training_table(model, train)
            kinds = dict(training_table.kinds)
        target = None if y is None else read_target(y, len(frame), "target")
        table = Table.read(
            frame, target, groups=given.groups, time=_row_times(model, given), kinds=kinds, lenient=True
        )

        return cls(
            table=table,
            train=training_table,
            held_out=held_out,
            rows=None if rows is None else _chosen_positions(rows, table.labels),
            concept_labels=_read_concept_labels(model, concept_labels, len(table)),
            seed=choose_seed(random_state),
            progress=progress,
            given=given.original,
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

    @property
    def reference(self) -> pd.DataFrame:
        return self.reference_table.frame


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


def _check_size(frame: pd.DataFrame) -> None:
    rows, columns = frame.shape
    if rows < FEWEST_ROWS or columns < FEWEST_COLUMNS:
        raise RelateError(
            f"A report needs at least {FEWEST_ROWS} rows and {FEWEST_COLUMNS} columns, but the table has "
            f"{rows} and {columns}; to report on a few rows, pass many as X and name the few in rows."
        )


def _read_training_table(model: Predictor, train: Any) -> Table:
    if not isinstance(train, tuple | list) or len(train) != 2:
        raise RelateError("train must be the pair (X_train, y_train).")
    X, y = train
    given = GivenTable.of(X)
    frame = model.frame(given, "training table")
    target = None if y is None else read_target(y, len(frame), "training target")
    time = _row_times(model, given)
    return Table.read(frame, target, groups=given.groups, time=time, kinds=settled_kinds(model), lenient=True)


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


def _chosen_positions(rows: Any, index: pd.Index) -> list[int]:
    labels = list(rows) if pd.api.types.is_list_like(rows) else [rows]
    if any(isinstance(label, bool | np.bool_) for label in labels) and index.dtype != bool:
        raise RelateError("rows takes index labels, not a mask; pass X.index[mask].")
    if not 0 < len(labels) <= MOST_CHOSEN_ROWS:
        raise RelateError(f"rows must name from 1 to {MOST_CHOSEN_ROWS} rows, not {len(labels):,}.")
    return positions_of(labels, index)
