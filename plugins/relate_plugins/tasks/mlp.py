"""A multilayer perceptron, which ignores the graph."""

import itertools
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from relate import Schema, Task
from relate_plugins.validation import check_counts


@dataclass(frozen=True)
class MLP(Task):
    """A plain ReLU network on all columns at once. It does not use the graph.

    Parameters
    ----------
    hidden : int
        Units in each hidden layer.
    layers : int
        Hidden layers.
    """

    name: ClassVar[str] = "mlp"
    uses_graph: ClassVar[bool] = False
    hidden: int = 128
    layers: int = 2

    def build(self, schema: Schema) -> nn.Module:
        check_counts(self, "hidden")
        check_counts(self, "layers", least=0)
        return _Module(schema, [self.hidden] * self.layers)


class _Module(nn.Module):
    channels: Tensor

    def __init__(self, schema: Schema, hidden: list[int]) -> None:
        super().__init__()
        self.register_buffer("channels", torch.tensor(schema.channels()), persistent=False)
        layers: list[nn.Module] = []
        for inputs, outputs in itertools.pairwise([len(self.channels), *hidden, schema.outputs]):
            layers += [nn.Linear(inputs, outputs), nn.ReLU()]
        self.layers = nn.Sequential(*layers[:-1])  # the output has no activation

    def forward(self, features: Tensor, adjacency: Tensor, target_edges: Tensor | None = None) -> Tensor:
        return self.layers(features.flatten(1)[:, self.channels])

    def linear_layers(self) -> list[nn.Linear]:
        """The weights that NID reads. The first layer's inputs are ``schema.channels()``."""
        return [layer for layer in self.layers if isinstance(layer, nn.Linear)]
