"""Columns of which each is exactly a weighted sum of the rest."""

from collections.abc import Iterator, Mapping

import numpy as np

from relate.stats.designs import CHUNK_NUMBERS, chunks

#: A relation is exact if it leaves less than this share of a column's variance.
EXACT = 1e-9
#: With fewer rows than this beyond its columns, an exact relation could be chance.
SPARE_ROWS = 10
#: A column joins the search only while so many complete rows are left, and two more for each column.
FEWEST_COMPLETE = 50
#: In a short table, this share of its rows is enough.
COMPLETE_SHARE = 0.9


def exact_sums(
    numbers: Mapping[int, np.ndarray], rows_per_unit: float = 1.0
) -> Iterator[tuple[str, list[int]]]:
    """Each set, and whether it is a "copy", "dummies" or another "exact sum".

    ``numbers`` are in the user's units, with NaN where missing. So many rows are worth one independent row.
    """
    columns, rows = _with_complete_rows(numbers)
    if len(columns) < 2:
        return
    correlations = _correlations([numbers[j] for j in columns], rows)

    # A Cholesky factorisation, which sets aside each column that the earlier ones give.
    free: list[int] = []
    inverse = np.zeros((0, 0))  # of the free columns' factor
    for k in np.flatnonzero(correlations.diagonal() > 0.5).tolist():
        along = inverse @ correlations[free, k]
        slopes, left = along @ inverse, 1 - along @ along
        if left < EXACT:
            members = sorted(columns[m] for m in [k, *np.array(free)[np.abs(slopes) > 1e-6]])
            if kind := _kind(np.array([numbers[j] for j in members], float)):
                yield kind, members
        elif len(free) + SPARE_ROWS < len(rows) / rows_per_unit:
            free.append(k)
            inverse = np.vstack([np.pad(inverse, ((0, 0), (0, 1))), np.append(-slopes, 1) / np.sqrt(left)])


def _with_complete_rows(numbers: Mapping[int, np.ndarray]) -> tuple[list[int], np.ndarray]:
    """The columns with the most gaps stay out, until enough rows are complete."""
    complete = np.ones(max(map(len, numbers.values()), default=0), bool)
    columns: list[int] = []
    for j in sorted(numbers, key=lambda j: np.isnan(numbers[j]).sum()):
        both = complete & ~np.isnan(numbers[j])
        if both.sum() >= min(COMPLETE_SHARE * len(complete), 2 * len(columns) + FEWEST_COMPLETE):
            complete, columns = both, [*columns, j]
    return columns, np.flatnonzero(complete)


def _correlations(columns: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """In double precision. A constant column has 0, also with itself."""
    scales = np.array([np.abs(column[rows]).max() or 1.0 for column in columns], float)
    means = np.array([(column[rows] / scale).mean() for column, scale in zip(columns, scales, strict=True)])
    gram = np.zeros((len(columns), len(columns)))
    for part in chunks(len(rows), CHUNK_NUMBERS // len(columns)):
        centred = np.array([column[rows[part]] for column in columns]) / scales[:, None] - means[:, None]
        gram += centred @ centred.T
    spreads = np.sqrt(gram.diagonal())
    spreads = np.where(spreads > 1e-14, spreads, np.inf)
    return gram / np.outer(spreads, spreads)


def _kind(values: np.ndarray) -> str | None:
    """What the relation of ``[columns, rows]`` is, if it holds in all the rows that have these columns."""
    values = values[:, ~np.isnan(values).any(axis=0)]
    values = values / np.abs(values).max(axis=1, keepdims=True)
    if np.linalg.eigvalsh(np.corrcoef(values))[0] > EXACT:
        return None
    if len(values) == 2:
        return "copy"
    return "dummies" if _are_dummies(values) else "exact sum"


def _are_dummies(values: np.ndarray) -> bool:
    """Whether each has two values, and in every row just one is on, whatever their codes."""
    is_high = values == values.max(axis=1, keepdims=True)
    if not (is_high | (values == values.min(axis=1, keepdims=True))).all():
        return False
    # Only the commonest category's dummy can be on at its commoner value.
    is_rarer = is_high ^ (is_high.mean(axis=1, keepdims=True) > 0.5)
    on = is_rarer.sum(axis=0)
    return bool((on == 1).all() or any((on == 2 * own).all() for own in is_rarer))
