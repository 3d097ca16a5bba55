"""Finding the plugin that calls a model, or that opens its file."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from relate.errors import RelateError, listing
from relate.explaining.signature import Layout
from relate.explaining.sources import is_ours
from relate.interfaces import registry
from relate.interfaces.model_library import ModelFacts, ModelLibrary
from relate.interfaces.plugin import name_of, yields_name


@dataclass(frozen=True)
class Part:
    """A model or a transformer, with its plugin if it has one."""

    model: Any
    library: ModelLibrary | None
    facts: ModelFacts


def take_apart(model: Any, offered: list[str]) -> tuple[list[Part], list[ModelFacts]]:
    """The transformers that rows pass through, then the model at their end; and the facts of its wrappers."""
    part = _part(model, offered)
    if part.facts.inner is None:
        return [part], []
    inner, wrappers = take_apart(part.facts.inner, offered)
    return [*(_part(step, offered) for step in part.facts.steps), *inner], [part.facts, *wrappers]


def library_of_file(path: Path) -> ModelLibrary | None:
    with path.open("rb") as file:
        start = file.read(4096)
    return next((library for library in _installed() if library.recognises(start)), None)


def open_model_file(path: str | Path) -> tuple[Any, Callable[[pd.DataFrame], pd.DataFrame]] | None:
    """The model in a library's own file, or None if no plugin recognises the file's content.

    With it comes a function that gives a table's columns the categories that the model knows. Other
    columns pass through, but a model that was fitted without names takes the whole table by position.
    """
    path = Path(path)
    if (library := library_of_file(path)) is None:
        return None
    try:
        model = library.open(path)
    except ImportError as error:
        raise RelateError(
            f"{path} is a model of {name_of(library)}, which is not installed; install {library.package}."
        ) from error
    except Exception as error:  # the libraries share no class of error
        raise RelateError(
            f"{name_of(library)} cannot read {path} ({first_line(error)}); save the model again."
        ) from error
    return model, functools.partial(_conformed, library, model)


def conformer(model: Any) -> Callable[[pd.DataFrame], pd.DataFrame]:
    """The function that `open_model_file` gives, for a model that was opened in another way."""
    library = _part(model, []).library
    if library is None or type(library).conform is ModelLibrary.conform:
        return lambda table: table
    return functools.partial(_conformed, library, model)


def spelt_columns(model: Any, header: list[str]) -> list[str]:
    """Those of a file's columns whose categories the model knows by their spelling, such as "01"."""
    part = _part(model, header)
    if part.library is None:
        return []
    names = header if part.facts.names is None else part.facts.names
    return [names[position] for position in part.library.categorical(model) if position < len(names)]


def _conformed(library: ModelLibrary, model: Any, table: pd.DataFrame) -> pd.DataFrame:
    facts = library.facts(model, [str(name) for name in table.columns])
    known = library.conform(model, Layout(model, facts, table).frame(table, "table"))
    return table.assign(**dict(known.items()))


def packages_of(model: Any) -> list[str]:
    """The packages that define a model's class and its bases, the nearest first."""
    return [str(cls.__module__).partition(".")[0] for cls in type(model).__mro__]


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"


def _part(model: Any, offered: list[str]) -> Part:
    if isinstance(model, type):
        raise RelateError(f"{model.__name__} is a class; pass a fitted instance of it.")
    library = library_for(model)
    facts = ModelFacts() if library is None else library.facts(model, offered)
    return Part(model, None if is_ours(model) else library, facts)


def library_for(model: Any) -> ModelLibrary | None:
    libraries = _installed()
    for package in packages_of(model):
        if found := [library for library in libraries if library.package == package]:
            break
    else:
        found = [library for library in libraries if library.adopts(model)]
    found = [library for library in found if not yields_name(library)] or found
    if len(found) > 1:
        raise RelateError(
            f"The plugins {listing(map(name_of, found))} all claim a {type(model).__name__}; uninstall one."
        )
    return found[0] if found else None


def _installed() -> list[ModelLibrary]:
    return [registry.resolve("model", name) for name in registry.default_registry().providers("model")]
