"""The hooks through which a package offers its plugin classes."""

from collections.abc import Callable
from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("relate")
#: Marks a function of a package as one of its hooks, such as ``relate_tasks``.
hookimpl = pluggy.HookimplMarker("relate")


@hookspec
def relate_structures() -> list[type] | None:
    """Return subclasses of ``relate.Structure``."""


@hookspec
def relate_tasks() -> list[type] | None:
    """Return subclasses of ``relate.Task``."""


@hookspec
def relate_explainers() -> list[type] | None:
    """Return subclasses of ``relate.Explainer``."""


@hookspec
def relate_adapters() -> list[type] | None:
    """Return subclasses of ``relate.Adapter``."""


@hookspec
def relate_sections() -> list[type] | None:
    """Return subclasses of ``relate.Section``."""


@hookspec
def relate_models() -> list[type] | None:
    """Return subclasses of ``relate.ModelLibrary``."""


@hookspec(firstresult=True)
def relate_gate_search() -> Callable[[Any], None] | None:
    """Return the search for a structure that has gates but no ``train_graph``. It is given a ``Search``."""
