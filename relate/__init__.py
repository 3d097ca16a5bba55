"""What drives a model, which columns act together, which are redundant, and why this row?

The names in ``__all__`` are the public interface. So is ``relate.testing``; every other submodule is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from relate.runtime.version import VERSION as _VERSION

if TYPE_CHECKING:
    from relate.concepts.corrections.policies import ExpectedGain as ExpectedGain
    from relate.concepts.corrections.policies import Policy as Policy
    from relate.concepts.graph_head import GraphHead as GraphHead
    from relate.concepts.model import ConceptModel as ConceptModel
    from relate.data.reading.reader import read_table as read_table
    from relate.data.rows import Batch as Batch
    from relate.data.rows import Rows as Rows
    from relate.data.schema import Schema as Schema
    from relate.data.sequences import embed_text as embed_text
    from relate.data.sequences import split_sequences as split_sequences
    from relate.errors import RelateError as RelateError
    from relate.errors import RelateWarning as RelateWarning
    from relate.estimators.functions import fit as fit
    from relate.estimators.functions import learn_graph as learn_graph
    from relate.estimators.scikit import RelateClassifier as RelateClassifier
    from relate.estimators.scikit import RelateRegressor as RelateRegressor
    from relate.explaining.explain import explain as explain
    from relate.explaining.predictor import Predictor as Predictor
    from relate.explaining.row_explainer import RowExplainer as RowExplainer
    from relate.inference.interactions.finding import find_interactions as find_interactions
    from relate.interfaces.adapter import Adapter as Adapter
    from relate.interfaces.explainer import Capabilities as Capabilities
    from relate.interfaces.explainer import Explainer as Explainer
    from relate.interfaces.hooks import hookimpl as hookimpl
    from relate.interfaces.model_library import ModelCalls as ModelCalls
    from relate.interfaces.model_library import ModelFacts as ModelFacts
    from relate.interfaces.model_library import ModelLibrary as ModelLibrary
    from relate.interfaces.registry import Registry as Registry
    from relate.interfaces.registry import register as register
    from relate.interfaces.section import Section as Section
    from relate.interfaces.structure import Closes as Closes
    from relate.interfaces.structure import Edges as Edges
    from relate.interfaces.structure import MeasuresDependence as MeasuresDependence
    from relate.interfaces.structure import Reconstructs as Reconstructs
    from relate.interfaces.structure import Structure as Structure
    from relate.interfaces.structure import StructureModule as StructureModule
    from relate.interfaces.structure import TrainsGraph as TrainsGraph
    from relate.interfaces.task import Attends as Attends
    from relate.interfaces.task import Averages as Averages
    from relate.interfaces.task import Decomposes as Decomposes
    from relate.interfaces.task import HasLinearLayers as HasLinearLayers
    from relate.interfaces.task import Task as Task
    from relate.loading import load as load
    from relate.reporting.building import report as report
    from relate.reporting.contrasting import contrast as contrast
    from relate.reporting.document import Report as Report
    from relate.reporting.figures.shapes import plot_shape as plot_shape
    from relate.results.comparison import compare as compare
    from relate.results.edge_scores import EdgeScores as EdgeScores
    from relate.results.graph import Graph as Graph
    from relate.training.search import Search as Search

__version__ = _VERSION

# Names load on first use, so that `relate --help` does not wait for torch.
_EXPORTS = {
    "concepts.graph_head": ["GraphHead"],
    "concepts.model": ["ConceptModel"],
    "concepts.corrections.policies": ["ExpectedGain", "Policy"],
    "data.reading.reader": ["read_table"],
    "data.rows": ["Batch", "Rows"],
    "data.schema": ["Schema"],
    "data.sequences": ["embed_text", "split_sequences"],
    "errors": ["RelateError", "RelateWarning"],
    "estimators.functions": ["fit", "learn_graph"],
    "estimators.scikit": ["RelateClassifier", "RelateRegressor"],
    "explaining.explain": ["explain"],
    "explaining.predictor": ["Predictor"],
    "inference.interactions.finding": ["find_interactions"],
    "explaining.row_explainer": ["RowExplainer"],
    "interfaces.adapter": ["Adapter"],
    "interfaces.explainer": ["Capabilities", "Explainer"],
    "interfaces.hooks": ["hookimpl"],
    "interfaces.model_library": ["ModelCalls", "ModelFacts", "ModelLibrary"],
    "interfaces.registry": ["Registry", "register"],
    "interfaces.section": ["Section"],
    "interfaces.structure": [
        "Closes",
        "Edges",
        "MeasuresDependence",
        "Reconstructs",
        "Structure",
        "StructureModule",
        "TrainsGraph",
    ],
    "interfaces.task": ["Attends", "Averages", "Decomposes", "HasLinearLayers", "Task"],
    "loading": ["load"],
    "reporting.building": ["report"],
    "reporting.contrasting": ["contrast"],
    "reporting.document": ["Report"],
    "reporting.figures.shapes": ["plot_shape"],
    "results.comparison": ["compare"],
    "results.edge_scores": ["EdgeScores"],
    "results.graph": ["Graph"],
    "training.search": ["Search"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "testing":
        return _import_module("relate.testing")
    if name not in _HOMES:
        raise AttributeError(f"module 'relate' has no attribute {name!r}")
    globals()[name] = getattr(_import_module(f"relate.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
