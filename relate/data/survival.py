"""A survival target: for each row a time, and whether an event ended it."""

from typing import Any

import numpy as np

from relate.errors import RelateError, listing


def split_survival(y: Any) -> tuple[np.ndarray | None, Any]:
    """The events and the times of a structured array, as scikit-survival has it; else None, and ``y``."""
    fields = y.dtype.names if isinstance(y, np.ndarray) else None
    if fields is None:
        return None, y
    if len(fields) != 2 or y[fields[0]].dtype.kind != "b" or y[fields[1]].dtype.kind not in "fiu":
        raise RelateError(
            f"The target has the fields {listing(fields)}. A survival target has two: first the event, "
            "true or false, and then the time, a number."
        )
    return y[fields[0]], y[fields[1]]
