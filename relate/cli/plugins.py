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
_DECIMALS = {"edges": 0, "shd": 0, "seconds": 1}
_USUAL_DECIMALS = 3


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
    if names:
        passed = [_check(name, name) for name in names]
        return all(passed)
    registry = default_registry()
    passed = []
    for kind in KINDS:
        for name in sorted(registry.providers(kind)):
            plugin = registry.get(kind, name)
            passed.append(_check(plugin, name_of(plugin)))
    return all(passed) and not registry.failures


def _check(plugin: Any, name: str) -> bool:
    from relate.testing.checks import outcomes

    table = outcomes(plugin)
    counts = ", ".join(f"{count} {status}" for status, count in table["status"].value_counts().items())
    print(printable(f"{name}: {counts or 'no checks'}"), flush=True)
    for check, status, reason in table[table["status"] != "passed"].itertuples():
        print(printable(f"  {check} {status}: {reason}"))
    return "failed" not in set(table["status"])


def bench_plugins(texts: list[str]) -> str:
    """A table for each kind. Without names: the plugins of other packages, or else the defaults."""
    from relate.testing.benchmarking import benchmark
    from relate.testing.checks import as_plugin

    plugins = []
    for text in texts:
        name = text.partition(":")[0]
        plugins.append(parse_plugin(as_plugin(name).kind, text))
    if not plugins:
        defaults = [as_plugin(name) for name in inspect.signature(benchmark).parameters["beside"].default]
        plugins = _added_plugins(defaults) or defaults

    by_kind = benchmark(plugins).groupby("kind", sort=False)
    return "\n\n".join(f"{kind.title()}s\n{_score_table(scores)}" for kind, scores in by_kind)


def _added_plugins(defaults: list[Any]) -> list[Any]:
    """Those that can be scored, and that come from another package than the defaults do."""
    from relate.testing.trials import TRIALS

    registry = default_registry()
    default_providers = [registry.providers(plugin.kind)[name_of(plugin)] for plugin in defaults]
    added = []
    for kind in TRIALS:
        for name, providers in sorted(registry.providers(kind).items()):
            if providers not in default_providers:
                added.append(registry.get(kind, name))
    return added


def _score_table(scores: Any) -> str:
    scores = scores.drop(columns=["kind", "seed"]).dropna(axis=1, how="all")
    for name in scores.select_dtypes("number"):
        template = f"{{:.{_DECIMALS.get(name, _USUAL_DECIMALS)}f}}"
        scores[name] = scores[name].map(template.format, na_action="ignore")
    rows = scores.astype(object).fillna("").to_numpy().tolist()
    return aligned([list(scores), *rows])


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
