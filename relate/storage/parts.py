"""Plugins, networks and graphs as JSON and tensors, and back."""

import dataclasses
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.data.schema import Schema
from relate.errors import RelateError
from relate.interfaces.plugin import Plugin, name_of
from relate.interfaces.registry import default_registry, resolve
from relate.results.graph import Graph
from relate.storage.container import under
from relate.training.loop import seeded
from relate.training.network import Network


def plain(value: Any) -> Any:
    """A value as JSON holds it. Raises TypeError or ValueError for one that it cannot hold."""

    def listed(other: Any) -> Any:
        if isinstance(other, np.generic | pd.Index):
            return other.tolist()
        if isinstance(other, set | frozenset):
            return sorted(other)
        raise TypeError(f"{type(other).__name__} is not a JSON value")

    return json.loads(json.dumps(value, default=listed, allow_nan=False))


def frozen(value: Any) -> Any:
    return tuple(map(frozen, value)) if isinstance(value, list) else value


def plugin_record(plugin: Plugin) -> dict[str, Any]:
    """Every setting is written, so that a later change of a default does not change the model."""
    try:
        settings = plain(plugin.get_params())
    except (TypeError, ValueError):
        settings = None
    return {"name": name_of(plugin), "settings": settings}


def restore_plugin(kind: str, record: dict[str, Any], offered: Iterable[Any]) -> Any:
    """Find a plugin by name alone: among those offered, or else in the registry."""
    name, settings = record["name"], record["settings"]
    found = next((p for p in offered if getattr(p, "kind", None) == kind and name_of(p) == name), None)
    if settings is None:
        if not isinstance(found, Plugin):
            raise RelateError(
                f"The {kind} {name!r} has settings that a file cannot hold; pass the object again, "
                "as in relate.load(path, plugins=[...])."
            )
        return found
    if found is None and name not in default_registry().providers(kind):
        raise RelateError(
            f"The model needs the {kind} {name!r}, which is not installed; install it, or pass it as in "
            "relate.load(path, plugins=[...])."
        )
    return resolve(kind, found or name, **{key: frozen(value) for key, value in settings.items()})


def network_record(network: Network) -> tuple[dict[str, Any], dict[str, Tensor]]:
    assert network.task_plugin is not None
    header = {
        "structure": plugin_record(network.structure_plugin),
        "task": plugin_record(network.task_plugin),
    }
    return header, {f"network.{name}": value for name, value in network.state_dict().items()}


def restore_network(
    schema: Schema, header: dict[str, Any], tensors: dict[str, Tensor], offered: Iterable[Any]
) -> Network:
    structure, task = (restore_plugin(kind, header[kind], offered) for kind in ("structure", "task"))
    with seeded(0):  # building draws weights, which must not move the user's generator
        network = Network(schema, structure, task)
    network.load_state_dict(under("network.", tensors))
    return network.eval()


def graph_record(graph: Graph) -> tuple[dict[str, Any], dict[str, Tensor]]:
    fields = {field.name: getattr(graph, field.name) for field in dataclasses.fields(graph) if field.init}
    arrays = {f"effects.{name}": values for name, values in fields.pop("_effects").items()}
    arrays |= {n.lstrip("_"): fields.pop(n) for n in list(fields) if isinstance(fields[n], np.ndarray)}
    header = {name.lstrip("_"): plain(value) for name, value in fields.items()}
    return {"graph": header}, {f"graph.{name}": torch.tensor(values) for name, values in arrays.items()}


def restore_graph(header: dict[str, Any], tensors: dict[str, Tensor]) -> Graph:
    stored = {name: frozen(value) for name, value in header["graph"].items()}
    stored |= {name: value.numpy() for name, value in under("graph.", tensors).items()}
    stored["effects"] = {name: value.numpy() for name, value in under("graph.effects.", tensors).items()}
    names = [field.name for field in dataclasses.fields(Graph) if field.name.lstrip("_") in stored]
    return Graph(**{name: stored[name.lstrip("_")] for name in names})
