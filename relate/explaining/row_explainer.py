"""RowExplainer: a model that is prepared once, and then explained for any number of rows."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from relate.errors import check_number
from relate.explaining.service import Service
from relate.interfaces.explainer import Explainer
from relate.interfaces.registry import resolve


class RowExplainer:
    """Each column's contribution to a row's output: prepared and checked once, then quick for any rows.

    A row's values depend on no other row. Threads may share one, and it can be pickled if the model can.

    Parameters
    ----------
    model : object
        Any model that a `Predictor` takes. It is never changed. After fitting it again, make a new explainer.
    background : DataFrame or array
        Typical rows, with which each row is compared. They also show the columns' types.
    output : class label or int, optional
        The class or output to explain. By default the second of two classes, and among more each row's
        predicted class.
    scale : {"log-odds", "probability", "raw", "margin"}, optional
        Classifiers are explained on log-odds unless this says otherwise.
    column_groups : mapping, optional
        From a name to some columns, which then get one contribution.
    method : str or Explainer
        An explainer that implements ``prepare``, or its name.
    **settings
        The explainer's settings, such as ``max_background``, ``n_jobs`` or ``random_state``.

    Examples
    --------
    >>> X = pd.DataFrame({"debt": [0.0, 2.0], "income": [1.0, 3.0]})
    >>> explainer = RowExplainer(lambda rows: 2 * rows["debt"] - rows["income"], X)
    >>> explainer.reasons({"debt": 4.0, "income": 1.0})[["column", "contribution"]].round(6).values.tolist()
    [['debt', 6.0], ['income', 1.0]]
    """

    def __init__(
        self,
        model: Any,
        background: Any,
        *,
        output: Any = None,
        scale: str | None = None,
        column_groups: Mapping[str, Sequence[Any]] | None = None,
        method: str | Explainer = "shap",
        **settings: Any,
    ) -> None:
        if column_groups is not None:
            settings["column_groups"] = column_groups
        if isinstance(background, pd.DataFrame | np.ndarray):
            background = background.copy()  # a later change to it must not reach the workers
        if settings.get("random_state", 0) is None:  # every worker must draw alike
            settings["random_state"] = int(np.random.default_rng().integers(2**32))
        self.__setstate__((model, background, resolve("explainer", method, **settings), output, scale))
        self._ready()

    def __getstate__(self) -> tuple[Any, ...]:
        """Only what it was made from. A worker prepares it again, and so checks its own copy of the model."""
        return self._arguments

    def __setstate__(self, arguments: tuple[Any, ...]) -> None:
        self._arguments = arguments
        self._preparing = threading.Lock()
        self._service: Service | None = None

    def __repr__(self) -> str:
        return f"RowExplainer({self._ready().model.description}: {self.output})"

    @property
    def base_value(self) -> Any:
        """The background's mean output. Where each row's own class is explained, a Series by class."""
        service = self._ready()
        if service.position is None:
            return pd.Series(service.engine.base_values, service.labels, name="base_value")
        return float(service.engine.base_values[service.position])

    @property
    def output(self) -> str:
        """What is explained, in words."""
        return self._ready().model.output

    @property
    def notes(self) -> list[str]:
        """What was drawn at random or estimated, and how the output was read."""
        service = self._ready()
        return [*service.engine.notes, *service.model.notes]

    def contributions(self, rows: Any) -> pd.DataFrame:
        """Rows by columns. With `base_value`, a row's contributions add up to its output.

        ``rows`` is a table, or one row as a dict or a Series. Columns are matched by name, and extra ones
        are ignored. A cell that the model cannot take raises a `RelateError` that names its column.
        """
        service = self._ready()
        table = service.table(rows)
        values, _ = service.values(table)
        return pd.DataFrame(values, table.index, service.players.copy(), copy=False)

    def reasons(self, rows: Any, top: int = 3) -> pd.DataFrame:
        """The ``top`` columns that raise each row's output most: row, rank, column, value and contribution.

        A column that does not raise it is no reason, so a row may have fewer, or none. ``row`` is the
        row's label. The ``value`` of a group of columns is a dict of their cells.
        """
        check_number("top", top, whole=True, least=1)
        service = self._ready()
        table = service.table(rows)
        return service.reasons(table, service.values(table)[0], top)

    def _ready(self) -> Service:
        with self._preparing:
            if self._service is None:
                self._service = Service(*self._arguments)
            return self._service
