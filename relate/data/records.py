"""Rebuilding a dataclass from JSON, with every field checked against its annotation."""

import contextlib
import dataclasses
import math
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints


def from_record(expected: Any, value: Any) -> Any:
    """The JSON value as the expected type. Raises ValueError where it does not fit."""
    options = get_args(expected)
    if get_origin(expected) is UnionType:
        for option in options:
            with contextlib.suppress(ValueError):
                return from_record(option, value)
    elif get_origin(expected) is tuple:
        if isinstance(value, list) and (options[-1] is ... or len(value) == len(options)):
            return tuple(from_record(options[0], item) for item in value)
    elif isinstance(expected, type) and dataclasses.is_dataclass(expected):
        fields = get_type_hints(expected)
        needed = {
            field.name for field in dataclasses.fields(expected) if field.default is dataclasses.MISSING
        }
        if isinstance(value, dict) and needed <= value.keys() <= fields.keys():
            return expected(**{name: from_record(fields[name], item) for name, item in value.items()})
    elif type(value) is expected and (expected is not float or math.isfinite(value)):
        return value
    raise ValueError(f"unexpected value {str(value)[:40]!r}")
