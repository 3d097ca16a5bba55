"""What a RowExplainer prepares: its engine, with the checks on the rows that go into it."""

import contextlib
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from relate.errors import RelateError, listing
from relate.explaining.libraries import first_line
from relate.explaining.predictor import Predictor
from relate.explaining.served_rows import KnownColumns
from relate.interfaces.explainer import Explainer
from relate.interfaces.plugin import name_of

#: The rows that an engine gets at once. More keep more threads busy, and take more memory.
BLOCK_ROWS = 2**16
#: The same for an engine that calls the model, and is so slow that progress must show more often.
SLOW_BLOCK_ROWS = 256
#: How far an engine may be from the model on an unfamiliar row, as a share of the size of what it added up.
#: It allows for a model that adds in single precision.
TOLERANCE = 1e-4


class Service:
    """A model, its engine and its background's columns: all that cannot be pickled."""

    def __init__(self, model: Any, background: Any, explainer: Explainer, output: Any, scale: Any) -> None:
        if isinstance(model, Predictor):
            self.model = model.replace(output=output, scale=scale)
        else:
            self.model = Predictor(model, background, output=output, scale=scale)
        if reason := explainer.why_not(self.model):
            raise RelateError(reason)
        self.background = self.model.frame(background, "background")
        engine = explainer.prepare(self.model, self.background)
        if engine is None:
            raise RelateError(
                f"The explainer {name_of(explainer)!r} cannot be prepared for single rows; leave method out."
            )
        self.engine = engine
        self.players = pd.Index(list(engine.players))
        self.labels = pd.Index(self.model.classes or range(len(engine.base_values)))
        #: The explained output's position among ``labels``; None if each row has its own.
        self.position = self.model._position
        self._columns = KnownColumns(self.background)
        self._calling = threading.RLock()  # a model need not be safe across threads

    def table(self, rows: Any) -> pd.DataFrame:
        """The model's columns of the user's rows, in the background's types."""
        if isinstance(rows, pd.Series):
            rows = rows.to_frame().T.infer_objects()
        elif isinstance(rows, Mapping):
            rows = pd.DataFrame([rows])
        if getattr(rows, "shape", (1,))[:1] == (0,):  # as a cluster's partition may be
            return self.background.iloc[:0].set_axis(getattr(rows, "index", pd.RangeIndex(0)))
        if not (isinstance(rows, pd.DataFrame) and rows.columns.equals(self.background.columns)):
            rows = self.model.frame(rows)
        return self._columns.conform(rows)

    def values(
        self, table: pd.DataFrame, report: Callable[[int], Any] = int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The contributions, ``[rows, players]``, and the position of each row's explained output.

        ``report`` is told how many rows each block finished.
        """
        size = SLOW_BLOCK_ROWS if self.engine.calls_model else BLOCK_ROWS
        values, chosen = np.empty((len(table), len(self.players))), np.empty(len(table), int)
        for start in range(0, len(table), size):
            block = slice(start, start + size)
            rows = table if len(table) <= size else table.iloc[block]
            unfamiliar = self._columns.unfamiliar(rows)
            try:
                values[block], chosen[block] = self._from_engine(rows)
                if unfamiliar.any() and not self.engine.calls_model:
                    self._check(rows, np.flatnonzero(unfamiliar.any(1)), values[block], chosen[block])
            except Exception as error:  # the libraries share no class of error
                self._name_the_column(rows, unfamiliar, error)
                raise
            report(len(rows))
        return values, chosen

    def reasons(self, table: pd.DataFrame, values: np.ndarray, top: int) -> pd.DataFrame:
        ranked = np.argsort(-values, axis=1, kind="stable")[:, :top]  # [rows, top]
        row, rank = np.nonzero(np.take_along_axis(values, ranked, axis=1) > 0)
        player = ranked[row, rank]
        cells = np.empty(len(row), object)
        for at in np.unique(player):
            cells[player == at] = self._cells(table, self.players[at], row[player == at])
        return pd.DataFrame(
            {
                "row": table.index.to_flat_index().take(row),
                "rank": rank + 1,
                "column": self.players.take(player),
                "value": pd.Series(cells, dtype=object),
                "contribution": values[row, player],
            }
        )

    def _cells(self, table: pd.DataFrame, player: str, positions: np.ndarray) -> np.ndarray:
        columns = list(self.engine.players[player])
        if columns == [player]:
            return np.asarray(table[player].array.take(positions).astype(object))
        return np.array(table[columns].iloc[positions].to_dict("records"), object)

    def _from_engine(self, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | int]:
        alone = self._calling if self.engine.calls_model else contextlib.nullcontext()
        if self.position is not None:
            with alone:
                return self.engine.contributions(rows, self.position), self.position
        with self._calling:
            chosen = self.model.chosen(rows)
        values = np.empty((len(rows), len(self.players)))
        for position in np.unique(chosen).tolist():
            with alone:
                values[chosen == position] = self.engine.contributions(rows[chosen == position], position)
        return values, chosen

    def _check(self, rows: pd.DataFrame, which: np.ndarray, values: np.ndarray, chosen: np.ndarray) -> None:
        """Raise unless the model takes these rows, and their contributions add up to what it gives them."""
        with self._calling:
            outputs = self.model.explained(rows.iloc[which])
        parts = np.column_stack([self.engine.base_values[chosen[which]], values[which]])
        if (np.abs(parts.sum(1) - outputs) > TOLERANCE * np.abs(parts).sum(1)).any():
            raise RelateError("The contributions do not add up to the model's own output.")

    def _name_the_column(self, rows: pd.DataFrame, unfamiliar: np.ndarray, error: Exception) -> None:
        """Raise an error that names the column at fault, if one can be found.

        That is a column whose cells the model refuses even in a background row, or else one that has cells
        unlike the background's.
        """
        if isinstance(error, MemoryError):
            return
        typical = self.background.iloc[np.zeros(len(rows), int)].set_axis(rows.index)
        if self._takes(typical):
            for name, column in rows.items():
                trial = typical.assign(**{name: column})
                if not self._takes(trial):
                    at = self._first_refused(trial)
                    raise RelateError(
                        f"Column {name!r} holds {column.tolist()[at]!r} in row {rows.index.tolist()[at]!r}, "
                        f"which the model does not take ({first_line(error)}); correct the cell."
                    ) from error
        if unfamiliar.any():
            cause = str(error).rstrip(".") if isinstance(error, RelateError) else first_line(error)
            raise RelateError(
                f"The cells of {listing(rows.columns[unfamiliar.any(0)])} are unlike the background's, and "
                f"could not be explained ({cause}); correct them, or add such rows to the "
                "background."
            ) from error

    def _takes(self, rows: pd.DataFrame) -> bool:
        # A model may refuse a category that no cell holds.
        labelled = {
            name: _trimmed(rows[name], self.background[name]) for name in rows.select_dtypes("category")
        }
        try:
            with self._calling:
                self.model.outputs(rows.assign(**labelled))
        except Exception:
            return False
        return True

    def _first_refused(self, rows: pd.DataFrame) -> int:
        """The position of the first row that the model refuses, by bisection."""
        start, stop = 0, len(rows)
        while stop - start > 1:
            middle = (start + stop) // 2
            start, stop = (middle, stop) if self._takes(rows.iloc[start:middle]) else (start, middle)
        return start


def _trimmed(column: pd.Series, known: pd.Series) -> pd.Series:
    """A categorical column without the categories that neither it holds nor the background lists."""
    listed = known.cat.categories if known.dtype == "category" else []
    return column.cat.remove_categories(
        column.cat.categories.difference(listed).difference(column.dropna().unique())
    )
