"""The default explainers."""

from relate import hookimpl
from relate_plugins.explainers.ablation import Ablation
from relate_plugins.explainers.attention import Attention
from relate_plugins.explainers.edge_attribution import EdgeAttribution
from relate_plugins.explainers.learned_graph import LearnedGraph
from relate_plugins.explainers.nid.explainer import NID
from relate_plugins.explainers.shapley.explainer import SHAP


@hookimpl
def relate_explainers() -> list[type]:
    return [LearnedGraph, NID, SHAP, Ablation, Attention, EdgeAttribution]
