"""One method's scores for several models, as those of one."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from relate.errors import RelateError
from relate.results.edge_scores import EdgeScores


def join_scores(parts: Sequence[EdgeScores], rows: pd.DataFrame) -> EdgeScores:
    """Each row keeps its local values, and a global figure is the parts' mean, weighted by their rows.

    ``rows`` has every row that any part explains. The parts' errors are taken as independent.
    """
    first = parts[0]
    if first.quantity == "edge use":
        raise RelateError("Each fold's model has a graph of its own, so there is no one set of edges.")
    sizes = np.array([len(part.rows) or 1 for part in parts])
    shares = sizes / sizes.sum()
    description: dict[str, Any] = {
        "method": first.method,
        "quantity": first.quantity,
        "output": first.output,
        "exact": all(part.exact for part in parts),
        "notes": dict.fromkeys(note for part in parts for note in part.notes),
        "details": {"random": any(part.details.get("random") for part in parts)},
    }
    by_row = _by_row(parts, rows, shares)
    if any(part.local_pairs() is None for part in parts):
        matrix = np.average([part.matrix() for part in parts], axis=0, weights=shares)
        return EdgeScores(first.names, matrix, **description, **by_row)

    by_pair = [part.pairs().set_index(["source", "target"]) for part in parts]
    figures = pd.concat(by_pair, axis=1, join="inner")  # the pairs that every part measured
    local = _stacked(parts, EdgeScores.local_pairs)
    assert local is not None
    listed = figures.index[figures.index.isin(local.columns)]
    figures, position = figures.loc[listed], pd.Index(first.names).get_indexer
    errors = _stacked(parts, EdgeScores.local_stderr)
    has_errors = all("stderr" in table for table in by_pair)
    all_pairs = len(first.names) * (len(first.names) - 1) // 2
    return EdgeScores.from_pairs(
        first.names,
        np.column_stack([position(listed.get_level_values(end)) for end in (0, 1)]),
        local[listed].fillna(0),  # a part may leave out a pair that it knows to be zero
        main_effects=_stacked(parts, EdgeScores.main_effects),
        local_stderr=None if errors is None else errors[listed].fillna(0),
        scores=figures[["score"]].to_numpy() @ shares,
        stderr=_error_of_mean(figures[["stderr"]].to_numpy(), shares) if has_errors else None,
        others=0 if all(len(table) == all_pairs for table in by_pair) else np.nan,
        **description,
        **by_row,
    )


def _by_row(parts: Sequence[EdgeScores], rows: pd.DataFrame, shares: np.ndarray) -> dict[str, Any]:
    """The explained rows and, if the method has them, their contributions."""
    labels = parts[0].rows.append([part.rows for part in parts[1:]])
    joined: dict[str, Any] = {"rows": rows.loc[labels.unique().sort_values()]}
    with contextlib.suppress(RelateError):
        rankings = [part.importance().set_index("column").loc[list(part.names)] for part in parts]
        errors = np.column_stack([ranking["stderr"] for ranking in rankings])
        joined |= {
            "contributions": _stacked(parts, EdgeScores.contributions),
            "contributions_stderr": _stacked(parts, EdgeScores.contributions_stderr),
            "importance": np.column_stack([ranking["importance"] for ranking in rankings]) @ shares,
            "importance_stderr": _error_of_mean(errors, shares),
        }
    if all(part.base_values is not None for part in parts):
        joined["base_values"] = _stacked(parts, lambda part: pd.Series(part.base_values, part.rows))
    return joined


def _stacked(parts: Sequence[EdgeScores], table_of: Callable[[EdgeScores], Any]) -> Any:
    """The parts' tables, in the order of their rows' labels; None unless every part has one."""
    tables = [table_of(part) for part in parts]
    return None if any(table is None for table in tables) else pd.concat(tables).sort_index()


def _error_of_mean(errors: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """``errors`` is ``[figures, parts]``. A part of one row has no error, and takes the others' largest."""
    filled = np.where(np.isnan(errors), np.fmax.reduce(errors, axis=1, keepdims=True), errors)
    return np.sqrt(np.square(filled) @ np.square(shares))
