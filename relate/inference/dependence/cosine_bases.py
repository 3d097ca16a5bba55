"""A few functions of each column, in which a curved relation, or one in the spread, is a linear one."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

MOST_FUNCTIONS = 14
MOST_LEVELS = 32
MOST_COMPONENTS = 16
#: The curved functions of a number are looked up in a table of this many steps.
STEPS = 1024
#: A category with fewer rows joins the other rare ones.
FEWEST_IN_LEVEL = 3
#: A function that keeps less of its variance than this, beside the earlier ones, is left out.
LEAST_NEW = 1e-4


@dataclass(frozen=True)
class Basis:
    """Centred, uncorrelated functions of unit variance, the plainest first. They are 0 in a missing cell."""

    values: np.ndarray  # [functions, rows]: a number itself, or a vector's principal components
    table: np.ndarray  # [functions, codes]: the others. The last code is for a missing cell
    codes: np.ndarray  # [rows]
    observed: np.ndarray | None  # [rows]; None where no cell is missing
    #: Whether each code is a category. Otherwise the codes are steps along a number.
    discrete: bool = False
    #: Of the distinct values, in nats: more than this no other column can tell about it.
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
        return min(len(self), most) if self.ordered else len(self)

    def write(self, out: np.ndarray, rows: slice | np.ndarray) -> None:
        """Fill ``[functions, rows]`` with the first functions."""
        direct = min(len(self.values), len(out))
        out[:direct] = self.values[:direct, rows]
        if len(out) > direct:
            np.take(self.table[: len(out) - direct], self.codes[rows], axis=1, out=out[direct:], mode="clip")


def basis_of(kind: str, cells: np.ndarray) -> Basis:
    """``cells`` is ``[rows]`` numbers or category indices, or ``[rows, channels]``; NaN where missing."""
    seen = ~np.isnan(cells if cells.ndim == 1 else cells[:, 0])
    cells = cells[seen]
    if cells.ndim == 2 and kind == "categorical" and np.isin(cells, (0, 1)).all():
        cells = cells.argmax(1)
    elif cells.ndim == 2 and len(cells):
        # Beliefs get no curves: their fine detail, near 0 and 1, tells only of the encoder that gave them.
        believed = kind == "categorical" and cells.min() >= 0
        entropy = _entropy(cells.mean(0)) if believed else np.inf
        values = _components(cells.astype(float)).T
        return _placed(seen, values, np.zeros((0, 1)), np.zeros(len(cells), int), entropy=entropy)
    distinct, codes, counts = np.unique(cells.ravel(), return_inverse=True, return_counts=True)
    if kind == "categorical" or len(distinct) <= 2:
        return _categories(seen, codes, counts)
    return _numbers(seen, distinct.astype(float), codes, counts)


def _components(cells: np.ndarray) -> np.ndarray:
    centred = cells - cells.mean(0)
    variances, directions = np.linalg.eigh(centred.T @ centred / len(cells))
    most = max(1, min(MOST_COMPONENTS, len(cells) // 20))
    kept = np.flatnonzero(variances > max(LEAST_NEW * variances[-1], 1e-12))[::-1][:most]
    return centred @ (directions[:, kept] / np.sqrt(variances[kept]))


def _categories(seen: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> Basis:
    # Ties go by the first row, so that a category's name decides nothing.
    first = np.full(len(counts), len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    rank = np.argsort(np.lexsort((first, -counts)))
    own = min(max(int((counts >= FEWEST_IN_LEVEL).sum()), 1), MOST_LEVELS - 1, max(len(codes) // 10, 2))
    codes = rank.clip(max=own)[codes]
    shares = np.bincount(codes, minlength=1) / max(len(codes), 1)
    table = _orthonormal(np.eye(len(shares))[:-1], shares)
    return _placed(seen, np.zeros((0, len(codes))), table, codes, discrete=True, entropy=_entropy(shares))


def _numbers(seen: np.ndarray, distinct: np.ndarray, codes: np.ndarray, counts: np.ndarray) -> Basis:
    shares = counts / len(codes)
    value = distinct - shares @ distinct
    value /= np.sqrt(shares @ value**2)
    # By rank alone the tails would get too little detail, and by value alone the crowded parts.
    place = (shares.cumsum() - shares / 2 + (value - value[0]) / (value[-1] - value[0])) / 2
    step = np.r_[0, np.cumsum(np.diff((place * STEPS).astype(int)) > 0)]
    weights = np.bincount(step, shares)
    line, place = (np.bincount(step, shares * part) / weights for part in (value, place))
    waves = np.cos(np.pi * np.arange(1, function_count(len(codes)) - 1)[:, None] * place)
    table = _orthonormal(np.vstack([line, np.hypot(line, 1), waves]), weights)[1:]
    basis = _placed(seen, value[codes][None], table, step[codes], entropy=_entropy(shares))
    return replace(basis, tied=_tied(counts)) if len(counts) < len(codes) else basis


def _tied(counts: np.ndarray) -> float:
    """Each value that is repeated stands for its slice of a normal distribution, which has a variance."""
    ends, total = counts.cumsum()[counts > 1], counts.sum()
    shares = counts[counts > 1] / total
    bounds = ndtri(np.array([ends - counts[counts > 1], ends]) / total).clip(-10, 10)
    density = np.exp(-np.square(bounds) / 2) / np.sqrt(2 * np.pi)
    squares, means = shares - np.diff(bounds * density, axis=0), np.diff(density, axis=0)
    return float((squares - np.square(means) / shares).sum().clip(0, 1))


def function_count(rows: int) -> int:
    return int(np.clip(round(rows ** (1 / 3)), 3, MOST_FUNCTIONS))


def _orthonormal(functions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Gram-Schmidt, after a constant."""
    found = np.ones((1, len(weights)))
    for function in functions:
        rest = function - (found @ (weights * function)) @ found
        if (variance := weights @ rest**2) > LEAST_NEW * (weights @ function**2):
            found = np.vstack([found, rest / np.sqrt(variance)])
    return found[1:]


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
) -> Basis:
    """From the observed rows to all."""
    every_value = np.zeros((len(values), len(seen)), np.float32)
    every_code = np.full(len(seen), table.shape[1], np.uint16)
    every_value[:, seen], every_code[seen] = values, codes
    table = np.pad(table, ((0, 0), (0, 1))).astype(np.float32)
    return Basis(every_value, table, every_code, None if seen.all() else seen, discrete, entropy)
