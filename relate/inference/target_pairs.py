"""The pairs of columns whose products explain what an additive model leaves of the target."""

import warnings

import numpy as np
from scipy.special import log_ndtr
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from relate.data.rows import Rows
from relate.inference.dependence.columns import Columns
from relate.inference.dependence.neighbourhoods import LEVEL

#: The pairs are only proposed, so a long or wide table lends as many rows as make this many numbers.
MOST_VALUES = 25_000_000
MOST_ROWS = 40_000
MOST_FUNCTIONS = 2000
#: Of the residuals of many classes, this many principal components are tested.
MOST_DIRECTIONS = 4
ROUNDS = 3


def target_evidence(rows: Rows) -> np.ndarray:
    """``[columns, columns]``: -log p of each pair as a share of what it takes to be clear, at 1.

    A strong pair hides weak ones, and passes for those that resemble it. So the clear pairs join
    the model one by one, and the rest are tested again.
    """
    size = len(rows.schema)
    evidence, threshold = np.zeros((size, size)), np.log(max(size * (size - 1) / 2, 1) / LEVEL)
    if rows.target is None or size < 2:
        return evidence
    columns = Columns(rows)
    most = int(np.clip(MOST_FUNCTIONS // size, 3, 8))
    blocks = [columns.block(j, most) for j in range(size)]
    count = min(len(rows), MOST_ROWS, MOST_VALUES // max(sum(block.size for block in blocks), 1))
    picked = np.linspace(0, len(rows) - 1, count).astype(int)
    design, target = columns.design(blocks, picked), rows.target.cpu().numpy()[columns.positions[picked]]
    functions = np.hstack(list(design))[:-1]
    sizes = [span.stop - span.start for span in design.spans]
    owner, place = np.repeat(np.arange(size), sizes), np.concatenate([np.arange(k) for k in sizes])
    ordered = np.array([basis.ordered for basis in columns.bases])[owner]
    weights = np.where(ordered, 1 / (1.0 + place), 1)
    model = list(functions * weights[:, None].astype(np.float32))  # the ridge is harder on fine detail
    weights = weights**2 / np.bincount(owner, weights**2, size)[owner]
    # Every function of one column meets the plainest of the other.
    plain = np.flatnonzero(place < np.where(ordered, 1 + (size <= 100), 4))
    likeness, clear = _likeness(columns, functions, owner), np.zeros((size, size), bool)
    for _ in range(ROUNDS if len(plain) and len(np.unique(target)) > 1 else 0):
        residuals = _residuals(np.array(model), target, rows.schema.classifies)
        inflation = _inflation(columns, residuals, picked, likeness)
        squares = np.array([_squared_scores(functions, plain, residual) for residual in residuals])
        squares /= inflation[np.ix_(owner, owner[plain])]
        discount = np.log(np.outer(weights, weights[plain]) / (4 * len(residuals)))
        rough = (squares.max(0) / 2 + discount) * (owner[:, None] != owner[plain])
        first, second = _best_of_each_pair(rough, owner, plain)
        directions = squares[:, first, second].argmax(0)
        figures = discount[first, second] - log_ndtr(-np.sqrt(squares[directions, first, second]))
        ends = owner[first], owner[plain[second]]
        evidence[ends] = np.where(clear[ends], evidence[ends], figures.clip(0, 0.99 * threshold))
        evidence[ends[::-1]] = evidence[ends]
        added: list[np.ndarray] = []
        for k in np.argsort(-figures, kind="stable")[: min(int((figures > threshold).sum()), 2 * size)]:
            i, j, product = ends[0][k], ends[1][k], functions[first[k]] * functions[plain[second[k]]]
            terms = residuals[directions[k]] * (product - product.mean())
            score = abs(terms.sum()) / np.sqrt(inflation[i, j] * (terms @ terms) + 1e-12)
            if (figure := discount[first[k], second[k]] - log_ndtr(-score)) > threshold:
                evidence[i, j] = evidence[j, i] = max(evidence[i, j], figure)
                clear[i, j] = clear[j, i] = True
                added.append(product / (product.std() + 1e-6))
                residuals -= np.outer(residuals @ product / (product @ product), product)
        if not added:
            break
        model += added
    return evidence / threshold


def _residuals(inputs: np.ndarray, target: np.ndarray, classifies: bool) -> np.ndarray:
    """``[directions, rows]``. For classes the model is additive in the log-odds, as the tasks are."""
    if not classifies:
        centred, inputs = target - target.mean(), inputs - inputs.mean(1, keepdims=True)
        slopes = np.linalg.solve(inputs @ inputs.T + np.eye(len(inputs)), inputs @ centred)
        return (centred - slopes.astype(np.float32) @ inputs)[None]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LogisticRegression(max_iter=50).fit(inputs.T, target)
    residuals = (target[:, None] == model.classes_) - model.predict_proba(inputs.T)
    directions = np.linalg.eigh(residuals.T @ residuals)[1][:, :0:-1][:, :MOST_DIRECTIONS]
    return (residuals @ directions).T.astype(np.float32)


def _squared_scores(functions: np.ndarray, plain: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Of each product of two functions, with the sandwich's error, which a single row cannot beat."""
    weighted = functions[plain] * residual
    return np.square(functions @ weighted.T) / (np.square(functions) @ np.square(weighted).T + 1e-6)


def _best_of_each_pair(values: np.ndarray, owner: np.ndarray, plain: np.ndarray) -> tuple[np.ndarray, ...]:
    """The positions in ``[functions, plain]`` of each pair of columns' largest value."""
    low, high = np.minimum.outer(owner, owner[plain]), np.maximum.outer(owner, owner[plain])
    pair = (low * (owner[-1] + 1) + high).ravel()
    best = np.full(pair.max() + 1, -np.inf)
    np.maximum.at(best, pair, values.ravel())
    places = np.flatnonzero((values.ravel() == best[pair]) & (low != high).ravel())
    return np.unravel_index(places[np.unique(pair[places], return_index=True)[1]], values.shape)


def _persistence(functions: np.ndarray) -> np.ndarray:
    """Each one's correlation with itself a row earlier."""
    return ((functions[:, 1:] * functions[:, :-1]).sum(1) / (np.square(functions).sum(1) + 1e-9)).clip(
        0, 0.999
    )


def _likeness(columns: Columns, functions: np.ndarray, owner: np.ndarray) -> np.ndarray:
    likeness = np.zeros(len(columns))
    if columns.series:
        np.maximum.at(likeness, owner, _persistence(functions))
    return np.outer(likeness, likeness)


def _inflation(
    columns: Columns, residuals: np.ndarray, picked: np.ndarray, likeness: np.ndarray
) -> np.ndarray:
    """Moulton's factor for repeats, times Bartlett's for a series."""
    spread = np.zeros((len(residuals), columns.count), np.float32)
    spread[:, picked] = residuals
    repeated = columns.companions * columns.likeness_of(spread) * np.outer(columns.likeness, columns.likeness)
    carried = likeness * _persistence(residuals).max()
    return (1 + repeated) * (1 + carried) / (1 - carried)
