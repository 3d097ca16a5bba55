"""The top drivers and pairs, fold by fold."""

from typing import Any

import pandas as pd

from relate.reporting.analysis.fold_agreement import HOLDING_SHARE, FoldAgreement, holds
from relate.reporting.wording import folds as words


def tables(agreement: FoldAgreement | None) -> dict[str, Any] | None:
    if agreement is None:
        return None
    return {
        "drivers": _table(agreement.drivers),
        "pairs": _table(agreement.pairs),
        "holding_share": HOLDING_SHARE,
        "notes": [words.NOTE],
    }


def _table(sizes: pd.DataFrame) -> list[dict[str, Any]]:
    lines = zip(sizes.index, sizes.to_numpy(), holds(sizes), strict=True)
    return [{"name": words.label(name), "sizes": own, "holds": held} for name, own, held in lines]
