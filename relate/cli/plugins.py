"""Plugins on the command line: listing them, and naming one with its settings."""

import ast
import contextlib
import json
import re
from typing import Any

from relate.cli.console import aligned, printable
from relate.errors import RelateError
from relate.interfaces.registry import KINDS, default_registry, resolve

#: By the type of a setting's default: the types that it accepts, and their name in a message.
_EXPECTED: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "true or false"),
    int: ((int,), "a whole number"),
    float: ((int, float), "a number"),
}


def list_plugins() -> str:
    registry = default_registry()
    rows = [["kind", "name", "provider", "what it does"]]
    for kind in KINDS:
        for name, providers in sorted(registry.providers(kind).items()):
            about = "Unusable: the name is claimed twice; uninstall one."
            if len(providers) == 1:
                about = (registry.get(kind, name).__doc__ or "").strip().partition("\n")[0].replace("``", "")
            rows.append([kind, name, ", ".join(providers), about])
    failures = [printable(f"Failed to load {source}: {why}") for source, why in registry.failures.items()]
    return "\n".join([aligned(rows), *failures])


def parse_plugin(kind: str, text: str) -> Any:
    """A plugin from 'name' or 'name:setting=value,setting=value'."""
    name, _, rest = text.partition(":")
    settings = {}
    for part in re.split(r",(?=\s*[\w-]+=)", rest) if rest else []:
        key, equals, value = part.partition("=")
        if not equals:
            raise RelateError(f"The setting {part!r} needs a value, as in --{kind} {name}:{part.strip()}=2.")
        settings[key.strip().replace("-", "_")] = _value(value.strip())
    defaults = default_registry().get(kind, name)
    for key, value in settings.items():
        allowed, wanted = _EXPECTED.get(type(getattr(defaults, key, None)), ((), ""))
        if allowed and type(value) not in allowed:
            raise RelateError(f"The setting {key!r} of {name!r} must be {wanted}, not {value!r}.")
    return resolve(kind, name, **settings)


def _value(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError):
            return _frozen(parse(text))
    return text


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
