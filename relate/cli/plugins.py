"""Plugins on the command line: listing, checking and scoring them, and naming one with its settings."""

import ast
import contextlib
import inspect
import json
import re
from typing import Any

from relate.cli.console import aligned, printable
from relate.errors import RelateError
from relate.interfaces.plugin import name_of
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


def check_plugins(names: list[str]) -> bool:
    """Print each check's outcome for the named plugins, or for all. Returns whether none failed."""
    from relate.testing.checks import outcomes

    registry, sound = default_registry(), True
    everything = (registry.get(kind, name) for kind in KINDS for name in sorted(registry.providers(kind)))
    for plugin in names or everything:
        table = outcomes(plugin)
        counts = ", ".join(f"{count} {status}" for status, count in table["status"].value_counts().items())
        print(
            printable(f"{plugin if isinstance(plugin, str) else name_of(plugin)}: {counts or 'no checks'}"),
            flush=True,
        )
        for check, status, reason in table[table["status"] != "passed"].itertuples():
            print(printable(f"  {check} {status}: {reason}"))
        sound &= "failed" not in set(table["status"])
    return sound and (bool(names) or not registry.failures)


def bench_plugins(texts: list[str]) -> str:
    """A table for each kind. Without names: the plugins of other packages, or else the defaults."""
    from relate.testing.benchmarking import benchmark
    from relate.testing.checks import as_plugin
    from relate.testing.trials import TRIALS

    registry = default_registry()
    plugins = [parse_plugin(as_plugin(text.partition(":")[0]).kind, text) for text in texts]
    if not texts:
        defaults = [as_plugin(name) for name in inspect.signature(benchmark).parameters["beside"].default]
        own = [registry.providers(plugin.kind)[name_of(plugin)] for plugin in defaults]
        offers = ((kind, *offer) for kind in TRIALS for offer in sorted(registry.providers(kind).items()))
        plugins = [registry.get(kind, name) for kind, name, by in offers if by not in own] or defaults
    parts = []
    for kind, table in benchmark(plugins).groupby("kind", sort=False):
        shown = table.drop(columns=["kind", "seed"]).dropna(axis=1, how="all")
        decimals = {"edges": 0, "shd": 0, "seconds": 1}
        columns = [
            shown[name].map(f"{{:.{decimals.get(name, 3)}f}}".format, "ignore")
            if shown[name].dtype.kind in "if"
            else shown[name]
            for name in shown
        ]
        rows = map(list, zip(*(column.astype(object).fillna("") for column in columns), strict=True))
        parts.append(f"{kind.title()}s\n{aligned([list(shown), *rows])}")
    return "\n\n".join(parts)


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


def parse_structures(texts: list[str]) -> list[Any]:
    """Structures from lists such as 'glasso,pc:alpha=0.01,test=gsq,ges'."""
    # A comma starts a new plugin where a bare name follows it, and not a setting or an item of a list.
    start = r",\s*(?=[A-Za-z_][\w.-]*\s*(?::|,|$))(?![^\[(]*[\])])"
    return [parse_plugin("structure", part.strip()) for text in texts for part in re.split(start, text)]


def _value(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError):
            return _frozen(parse(text))
    return text


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
