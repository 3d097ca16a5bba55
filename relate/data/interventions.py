"""Which column was set by an experiment in which rows."""

from typing import Any

import numpy as np
import pandas as pd

from relate.errors import RelateError, listing


def read_interventions(given: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """A boolean table like ``frame``, from one of booleans or from the names that were set in each row."""
    if isinstance(given, str | dict) or not hasattr(given, "__len__") or len(given) != len(frame):
        raise RelateError(
            f"interventions must have one entry for each of the {len(frame):,} rows: the name of the "
            "column that was set, a list of names, or None."
        )
    marks = np.zeros(frame.shape, dtype=bool)
    positions = {name: j for j, name in enumerate(frame.columns)}

    def position(name: Any) -> int:
        if str(name) not in positions:
            raise RelateError(
                f"The interventions name {str(name)!r}, but the features are {listing(positions)}."
            )
        return positions[str(name)]

    if isinstance(given, pd.DataFrame):
        if not given.isin([0, 1]).to_numpy().all():
            raise RelateError("A table of interventions must hold only booleans: true where a cell was set.")
        marks[:, [position(name) for name in given.columns]] = given.to_numpy(dtype=bool)
    else:
        for row, entry in enumerate(given):
            for name in entry if pd.api.types.is_list_like(entry) else [entry]:
                if not (pd.isna(name) or name == ""):
                    marks[row, position(name)] = True
    return pd.DataFrame(marks, columns=frame.columns)
