"""The column that --split names, which marks each row as train, dev or test."""

import pandas as pd

from relate.errors import RelateError, warn

_PARTS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["dev", "val", "valid", "validation"], "dev"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}
#: A look at so many rows clears nearly every column of being a split, and saves reading the rest.
_FIRST_ROWS = 20


def rows_set_aside(column: pd.Series, groups: pd.Series | None) -> pd.Series:
    """True for the test rows, or for the dev rows if there are no test rows."""
    parts = _parts(column)
    if parts.isna().any():
        row = parts.isna().idxmax()
        found = "nothing" if pd.isna(column[row]) else repr(str(column[row]))
        raise RelateError(
            f"The --split column has {found} in row {row}; its values must be train, dev, val or test."
        )
    is_test, is_dev = parts == "test", parts == "dev"
    aside = is_test if is_test.any() else is_dev

    if is_test.any() and is_dev.any():
        warn(
            f"The {is_dev.sum():,} dev or val rows join the training rows, "
            "from which fitting draws its own validation rows."
        )
    if groups is not None and (shared := groups[aside & groups.isin(groups[~aside])].nunique()):
        warn(f"{shared:,} groups have rows on both sides of the given split, so the score may be too high.")
    return aside


def warn_of_unnamed_split(X: pd.DataFrame, *, fitting: bool) -> None:
    harm = "is used as a feature" if fitting else "the model is scored on all rows"
    for name, column in X.items():
        if _looks_like_split(column):
            warn(f"Column {name!r} looks like a train and test split but {harm}; pass --split {name}.")


def _looks_like_split(column: pd.Series) -> bool:
    if column.dtype.kind != "O" or _parts(column.head(_FIRST_ROWS)).isna().any():
        return False
    parts = _parts(column)
    return bool(parts.notna().all() and parts.nunique() > 1)


def _parts(column: pd.Series) -> pd.Series:
    return column.astype(str).str.strip().str.lower().map(_PARTS)
