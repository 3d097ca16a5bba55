"""How well the others predict each column, and which columns say the same."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from relate.data.rows import Rows
from relate.inference.dependence.columns import CHUNK, Columns, ridged
from relate.inference.dependence.copies import ROWS_PER_LABEL
from relate.inference.dependence.neighbourhoods import Neighbourhoods
from relate.inference.dependence.proposals import Correlations

#: Two columns are near copies if each predicts this share of the other's variance: a correlation of 0.95.
NEAR = 0.9
#: No test finds a slow column's neighbours, so it is predicted from any that explains this share of it.
SLOW_SHARE = 0.7
#: ``predicted_by`` ends with the column that brings it to this share of the predictability.
ENOUGH = 0.95
MOST_NAMED = 5
#: A relation is exact if it leaves less than this share of a column's variance.
EXACT = 1e-9
#: With fewer rows than this beyond its columns, an exact relation could be chance.
SPARE_ROWS = 10
RELATIONS = ("near copy", "exact sum", "dummies", "copy")


def redundancy(found: Neighbourhoods, rows: Rows) -> list[dict[str, Any]]:
    """A record for each column, in the table's order, as ``Graph.redundancy`` describes them."""
    names, columns = rows.schema.names, found.columns
    shares = _shares(found.correlations)[: len(names), : len(names)]
    np.fill_diagonal(shares, 0)
    mutual = np.minimum(shares, shares.T)
    if columns.series:  # two series can look alike by drifting
        mutual *= (mutual > 0.999) | found.linked()[: len(names), : len(names)]
    grouped = mutual >= max(NEAR, -np.expm1(-2 * found.threshold / columns.count))
    relation = {int(j): "near copy" for j in np.flatnonzero(grouped.any(0))}
    exact: dict[int, list[int]] = {}
    copies = np.argwhere(np.triu(grouped & (mutual > 1 - 1e-5))).tolist()
    pairs = [pair for pair in copies if all(columns.bases[j].discrete for j in pair)]
    pairs = [pair for pair in [*pairs, *_coded_with_gaps(columns, shares)] if _one_to_one(rows, pair)]
    sets = [("copy", members) for members in [*pairs, *columns.copies]]
    for kind, members in sorted([*_exact_sets(rows, columns), *sets], key=lambda s: RELATIONS.index(s[0])):
        grouped[np.ix_(members, members)] = True
        relation |= dict.fromkeys(members, kind)
        exact |= {j: [k for k in members if k != j] for j in members}
    parts, linked, folds = connected_components(grouped, directed=False)[1], found.linked(), columns.folds()
    groups = {part: k + 1 for k, part in enumerate(dict.fromkeys(parts[sorted(relation)].tolist()))}
    records = []
    for j, name in enumerate(names):
        best = np.argsort(-shares[j], kind="stable")[:2].tolist()
        near = [k for k in best if grouped[j, k] or (columns.stretch[j] > 1 and shares[j, k] > SLOW_SHARE)]
        others = dict.fromkeys([*near, *found.chosen[j], *np.flatnonzero(linked[j])[:MOST_NAMED].tolist()])
        known = [k for k in others if k < len(names)]
        share, sources = (1.0, exact[j]) if j in exact else _predictability(columns, j, known, folds)
        records.append(
            {
                "column": name,
                "predictability": share,
                "predicted_by": [names[k] for k in sources],
                "group": groups.get(parts[j]),
                "relation": relation.get(j),
            }
        )
    return records


def _coded_with_gaps(columns: Columns, shares: np.ndarray) -> list[list[int]]:
    """The pairs in which a number could be a category's code, though either has missing cells."""
    bases = columns.bases[: len(shares)]
    seen = np.array([1.0 if basis.observed is None else basis.observed.mean() for basis in bases])
    both = np.outer(seen, seen)
    mixed = np.outer([b.ordered and len(b) > 1 for b in bases], [b.discrete and len(b) > 1 for b in bases])
    return np.argwhere(mixed & (both < 1) & (shares > 0.5 * both**2)).tolist()


def _one_to_one(rows: Rows, pair: Sequence[int]) -> bool:
    """In every category, since the bases take the rare ones together."""
    both = rows.frame().iloc[:, list(pair)].dropna()
    distinct = len(both.drop_duplicates())
    return bool((both.nunique() == distinct).all()) and 1 < distinct <= len(both) / ROWS_PER_LABEL


def _shares(correlations: Correlations) -> np.ndarray:
    """``[i, j]``: the share of column i's variance that j alone explains, in the rows that have both."""
    columns, gram = correlations.columns, correlations.gram
    member, outputs = np.zeros((2, len(columns), len(gram)))
    for j, (block, span) in enumerate(zip(correlations.blocks, correlations.spans, strict=True)):
        member[j, span.start : span.start + block.size] = 1
        outputs[j, span.start : span.start + (1 if columns.bases[j].ordered else block.size)] = 1
    outputs /= outputs.sum(1, keepdims=True).clip(min=1)
    shares = outputs @ np.square(gram) @ member.T
    gaps = np.array([basis.observed is not None for basis in columns.bases])
    seen = np.array([1.0 if basis.observed is None else basis.observed.mean() for basis in columns.bases])
    # Gaps dilute a correlation, so a pair that could be near is measured again without them.
    likely = shares > 0.5 * np.square(np.outer(seen, seen))
    for i, j in np.argwhere(np.triu(likely & likely.T & (gaps | gaps[:, None]), 1)).tolist():
        blocks = [correlations.blocks[k]._replace(marked=False) for k in (i, j)]
        design = columns.design(blocks, columns.usable(i, j))
        both = design.gram()
        both = both - np.outer(both[-1], both[-1])
        for (a, own), (b, other) in (ends := list(zip((i, j), design.spans, strict=True)), ends[::-1]):
            own = slice(own.start, own.start + 1) if columns.bases[a].ordered else own
            explained = both[own, other] @ np.linalg.pinv(both[other, other], 1e-5) @ both[other, own]
            enough = design.count >= design.width + SPARE_ROWS
            shares[a, b] = enough * np.trace(explained) / max(np.trace(both[own, own]), 1e-9)
    return shares


def _predictability(
    columns: Columns, node: int, others: Sequence[int], folds: np.ndarray
) -> tuple[float, list[int]]:
    """An additive model's cross-validated R² (for categories, of their indicators), and its main inputs."""
    basis, usable = columns.bases[node], columns.usable(node)
    if not others:
        return 0.0, []
    rows = np.arange(columns.count) if usable is None else usable
    own, blocks = columns.block(node, 1)._replace(marked=False), columns.regressors(others)
    designs = [columns.design([own, *blocks], rows[folds[rows] == k]) for k in np.unique(folds[rows])]
    if len(designs) < 2:
        return 0.0, []
    held = np.array([design.gram() * design.count for design in designs]) / len(rows)
    outputs = np.eye(own.size)
    if basis.discrete:
        table = basis.table[:, :-1].astype(float)
        outputs = np.linalg.inv(np.vstack([np.ones(table.shape[1]), table]))[:, 1:]
    curves = []
    for most in (1, 4, len(held[0])):  # a straight line may do better than a curve
        spans = [
            [
                *range(s.start, s.start + min(b.size, columns.bases[b.column].size(most))),
                *[s.stop - 1] * b.marked,
            ]
            for b, s in zip(blocks, designs[0].spans[1:], strict=True)
        ]
        errors = _held_out_errors(held, outputs, [-1, *(k for span in spans for k in span)])
        curves.append(1 - errors[np.cumsum([len(span) for span in spans])] / max(errors[0], 1e-12))
    curve = np.max(curves, 0)
    if curve.max() <= 0:
        return 0.0, []
    count = int(np.argmax(curve >= ENOUGH * curve.max())) + 1
    return float(curve.max()), list(others[: min(count, MOST_NAMED)])


def _held_out_errors(held: np.ndarray, outputs: np.ndarray, inputs: list[int]) -> np.ndarray:
    """The squared error on the first 1, 2, ... inputs, from each fold's Gram matrix."""
    own, fitted = slice(outputs.shape[1]), held.sum(0) - held
    # In a basis that is orthonormal on the fitted rows, a further input changes no earlier slope.
    basis = np.linalg.inv(np.linalg.cholesky(ridged(fitted[:, inputs][:, :, inputs])))
    slopes, truth = (basis @ gram[:, inputs, own] @ outputs.T for gram in (fitted, held))
    products = (basis @ held[:, inputs][:, :, inputs] @ basis.mT * (slopes @ slopes.mT)).sum(0)
    total = np.trace(outputs @ held.sum(0)[own, own] @ outputs.T)
    return total - 2 * (slopes * truth).sum((0, 2)).cumsum() + products.cumsum(0).cumsum(1).diagonal()


def _exact_sets(rows: Rows, columns: Columns) -> Iterator[tuple[str, list[int]]]:
    """The sets of numbers and two-valued columns of which each is a weighted sum of the rest.

    They are sought in the user's units, since the encoding may bend a skewed column.
    """
    frame, values = rows.frame(), {}
    for j, (node, basis) in enumerate(zip(rows.schema.nodes, columns.bases, strict=False)):
        if basis.discrete and len(basis) == 1 and (node.kind == "numeric" or node.width == 2):
            cells = np.where(basis.codes < 2, basis.codes, np.float32("nan"))
            values[j] = cells[np.argsort(columns.positions)] if columns.series else cells
        elif node.kind == "numeric" and len(basis):
            values[j] = frame.iloc[:, j].to_numpy(float, na_value=np.nan)
    # The columns with the most gaps stay out, until enough rows are complete.
    complete = np.ones(len(rows), bool)
    chosen: list[int] = []
    for j in sorted(values, key=lambda j: np.isnan(values[j]).sum()):
        if (both := complete & np.isfinite(values[j])).sum() >= min(len(rows), 2 * len(chosen) + 50):
            complete, chosen = both, [*chosen, j]
    if len(chosen) < 2:
        return
    at, gram = np.flatnonzero(complete), np.zeros((len(chosen), len(chosen)))
    scales = [np.abs(values[j][at]).max() or 1.0 for j in chosen]
    means = [(values[j][at].astype(float) / scale).mean() for j, scale in zip(chosen, scales, strict=True)]
    for part in np.array_split(at, 1 + len(at) * len(chosen) // CHUNK):
        chunk = np.array([values[j][part] for j in chosen], float) / np.c_[scales] - np.c_[means]
        gram += chunk @ chunk.T
    spread = np.sqrt(gram.diagonal())
    gram /= np.outer(spread, spread).clip(min=1e-300)
    free: list[int] = []
    inverse = np.zeros((0, 0))  # of the free columns' Cholesky factor
    distinct = len(at) if columns.clusters is None else len(at) / (1 + columns.companions)
    for k in np.flatnonzero(spread > 1e-14).tolist():
        along = inverse @ gram[free, k]
        slopes, left = along @ inverse, 1 - along @ along
        if left < EXACT:
            members = sorted(chosen[m] for m in [k, *np.array(free)[np.abs(slopes) > 1e-6]])
            if kind := _kind(np.array([values[j] for j in members], float)):
                yield kind, members
        elif len(free) + SPARE_ROWS < distinct:
            free.append(k)
            inverse = np.vstack([np.pad(inverse, ((0, 0), (0, 1))), np.append(-slopes, 1) / np.sqrt(left)])


def _kind(values: np.ndarray) -> str | None:
    """What the relation is, if it holds in all the rows that have these columns."""
    values = values[:, np.isfinite(values).all(0)]
    values = values / np.abs(values).max(1, keepdims=True)
    if np.linalg.eigvalsh(np.corrcoef(values))[0] > EXACT:
        return None
    if len(values) == 2:
        return "copy"
    # A two-valued column is 1 at its rarer value. Only the commonest category's dummy can be mostly on.
    flipped = (np.abs(values.sum(0) - 2 * row) == 0 for row in values)
    one_hot = (values.sum(0) == 1).all() or any(same.all() for same in flipped)
    return "dummies" if np.isin(values, (0, 1)).all() and one_hot else "exact sum"
