"""The default plugins of relate. They use only what `relate` exports."""

from relate_plugins.adapters import ConceptBottleneck as ConceptBottleneck
from relate_plugins.encoders import LatentGraphVAE as LatentGraphVAE
from relate_plugins.explainers import NID as NID
from relate_plugins.explainers import SHAP as SHAP
from relate_plugins.explainers import Ablation as Ablation
from relate_plugins.explainers import Attention as Attention
from relate_plugins.explainers import EdgeAttribution as EdgeAttribution
from relate_plugins.explainers import LearnedGraph as LearnedGraph
from relate_plugins.structures import DGAP as DGAP
from relate_plugins.structures import GES as GES
from relate_plugins.structures import LDS as LDS
from relate_plugins.structures import PC as PC
from relate_plugins.structures import VGAE as VGAE
from relate_plugins.structures import Fixed as Fixed
from relate_plugins.structures import Full as Full
from relate_plugins.structures import GranDAG as GranDAG
from relate_plugins.structures import GraphicalLasso as GraphicalLasso
from relate_plugins.structures import Neighborhood as Neighborhood
from relate_plugins.structures import Notears as Notears
from relate_plugins.structures import NotearsMLP as NotearsMLP
from relate_plugins.structures import Screen as Screen
from relate_plugins.tasks import GAT as GAT
from relate_plugins.tasks import GCN as GCN
from relate_plugins.tasks import MLP as MLP
from relate_plugins.tasks import Pairwise as Pairwise
from relate_plugins.tasks import PaperGAT as PaperGAT
