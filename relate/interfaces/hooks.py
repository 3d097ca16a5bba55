"""The hooks through which a package offers its plugin classes."""

import pluggy

hookspec = pluggy.HookspecMarker("relate")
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
