"""An estimator to a file, and back."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any

from sklearn.base import is_classifier
from torch import Tensor

from relate.data.encoding import Encoding
from relate.runtime.files import PathLike
from relate.storage import parts
from relate.storage.container import write_model


def save_estimator(model: Any, path: PathLike) -> None:
    # A checkpoint is a folder of this machine, which a model's file should not make anyone write to.
    apart = (*parts.PLUGIN_KINDS, "checkpoint")
    settings = {name: value for name, value in model.get_params(deep=False).items() if name not in apart}
    settings["device"] = str(model.device)
    for name in ("drop", "categorical", "numeric"):
        if not isinstance(settings[name], str | int | None):
            settings[name] = list(settings[name])
    if not isinstance(model.random_state, numbers.Integral | None):
        settings["random_state"] = model.seed_
    shared, tensors = parts.model_record(model._model)
    header = {
        "model": "classifier" if is_classifier(model) else "regressor",
        "settings": parts.plain(settings),
        "schema": dataclasses.asdict(model.network_.schema),
        "encoding": model.encoding_.to_json(),
        "columns": model._columns,
        "named": hasattr(model, "feature_names_in_"),
        "seed": model.seed_,
        "target": model.target_name_,
    }
    write_model(path, header | shared, tensors)


def restore_estimator(
    kind: type, header: dict[str, Any], tensors: dict[str, Tensor], plugins: Sequence[Any]
) -> Any:
    model = parts.restore_model(
        header, tensors, Encoding.from_json(header["encoding"]), header["seed"], plugins
    )
    settings = {name: parts.frozen(value) for name, value in header["settings"].items()}
    estimator = kind(model.network.structure_plugin, model.network.task_plugin, **settings)
    return estimator._adopt(model, header["columns"], named=header["named"])
