"""The default structures."""

from relate import hookimpl
from relate_plugins.structures.dgap import DGAP
from relate_plugins.structures.fixed import Fixed
from relate_plugins.structures.full import Full


@hookimpl
def relate_structures() -> list[type]:
    return [DGAP, Fixed, Full]
