"""How many networks a task averages."""

from numbers import Integral

from relate import RelateError

#: Up to so much work in a pass over the table, so many members. A larger table gains less from them.
MEMBERS_BY_WORK = ((60_000, 6), (500_000, 4), (3_000_000, 3))


def check_members(members: object) -> None:
    if members is not None and not (isinstance(members, Integral) and int(members) > 0):
        raise RelateError(f"members must be a whole number from 1 up, or None, not {members!r}.")


def count_members(work: int) -> int:
    """``work`` is the table's cells times the units that one member has for each."""
    return next((members for most, members in MEMBERS_BY_WORK if work <= most), 1)
