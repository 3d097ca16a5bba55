"""The default tasks."""

from relate import hookimpl
from relate_plugins.tasks.gat import GAT
from relate_plugins.tasks.gat_paper import PaperGAT
from relate_plugins.tasks.gcn import GCN
from relate_plugins.tasks.linear import Linear
from relate_plugins.tasks.mlp import MLP
from relate_plugins.tasks.pairwise import Pairwise


@hookimpl
def relate_tasks() -> list[type]:
    return [GAT, PaperGAT, GCN, Linear, MLP, Pairwise]
