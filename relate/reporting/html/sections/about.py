"""Settings, seed and versions."""

import contextlib
import platform
import re
import sys
from importlib import metadata
from typing import Any

from sklearn.base import BaseEstimator

from relate.explaining.predictor import Predictor
from relate.interfaces.plugin import name_of
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.pipeline import Analysis
from relate.reporting.wording.graphs import reference_rows
from relate.runtime.version import VERSION

#: In characters. A plugin's repr can be of any length.
LONGEST_SETTING = 600
_PACKAGES = ("torch", "numpy", "pandas", "scikit-learn", "captum")


def provenance(analysis: Analysis) -> dict[str, Any]:
    settings = _model_settings(analysis.model) | _report_settings(analysis)
    return {
        "settings": {name: _on_one_line(value) for name, value in settings.items()},
        "versions": _own_versions() | _library_versions(analysis.model),
    }


def of_data(inputs: Inputs) -> dict[str, Any]:
    """For a report with no model."""
    return {"settings": {"Report’s seed": str(inputs.seed)}, "versions": _own_versions()}


def _model_settings(model: Predictor) -> dict[str, Any]:
    settings: dict[str, Any] = {"Model": model.description}
    if model.network is not None:
        structure: Any = model.network.structure_plugin
        task: Any = model.network.task_plugin
        settings["Structure"] = f"{name_of(structure)}: {structure!r}"
        settings["Task"] = f"{name_of(task)}: {task!r}"
        settings["Model’s seed"] = model.final.seed_
    if isinstance(model.final, BaseEstimator):
        settings["Model’s settings"] = _listed(model.final.get_params(deep=False))
    return settings


def _report_settings(analysis: Analysis) -> dict[str, Any]:
    background = f"{len(analysis.drawn.background):,} rows, or a method’s max_background"
    settings = {
        "Output": analysis.model.output,
        "Rows explained": f"up to {len(analysis.drawn.explained):,} of {len(analysis.inputs.table):,}",
        "Background": f"{background}, from the {reference_rows(analysis)}",
        "Report’s seed": analysis.inputs.seed,
    }
    for name, method in analysis.measurements.methods.items():
        settings[f"Method {name}"] = _listed(method.explainer.get_params())
    return settings


def _own_versions() -> dict[str, str]:
    return {"relate": VERSION, "python": platform.python_version()}


def _library_versions(model: Predictor) -> dict[str, str]:
    """Those of the packages that compute the results, and of the model's own library."""
    versions = {}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    library = model._library
    if library and (version := getattr(sys.modules.get(library.package), "__version__", None)):
        versions.setdefault(name_of(library), version)
    return versions


def _listed(settings: dict[str, Any]) -> str:
    plain = {
        name: value
        for name, value in settings.items()
        if isinstance(value, str | int | float) and name != "progress"
    }
    return ", ".join(f"{name}={value!r}" for name, value in plain.items()) or "no settings"


def _on_one_line(value: Any) -> str:
    text = re.sub(r"\s+", " ", str(value))
    return text if len(text) <= LONGEST_SETTING else text[:LONGEST_SETTING] + "…"
