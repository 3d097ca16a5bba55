"""A whole model to a file, and back."""

import dataclasses
import json
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from relate.concepts.saving import restore_concept_model
from relate.data.encoding import Encoding
from relate.errors import RelateError
from relate.estimators.scikit import PLUGIN_KINDS, RelateClassifier, RelateRegressor
from relate.runtime.files import PathLike
from relate.storage import parts
from relate.storage.container import read_model, write_model

ESTIMATORS = {"classifier": RelateClassifier, "regressor": RelateRegressor}


def save_estimator(model: Any, path: PathLike) -> None:
    settings = {
        name: value for name, value in model.get_params(deep=False).items() if name not in PLUGIN_KINDS
    }
    settings["device"] = str(model.device)
    del settings[
        "checkpoint"
    ]  # a folder of this machine, which a model's file should not make anyone write to
    for name in ("drop", "categorical", "numeric"):
        if not isinstance(settings[name], str | int | None):
            settings[name] = list(settings[name])
    if not isinstance(model.random_state, numbers.Integral | None):
        settings["random_state"] = model.seed_
    network, weights = parts.network_record(model.network_)
    graph, arrays = parts.graph_record(model.graph_)
    header = {
        "model": "classifier" if isinstance(model, RelateClassifier) else "regressor",
        "settings": parts.plain(settings),
        "schema": dataclasses.asdict(model.network_.schema),
        "encoding": model.encoding_.to_json(),
        "columns": model._columns,
        "named": hasattr(model, "feature_names_in_"),
        "history": json.loads(model.history_.to_json(orient="split", index=False, double_precision=15)),
        "notices": model.notices_,
        "seed": model.seed_,
        "target": model.target_name_,
    }
    write_model(path, header | network | graph, weights | arrays)


def load(path: PathLike, *, encoder: Any = None, plugins: Sequence[Any] = ()) -> Any:
    """Open a model that ``save`` wrote. Nothing in the file is run or imported.

    Parameters
    ----------
    path : str or Path
    encoder : nn.Module, optional
        For a ConceptModel: a module like the one that it was fitted with. The saved weights are put in it.
    plugins : sequence of plugin classes or objects
        Those that the model holds and that are not registered. They are matched by name.
    """
    header, tensors = read_model(path)
    try:
        if header["model"] == "concepts":
            return restore_concept_model(header, tensors, encoder, plugins)
        if encoder is not None:
            raise RelateError(f"{path} holds a model of a table, which has no encoder; leave encoder out.")
        return _restore_estimator(header, tensors, plugins)
    except RelateError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise RelateError(
            f"{path} is damaged, or its plugins have changed since it was saved ({cause})."
        ) from error


def _restore_estimator(header: dict[str, Any], tensors: dict[str, Tensor], plugins: Sequence[Any]) -> Any:
    encoding = Encoding.from_json(header["encoding"])
    network = parts.restore_network(encoding.schema, header, tensors, plugins)
    settings = {name: parts.frozen(value) for name, value in header["settings"].items()}
    assert network.task_plugin is not None
    model = ESTIMATORS[header["model"]](network.structure_plugin, network.task_plugin, **settings)
    model.network_, model.encoding_, model.graph_ = (
        network,
        encoding,
        parts.restore_graph(header, tensors, network),
    )
    model.history_ = pd.DataFrame(**header["history"])
    model.notices_, model.seed_, model.target_name_ = header["notices"], header["seed"], header["target"]
    if encoding.classes is not None:
        model.classes_ = np.asarray(pd.Series(encoding.classes))
    model._remember_columns(header["columns"], named=header["named"])
    return model
