"""With a model for each fold: which drivers and pairs do all the models have?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from relate.explaining.cross_fitting import CrossFitted
from relate.reporting.analysis.output_analysis import MeasuredOutput
from relate.reporting.analysis.verdicts import is_true, largest_interactions

#: So many of the most important columns are looked at, and of the largest pairs that interact.
MOST_LISTED = 8
#: One holds in a fold if it has at least this share of its mean size there.
HOLDING_SHARE = 0.5


@dataclass(frozen=True)
class FoldAgreement:
    """Each table has a column for each fold: the mean size there, as a share of that in all folds."""

    #: Indexed by column, and by (source, target). The largest come first.
    drivers: pd.DataFrame
    pairs: pd.DataFrame


def holds(sizes: pd.DataFrame) -> pd.Series:
    return (sizes >= HOLDING_SHARE).all(axis=1)


def compare_folds(
    output: MeasuredOutput, explained: np.ndarray, pairs: pd.DataFrame, unused: Sequence[str]
) -> FoldAgreement | None:
    """``explained`` has the positions of the rows that label the methods' local values.

    The ``unused`` columns are no drivers, however few the others are.
    """
    model, contributions = output.model, output.contributions
    if not isinstance(model, CrossFitted):
        return None

    def by_fold(values: pd.DataFrame, positions: np.ndarray | pd.Index) -> pd.DataFrame:
        sizes = values.abs()
        return (sizes.groupby(model.row_folds[positions]).mean() / sizes.mean()).T

    drivers = pd.DataFrame()
    if contributions is not None:
        ranking = contributions.scores.importance()
        ranking = ranking[~ranking["column"].isin(unused)].head(MOST_LISTED)
        used = ranking["column"][ranking["importance"] > output.scale.rounding]
        drivers = by_fold(contributions.values[used], contributions.values.index)

    largest = largest_interactions(pairs[is_true(pairs["interacting"])]).head(MOST_LISTED)
    sizes: dict[tuple[str, str], Mapping[int, float]] = {}
    for source, target, method in largest[["source", "target", "measured_by"]].itertuples(index=False):
        local = output.measurements.methods[method].scores.local_pairs()
        if local is not None and (source, target) in local:
            sizes[source, target] = by_fold(local[[(source, target)]], explained[local.index]).iloc[0]
    return FoldAgreement(drivers, pd.DataFrame(sizes).T)
