"""A target that the columns give away."""

import math
from collections.abc import Iterator

from relate.reporting.analysis.standing import Standing
from relate.reporting.wording.formats import in_words
from relate.reporting.wording.sentences import Finding, agreeing
from relate.reporting.wording.units import Unit

#: A factor this close to 1 is 1, but for rounded cells.
_FACTOR_TOLERANCE = 1e-3


def findings(standing: Standing, unit: Unit) -> Iterator[Finding]:
    target, names = unit.target or "the target", list(standing.target_parts) or standing.leaking
    if not names:
        return
    if not standing.target_parts:
        fact = f"{in_words(names)} {agreeing(len(names), 'alone gives', 'each give')} {target} away"
    elif len(names) == 1:
        fact = f"{target} is a copy of {names[0]}, in these or other units"
    else:
        is_plain = all(
            math.isclose(factor, 1, rel_tol=_FACTOR_TOLERANCE) for factor in standing.target_parts.values()
        )
        fact = f"{target} is {'the' if is_plain else 'a weighted'} sum of {in_words(names)}, up to a constant"
    those = agreeing(len(names), "that column is", "those columns are")
    detail = (
        f"Unless {those} known before the target is, the score means nothing, and the model needs a refit."
    )
    yield Finding("leak", "model", f"There is a leak: {fact}.", detail)
