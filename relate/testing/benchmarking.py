"""Scoring plugins beside the defaults."""

import contextlib
import dataclasses
import warnings
from collections.abc import Iterable
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from relate.errors import RelateError, RelateWarning, check_number
from relate.interfaces.plugin import name_of
from relate.testing.checks import as_plugin
from relate.testing.trials import TRIALS, Trial


def benchmark(
    plugins: Any,
    *,
    beside: Iterable[Any] = ("dgap", "gat", "shap"),
    seeds: int = 1,
    rows: int = 2000,
    progress: bool | str = "auto",
) -> pd.DataFrame:
    """Score structures, tasks and explainers on generated tables whose truth is known.

    Parameters
    ----------
    plugins : plugin object, class or registered name, or several
    beside : several of the same
        Each is scored too, if one of ``plugins`` is of its kind.
    seeds : int
        How many times each table is drawn.
    rows : int
        The rows that are learned from.
    progress : bool or "auto"

    Returns
    -------
    DataFrame
        A row for each ``kind``, ``case``, ``plugin`` and ``seed``. A structure has the figures of
        ``compare(truth=)``, an explainer its ``auc``, and a task its scores on new rows, under which
        stand those of the true function. ``seconds`` is CPU time. Where a plugin does not apply, or
        raises a RelateError, ``skipped`` says why.
    """
    chosen = [as_plugin(one) for one in (plugins if pd.api.types.is_list_like(plugins) else [plugins])]
    if not chosen:
        raise RelateError("There is nothing to score; name at least one plugin.")
    if odd := next((plugin for plugin in chosen if plugin.kind not in TRIALS), None):
        raise RelateError(
            f"The {odd.kind} {name_of(odd)!r} cannot be scored; name a structure, a task or an explainer."
        )
    check_number("seeds", seeds, whole=True, least=1)
    check_number("rows", rows, whole=True, least=100)
    kinds = {plugin.kind for plugin in chosen}
    others = [as_plugin(one) for one in (beside if pd.api.types.is_list_like(beside) else [beside])]
    chosen += [plugin for plugin in others if plugin.kind in kinds and plugin not in chosen]
    trials = [
        trial(case, rows, seed)
        for kind, trial in TRIALS.items()
        if kind in kinds
        for case in trial.cases
        for seed in range(seeds)
    ]
    records = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RelateWarning)
        for plugin in chosen:
            with contextlib.suppress(RelateError):
                TRIALS[plugin.kind].warm_up(plugin)
        for trial in tqdm(trials, "cases", disable=None if progress == "auto" else not progress, leave=False):
            outcomes = [(_label(one), _outcome(trial, one)) for one in chosen if one.kind == trial.kind]
            records += [
                {"kind": trial.kind, "case": trial.title, "plugin": label, "seed": trial.seed, **figures}
                for label, figures in (*outcomes, *trial.references().items())
            ]
    table, last = pd.DataFrame(records), ["seconds", "skipped"]
    return table.reindex(columns=[*table.columns.drop(last, errors="ignore"), *last])


def _outcome(trial: Trial, plugin: Any) -> dict[str, Any]:
    try:
        return trial.score(plugin)
    except RelateError as error:
        return {"skipped": str(error)}


def _label(plugin: Any) -> str:
    """Its name, and the settings that tell it from another of that name."""
    values = ((field, repr(getattr(plugin, field.name))) for field in dataclasses.fields(plugin))
    changed = ",".join(f"{field.name}={value}" for field, value in values if value != repr(field.default))
    return name_of(plugin) + (f":{changed}" if changed else "")
