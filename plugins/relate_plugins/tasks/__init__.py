"""The default tasks."""

from relate import hookimpl
from relate_plugins.tasks.gat import GAT
from relate_plugins.tasks.mlp import MLP
from relate_plugins.tasks.pairwise import Pairwise


@hookimpl
def relate_tasks() -> list[type]:
    return [GAT, MLP, Pairwise]
