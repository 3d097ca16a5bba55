"""A few uncorrelated functions of a variable, in which a curved relation, or one in the spread, is linear.

An additive model penalises a long basis. A test of dependence instead takes the first few functions of its
principal components (the Karhunen-Loève expansion), and allows for more of them than it tests.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from relate.stats.bases import LINE, Basis, Variable

MOST_FUNCTIONS = 14
#: A number's basis has this many functions for each that is kept. More make those smoother, and take longer.
BASIS_FACTOR = 2
#: The functions of a category that are tested, those of its commonest values. All are allowed for.
MOST_TESTED_LEVELS = 31
MOST_LEVELS = 250
MOST_COMPONENTS = 16
#: A category with fewer rows joins the other rare ones.
FEWEST_IN_LEVEL = 3
#: A function that keeps less of its variance than this, beside the earlier ones, is left out.
LEAST_NEW = 1e-4


@dataclass(frozen=True)
class Expansion:
    """Centred, uncorrelated functions of unit variance, the plainest first. They are 0 in a missing cell."""

    values: np.ndarray  # [functions, rows]: a number itself, or a vector's principal components
    table: np.ndarray  # [functions, codes]: the others. The last code is for a missing cell
    codes: np.ndarray  # [rows]
    observed: np.ndarray | None  # [rows]; None where no cell is missing
    #: Whether each code is a category. Otherwise the codes are levels along a number.
    discrete: bool = False
    #: Of the distinct values, in nats: more than this no other variable can tell about it.
    entropy: float = np.inf
    #: The share of a normal variable's variance that would be lost if it had this number's ties.
    tied: float = 0.0

    def __len__(self) -> int:
        return len(self.values) + len(self.table)

    @property
    def ordered(self) -> bool:
        """Whether it is a number, whose first few functions can stand for it."""
        return len(self.values) == 1

    def size(self, most: int) -> int:
        """How many functions stand for it, where a number may have ``most``."""
        return min(len(self), most) if self.ordered else len(self)

    def tested(self, most: int) -> int:
        return min(self.size(most), MOST_TESTED_LEVELS)

    def functions(self, count: int) -> np.ndarray:
        """``[functions, rows]``: the first few."""
        out = np.empty((min(count, len(self)), len(self.codes)), np.float32)
        self.write(out, slice(None))
        return out

    def write(self, out: np.ndarray, rows: slice | np.ndarray) -> None:
        """Fill ``[functions, rows]`` with the first functions."""
        direct = min(len(self.values), len(out))
        out[:direct] = self.values[:direct, rows]
        if len(out) > direct:
            np.take(self.table[: len(out) - direct], self.codes[rows], axis=1, out=out[direct:], mode="clip")


def expand(cells: np.ndarray, *, categorical: bool, most_levels: int = MOST_LEVELS) -> Expansion:
    """``cells`` is ``[rows]`` numbers or category indices, or ``[rows, channels]``; NaN where missing."""
    seen = ~np.isnan(cells if cells.ndim == 1 else cells[:, 0])
    cells = cells[seen]
    if cells.ndim == 2 and categorical and np.isin(cells, (0, 1)).all():
        cells = cells.argmax(1)
    elif cells.ndim == 2 and len(cells):
        # Beliefs get no curves: their fine detail, near 0 and 1, tells only of the encoder that gave them.
        believed = categorical and cells.min() >= 0
        entropy = _entropy(cells.mean(0)) if believed else np.inf
        values = _components(cells.astype(float)).T
        return _placed(seen, values, np.zeros((0, 1)), np.zeros(len(cells), int), entropy=entropy)
    cells = cells.ravel()
    counts = np.zeros(0) if categorical else np.unique(cells, return_counts=True)[1]
    if len(counts) <= 2:
        return _of_categories(seen, cells, most_levels)
    return _of_numbers(seen, cells.astype(float), counts)


def _components(cells: np.ndarray) -> np.ndarray:
    centred = cells - cells.mean(0)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(cells))
    most = max(1, min(MOST_COMPONENTS, len(cells) // 20))
    kept = np.flatnonzero(variances > max(LEAST_NEW * variances[-1], 1e-12))[::-1][:most]
    return centred @ (directions[:, kept] / np.sqrt(variances[kept]))


def _of_categories(seen: np.ndarray, cells: np.ndarray, most_levels: int) -> Expansion:
    """The commonest level is first. Ties go by the first row, so that no name decides anything."""
    _, first_rows, codes, counts = np.unique(
        cells, return_index=True, return_inverse=True, return_counts=True
    )
    rank = np.argsort(np.lexsort((first_rows, -counts)))
    own = min(max(int((counts >= FEWEST_IN_LEVEL).sum()), 1), most_levels, max(len(codes) // 10, 2))
    codes = rank.clip(max=own)[codes]
    shares = np.bincount(codes, minlength=1) / max(len(codes), 1)
    no_values = np.zeros((0, len(codes)))
    return _placed(seen, no_values, _contrasts(shares), codes, discrete=True, entropy=_entropy(shares))


def _contrasts(shares: np.ndarray) -> np.ndarray:
    """Helmert's: each level against all the later ones."""
    own, later = shares[:-1, None], shares[::-1].cumsum()[::-1][1:, None]
    shape = len(own), len(shares)
    return (np.eye(*shape) * later - np.triu(np.ones(shape), 1) * own) / np.sqrt(own * later * (own + later))


def _of_numbers(seen: np.ndarray, values: np.ndarray, repeats: np.ndarray) -> Expansion:
    count = int(np.clip(round(len(values) ** (1 / 3)), 3, MOST_FUNCTIONS))
    values = (values - values.mean()) / values.std()
    basis = Basis.of(Variable(values, ordered=True), BASIS_FACTOR * count)
    shares, table = basis.counts[:-1] / len(values), basis.table[:-1].astype(float)
    line = table[:, basis.components == LINE]
    # The second function is the distance from the mean, in which a change of spread shows best.
    plain = _orthonormal(np.hstack([np.ones_like(line), line, np.hypot(line, 1)]), shares)
    curves = table - plain @ ((plain.T * shares) @ table)
    variances, directions = np.linalg.eigh((curves.T * shares) @ curves)
    kept = np.flatnonzero(variances > LEAST_NEW**2)[::-1][: count - 2]
    functions = np.hstack([plain[:, 2:], curves @ (directions[:, kept] / np.sqrt(variances[kept]))])
    entropy = _entropy(repeats / len(values))
    expansion = _placed(seen, values[None], functions.T, basis.levels(values), entropy=entropy)
    return replace(expansion, tied=_tied(repeats)) if len(repeats) < len(values) else expansion


def _orthonormal(functions: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Gram-Schmidt, on ``[levels, functions]``."""
    found = functions[:, :0]
    for function in functions.T:
        rest = function - found @ ((shares * function) @ found)
        if (variance := shares @ rest**2) > LEAST_NEW * (shares @ function**2):
            found = np.column_stack([found, rest / np.sqrt(variance)])
    return found


def _tied(counts: np.ndarray) -> float:
    """Each value that is repeated stands for its slice of a normal distribution, which has a variance."""
    ends, total = counts.cumsum()[counts > 1], counts.sum()
    shares = counts[counts > 1] / total
    bounds = ndtri(np.array([ends - counts[counts > 1], ends]) / total).clip(-10, 10)
    density = np.exp(-np.square(bounds) / 2) / np.sqrt(2 * np.pi)
    squares, means = shares - np.diff(bounds * density, axis=0), np.diff(density, axis=0)
    return float((squares - np.square(means) / shares).sum().clip(0, 1))


def _entropy(shares: np.ndarray) -> float:
    return float(-shares @ np.log(shares.clip(min=1e-300)))


def _placed(
    seen: np.ndarray,
    values: np.ndarray,
    table: np.ndarray,
    codes: np.ndarray,
    *,
    discrete: bool = False,
    entropy: float = np.inf,
) -> Expansion:
    """From the observed rows to all."""
    every_value = np.zeros((len(values), len(seen)), np.float32)
    every_code = np.full(len(seen), table.shape[1], np.uint16)
    every_value[:, seen], every_code[seen] = values, codes
    table = np.pad(table, ((0, 0), (0, 1))).astype(np.float32)
    return Expansion(every_value, table, every_code, None if seen.all() else seen, discrete, entropy)
