"""An example of a package of plugins. The entry point in pyproject.toml leads relate to these hooks."""

from relate import hookimpl
from relate_example.correlation import Correlation
from relate_example.partners import Partners
from relate_example.products import Products
from relate_example.swap import Swap


@hookimpl
def relate_structures() -> list[type]:
    return [Correlation]


@hookimpl
def relate_tasks() -> list[type]:
    return [Products]


@hookimpl
def relate_explainers() -> list[type]:
    return [Swap]


@hookimpl
def relate_sections() -> list[type]:
    return [Partners]
