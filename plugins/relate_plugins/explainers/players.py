"""The players of a game: the table's columns, of which some may act as one."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from relate import RelateError


class Players(NamedTuple):
    names: tuple[str, ...]
    #: The position of each column's player.
    of_column: np.ndarray

    def members(self, columns: Sequence[str]) -> dict[str, list[str]]:
        """The columns of each player."""
        members: dict[str, list[str]] = {name: [] for name in self.names}
        for column, player in zip(columns, self.of_column, strict=True):
            members[self.names[player]].append(column)
        return members


def players_of(columns: Sequence[str], groups: Mapping[str, Sequence[Any]] | None) -> Players:
    """A group stands where its first column did."""
    if not isinstance(groups, Mapping | None):
        raise RelateError(
            "column_groups must map each group's name to its columns, as in {'size': ['a', 'b']}."
        )
    owner: dict[int, str] = {}
    for name, members in (groups or {}).items():
        if isinstance(members, str) or not np.iterable(members) or not (members := list(members)):
            raise RelateError(f"The group {name!r} of column_groups must be a list of one or more columns.")
        for at in (position(column, columns, "column_groups") for column in members):
            if owner.setdefault(at, str(name)) != str(name):
                raise RelateError(
                    f"Column {columns[at]!r} is in the groups {owner[at]!r} and {name!r}; keep it in one."
                )
    for name in {name for at, name in enumerate(columns) if at not in owner} & {*owner.values()}:
        raise RelateError(f"The group {name!r} has the name of a column outside it; rename the group.")
    places: dict[str, int] = {}
    of_column = [places.setdefault(owner.get(at, name), len(places)) for at, name in enumerate(columns)]
    return Players(tuple(places), np.array(of_column))


def position(column: Any, names: Sequence[str], setting: str) -> int:
    """Where a column is, given by its name or its position."""
    if str(column) in names:
        return names.index(str(column))
    if is_whole(column) and 0 <= column < len(names):
        return int(column)
    raise RelateError(
        f"{setting} names {column!r}, which is not a column that the model takes, or is in a group."
    )


def is_whole(value: Any) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)
