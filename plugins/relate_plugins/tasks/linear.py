"""Logistic or linear regression, which ignores the graph."""

from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from relate import Edges, Schema, Task
from relate_plugins.tasks.sizing import count_members
from relate_plugins.validation import check_counts

#: The learning rate suits a deep network. One layer has further to go, so its weights count this many times.
GAIN = 4.0


@dataclass(frozen=True)
class Linear(Task):
    """A weight for each number, category and gap: no curves, no interactions and no use of the graph.

    It starts from zero and stops early, which shrinks the weights as a ridge penalty does.

    Parameters
    ----------
    members : int, optional
        How many such models a table's fit averages, each with validation rows of its own. By
        default up to 6, by the size of the table.
    """

    name: ClassVar[str] = "linear"
    uses_graph: ClassVar[bool] = False
    yields_name: ClassVar[bool] = True
    members: int | None = None

    def build(self, schema: Schema) -> nn.Module:
        check_counts(self, "members", optional=True)
        return _Module(schema, self.members or 1)

    def sized_for(self, schema: Schema, rows: int) -> Self:
        return self.replace(members=self.members or count_members(rows * len(schema)))


class _Module(nn.Module):
    def __init__(self, schema: Schema, members: int) -> None:
        super().__init__()
        self._schema, self.members = schema, members
        self.weight = nn.Parameter(torch.zeros(members, len(schema), schema.width, schema.outputs))
        self.bias = nn.Parameter(torch.zeros(members, schema.outputs))

    def first_member(self) -> Self:
        first = type(self)(self._schema, 1).to(self.bias)
        first.load_state_dict({name: values[:1] for name, values in self.state_dict().items()})
        return first

    def rescale(self, factor: float) -> None:
        for values in self.parameters():
            values.data.mul_(factor)

    def member_outputs(
        self, features: Tensor, adjacency: Tensor, target_edges: Tensor | None = None
    ) -> Tensor:
        return GAIN * (self.bias + torch.einsum("rjc,mjco->rmo", features, self.weight))

    def forward(self, features: Tensor, adjacency: Tensor, target_edges: Tensor | None = None) -> Tensor:
        return self.member_outputs(features, adjacency).mean(1)

    def scopes(self, edges: Edges) -> list[list[int]]:
        return [[j] for j in range(len(self._schema))]

    def term(self, scope: list[int], features: Tensor, edges: Edges) -> Tensor:
        return GAIN * features[:, 0] @ self.weight[:, scope[0]].mean(0)
