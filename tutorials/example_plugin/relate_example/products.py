from dataclasses import dataclass

import torch
from torch import Tensor, nn

from relate import Schema, Task


@dataclass(frozen=True)
class Products(Task):
    """A linear model, plus one product term for each edge."""

    name = "products"

    def build(self, schema: Schema) -> nn.Module:
        return ProductsModule(schema)


class ProductsModule(nn.Module):
    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.linear = nn.Linear(len(schema) * schema.width, schema.outputs)
        self.summary = nn.Parameter(torch.randn(len(schema), schema.width))
        self.pairs = nn.Parameter(torch.zeros(len(schema) ** 2, schema.outputs))

    def forward(self, features: Tensor, adjacency: Tensor, target_edges: Tensor | None = None) -> Tensor:
        values = (features * self.summary).sum(2)  # [rows, nodes]
        # Multiplying by the adjacency lets its gradient reach the structure's gates.
        products = values[:, :, None] * values[:, None] * adjacency.mean(1)
        return self.linear(features.flatten(1)) + products.flatten(1) @ self.pairs
