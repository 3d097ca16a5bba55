"""Checks on the settings of a structure."""

import math
import numbers

from relate import RelateError, Structure


def check_number(plugin: Structure, setting: str, most: float = math.inf, *, optional: bool = False) -> None:
    value = getattr(plugin, setting)
    if value is None and optional:
        return
    if not isinstance(value, numbers.Real) or not (0 <= float(value) <= most and math.isfinite(value)):
        limit = "up" if most == math.inf else f"to {most:g}"
        raise RelateError(f"{plugin.name}'s {setting} must be a number from 0 {limit}, not {value!r}.")


def check_count(plugin: Structure, setting: str, least: int = 1, *, optional: bool = False) -> None:
    value = getattr(plugin, setting)
    if value is None and optional:
        return
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise RelateError(f"{plugin.name}'s {setting} must be a whole number from {least} up, not {value!r}.")


def check_choice(plugin: Structure, setting: str, *choices: object) -> None:
    if (value := getattr(plugin, setting)) not in choices:
        known = ", ".join(map(repr, choices))
        raise RelateError(f"{plugin.name}'s {setting} must be one of {known}, not {value!r}.")
