"""How much two columns tell about each other, given their other neighbours."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from relate.inference.dependence.columns import Columns, ridged
from relate.inference.dependence.neighbourhoods import LEVEL, Neighbourhoods
from relate.inference.dependence.pair_tests import counts_of
from relate.stats.contingency import Counts
from relate.stats.covariance_measure import residual_evidence, whitener
from relate.stats.information import FIXED, Regression, category_gains, number_gains

#: With less than this, as beside a near copy, too little may be left to show what it depends on.
NEARLY_FIXED = 0.1
FEWEST_ROWS = 5


class Size(NamedTuple):
    dependence: float
    dependence_stderr: float
    association: float
    #: -log p.
    evidence: float = 0.0
    #: The least share that the given columns leave of either, or of a function of one.
    left: float = 1.0

    @property
    def shows(self) -> bool:
        return self.evidence > -np.log(LEVEL)


NOTHING = Size(0.0, 0.0, 0.0, left=0.0)


class Sizes:
    def __init__(self, found: Neighbourhoods) -> None:
        self.found, self.columns = found, found.columns
        self._regressed = functools.cache(functools.partial(_regressed, found.columns))

    def of(self, first: int, second: int, shared: Sequence[int] = ()) -> Size:
        """Given the neighbours of both columns, and ``shared``. Copies count as one column."""
        first, second, *shared = self.columns.originals[[first, second, *shared]].tolist()
        rows = self.columns.usable(first, second)
        if rows is not None and len(rows) < FEWEST_ROWS:
            return Size(np.nan, np.nan, np.nan)
        if not (len(self.columns.bases[first]) and len(self.columns.bases[second])):
            return NOTHING
        if first == second:
            return self._given(first, second, [])
        size = self._screened(first, second, shared)
        if size.evidence > self.found.threshold:
            return size
        return max(
            [size, *self._modelled(first, second), *self._turned(first, second, shared)],
            key=lambda one: one.evidence,
        )

    def _screened(self, first: int, second: int, shared: Sequence[int]) -> Size:
        """A near copy would hide all a column's links, and so would many categories' combinations.

        So if little shows there, a pair is judged given the neighbours of the end that chose it.
        """
        found, columns = self.found, self.columns
        both = [*found.chosen[first], *found.chosen[second], *shared]
        size = self._given(first, second, both)
        counted = not columns.series and all(columns.bases[j].discrete for j in both)
        if size.evidence > found.threshold or (size.left > NEARLY_FIXED and not counted):
            return size
        if ends := [(a, b) for a, b in ((first, second), (second, first)) if b in found.chosen[a]]:
            if size.shows and not counted:
                return size
            return max(
                (self._given(a, b, found.chosen[a], both_ends=False) for a, b in ends),
                key=lambda one: one.evidence,
            )
        return (
            alone if not size.left and (alone := self._given(first, second, [])).association > 0.999 else size
        )

    def _modelled(self, first: int, second: int) -> list[Size]:
        """Where one column's model needs the other. The gain is half the dependence, which has two ends."""
        gains = [
            self.found.gains[pair] for pair in ((first, second), (second, first)) if pair in self.found.gains
        ]
        most = 2 * min(self.columns.bases[end].entropy for end in (first, second))
        return [
            Size(min(2 * gain.mean, most), 2 * gain.error, _association(2 * gain.mean, most), gain.evidence)
            for gain in gains
            if gain.evidence > self.found.threshold
        ]

    def _turned(self, first: int, second: int, shared: Sequence[int]) -> Iterator[Size]:
        """A third column can turn the sign of a relation, which no regression on it allows for."""
        if all(self.columns.bases[j].discrete for j in (first, second, *shared)):
            return
        others = {*self.found.chosen[first], *self.found.chosen[second], *shared} - {first, second}
        for third in (j for j in shared if j in others and len(self.columns.bases[j])):
            size = self._regressed(first, second, tuple(sorted(others)), (), third)
            if (evidence := size.evidence - np.log(1 + len(shared))) > self.found.threshold:
                yield size._replace(evidence=evidence)

    def _given(self, first: int, second: int, others: Sequence[int], *, both_ends: bool = True) -> Size:
        others = tuple(sorted(set(others) - {first, second}))
        if counts := counts_of(self.columns, first, second, others):
            return _counted(self.columns, counts, first, second)
        summaries = set(self.columns.summaries_for(first, second, others))
        if both_ends:
            summaries |= set(self.columns.summaries_for(second, first, others))
        return self._regressed(*sorted([first, second]), others, tuple(sorted(summaries)))


def _association(dependence: float, most: float) -> float:
    """Linfoot's correlation, as a share of the most that the columns' entropies allow."""
    return float(min(np.expm1(-dependence) / np.expm1(-most), 1) ** 0.5) if min(dependence, most) > 0 else 0.0


def _counted(columns: Columns, counts: Counts, first: int, second: int) -> Size:
    """Twice the conditional mutual information, less what chance alone would give."""
    table, gains, entropies = counts.table, 2 * counts.information(), counts.entropies()
    rows, left = (
        table.sum(),
        min(entropies[0] / columns.bases[first].entropy, entropies[1] / columns.bases[second].entropy),
    )
    if left < FIXED:
        return NOTHING
    mean, chance = (table * gains).sum() / rows, counts.chance * counts.inflation / rows
    error = np.sqrt((table * (gains - mean) ** 2).sum() * counts.inflation) / rows
    association = _association(mean - chance, 2 * min(entropies) - chance)
    return Size(mean - chance, error, association, counts.evidence(), left)


def _regressed(
    columns: Columns,
    first: int,
    second: int,
    given: Sequence[int],
    summaries: Sequence[int],
    third: int | None = None,
) -> Size:
    """With ``third``, each column is predicted from the other's product with it."""
    rows = columns.usable(first, second, *summaries)
    ends = [block._replace(marked=False) for block in columns.regressors([first, second])]
    allowed_for = [*columns.regressors([*given, *summaries]), *columns.past([first, second], given)]
    design = columns.design([*ends, *allowed_for], rows)
    gram, split = design.gram(), design.spans[1].stop
    slopes = np.linalg.solve(ridged(gram[split:, split:]), gram[split:, :split])
    residuals = design.times(np.vstack([np.eye(split), -slopes]))
    parts, bases = np.split(residuals, [ends[0].size]), [columns.bases[end] for end in (first, second)]
    left = min(
        np.square(part[: 1 if b.ordered else None]).mean() for part, b in zip(parts, bases, strict=True)
    )
    if left < FIXED:
        return NOTHING
    inflation = float(columns.inflation(first, second))
    sources = parts
    if third is not None:
        factor = columns.bases[third].functions(1)[0, slice(None) if rows is None else rows]
        sources = [part * factor for part in parts]
    gains, entropies = [], []
    for basis, own, other, source in zip(bases, parts, sources[::-1], bases[::-1], strict=True):
        regression = Regression(other, source.ordered, inflation)
        if basis.discrete:
            gain, entropy = category_gains(basis, own, regression, rows)
        else:
            gain = np.sum([number_gains(y, regression, basis.tied) for y in own[: len(basis.values)]], axis=0)
            entropy = basis.entropy
        gains.append(gain)
        entropies.append(entropy)
    # Neither can tell more about the other than either holds.
    most = min(entropies)
    total = sum(gain * min(1, most / max(gain.mean(), 1e-12)) for gain in gains)
    mean, error = float(np.mean(total)), float(np.std(total) * np.sqrt(inflation / design.count))
    evidence = residual_evidence(
        bases, [parts[0], sources[1]], design.count / inflation - (design.width - split)
    )
    whole, fitted = gram[:split, :split], gram[:split, split:] @ slopes
    means = np.outer(gram[-1, :split], gram[-1, :split])
    for span in design.spans[:2]:
        left = min(left, _least_left((whole - means)[span, span], (fitted - means)[span, span]))
    return Size(mean, error, _association(mean, 2 * most), evidence, left)


def _least_left(whole: np.ndarray, fitted: np.ndarray) -> float:
    """Of any function of a column. Age fixes the trend in an age group, though not each of its steps."""
    scale = whitener(whole)
    return max(1 - float(np.linalg.eigvalsh(scale @ fitted @ scale.T)[-1]), FIXED)
