"""The one score test: do some further functions explain what a fit has left over?

With Z the functions, cleared of what the fit can express, and r its residuals, the score is u = Zᵀ r. The
statistic is uᵀ u, as in a test of a variance component (Lin, 1997). Under the null hypothesis it is a
weighted sum of chi-squared variables, whose weights are the eigenvalues of u's covariance.

That covariance is estimated twice, and the larger p-value counts. The model's own, dispersion · Zᵀ W Z, holds
where a function lives in a few rows. The sandwich holds under uneven noise, and for groups and series.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, chndtrinc, fdtrc

from relate.stats.penalised import PenalisedFit
from relate.stats.standard_errors import Covariance, Sandwich

#: The first so many functions are tested together, with so much of the level. A plain effect would be lost
#: among all the functions, and an intricate one is not in the first.
TIERS = ((1, 0.4), (4, 0.3), (None, 0.3))
#: However alike the rows, a fit is taken to leave this much of the noise that it would leave of independent
#: ones.
LEAST_SPARE_SHARE = 0.5
#: The chance that a size lies above its limit.
LIMIT_LEVEL = 0.05
#: A direction with less than this share of the weight of the rows is rounding error: the fit has it already.
LEAST_INFORMATION = 1e-4
#: Past this, a statistic is as good as normal, and scipy's inverse of the non-central distribution fails.
LARGEST_STATISTIC = 1e5
SMALLEST_P_VALUE = 1e-300


@dataclass(frozen=True)
class ScoreTest:
    p_value: float
    #: Twice the log-likelihood that the functions would gain, less what chance gives.
    gain: float
    #: The root mean square of their effect on the linear predictor, less what chance gives, and its upper
    #: limit.
    size: float
    size_limit: float
    #: The share of the first function's root mean square that is left once it is cleared.
    distinct_share: float


class ScoreTester:
    """Tests against one state of a fit. ``units`` numbers, from 0, the sets of rows that may be dependent.

    ``noise_freedom`` limits the degrees of freedom of both covariances.
    """

    def __init__(self, fit: PenalisedFit, units: np.ndarray | None, noise_freedom: float = np.inf) -> None:
        self._units, self._noise_freedom = units, noise_freedom
        # Residuals are taken in units of the noise, so that single precision has room for any target.
        self._noise = fit.dispersion**0.5
        self._residuals = (fit.residuals / self._noise).astype(np.float32)
        self._variances = fit.variances.astype(np.float32)
        self._totals = self._variances.sum(axis=0, dtype=float).clip(min=SMALLEST_P_VALUE)
        self._weights = fit.response.weights.astype(np.float32)
        self._is_weighted = bool(np.ptp(self._weights))
        self._spare_share = fit.spare_share

    def test(self, cleared: Iterable[tuple[slice, np.ndarray]]) -> ScoreTest:
        """``cleared`` gives each chunk of rows with its ``[rows, functions]``.

        Each function had a variance of about 1 before it was cleared. Several outputs are tested one by one,
        and share the level.
        """
        sums = [_Sums(self._units) for _ in self._totals]
        for rows, functions in cleared:
            weights = self._weights[rows] if self._is_weighted else None
            for output, own in enumerate(sums):
                own.add(
                    rows, functions, self._residuals[rows, output], self._variances[rows, output], weights
                )

        p_values, sizes = [], []
        for own, total in zip(sums, self._totals, strict=True):
            covariances = [Covariance(own.modelled, self._noise_freedom), self._sandwich(own)]
            p_values.append(_p_value(own.score, covariances, total))
            sizes.append(_size(own.score, own.information, covariances, total))
        gains, squares, square_limits = np.array(sizes).T
        first_information = sum(own.information[0, 0] for own in sums)
        return ScoreTest(
            p_value=min(len(sums) * min(p_values), 1.0),
            gain=float(gains.sum()),
            size=self._noise * float(np.sqrt(squares.mean())),
            size_limit=self._noise * float(np.sqrt(square_limits.mean())),
            distinct_share=min(float(np.sqrt(first_information / self._totals.sum())), 1.0),
        )

    def _sandwich(self, sums: "_Sums") -> Covariance:
        """Raised for the noise that the fit has taken up, which is more where rows are alike."""
        matrix, freedom = sums.sandwich.covariance()
        design_effect = 1.0
        if self._units is not None:
            design_effect = max(np.trace(matrix) / max(np.trace(sums.modelled), SMALLEST_P_VALUE), 1)
        spare_share = max(1 - design_effect * (1 - self._spare_share), self._spare_share * LEAST_SPARE_SHARE)
        return Covariance(matrix / spare_share, min(freedom, self._noise_freedom))


class _Sums:
    """For one output: the score Zᵀ r, the information Zᵀ W Z, and the score's two covariances."""

    def __init__(self, units: np.ndarray | None) -> None:
        self.score = self.information = self.modelled = np.zeros(())
        self.sandwich = Sandwich(units)

    def add(
        self,
        rows: slice,
        functions: np.ndarray,
        residuals: np.ndarray,
        variances: np.ndarray,
        weights: np.ndarray | None,
    ) -> None:
        weighted = functions * variances[:, None]
        information = (functions.T @ weighted).astype(float)
        self.score = self.score + (residuals @ functions).astype(float)
        self.information = self.information + information
        # A row's weight says how much it counts and not how precise it is, so it enters a variance twice.
        self.modelled = self.modelled + (
            information if weights is None else (functions.T * weights) @ weighted
        )
        self.sandwich.add(rows, functions * residuals[:, None], functions, weighted)


def _p_value(score: np.ndarray, covariances: list[Covariance], total_weight: float) -> float:
    """The least p-value of the tiers, each over its share of the level (Bonferroni)."""
    shares: dict[int, float] = {}
    for count, share in TIERS:
        used = len(score[:count])
        shares[used] = shares.get(used, 0) + share

    p_value = 1.0
    for used, share in shares.items():
        if np.trace(covariances[0].matrix[:used, :used]) > LEAST_INFORMATION * total_weight:
            statistic = float(score[:used] @ score[:used])
            tails = [
                squared_norm_tail(statistic, matrix[:used, :used], freedom) for matrix, freedom in covariances
            ]
            p_value = min(p_value, max(tails) / share)
    return p_value


def squared_norm_tail(statistic: float, covariance: np.ndarray, covariance_freedom: float = np.inf) -> float:
    """P(uᵀ u > statistic) for a centred normal u, from the chi-squared with its first three moments.

    That is Pearson's approximation (Imhof, 1961). The k-th cumulant is proportional to the trace of
    covarianceᵏ. Where the covariance is itself an estimate from few units, an F distribution takes the
    chi-squared's place.
    """
    mean = float(np.trace(covariance))
    if mean <= 0:
        return 1.0
    relative = covariance / mean
    second, third = float(np.square(relative).sum()), float((relative @ relative * relative).sum())
    freedom = second**3 / third**2
    matched = max(freedom + (statistic / mean - 1) * (freedom / second) ** 0.5, 0)
    if np.isfinite(covariance_freedom):
        tail = fdtrc(freedom, covariance_freedom, matched / freedom)
    else:
        tail = chdtrc(freedom, matched)
    return max(float(tail), SMALLEST_P_VALUE)


def _size(
    score: np.ndarray, information: np.ndarray, covariances: list[Covariance], total_weight: float
) -> tuple[float, float, float]:
    """The gain; the mean square of the effect; and an upper limit of that.

    uᵀ I⁻¹ u is the weighted sum of squares of the estimated effect. It is taken as a multiple of a
    non-central chi-squared variable, with the multiple that gives it its mean under the null (Rao and Scott,
    1981).
    """
    eigenvalues, directions = np.linalg.eigh(information)
    informed = eigenvalues > LEAST_INFORMATION * total_weight
    freedom = int(informed.sum())
    if not freedom:
        return 0.0, 0.0, np.inf
    whitening = directions[:, informed] / np.sqrt(eigenvalues[informed])
    squares = float(np.square(score @ whitening).sum())
    by_chance = [float(np.trace(whitening.T @ each.matrix @ whitening)) for each in covariances]
    multiple = max(by_chance) / freedom

    # A statistic below its mean is luck, and must not make the limit any tighter.
    statistic = max(squares / multiple, freedom)
    capped = min(statistic, LARGEST_STATISTIC)
    limit = float(chndtrinc(capped, freedom, LIMIT_LEVEL)) * statistic / capped
    return (
        squares - by_chance[0],
        multiple * (statistic - freedom) / total_weight,
        multiple * limit / total_weight,
    )
