"""Checks on the settings of a structure or a task, whose errors name the plugin and the setting."""

from typing import Any

from relate import RelateError, Structure, Task


def check_setting(plugin: Structure | Task, setting: str, **limits: Any) -> None:
    """``check_number`` on one setting. By default it must be a number from 0 up."""
    plugin.check_number(f"{plugin.name}'s {setting}", getattr(plugin, setting), **limits)


def check_counts(plugin: Structure | Task, *settings: str, least: int = 1, optional: bool = False) -> None:
    """Each of these settings must be a whole number."""
    for setting in settings:
        check_setting(plugin, setting, whole=True, least=least, optional=optional)


def check_choice(plugin: Structure, setting: str, *choices: object) -> None:
    if (value := getattr(plugin, setting)) not in choices:
        known = ", ".join(map(repr, choices))
        raise RelateError(f"{plugin.name}'s {setting} must be one of {known}, not {value!r}.")
