"""Settings, seed and versions."""

import platform
import re
import sys
from importlib import metadata
from typing import Any

from sklearn.base import BaseEstimator

from relate.explaining.predictor import Predictor
from relate.interfaces.plugin import name_of
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.measuring import Measurements
from relate.runtime.version import VERSION


def provenance(
    model: Predictor, inputs: Inputs, explained: int, background: int, measurements: Measurements
) -> dict[str, Any]:
    settings: dict[str, Any] = {"Model": model.description}
    if model.network is not None:
        plugins: dict[str, Any] = {
            "Structure": model.network.structure_plugin,
            "Task": model.network.task_plugin,
        }
        settings |= {kind: f"{name_of(plugin)}: {plugin!r}" for kind, plugin in plugins.items()}
        settings["Model’s seed"] = model.final.seed_
    if isinstance(model.final, BaseEstimator):
        settings["Model’s settings"] = _listed(model.final.get_params(deep=False))
    settings |= {
        "Output": model.output,
        "Rows explained": f"up to {explained:,} of {len(inputs.frame):,}",
        "Background": f"{background:,} rows, or a method’s max_background, from the {inputs.reference_name}",
        "Report’s seed": inputs.seed,
    }
    settings |= {
        f"Method {name}": _listed(method.explainer.get_params())
        for name, method in measurements.methods.items()
    }
    versions = {"relate": VERSION, "python": platform.python_version()}
    for package in ("torch", "numpy", "pandas", "scikit-learn", "captum"):
        try:
            versions[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    library = model._library
    if library and (version := getattr(sys.modules.get(library.package), "__version__", None)):
        versions.setdefault(name_of(library), version)
    return {"settings": {name: _short(value) for name, value in settings.items()}, "versions": versions}


def of_data(inputs: Inputs) -> dict[str, Any]:
    """For a report with no model."""
    versions = {"relate": VERSION, "python": platform.python_version()}
    return {"settings": {"Report’s seed": str(inputs.seed)}, "versions": versions}


def _listed(settings: dict[str, Any]) -> str:
    plain = {
        name: value
        for name, value in settings.items()
        if isinstance(value, str | int | float) and name != "progress"
    }
    return ", ".join(f"{name}={value!r}" for name, value in plain.items()) or "no settings"


def _short(value: Any) -> str:
    text = re.sub(r"\s+", " ", str(value))
    return text if len(text) <= 600 else text[:600] + "…"
