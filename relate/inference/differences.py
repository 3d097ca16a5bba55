"""Which estimates differ between independent samples by more than their errors, and by enough to matter.

A sample is a table with a row for each thing that was measured, such as a column or a pair.
"""

import itertools
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import stats

#: The family-wise error rate: the chance that noise alone gives any difference among the estimates of
#: one kind. A higher level finds smaller differences, and more false ones.
LEVEL = 0.01
#: A difference must be this share of the larger estimate. With less, large tables list differences that
#: are real but too small to act on.
LEAST_RELATIVE_GAP = 0.25
#: The most by which a column's stand-ins multiply the variance of its effect. A copy would have no bound,
#: and no difference in it could be found.
MOST_INFLATION = 25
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


def differences(estimates: Estimates, least: float, freedom: float = np.inf) -> pd.DataFrame:
    """The rows whose estimate differs between two samples, the largest ``gap`` first.

    A one-sided t-test for each row and each ordered pair of samples, with Bonferroni's correction:
    ``high - low > t * sqrt(high_error² + low_error²)``. The gap must also exceed ``least``, and a share
    of ``high``. Each row names the two samples furthest apart, ``higher`` and ``lower``. The errors
    have so many degrees of ``freedom``.
    """
    values, errors = estimates
    ordered_pairs = list(itertools.permutations(values.columns, 2))
    critical = _critical_value(len(ordered_pairs) * len(values), freedom)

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
    critical = _critical_value(sum(len(table) for table in samples.values()))
    first_sample: dict[str, dict[str, str]] = {"up": {}, "down": {}}
    for name, table in samples.items():
        clear = table["share"] > (critical * table["error"]).clip(lower=least)
        monotone = table["direction"].isin(first_sample)
        for label, direction in table["direction"][clear & monotone].items():
            first_sample[direction].setdefault(str(label), name)
    return pd.DataFrame(first_sample).dropna()


def variance_inflation(predictability: pd.Series) -> pd.Series:
    """``1 / (1 - R²)``: a model may take a column's effect from those that predict it, by luck of the fit."""
    return 1 / (1 - predictability.astype(float).fillna(0)).clip(lower=1 / MOST_INFLATION)


def log_odds_noise(log_loss: float) -> float:
    """What stands for the residual deviation in a logistic regression: ``1 / sqrt(p(1 - p))``."""
    information = min(INFORMATION_PER_LOG_LOSS * log_loss, MOST_INFORMATION)
    return float(information**-0.5)


def _critical_value(tests: int, freedom: float = np.inf) -> float:
    """The one-sided critical value at Bonferroni's level for so many tests."""
    return float(stats.t.isf(LEVEL / max(tests, 1), freedom))
