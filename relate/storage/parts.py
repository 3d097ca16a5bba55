"""Plugins, networks and graphs as JSON and tensors, and back."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.errors import RelateError
from relate.interfaces.plugin import Plugin, name_of, yields_name
from relate.interfaces.registry import default_registry, resolve
from relate.model.fitted import FittedModel
from relate.model.network import Network
from relate.results.graph import Graph
from relate.runtime.seeds import seeded
from relate.storage.container import under

PLUGIN_KINDS = ("structure", "task")
#: The file's keys, which never change, and the field of Graph that each one fills.
GRAPH_VALUES = {
    **{
        key: key for key in ("names", "method", "score", "directed", "labels", "target", "refits", "strength")
    },
    "trace_steps": "_trace_steps",
    "redundancy": "_redundancy",
    "origin_names": "_origin_names",
}
GRAPH_ARRAYS = {key: f"_{key}" for key in ("scores", "kept", "trace", "stability", "tested", "origins")}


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
    return {
        "name": name_of(plugin),
        "settings": settings,
        **({"default": True} if yields_name(plugin) else {}),
    }


def restore_plugin(kind: str, record: dict[str, Any], offered: Iterable[Any]) -> Any:
    """Find a plugin by name alone: among those offered, or else in the registry."""
    name, settings = record["name"], record["settings"]
    # A newer default and a user's own plugin may share a name, and neither can stand in for the other.
    default = bool(record.get("default"))
    named = (p for p in offered if getattr(p, "kind", None) == kind and name_of(p) == name)
    found = next((p for p in named if yields_name(p) == default), None)
    if settings is None:
        if not isinstance(found, Plugin):
            raise RelateError(
                f"The {kind} {name!r} has settings that a file cannot hold; pass the object again, "
                "as in relate.load(path, plugins=[...])."
            )
        return found
    installed = default_registry()._offered(kind, name, yielding=default)
    if found is None and not installed:
        raise RelateError(
            f"The model needs the {kind} {name!r}, which is not installed; install it, or pass it as in "
            "relate.load(path, plugins=[...])."
        )
    plugin = found or (next(iter(installed.values())) if default else default_registry().get(kind, name))
    return resolve(kind, plugin, **{**plugin.former_defaults, **{k: frozen(v) for k, v in settings.items()}})


def model_record(model: FittedModel) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """What every kind of model writes. Its encoding and its seed are left to each kind."""
    network, graph = model.network, model.graph
    header = {
        **{kind: plugin_record(getattr(network, f"{kind}_plugin")) for kind in PLUGIN_KINDS},
        "graph": {key: plain(getattr(graph, field)) for key, field in GRAPH_VALUES.items()},
        "history": json.loads(model.history.to_json(orient="split", index=False, double_precision=15)),
        "notices": model.notices,
    }
    arrays = {key: getattr(graph, field) for key, field in GRAPH_ARRAYS.items()}
    arrays |= {f"effects.{name}": values for name, values in graph._effects.items()}
    tensors = {f"graph.{key}": torch.tensor(values) for key, values in arrays.items() if values is not None}
    return header, tensors | {f"network.{name}": value for name, value in network.state_dict().items()}


def restore_model(
    header: dict[str, Any],
    tensors: dict[str, Tensor],
    encoding: Any,
    seed: int,
    offered: Iterable[Any],
    extend: Callable[[Network], None] = lambda _: None,
) -> FittedModel:
    """``extend`` adds to the network what its plugins do not build."""
    structure, task = (restore_plugin(kind, header[kind], offered) for kind in PLUGIN_KINDS)
    with seeded(0):  # building draws weights, which must not move the user's generator
        network = Network(encoding.schema, structure, task).eval()
    extend(network)
    network.load_state_dict(under("network.", tensors))
    arrays = {key: value.numpy() for key, value in under("graph.", tensors).items()}
    # The first release did not write this, but a structure's settings decide it.
    arrays.setdefault("tested", network.tested_pairs() & (header["graph"]["method"] != "given"))
    values = {"redundancy": None, "origin_names": []} | header["graph"]  # which formats 1 and 2 lack
    fields = {field: frozen(values[key]) for key, field in GRAPH_VALUES.items()}
    fields |= {field: arrays.get(key) for key, field in GRAPH_ARRAYS.items()}
    graph = Graph(**fields, _effects={n: v.numpy() for n, v in under("graph.effects.", tensors).items()})
    return FittedModel(network, encoding, graph, pd.DataFrame(**header["history"]), header["notices"], seed)
