"""The default adapters."""

from relate import hookimpl
from relate_plugins.adapters.concept_bottleneck import ConceptBottleneck


@hookimpl
def relate_adapters() -> list[type]:
    return [ConceptBottleneck]
