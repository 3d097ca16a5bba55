"""The arguments of a report, checked and put in one form."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from relate.concepts.model import ConceptModel
from relate.data.frames import as_frame, similar_column
from relate.data.kinds import choose_columns
from relate.data.row_dependence import RowDependence, find_row_dependence
from relate.data.target import read_target
from relate.errors import RelateError, listing
from relate.explaining.predictor import Predictor
from relate.runtime.seeds import choose_seed

MOST_CHOSEN_ROWS = 100


@dataclass(frozen=True)
class Inputs:
    """Every table here has the model's columns and is indexed by position; ``labels`` has X's own index."""

    frame: pd.DataFrame
    labels: pd.Index
    y: pd.Series | None
    #: The repeats and the order in time of ``frame``'s rows.
    dependence: RowDependence
    held_out: bool
    train: tuple[pd.DataFrame, pd.Series | None] | None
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
        random_state: int | None,
        **others: Any,
    ) -> Self:
        frame = as_frame(X) if model is None else model.frame(X)
        if len(frame) < 3 or frame.shape[1] < 2:
            raise RelateError(
                f"A report needs at least 3 rows and 2 columns, but the table has {len(frame)} and "
                f"{frame.shape[1]}; to report on a few rows, pass many as X and name the few in rows."
            )
        if model is not None and train is not None:
            if not isinstance(train, tuple | list) or len(train) != 2:
                raise RelateError("train must be the pair (X_train, y_train).")
            fitted = model.frame(train[0], "training table").reset_index(drop=True)
            train = fitted, _target(train[1], len(fitted), "training target")
        y = _target(y, len(frame), "target")
        return cls(
            frame=frame.reset_index(drop=True),
            labels=frame.index,
            y=y,
            dependence=find_row_dependence(columns_in_use(frame), y, time=_time(model, X)),
            train=train,
            rows=None if rows is None else _chosen(rows, frame.index),
            concept_labels=None if concept_labels is None else _concepts(model, concept_labels, len(frame)),
            given=X,
            seed=choose_seed(random_state),
            **others,
        )

    @property
    def reference(self) -> pd.DataFrame:
        """The rows that stand for the data: the training rows, if they were given."""
        return self.frame if self.train is None else self.train[0]

    @property
    def reference_name(self) -> str:
        return "rows given" if self.train is None else "training rows"


def columns_in_use(frame: pd.DataFrame) -> pd.DataFrame:
    """Without identifiers, which a model may be given but which hide repeated rows."""
    try:
        return frame[list(choose_columns(frame)[0])]
    except RelateError:  # a model may take what relate cannot learn from, such as text or lists
        return frame.select_dtypes("number")


def _time(model: Predictor | None, X: Any) -> pd.Series | None:
    """The column by which one of relate's own models ordered its rows, if these rows have it."""
    name = None if model is None or model.network is None else getattr(model.final, "time", None)
    if name is None or not hasattr(X, "columns"):
        return None
    table = as_frame(X)
    found = str(name) if str(name) in table else similar_column(table, str(name))
    return table[found] if found is not None and table[found].nunique() > 1 else None


def _target(y: Any, count: int, what: str) -> pd.Series | None:
    return None if y is None else read_target(y, count, what).reset_index(drop=True)


def _concepts(model: Any, labels: Any, count: int) -> np.ndarray:
    if not isinstance(model.model, ConceptModel):
        raise RelateError(f"concept_labels are only for a ConceptModel, and this is {model.description}.")
    return model.model._labels(labels, count).numpy()


def _chosen(rows: Any, index: pd.Index) -> list[int]:
    wanted = list(rows) if pd.api.types.is_list_like(rows) else [rows]
    if any(isinstance(label, bool | np.bool_) for label in wanted) and index.dtype != bool:
        raise RelateError("rows takes index labels, not a mask; pass X.index[mask].")
    if not 0 < len(wanted) <= MOST_CHOSEN_ROWS:
        raise RelateError(f"rows must name from 1 to {MOST_CHOSEN_ROWS} rows, not {len(wanted):,}.")
    return positions_of(wanted, index)


def positions_of(wanted: list[Any], index: pd.Index) -> list[int]:
    flat = index.to_flat_index()
    found = [flat.get_indexer_for([label]) for label in wanted]
    if absent := [label for label, at in zip(wanted, found, strict=True) if at[0] < 0]:
        raise RelateError(f"The table has no row {listing(absent)}; its index labels are {listing(flat, 3)}.")
    if repeated := [label for label, at in zip(wanted, found, strict=True) if len(at) > 1]:
        raise RelateError(f"Several rows have the label {listing(repeated)}; give the table a unique index.")
    return list(dict.fromkeys(int(at[0]) for at in found))
