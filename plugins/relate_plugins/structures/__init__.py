"""The default structures."""

from collections.abc import Callable

from relate import Search, hookimpl
from relate_plugins.structures.dgap import DGAP
from relate_plugins.structures.fixed import Fixed
from relate_plugins.structures.full import Full
from relate_plugins.structures.gate_search.cross_fitting import search_gates
from relate_plugins.structures.ges import GES
from relate_plugins.structures.glasso import GraphicalLasso
from relate_plugins.structures.gran_dag import GranDAG
from relate_plugins.structures.lds import LDS
from relate_plugins.structures.neighborhood import Neighborhood
from relate_plugins.structures.notears import Notears
from relate_plugins.structures.notears_mlp import NotearsMLP
from relate_plugins.structures.pc import PC
from relate_plugins.structures.screen import Screen
from relate_plugins.structures.vgae import VGAE


@hookimpl
def relate_structures() -> list[type]:
    return [
        DGAP,
        Screen,
        Fixed,
        Full,
        GraphicalLasso,
        Neighborhood,
        PC,
        GES,
        Notears,
        NotearsMLP,
        GranDAG,
        LDS,
        VGAE,
    ]


@hookimpl
def relate_gate_search() -> Callable[[Search], None]:
    return search_gates
