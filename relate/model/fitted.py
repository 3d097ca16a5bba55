"""FittedModel: all that a fit leaves, whether of a table or of concepts, new or from a file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from relate.model.network import Network
from relate.results.graph import Graph


@dataclass(frozen=True, eq=False)
class FittedModel:
    network: Network
    #: From a table to features, and from the outputs to the user's units.
    encoding: Any
    graph: Graph
    history: pd.DataFrame
    notices: list[str]
    seed: int
    #: A classifier's labels, in the type that they came in.
    classes: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.classes is None and self.encoding.classes is not None:
            object.__setattr__(self, "classes", np.asarray(pd.Series(self.encoding.classes)))

    @property
    def target_name(self) -> str:
        return str(self.encoding.schema.target.name)


def fitted_part(name: str) -> Any:
    """An attribute that shows one part of its owner's ``_model``, and is absent where there is none."""

    def get(owner: Any) -> Any:
        if (value := getattr(owner.__dict__.get("_model"), name, None)) is None:
            raise AttributeError(f"This {type(owner).__name__} has no {name}_; is it fitted?")
        return value

    def put(owner: Any, value: Any) -> None:
        owner._model = replace(owner._model, **{name: value})

    return property(get, put)
