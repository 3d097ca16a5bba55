"""Plugins, networks and graphs as JSON and tensors, and back."""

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
from relate.model.network import Network
from relate.results.graph import Graph
from relate.runtime.seeds import seeded
from relate.storage.container import under

#: The file's keys, which never change, and the field of Graph that each one fills.
GRAPH_VALUES = {
    **{
        key: key for key in ("names", "method", "score", "directed", "labels", "target", "refits", "strength")
    },
    "trace_steps": "_trace_steps",
}
GRAPH_ARRAYS = {key: f"_{key}" for key in ("scores", "kept", "trace", "stability", "tested")}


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
    header = {key: plain(getattr(graph, field)) for key, field in GRAPH_VALUES.items()}
    arrays = {key: getattr(graph, field) for key, field in GRAPH_ARRAYS.items()}
    arrays |= {f"effects.{name}": values for name, values in graph._effects.items()}
    return {"graph": header}, {f"graph.{key}": torch.tensor(a) for key, a in arrays.items() if a is not None}


def restore_graph(header: dict[str, Any], tensors: dict[str, Tensor], network: Network) -> Graph:
    arrays = {key: value.numpy() for key, value in under("graph.", tensors).items()}
    # The first release did not write this, but a structure's settings decide it.
    arrays.setdefault("tested", network.tested_pairs() & (header["graph"]["method"] != "given"))
    return Graph(
        **{field: frozen(header["graph"][key]) for key, field in GRAPH_VALUES.items()},
        **{field: arrays.get(key) for key, field in GRAPH_ARRAYS.items()},
        _effects={name: value.numpy() for name, value in under("graph.effects.", tensors).items()},
    )
