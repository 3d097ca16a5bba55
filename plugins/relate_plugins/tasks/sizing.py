"""How many networks a task averages."""

#: Up to so much work in a pass over the table, so many members. A larger table gains less from them,
#: and pays more time for each.
MEMBERS_BY_WORK = ((60_000, 6), (500_000, 4), (3_000_000, 3))


def count_members(work: int) -> int:
    """``work`` is the table's cells times the units that one member has for each."""
    for most_work, members in MEMBERS_BY_WORK:
        if work <= most_work:
            return members
    return 1
