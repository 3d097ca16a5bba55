"""EdgeScores: what one method says about each pair of columns."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from math import comb
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from relate.errors import RelateError, check_number, listing
from relate.results.display import LEAST_FULL_BAR, as_html, bar_lengths

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.axes import Axes

QUANTITIES = ("dependence", "interaction", "edge use")
#: Interactions below this share of the largest score, or of the outputs' spread, are rounding error, as
#: are those within a few units in the last place of the outputs. Higher floors erase real small ones.
_RELATIVE_ROUNDING, _ROUNDING_ULPS = 1e-6, 4


class _Local(NamedTuple):
    pairs: np.ndarray  # [pairs, 2], the lower position first
    values: np.ndarray  # [rows, pairs], shared equally by [i, j] and [j, i], or [rows, pairs, 2]
    diagonal: np.ndarray | None  # [rows, p]
    stderr: np.ndarray | None  # [rows, pairs]
    others: float  # the value of every pair that is not listed

    def square(self, values: np.ndarray, diagonal: np.ndarray | None, size: int) -> np.ndarray:
        dense = np.full((len(values), size, size), self.others)
        low, high = self.pairs.T
        halves = (values[..., 0], values[..., 1]) if values.ndim == 3 else (values / 2,) * 2
        dense[:, low, high], dense[:, high, low] = halves
        dense[:, range(size), range(size)] = 0 if diagonal is None else diagonal
        return dense

    def mean_size(self, size: int) -> np.ndarray:
        diagonal = None if self.diagonal is None else np.abs(self.diagonal).mean(0)
        return self.square(np.abs(self.values).mean(0, keepdims=True), diagonal, size)[0]

    def by_column(self) -> np.ndarray | None:
        """Each column's main effect and half of each of its pairs, if they were all measured."""
        if self.diagonal is None or (self.others != 0 and len(self.pairs) < comb(self.diagonal.shape[1], 2)):
            return None
        shares, values = self.diagonal.copy(), self.values.sum(2) if self.values.ndim == 3 else self.values
        for ends in self.pairs.T:
            np.add.at(shares.T, ends, values.T / 2)
        return None if np.isnan(shares).any() else shares


class EdgeScores:
    """One method's scores for the pairs of columns, overall and, where it has them, row by row.

    A pair's value is ``[i, j]`` plus ``[j, i]``, so a symmetric method puts half in each. NaN marks
    a pair that was not measured. The object cannot be changed.

    Parameters
    ----------
    names : sequence of str
        The columns.
    values : array
        Global scores, ``[p, p]``, or signed local values, ``[rows, p, p]``.
    method : str
        The explainer's name.
    quantity : {"dependence", "interaction", "edge use"}
        What the scores measure: the data's relations, the model's joint effects, or its use of a graph.
    output : str
        Which output was explained, and on what scale, in words.
    rows : DataFrame or sequence, optional
        The explained rows, or their index labels.
    stderr : array, optional
        ``[p, p]``, where ``[i, j]`` with i < j is the standard error of that pair's score.
    exact : bool
        False where the values carry sampling or approximation error.
    notes : sequence of str
        Sentences that a reader of the scores should see.
    details : mapping, optional
        Further results of the method, by name.
    contributions : array, optional
        ``[rows, p]``. By default each column's main effect and half of each of its pairs.
    contributions_stderr : array, optional
        ``[rows, p]``, from a method that samples them.
    base_values : array, optional
        ``[rows]``: what each row's contributions start from.
    importance, importance_stderr : array, optional
        ``[p]``, from a method whose contributions are noisy. By default the mean absolute
        contribution, and the standard error of that mean over rows.
    uniform : float
        For weights that a column shares out among its edges, such as attention: the score of an equal
        share. A pair's value is then the mean of the directions that it has, not their sum, so that it
        is on the same scale; and bars and lines are drawn from this score up, not from 0.

    Examples
    --------
    >>> scores = EdgeScores(["a", "b"], [[0, 1], [1, 0]], method="mine", quantity="interaction")
    >>> scores.pairs()["score"].tolist()
    [2.0]
    """

    names: tuple[str, ...]
    method: str
    quantity: str
    output: str
    #: The index labels of the explained rows; empty for a method that looks at none.
    rows: pd.Index
    exact: bool
    notes: tuple[str, ...]
    uniform: float = 0.0
    _matrix: np.ndarray
    _stderr: np.ndarray | None
    _local: _Local | None
    _data: pd.DataFrame | None
    _details: dict[str, Any]
    _contributions: np.ndarray | None
    _contributions_stderr: np.ndarray | None
    _base_values: np.ndarray | None
    _importance: np.ndarray | None
    _importance_stderr: np.ndarray | None

    def __init__(
        self,
        names: Sequence[str],
        values: ArrayLike,
        *,
        method: str,
        quantity: str,
        output: str = "",
        rows: pd.DataFrame | Iterable[Any] | None = None,
        stderr: ArrayLike | None = None,
        exact: bool = True,
        notes: Iterable[str] = (),
        details: Mapping[str, Any] | None = None,
        contributions: ArrayLike | None = None,
        contributions_stderr: ArrayLike | None = None,
        base_values: ArrayLike | None = None,
        importance: ArrayLike | None = None,
        importance_stderr: ArrayLike | None = None,
        uniform: float = 0.0,
    ) -> None:
        check_number("uniform", uniform)
        names = tuple(str(name) for name in names)
        size = len(names)
        if len(set(names)) < size:
            raise RelateError(f"The names of EdgeScores must all differ, but they are {listing(names)}.")
        if quantity not in QUANTITIES:
            raise RelateError(f"The quantity must be one of {listing(QUANTITIES)}, not {quantity!r}.")
        local = values if isinstance(values, _Local) else None
        if local is None:
            labelled = isinstance(values, pd.DataFrame) and {*values.index} == {*values.columns} == {*names}
            dense = np.asarray(pd.DataFrame(values).loc[list(names), list(names)] if labelled else values)
            dense = _numbers(dense, "values", (size, size), (*dense.shape[:1], size, size))
            local = _by_pair(dense) if dense.ndim == 3 else None
        if rows is None:
            rows = range(0 if local is None else len(local.values))
        data = rows.copy() if isinstance(rows, pd.DataFrame) else None
        index = data.index if data is not None else rows if isinstance(rows, pd.Index) else pd.Index(rows)
        if local is not None and not 0 < len(local.values) == len(index):
            raise RelateError(
                f"There are local values for {len(local.values)} rows and labels for {len(index)}; "
                "give one label for each row, and at least one row."
            )
        vars(self).update(
            names=names,
            method=method,
            quantity=quantity,
            output=output,
            rows=index,
            exact=bool(exact),
            notes=(notes,) if isinstance(notes, str) else tuple(notes),
            uniform=float(uniform),
            _matrix=dense if local is None else local.mean_size(size),
            _stderr=_optional(stderr, "stderr", (size, size)),
            _local=local,
            _data=data,
            _details=copy.deepcopy(dict(details or {})),
            _contributions=_optional(contributions, "contributions", (len(index), size)),
            _contributions_stderr=_optional(contributions_stderr, "contributions_stderr", (len(index), size)),
            _base_values=_optional(base_values, "base_values", (len(index),)),
            _importance=_optional(importance, "importance", (size,)),
            _importance_stderr=_optional(importance_stderr, "importance_stderr", (size,)),
        )

    @classmethod
    def from_pairs(
        cls,
        names: Sequence[str],
        pairs: ArrayLike,
        values: ArrayLike,
        *,
        main_effects: ArrayLike | None = None,
        local_stderr: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        stderr: ArrayLike | None = None,
        others: float = np.nan,
        **description: Any,
    ) -> Self:
        """Scores from the local values of some pairs, with no ``[rows, p, p]`` array.

        Parameters
        ----------
        pairs : array
            ``[pairs, 2]`` column positions, the lower first.
        values : array
            ``[rows, pairs]``, or ``[rows, pairs, 2]`` for ``[i, j]`` and ``[j, i]`` apart.
        main_effects : array, optional
            The diagonal, ``[rows, p]``.
        local_stderr : array, optional
            The standard error of each value, ``[rows, pairs]``.
        scores : array, optional
            ``[pairs]``, from a method that allows for the noise in its values. By default their mean size.
        stderr : array, optional
            The standard error of each pair's score, ``[pairs]``. By default the mean of ``local_stderr``,
            which holds however the rows' errors are correlated, and covers the bias of a mean of sizes.
        others : float
            NaN if the other pairs were not measured, or 0 if they are known to be zero.
        **description
            ``method``, ``quantity`` and the other keywords of the constructor.
        """
        at, size = np.array(pairs, dtype=np.intp).reshape(-1, 2), len(names)
        low, high = at.T
        if not np.all((low >= 0) & (low < high) & (high < size)) or len(np.unique(low * size + high)) < len(
            at
        ):
            raise RelateError(f"Each pair must occur once, as two positions i < j below {size}.")
        if not (others == 0 or np.isnan(others)):
            raise RelateError(f"The other pairs must be 0 or NaN, not {others!r}.")
        shape = (*np.shape(values)[:1], len(at))
        local = _Local(
            at,
            _numbers(values, "values", shape, (*shape, 2)),
            _optional(main_effects, "main_effects", (shape[0], size)),
            _optional(local_stderr, "local_stderr", shape),
            float(others),
        )
        if stderr is None and local.stderr is not None:
            stderr = local.stderr.mean(0)
        if stderr is not None:
            stderr = local.square(2 * _numbers(stderr, "stderr", (len(at),))[None], None, size)[0]
        made = cls(names, cast(ArrayLike, local), stderr=stderr, **description)
        if scores is not None:
            made._matrix[low, high] = made._matrix[high, low] = _numbers(scores, "scores", (len(at),)) / 2
        return made

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("EdgeScores cannot be changed.")

    def __delattr__(self, name: str) -> None:
        raise AttributeError("EdgeScores cannot be changed.")

    def __repr__(self) -> str:
        rows = f", {len(self.rows)} rows" if len(self.rows) else ""
        return f"EdgeScores({self.method}: {self.quantity}, {len(self.names)} columns{rows})"

    def _repr_html_(self) -> str:
        tables = {"Pairs, strongest first": self._real_pairs().reset_index(drop=True)}
        if self._contributions is not None:
            tables = {"Columns, most important first": self.importance(), **tables}
        title = f"{self!r}: {self.output}" if self.output else repr(self)
        return as_html(title, tables, self.notes)

    @property
    def details(self) -> Mapping[str, Any]:
        """Further results of the method, such as ``outputs`` and ``faithfulness``."""
        return MappingProxyType(copy.deepcopy(self._details))

    @property
    def base_values(self) -> np.ndarray | None:
        """For each of ``rows``, the output that its values start from; None where the method has none."""
        base = self._details.get("base_values") if self._base_values is None else self._base_values
        return None if base is None else np.full(len(self.rows), base, dtype=float)

    @property
    def local(self) -> np.ndarray | None:
        """Signed values, ``[rows, p, p]``, built at each access; None for a global method."""
        local = self._local
        return None if local is None else local.square(local.values, local.diagonal, len(self.names))

    def matrix(self) -> pd.DataFrame:
        """The global scores, p x p: the mean absolute local value, where there is one."""
        return pd.DataFrame(self._matrix.copy(), index=list(self.names), columns=list(self.names))

    def pairs(self) -> pd.DataFrame:
        """The measured pairs, strongest first: source, target, score, and stderr where sampled."""
        low, high = np.triu_indices(len(self.names), 1)
        names = np.array(self.names, dtype=object)
        score = self._by_both_ends().to_numpy()[low, high]
        table = {"source": names[low], "target": names[high], "score": score}
        if self._stderr is not None:
            table["stderr"] = self._stderr[low, high]
        order = np.argsort(-score, kind="stable")[: np.count_nonzero(~np.isnan(score))]  # NaN sorts last
        return pd.DataFrame({name: column[order] for name, column in table.items()})

    def local_pairs(self) -> pd.DataFrame | None:
        """Signed local values, with a row for each of ``rows`` and a column for each (source, target).

        Pairs that were not measured, or are known to be zero, may be left out. None for a global method.
        """
        if self._local is None:
            return None
        values = self._local.values
        totals = values.sum(2) if values.ndim == 3 else values
        low, high = self._local.pairs.T
        return self._by_row(self._local, totals / self._directions()[low, high])

    def local_stderr(self) -> pd.DataFrame | None:
        """The standard errors of ``local_pairs``, in the same form; None where there are none."""
        local = self._local
        return None if local is None or local.stderr is None else self._by_row(local, local.stderr)

    def main_effects(self) -> pd.DataFrame | None:
        """The diagonal of ``local``, rows by columns; None where the method has none."""
        if self._local is None or self._local.diagonal is None:
            return None
        return pd.DataFrame(self._local.diagonal.copy(), index=self.rows, columns=list(self.names))

    def contributions(self) -> pd.DataFrame:
        """Each column's share of each row's output, rows by columns: from ``shap``, its Shapley value.

        With ``base_values``, a row's contributions add up to its output.
        """
        values = self._contributions
        if values is None and self._local is not None:
            values = self._local.by_column()
        if values is None:
            raise RelateError(
                f"These scores of {self.method!r} do not share each row's output among its columns; "
                "use a method that gives Shapley values, such as explain's default."
            )
        return pd.DataFrame(values, index=self.rows, columns=list(self.names), copy=True)

    def contributions_stderr(self) -> pd.DataFrame:
        """The standard errors of ``contributions``, in the same form.

        They are zero where the values are exact, and NaN where a method samples but gives no errors.
        """
        values = self.contributions()
        errors = self._contributions_stderr
        if errors is None:
            errors = np.full(values.shape, 0.0 if self.exact else np.nan)
        return pd.DataFrame(errors, index=values.index, columns=values.columns, copy=True)

    def importance(self) -> pd.DataFrame:
        """The columns, the most important first: column, importance (mean absolute contribution), stderr."""
        sizes = self.contributions().abs()
        table = pd.DataFrame(
            {
                "column": self.names,
                "importance": sizes.mean().to_numpy() if self._importance is None else self._importance,
                "stderr": sizes.sem().to_numpy()
                if self._importance_stderr is None
                else self._importance_stderr,
            }
        )
        return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)

    def with_notes(self, *notes: str) -> Self:
        """A copy with further notes."""
        changed = copy.copy(self)
        vars(changed)["notes"] = tuple(dict.fromkeys((*self.notes, *notes)))
        return changed

    def to_shap(self, *, interactions: bool = True) -> Any:
        """The local values as a ``shap.Explanation``.

        Parameters
        ----------
        interactions : bool
            True gives ``[rows, p, p]``, for ``shap.summary_plot``. False adds up each column's share,
            which for Shapley interactions is its Shapley value, for the waterfall, bar and beeswarm plots.
        """
        if not interactions and self._contributions is not None:
            values = self._contributions.copy()
        elif (local := self.local) is None:
            raise RelateError(f"{self.method!r} has no local values to give to shap; use a local method.")
        elif np.isnan(local).any():
            raise RelateError("shap's plots need every pair, but only some were measured; explain them all.")
        else:
            values = local if interactions else (local.sum(1) + local.sum(2)) / 2
        import shap

        data = None
        if self._data is not None and set(self.names) <= set(self._data.columns):
            data = self._data[list(self.names)].apply(_for_shap).to_numpy(copy=True)
        return shap.Explanation(
            values,
            base_values=np.zeros(len(values)) if self.base_values is None else self.base_values,
            data=data,
            feature_names=list(self.names),
        )

    def to_networkx(self) -> "nx.Graph":
        """Every column as a node, and each of ``pairs`` that is more than rounding error as an edge."""
        import networkx as nx

        graph = nx.Graph(method=self.method, quantity=self.quantity)
        graph.add_nodes_from(self.names)
        for pair in self._real_pairs().to_dict("records"):
            graph.add_edge(pair.pop("source"), pair.pop("target"), **pair)
        return graph

    def plot(self, kind: str = "heatmap", *, top: int = 20, ax: "Axes | None" = None) -> "Axes":
        """Draw the global scores: all as a ``"heatmap"``, or the ``top`` pairs as a ``"network"``."""
        from relate.drawing import plots

        plots.check_kind(kind)
        title = f"{self.quantity.capitalize()} ({self.method})"
        is_rounding = np.abs(self._matrix) + np.abs(self._matrix.T) <= self._rounding()
        if kind == "network":
            sizes = np.triu(np.where(is_rounding, 0, self._by_both_ends().abs()), 1)
            title += ", where above uniform" if self.uniform else ""
            return plots.plot_strongest(bar_lengths(sizes, self.uniform), self.names, title, top, ax)

        shown, measure, limits = np.where(is_rounding, 0, self._matrix), "score", None
        if self.uniform:  # white is an equal share, and a pair with no edge is blank
            shown = np.where(shown == 0, np.nan, shown)
            reach = np.nanmax(np.abs(shown - self.uniform), initial=LEAST_FULL_BAR * self.uniform)
            measure = f"score, where {self.uniform:g} is uniform"
            limits = (self.uniform - reach, self.uniform + reach)
        directed = not np.allclose(shown, shown.T, equal_nan=True)
        return plots.plot_matrix(
            shown, self.names, title, measure, ax, directed=directed, limits=limits, centre=self.uniform
        )

    def _by_both_ends(self) -> pd.DataFrame:
        """Each pair's score, at both ``[i, j]`` and ``[j, i]``."""
        scores = (self._matrix + self._matrix.T) / self._directions()
        return pd.DataFrame(scores, index=list(self.names), columns=list(self.names))

    def _directions(self) -> np.ndarray:
        """What the sum of a pair's two directions is divided by: 2 where they are averaged, or else 1."""
        averaged = (self.uniform > 0) & (self._matrix != 0) & (self._matrix.T != 0)
        return 1 + averaged

    def _rounding(self) -> float:
        """A difference of outputs carries their rounding error. This is the size up to which it goes."""
        outputs = self._details.get("outputs")
        known = isinstance(outputs, np.ndarray) and outputs.dtype.kind == "f" and outputs.size
        floor = 0.0
        if self.quantity == "interaction":
            floor = _RELATIVE_ROUNDING * float(np.abs(np.nan_to_num(self._matrix)).max())
        if outputs is None or not known or self.quantity == "dependence":
            return floor
        single = np.array_equal(outputs, outputs.astype(np.float32))
        precision = float(np.finfo(np.float32).eps if single else np.finfo(float).eps)
        last_place = precision * float(np.abs(outputs).max())
        return max(floor, _RELATIVE_ROUNDING * float(outputs.std()), _ROUNDING_ULPS * last_place)

    def _real_pairs(self) -> pd.DataFrame:
        pairs = self.pairs()
        return pairs[pairs["score"].abs() > self._rounding()]

    def _by_row(self, local: _Local, values: np.ndarray) -> pd.DataFrame:
        columns = pd.MultiIndex([self.names] * 2, local.pairs.T, names=["source", "target"])
        return pd.DataFrame(values.copy(), index=self.rows, columns=columns)


def _for_shap(column: pd.Series) -> pd.Series:
    """shap's plots sort and format cells, which fails on ``pd.NA``, and on NaN among text."""
    missing = column.isna()
    if not missing.any():
        return column
    cells = column.astype(object)
    if pd.api.types.infer_dtype(cells[~missing]) == "string":
        return cells.mask(missing, "nan")
    return cells.mask(missing, np.nan).infer_objects()


def _numbers(values: ArrayLike, name: str, *shapes: tuple[int, ...]) -> np.ndarray:
    array = np.array(values, dtype=float)
    if array.shape not in shapes:
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise RelateError(f"The {name} of EdgeScores must have shape {wanted}, not {list(array.shape)}.")
    if np.isinf(array).any():
        raise RelateError(f"The {name} of EdgeScores must be finite, or NaN where not measured.")
    return array


def _optional(values: ArrayLike | None, name: str, shape: tuple[int, ...]) -> np.ndarray | None:
    return None if values is None else _numbers(values, name, shape)


def _by_pair(dense: np.ndarray) -> _Local:
    low, high = np.triu_indices(dense.shape[1], 1)
    values = np.stack([dense[:, low, high], dense[:, high, low]], axis=2)
    unmeasured = np.isnan(values).all((0, 2))
    listed = ~unmeasured if unmeasured.any() else values.any((0, 2))
    diagonal = dense.diagonal(axis1=1, axis2=2)
    return _Local(
        np.column_stack([low, high])[listed],
        values[:, listed],
        diagonal.copy() if diagonal.any() else None,
        None,
        np.nan if unmeasured.any() else 0.0,
    )
