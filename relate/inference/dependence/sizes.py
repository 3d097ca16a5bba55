"""How much two columns tell about each other, given their other neighbours."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relate.inference.dependence.columns import Columns, ridged
from relate.inference.dependence.cosine_bases import Basis
from relate.inference.dependence.counts import Counts
from relate.inference.dependence.neighbourhoods import LEVEL, Neighbourhoods
from relate.inference.dependence.products import residual_evidence
from relate.inference.dependence.proposals import whitener

#: With less of its variance than this left, a column is taken as fixed by the others.
FIXED = 1e-4
#: With less than this, as beside a near copy, too little may be left to show what it depends on.
NEARLY_FIXED = 0.1
#: The least share of its variance that a number is left, since a copy would hold unbounded information.
LEAST_VARIANCE = 1e-6
#: How softly a linear prediction of a category's chance is kept above 0. The likeliest is used.
FLOORS = (0.001, 0.02, 0.08)
SPREAD_FUNCTIONS, SPREAD_STEPS = 3, 6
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


def size_of(found: Neighbourhoods, first: int, second: int, shared: Sequence[int] = ()) -> Size:
    """Given the neighbours of both columns, and ``shared``.

    Copies count as one column. A near copy would hide all a column's links, and so would many categories'
    combinations. If little shows there, a pair is judged given the neighbours of the end that chose it.
    """
    columns = found.columns
    first, second, *shared = columns.originals[[first, second, *shared]].tolist()
    rows = columns.usable(first, second)
    if rows is not None and len(rows) < FEWEST_ROWS:
        return Size(np.nan, np.nan, np.nan)
    if not (len(columns.bases[first]) and len(columns.bases[second])):
        return NOTHING

    def given(others: Sequence[int]) -> Size:
        others = sorted(set(others) - {first, second})
        counts = Counts.of(columns, first, second, others)
        return (
            _counted(columns, counts, first, second)
            if counts
            else _regressed(columns, first, second, others, rows)
        )

    if first == second:
        return given([])
    both = [*found.chosen[first], *found.chosen[second], *shared]
    size, counted = given(both), not columns.series and all(columns.bases[j].discrete for j in both)
    if size.evidence < found.threshold and not all(
        columns.bases[j].discrete for j in (first, second, *shared)
    ):
        # A third column can turn the sign of a relation, which no regression on it allows for.
        others = sorted(set(both) - {first, second})
        for third in (j for j in shared if j in others and len(columns.bases[j])):
            turned = _regressed(columns, first, second, others, rows, third)
            if (evidence := turned.evidence - np.log(1 + len(shared))) > found.threshold:
                return turned._replace(evidence=evidence)
    if size.evidence > found.threshold or (size.left > NEARLY_FIXED and not counted):
        return size
    if ends := [found.chosen[a] for a, b in ((first, second), (second, first)) if b in found.chosen[a]]:
        return size if size.shows and not counted else max(map(given, ends), key=lambda one: one.evidence)
    return alone if not size.left and (alone := given([])).association > 0.999 else size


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
    rows: np.ndarray | None,
    third: int | None = None,
) -> Size:
    """With ``third``, each column is predicted from the other's product with it."""
    ends = [block._replace(marked=False) for block in columns.regressors([first, second])]
    design = columns.design([*ends, *columns.regressors(given), *columns.past([first, second], given)], rows)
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
        factor = columns.functions(third, 1)[0, slice(None) if rows is None else rows]
        sources = [part * factor for part in parts]
    gains, entropies = [], []
    for basis, own, other, source in zip(bases, parts, sources[::-1], bases[::-1], strict=True):
        regression = _Regression(other, source.ordered, inflation)
        if basis.discrete:
            gain, entropy = _category_gains(basis, own, regression, rows)
        else:
            gain = np.sum(
                [_number_gains(y, regression, basis.tied) for y in own[: len(basis.values)]], axis=0
            )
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


class _Regression:
    """Least squares on one column's residual functions, in which no row has a say in its own prediction."""

    def __init__(self, inputs: np.ndarray, ordered: bool, inflation: float) -> None:
        self.count, self.inflation, self.ordered = inputs.shape[1], inflation, ordered
        covariance = (inputs @ inputs.T).astype(float) / self.count
        inputs = whitener(covariance, 1e-7).astype(np.float32) @ inputs
        # What is left of a function that the others fix is rounding error.
        self.inputs = inputs[covariance.diagonal() * np.square(inputs).mean(1) > FIXED / 2]
        self.price = np.log(self.count) * inflation / self.count

    def residuals(self, outputs: np.ndarray) -> np.ndarray:
        """Leave-one-out, on as many of a number's functions as the BIC allows."""
        slopes, used = outputs @ self.inputs.T / self.count, len(self.inputs)
        if self.ordered and used:
            left = 1 - np.square(slopes).cumsum(1) / np.square(outputs).mean(1, keepdims=True).clip(min=1e-12)
            costs = np.log(left.clip(min=LEAST_VARIANCE)) + self.price * np.arange(used)
            used = int(costs.sum(0).argmin()) + 1
        return (outputs - slopes[:, :used] @ self.inputs[:used]) / (1 - self.leverage(used))

    def leverage(self, used: int) -> np.ndarray:
        """Of a row together with its repeats."""
        return (np.square(self.inputs[:used]).sum(0) * self.inflation / self.count).clip(max=0.5)


def _number_gains(values: np.ndarray, regression: _Regression, tied: float) -> np.ndarray:
    """What each row's normal log-likelihood gains, when its mean and its spread may follow the other."""
    before, after = np.square(values), np.square(regression.residuals(values[None])[0])
    old = max(before.mean(), 1e-12)
    new = max(after.mean(), LEAST_VARIANCE * old)
    gains = (np.log(old / new) + before / old - after / new) / 2 + (min(after.mean() / new, 1) - 1) / 2
    if after.mean() < new:
        return gains
    # Rows that all hold one value, as zeros do, would have no spread and so a likelihood without bound.
    return gains + _spread_gains((after * (1 - tied) + tied) / (new * (1 - tied) + tied), regression)


def _spread_gains(squares: np.ndarray, regression: _Regression) -> np.ndarray | float:
    """A log-linear model of the variance, by Fisher scoring. It counts only if it beats chance clearly."""
    inputs = regression.inputs[: SPREAD_FUNCTIONS if regression.ordered else None]
    slopes, price = inputs @ squares / len(squares), regression.price
    if slopes @ slopes < squares.var() * (price + len(inputs) * regression.inflation / len(squares)):
        return 0.0
    logs, ratios = np.zeros(len(squares)), squares
    for _ in range(SPREAD_STEPS):
        slopes = inputs @ ratios / len(squares)
        logs = (logs + slopes @ inputs / max(1, float(np.linalg.norm(slopes)))).clip(-8, 8)
        logs += np.log((squares * np.exp(-logs)).mean())
        ratios = squares * np.exp(-logs)
    logs -= (regression.leverage(len(inputs)) * (ratios - 1)).clip(max=1)  # each row's own pull
    gains = (squares - squares * np.exp(-logs) - logs) / 2
    return gains if gains.mean() > 0 else 0.0


def _category_gains(
    basis: Basis, residuals: np.ndarray, regression: _Regression, rows: np.ndarray | None
) -> tuple[np.ndarray, float]:
    """What each row's log-likelihood gains in a linear model of the chances, and its mean loss before."""
    codes, table = basis.codes[slice(None) if rows is None else rows], basis.table[:, :-1].astype(float)
    indicators = np.linalg.inv(np.vstack([np.ones(table.shape[1]), table]))[:, 1:]  # of the functions
    truth = codes.astype(np.intp) * len(codes) + np.arange(len(codes))  # in [categories, rows], flattened

    def losses(errors: np.ndarray) -> np.ndarray:
        linear = -indicators.astype(np.float32) @ errors
        linear.ravel()[truth] += 1
        squares, chances, each = np.square(linear), np.empty_like(linear), []
        for floor in FLOORS:
            np.sqrt(np.add(squares, 4 * floor**2, out=chances), out=chances)
            chances += linear
            each.append(np.log(chances.sum(0) / chances.take(truth).clip(min=1e-7), dtype=float))
        return min(each, key=np.mean)

    before, after = losses(residuals), losses(regression.residuals(residuals))
    return before - after, float(before.mean())
