"""Running the checks, by hand or under pytest."""

import functools
import warnings
from collections.abc import Callable, Iterable
from typing import Any
from unittest import SkipTest

import pandas as pd

from relate.errors import RelateError, RelateWarning, listing
from relate.interfaces.plugin import name_of
from relate.interfaces.registry import KINDS, default_registry, resolve
from relate.runtime.seeds import seeded
from relate.testing import adapters, explainers, structures, tasks
from relate.testing.subject import Subject

_CHECKS = {
    "structure": structures.CHECKS,
    "task": tasks.CHECKS,
    "explainer": explainers.CHECKS,
    "adapter": adapters.CHECKS,
    "section": (),
    "model": (),  # every use checks it against the model's own prediction
}


def check_plugin(plugin: Any) -> pd.DataFrame:
    """Run every check for a plugin's kind, and raise AssertionError naming those that fail.

    Parameters
    ----------
    plugin : plugin object, class or registered name

    Returns
    -------
    DataFrame
        By check: ``status`` (passed or skipped), and the ``reason`` for a skip.
    """
    table = outcomes(plugin)
    if failed := table["reason"][table["status"] == "failed"].to_dict():
        raise AssertionError("; ".join(f"{name}: {reason}" for name, reason in failed.items()))
    return table


def parametrize_with_checks(plugins: Iterable[Any]) -> Any:
    """A pytest decorator that makes one test of each check of each plugin.

    Examples
    --------
    >>> @parametrize_with_checks([MyTask()])  # doctest: +SKIP
    ... def test_plugin(check):
    ...     check()
    """
    import pytest

    cases = [
        pytest.param(check, id=f"{name_of(plugin)}-{name}")
        for plugin in map(as_plugin, plugins)
        for name, check in _checks(plugin).items()
    ]
    return pytest.mark.parametrize("check", cases)


def outcomes(plugin: Any) -> pd.DataFrame:
    results = {}
    for name, check in _checks(as_plugin(plugin)).items():
        try:
            check()
            results[name] = ("passed", "")
        except SkipTest as skip:
            results[name] = ("skipped", str(skip))
        except Exception as error:
            kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
            results[name] = ("failed", f"{kind}{error}")
    return pd.DataFrame.from_dict(results, orient="index", columns=["status", "reason"]).rename_axis("check")


def _checks(plugin: Any) -> dict[str, Callable[[], None]]:
    subject = Subject(plugin)
    return {check.__name__: functools.partial(_run, check, subject) for check in _CHECKS[plugin.kind]}


def _run(check: Callable[[Subject], None], subject: Subject) -> None:
    with warnings.catch_warnings(), seeded(0):
        warnings.simplefilter("ignore", RelateWarning)
        try:
            check(subject)
        except RelateError as error:
            if isinstance(error.__cause__, ImportError):  # an optional extra is not installed
                raise SkipTest(str(error)) from error
            raise


def as_plugin(plugin: Any) -> Any:
    """A plugin object of any kind, from a name, a class or an object."""
    if not isinstance(plugin, str):
        if getattr(plugin, "kind", None) not in KINDS:
            raise RelateError(f"{plugin!r} is not a Structure, a Task, an Explainer or an Adapter.")
        return resolve(plugin.kind, plugin)
    kinds = [kind for kind in KINDS if plugin in default_registry().providers(kind)]
    if len(kinds) != 1:
        known = listing((name for kind in KINDS for name in default_registry().providers(kind)), most=100)
        raise RelateError(f"{len(kinds)} plugins are named {plugin!r}; pass a class, or one of {known}.")
    return resolve(kinds[0], plugin)
