"""Columns that follow others jointly, as a total follows a price and a count, and a model of each.

The screen allows for other columns one by one. What such a column keeps of the joint effect is then taken
for a link with any column that has it too, and a parent that acts only jointly is not seen at all.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr

from relate.inference.dependence.columns import Block, Columns, ridged
from relate.stats.contingency import strata_of
from relate.stats.product_screen import clear_products

#: The work of the search for products grows with the rows, the square of the factors, and the cube of
#: those that are taken in threes.
MOST_ROWS, MOST_FACTORS, MOST_IN_THREES = 2048, 100, 16
#: The chance that the search finds a product in a table of unrelated columns.
LEVEL = 0.02
#: Of a category, so many contrasts are searched, and so many are a model's inputs.
SEARCHED_CONTRASTS, INPUT_CONTRASTS = 3, 6
MOST_INPUTS = 5
#: So many columns get a model: those that their neighbours explain best, where an error misleads most.
MOST_MODELS = 12
FEWEST_ROWS = 200
#: A model's inputs are all observed in this share of the rows, since later tests use only those.
LEAST_COMPLETE = 0.7
HELD_OUT_FOLDS = 2
#: A model that leaves this many times what the neighbours' sum does has missed the point, and is not used.
MOST_LEFT = 1.1

Reconstruct = Callable[
    [np.ndarray, Sequence[np.ndarray], np.ndarray, int], tuple[list[int], np.ndarray, dict[int, np.ndarray]]
]


class Gain(NamedTuple):
    """What a model's log-likelihood gains from one input, in nats a held-out row."""

    mean: float
    error: float

    @property
    def evidence(self) -> float:
        """-log p."""
        return float(-log_ndtr(-self.mean / max(self.error, 1e-12)))


class JointParents(NamedTuple):
    column: int
    sources: list[int]
    #: ``[rows]``: the model's output; NaN where a source is missing.
    summary: np.ndarray
    #: The share of the column's variance that it leaves.
    left: float
    #: For each source that the screen had not seen.
    gains: dict[int, Gain]


class _Candidate(NamedTuple):
    #: The share of the column's variance that its neighbours leave.
    left: float
    column: int
    #: For a category, the level whose chance is modelled.
    level: int
    inputs: list[int]


def find_joint_parents(
    columns: Columns, linked: np.ndarray, chosen: Sequence[Sequence[int]], reconstruct: Reconstruct
) -> Iterator[JointParents]:
    if columns.count < FEWEST_ROWS:
        return
    search = _ProductSearch(columns, linked)
    candidates = [search.candidate(column, chosen[column]) for column in search.searched]
    held_out = columns.folds() < HELD_OUT_FOLDS
    for candidate in sorted(filter(None, candidates))[:MOST_MODELS]:
        found = _modelled(columns, candidate, linked, held_out, reconstruct)
        strongest = [j for j in chosen[candidate.column][:1] if j not in candidate.inputs]
        if strongest and (found is None or found.left > candidate.left):  # so it was no twin
            fuller = candidate._replace(inputs=[*strongest, *candidate.inputs][:MOST_INPUTS])
            found = _modelled(columns, fuller, linked, held_out, reconstruct)
        if found and (found.gains or found.left < MOST_LEFT * candidate.left):
            yield found


class _ProductSearch:
    def __init__(self, columns: Columns, linked: np.ndarray) -> None:
        self.columns, self.linked = columns, linked
        self.rows = np.sort(columns.shuffled[:MOST_ROWS])
        self.searched = [j for j in range(len(columns)) if len(columns.bases[j]) and not columns.copied[j]]
        self.functions = {}
        for j in self.searched:
            basis = columns.bases[j]
            self.functions[j] = np.empty((min(basis.size(2), SEARCHED_CONTRASTS), len(self.rows)), np.float32)
            basis.write(self.functions[j], self.rows)

    def candidate(self, column: int, neighbours: Sequence[int]) -> _Candidate | None:
        """The inputs that a column's model needs; None if a sum of its neighbours' effects is enough."""
        factors, owners = self._factors(column, neighbours)
        if len(set(owners)) < 2:
            return None
        residuals = self._residuals(column, neighbours)
        level = LEVEL / len(self.searched)
        products = clear_products(residuals, factors, owners, most_in_threes=MOST_IN_THREES, level=level)
        if not products:
            return None
        _, function, clearest = products[0]
        in_products = [j for _, _, members in products for j in members]
        # The strongest neighbour may be a twin, from which a model would copy what it should learn.
        others = [j for j in [*in_products, *neighbours] if j not in neighbours[:1]]
        inputs = list(dict.fromkeys([*clearest, *others]))[:MOST_INPUTS]
        return _Candidate(float(np.square(residuals[function]).mean()), column, function, inputs)

    def _factors(self, column: int, neighbours: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """The first function of each column, the nearest first, and then the neighbours' others."""
        others = []
        # In a series, a model would take columns that drift together for related ones.
        if not self.columns.series:
            near = self.linked[column]
            closeness = 2 * near + self.linked[near].any(0)
            others = [j for j in np.argsort(-closeness, kind="stable").tolist() if j != column]
        usable = [j for j in dict.fromkeys([*neighbours, *others]) if j in self.functions]
        later = [
            (j, k) for j in neighbours[:MOST_INPUTS] if j in usable for k in range(1, len(self.functions[j]))
        ]
        places = [*((j, 0) for j in usable[: MOST_FACTORS - len(later)]), *later]
        return np.array([self.functions[j][k] for j, k in places]), np.array([j for j, _ in places])

    def _residuals(self, column: int, neighbours: Sequence[int]) -> np.ndarray:
        """Of a number, or of a category's first contrasts; 0 where it is missing."""
        columns, basis = self.columns, self.columns.bases[column]
        own = Block(column, 1 if basis.ordered else len(self.functions[column]))
        usable = columns.usable(column)
        seen = np.ones(len(self.rows), bool) if usable is None else np.isin(self.rows, usable)
        residuals = np.zeros((own.size, len(self.rows)), np.float32)
        if not seen.any():
            return residuals
        rows = self.rows[seen]
        if all(columns.bases[j].discrete for j in (column, *neighbours)) and not columns.series:
            # Counts have allowed for the neighbours jointly, so only what they leave is new.
            strata = strata_of([columns.bases[j].codes[rows] for j in neighbours], len(rows))
            if strata is not None:
                values, sizes = self.functions[column][:, seen], np.bincount(strata).clip(min=1)
                residuals[:, seen] = [each - (np.bincount(strata, each) / sizes)[strata] for each in values]
                return residuals
        design = columns.design([own, *columns.regressors(neighbours)], rows)
        gram = design.gram()
        slopes = np.linalg.solve(ridged(gram[own.size :, own.size :]), gram[own.size :, : own.size])
        residuals[:, seen] = design.times(np.vstack([np.eye(own.size), -slopes]))
        return residuals


def _modelled(
    columns: Columns,
    candidate: _Candidate,
    linked: np.ndarray,
    held_out: np.ndarray,
    reconstruct: Reconstruct,
) -> JointParents | None:
    column, basis = candidate.column, columns.bases[candidate.column]
    inputs = sorted(candidate.inputs, key=lambda j: not linked[column, j])
    complete = columns.usable(column, *inputs)
    rows = columns.shuffled if complete is None else columns.shuffled[np.isin(columns.shuffled, complete)]
    if len(rows) < max(FEWEST_ROWS, LEAST_COMPLETE * columns.count) or len(set(held_out[rows])) < 2:
        return None

    output = (
        basis.codes == candidate.level if basis.discrete else _channels(columns, column)[:, candidate.level]
    )
    channels = [_channels(columns, j)[rows] for j in inputs]
    kept, values, gains = reconstruct(
        output[rows], channels, held_out[rows], int(linked[column, inputs].sum())
    )
    if len(kept) < 2:
        return None

    summary = np.full(columns.count, np.nan)
    summary[rows] = values
    errors = output[rows] - (expit(values) if basis.discrete else values)
    left = float(np.square(errors).mean() / max(output[rows].var(), 1e-12))
    measured = {}
    for place, each in gains.items():
        rows_worth = len(each) / float(columns.inflation(column, inputs[place]))
        measured[inputs[place]] = Gain(float(each.mean()), float(each.std() / np.sqrt(rows_worth)))
    return JointParents(column, [inputs[place] for place in kept], summary, left, measured)


def _channels(columns: Columns, column: int) -> np.ndarray:
    """``[rows, channels]``. A number is in its own units, in which a product is one."""
    numbers = columns.in_own_units(column)
    return columns.bases[column].functions(INPUT_CONTRASTS).T if numbers is None else numbers[:, None]
