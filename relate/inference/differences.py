"""Which estimates differ between independent samples by more than their errors, and by enough to matter.

A sample is a table with a row for each thing that was measured, such as a column or a pair.
"""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats

#: The family-wise error rate: the chance that noise alone gives any difference among the estimates of
#: one kind. A higher level finds smaller differences, and more false ones.
LEVEL = 0.01
#: A difference must be this share of the larger estimate. With less, large tables list differences that
#: are real but too small to act on.
LEAST_RELATIVE_GAP = 0.25
#: Correlations within this many standard errors count as equal. More of them excuses more missing edges
#: as chance, among them some that really went.
CORRELATION_TOLERANCE = 3
#: For log-odds, a row's Fisher information p(1 - p) is about this share of the log loss, up to its
#: greatest possible value. A smaller share widens the errors.
INFORMATION_PER_LOG_LOSS, MOST_INFORMATION = 1 / 3, 0.25


class Estimates(NamedTuple):
    """One quantity and its standard error: a row for each thing measured, a column for each sample."""

    values: pd.DataFrame
    errors: pd.DataFrame

    @classmethod
    def of(cls, samples: Mapping[str, pd.DataFrame], value: str, error: str) -> Self:
        """From the columns called ``value`` and ``error`` of each sample. Rows are matched by label."""
        values = pd.DataFrame({name: table[value] for name, table in samples.items()})
        errors = pd.DataFrame({name: table[error] for name, table in samples.items()})
        return cls(values, errors)


def differences(estimates: Estimates, least: float) -> pd.DataFrame:
    """The rows whose estimate differs between two samples, the largest ``gap`` first.

    A one-sided z-test for each row and each ordered pair of samples, with Bonferroni's correction:
    ``high - low > z * sqrt(high_error² + low_error²)``. The gap must also exceed ``least``, and a share
    of ``high``. Each row names the two samples furthest apart, ``higher`` and ``lower``.
    """
    values, errors = estimates
    ordered_pairs = list(itertools.permutations(values.columns, 2))
    critical = _critical_z(tests=len(ordered_pairs) * len(values))

    found = []
    for higher, lower in ordered_pairs:
        high, low = values[higher], values[lower]
        significant_gap = critical * np.hypot(errors[higher], errors[lower])
        material_gap = (LEAST_RELATIVE_GAP * high).clip(lower=least)
        table = pd.DataFrame({"higher": higher, "lower": lower, "high": high, "low": low, "gap": high - low})
        found.append(table[table["gap"] > np.maximum(significant_gap, material_gap)])

    largest_first = pd.concat(found).sort_values("gap", ascending=False, kind="stable")
    return largest_first[~largest_first.index.duplicated()]


def reversals(samples: Mapping[str, pd.DataFrame], least: float) -> pd.DataFrame:
    """For each row whose ``direction`` is "up" in one sample and "down" in another: those two samples.

    A direction counts only where its size, ``share``, is above ``least`` and significantly above zero,
    given its ``error``.
    """
    critical = _critical_z(tests=sum(len(table) for table in samples.values()))
    first_sample: dict[str, dict[str, str]] = {"up": {}, "down": {}}
    for name, table in samples.items():
        clear = table["share"] > (critical * table["error"]).clip(lower=least)
        monotone = table["direction"].isin(first_sample)
        for label, direction in table["direction"][clear & monotone].items():
            first_sample[direction].setdefault(str(label), name)
    return pd.DataFrame(first_sample).dropna()


def without_moved_edges(found: pd.DataFrame, samples: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The differences of ``association``, less those that only show which pair got an edge.

    Among closely correlated columns, chance decides that. So a missing edge is no difference if the
    pair's plain ``correlation`` is clearly there, and is the same in both samples.
    """

    def has_moved(pair: Any, higher: str, lower: str) -> bool:
        strong, weak = samples[higher].loc[pair], samples[lower].loc[pair]
        tolerance = CORRELATION_TOLERANCE * np.hypot(strong["correlation_error"], weak["correlation_error"])
        unchanged = abs(strong["correlation"] - weak["correlation"]) < tolerance
        still_correlated = abs(weak["correlation"]) > tolerance
        return bool(weak["association"] == 0 and unchanged and still_correlated)

    return found.loc[[not has_moved(pair, row["higher"], row["lower"]) for pair, row in found.iterrows()]]


def correlation_error(rows: int) -> float:
    """The standard error of a correlation near zero: ``1 / sqrt(rows)``."""
    return float(1 / np.sqrt(rows))


def association_error(
    association: pd.Series, dependence_error: pd.Series, no_edge: np.ndarray, rows: int
) -> np.ndarray:
    """The standard error of an association, by the delta method.

    ``a ≈ sqrt(1 - exp(-dependence))``, so ``da / d(dependence) = (1 - a²) / 2a``. The error is never
    below that of a correlation. A pair with ``no_edge`` may lie anywhere below the bar for keeping one,
    and gets twice that.
    """
    least = correlation_error(rows)
    slope = (1 - association**2) / (2 * association.clip(lower=least))
    return np.where(no_edge, 2 * least, np.fmax(slope * dependence_error, least))


def refitting_error(noise: float, rows: int) -> float:
    """About how far a column's effect moves when the model is fitted to other rows.

    It is the standard error of one standardised coefficient of a linear model, ``noise / sqrt(rows)``.
    """
    return float(noise / rows**0.5)


def log_odds_noise(log_loss: float) -> float:
    """What stands for the residual deviation in a logistic regression: ``1 / sqrt(p(1 - p))``."""
    information = min(INFORMATION_PER_LOG_LOSS * log_loss, MOST_INFORMATION)
    return float(information**-0.5)


def _critical_z(tests: int) -> float:
    """The one-sided critical value at Bonferroni's level for so many tests."""
    return float(stats.norm.isf(LEVEL / tests))
