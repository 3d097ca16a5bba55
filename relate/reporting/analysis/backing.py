"""Do held-out rows confirm a pair's interaction, or is it the model's accident?

The target is fitted by a sum of one function of each column. A pair is backed if its local values
explain what that sum leaves over. Testing against the model's own output would not do: its accidents
cancel each other, so that each one looks needed beside the rest.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, stats
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, is_regressor

from relate.data import cells
from relate.data.row_dependence import find_row_dependence
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.grids import kind_of
from relate.reporting.analysis.standing import encode_target
from relate.results.edge_scores import EdgeScores

#: The chance that any accident of a report is backed.
LEVEL = 0.025
MOST_PAIRS = 50
MOST_ROWS = 5000
FEWEST_ROWS = 40
FEWEST_UNITS = 10  # sets of repeated rows, or blocks of a series
MOST_FUNCTIONS = 8  # of one numeric column
ROWS_PER_TERM = 5
MOST_TERMS = 400
# Keeps the fit finite where the classes can be told apart without error.
RIDGE = 0.1


@dataclass(frozen=True)
class Backing:
    note: str
    #: The pairs that were tested. ``too_few_rows`` marks those that the rows neither back nor rule out.
    pairs: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["source", "target", "backed", "too_few_rows"])
    )


def back_pairs(model: Predictor, frame: pd.DataFrame, y: pd.Series, scores: EdgeScores) -> Backing:
    """Test the largest pairs. The rows of ``scores`` are positions in ``frame``, which is held out."""
    local = scores.local_pairs()
    if local is None:
        return Backing(f"No pair was tested on the held-out rows: {scores.method} has no values for rows.")
    sizes = local.abs().mean(skipna=False)
    real = sizes[sizes > scores._rounding()]
    local = local[real.nlargest(MOST_PAIRS).index].iloc[:MOST_ROWS]
    if local.empty:
        return Backing("No pair was tested on the held-out rows: the model combines none.")
    rows = frame.iloc[local.index]
    if (target := _Target.of(model, rows, y.iloc[local.index])) is None:
        return Backing(
            "No pair was tested on the held-out rows: the output is not an estimate of the target."
        )
    groups = find_row_dependence(frame, y).units()[local.index]
    units = len(np.unique(groups))
    mains = scores.main_effects()
    terms = _additive_terms(model, rows, None if mains is None else mains.loc[local.index], target)
    if terms is None or len(rows) < FEWEST_ROWS or units < FEWEST_UNITS:
        return Backing(
            f"{len(rows):,} held-out rows are too few to test any pair of {frame.shape[1]} columns."
        )

    values, backed = target.on_chosen(local.to_numpy()), np.zeros(local.shape[1], dtype=bool)
    bar, weights = stats.t.isf(LEVEL / len(backed), units - 1), np.zeros(terms.shape[2])
    while True:
        weights = target.fit(terms, weights)
        found, expected, gain = _score_tests(target, terms, weights, values, groups)
        passing = ~backed & (found >= bar)
        if not passing.any():
            break
        # The highest score can be a small look-alike's, which the fit would stretch to replace the real pair.
        best = int(np.where(passing, gain, -np.inf).argmax())
        # A real pair that is left out is noise for the others, and can pass for those that resemble it.
        backed[best], terms = True, np.concatenate([terms, _standardised(values[..., [best]])], 2)
        weights = np.append(weights, 0)
    table = local.columns.to_frame(index=False)
    table = table.assign(backed=backed, too_few_rows=~backed & (expected - found < 2))
    which = "All" if len(backed) == len(real) else "The largest"
    return Backing(
        f"{which} {len(backed):,} pairs of the model were tested on {len(rows):,} held-out rows.", table
    )


class _Target(NamedTuple):
    """The target, and the link between its mean and the explained scale."""

    values: np.ndarray  # [rows, outputs]: one-hot classes, or one number
    chosen: np.ndarray  # [rows]: the output that each row's local values are about
    link: str
    #: How far the linked mean moves for one unit of the explained output.
    unit: float = 1.0

    @classmethod
    def of(cls, model: Predictor, rows: pd.DataFrame, y: pd.Series) -> "_Target | None":
        first = np.zeros(len(y), dtype=int)
        if model.classifies:
            codes, chosen, count = (
                encode_target(y, list(model.classes)),
                model.chosen(rows),
                len(model.classes),
            )
            if model.scale == "probability":
                return cls((codes == chosen)[:, None].astype(float), first, "identity")
            return cls(np.eye(count)[codes], chosen, "logit", 1 if count == 2 else count / (count - 1))
        numbers, words = cells.as_numbers(y)
        if words is not None or np.ptp(numbers) == 0 or model.outputs(rows[:1]).shape[1] > 1:
            return None
        if model.scale == "margin":
            return cls(numbers[:, None] / numbers.mean(), first, "log") if numbers.min() >= 0 else None
        if y.nunique() == 2 and not (
            isinstance(model.final, BaseEstimator) and is_regressor(model.final)
        ):  # a function that scores two classes
            return cls(np.eye(2)[(numbers == numbers.max()).astype(int)], first + 1, "logit")
        return cls((numbers[:, None] - numbers.mean()) / numbers.std(), first, "identity", 1 / numbers.std())

    def on_chosen(self, values: np.ndarray) -> np.ndarray:
        """From ``[rows, terms]`` on the explained scale to ``[rows, outputs, terms]`` on the linked one."""
        return self.unit * np.eye(self.values.shape[1])[self.chosen][..., None] * values[:, None]

    def mean_and_loss(self, linear: np.ndarray) -> tuple[np.ndarray, float]:
        if self.link == "logit":
            logs = log_softmax(linear, 1)
            return np.exp(logs), -float((self.values * logs).sum())
        if self.link == "log":
            mean = np.exp(linear.clip(max=50))
            return mean, float((mean - self.values * linear).sum())
        return linear, float(np.square(self.values - linear).sum() / 2)

    def weighted(self, terms: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """``[rows * outputs, terms]``, whose Gram matrix is the Fisher information."""
        if self.link == "logit":
            terms = terms - (mean[:, None] @ terms)
        return (terms if self.link == "identity" else terms * np.sqrt(mean)[..., None]).reshape(mean.size, -1)

    def fit(self, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Newton's method, with a step that is halved until the loss falls."""

        def loss(weights: np.ndarray) -> float:
            return self.mean_and_loss(terms @ weights)[1] + RIDGE * float(weights @ weights) / 2

        for _ in range(50):
            mean, before = self.mean_and_loss(terms @ weights)[0], loss(weights)
            slope = np.tensordot(self.values - mean, terms) - RIDGE * weights
            step = _ridge_solve(self.weighted(terms, mean), slope)
            while loss(weights + step) > before + 1e-9:
                step /= 2
            weights = weights + step
            if slope @ step < 1e-3:
                break
        return weights


def _score_tests(
    target: _Target, terms: np.ndarray, weights: np.ndarray, values: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's score in standard errors; what that would be if the model had its size right; and how far
    the loss falls when the pair is added at that size."""
    mean = target.mean_and_loss(terms @ weights)[0]
    design, residuals = target.weighted(terms, mean), target.values - mean
    own = values - terms @ _ridge_solve(design, design.T @ target.weighted(values, mean))
    information = np.square(target.weighted(own, mean)).sum(0)
    by_group = pd.DataFrame(np.einsum("ro,rop->rp", residuals, own)).groupby(groups).sum().to_numpy()
    shrunk = len(mean) / (len(mean) - terms.shape[2])  # a fit's residuals are smaller than the noise
    noise = 1.0
    if target.link != "logit":
        noise = shrunk * np.square(residuals).sum() / (mean.sum() if target.link == "log" else len(mean))
    scores, count = by_group.sum(0), len(by_group)
    if count < len(mean):  # over a few blocks, a real pair's own effect would fill its error
        by_group = (by_group - scores / count) * (count / (count - 1)) ** 0.5
    # The sandwich allows for uneven noise; the model's error, for a pair that lives in a few rows.
    error = np.sqrt(np.maximum(shrunk * np.square(by_group).sum(0), noise * information)) + 1e-300
    return scores / error, information / error, scores - information / 2


def _ridge_solve(design: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return linalg.cho_solve(linalg.cho_factor(design.T @ design + RIDGE * np.eye(design.shape[1])), moments)


def _additive_terms(
    model: Predictor, rows: pd.DataFrame, mains: pd.DataFrame | None, target: _Target
) -> np.ndarray | None:
    """``[rows, outputs, terms]``, as many as the rows can carry; None if that is not one for each column."""
    outputs = np.eye(target.values.shape[1])[:, -max(target.values.shape[1] - 1, 1) :]
    allowed = min(len(rows) // ROWS_PER_TERM, MOST_TERMS) - outputs.shape[1]
    # The model's own main effects have the steps and spikes that a few smooth functions miss.
    known = np.zeros((len(rows), 0)) if mains is None else mains.loc[:, mains.std() > 0].to_numpy()
    kinds = {name: kind_of(model, rows[name]) for name in rows}
    for count in range(MOST_FUNCTIONS, -1 if known.size else 0, -1):
        bases = np.hstack([_basis(rows[name], kind, count) for name, kind in kinds.items()])
        bases = bases[:, bases.std(0) > 1e-9]
        if known.shape[1] + bases.shape[1] * outputs.shape[1] <= allowed:
            shared = np.column_stack([np.full(len(rows), 10.0), (bases - bases.mean(0)) / bases.std(0)])
            each = np.einsum("rb,oc->robc", shared, outputs).reshape(len(rows), len(outputs), -1)
            return np.concatenate([each, _standardised(target.on_chosen(known))], 2)
    return None


def _basis(column: pd.Series, kind: str, count: int) -> np.ndarray:
    """``[rows, functions]``: the commonest categories; or the value, and cosines of its rank."""
    if kind == "vector" or not count:
        return np.zeros((len(column), 0))
    if kind == "categorical" or column.nunique(dropna=False) <= count + 1:
        codes = cells.distinct(column)[0] + 1
        return codes[:, None] == np.argsort(-np.bincount(codes), kind="stable")[1 : 1 + 3 * count]
    numbers = pd.Series(cells.as_days(column) if kind == "date" else cells.as_numbers(column)[0])
    numbers = numbers.where(np.isfinite(numbers))
    value, rank = (numbers - numbers.mean()) / numbers.std(), numbers.rank(pct=True)
    functions = [value, value**2, *(np.cos(np.pi * k * rank) for k in range(1, count - 1))]
    return np.column_stack([*(function.fillna(0) for function in functions[:count]), numbers.isna()])


def _standardised(terms: np.ndarray) -> np.ndarray:
    return terms / np.sqrt(np.square(terms).sum(1).mean(0))
