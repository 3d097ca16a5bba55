"""Small schemas, features and tables for the tests."""

import numpy as np
import pandas as pd
import torch

from relate import Rows, Schema
from relate.data.schema import Node

NODES = (
    Node("a", "numeric"),
    Node("b", "categorical", 3),
    Node("c", "numeric"),
    Node("d", "categorical", 2),
    Node("e", "numeric"),
)


class SinglePrecisionOnly(torch.Tensor):
    """Stands for a tensor on Apple's GPU, which has no double precision until it is moved off."""

    is_mps = True

    def cpu(self):
        return self.as_subclass(torch.Tensor)

    def double(self):
        raise TypeError("Cannot convert a MPS Tensor to float64 dtype")


def mixed_schema(classes=3, graphs=1):
    return Schema(NODES, Node("y", "categorical", classes), graphs)


def mixed_rows(count=7, classes=3, seed=0):
    """Rows of the mixed schema in double precision, with some cells missing."""
    generator = torch.Generator().manual_seed(seed)
    columns = [
        torch.randn(count, generator=generator)
        if node.kind == "numeric"
        else torch.randint(node.width, (count,), generator=generator).float()
        for node in NODES
    ]
    cells = torch.stack(columns, 1).double()
    cells[torch.rand(cells.shape, generator=generator) < 0.15] = torch.nan
    return Rows(mixed_schema(classes), cells, torch.arange(count) % classes)


def random_graphs(*shape, seed=0, symmetric=False):
    edges = torch.rand(*shape, len(NODES), len(NODES), generator=torch.Generator().manual_seed(seed)) < 0.45
    edges = edges.triu(1) | edges.triu(1).mT if symmetric else edges
    return edges.double() * (1 - torch.eye(len(NODES)))


def scrambled(module, seed=0):
    """In double precision, with weights far from their start, where many are zero."""
    generator = torch.Generator().manual_seed(seed)
    for parameter in module.parameters():
        parameter.data += 0.2 * torch.randn(parameter.shape, generator=generator)
    return module.double().eval()


def assert_same_values_and_gradients(fast, plain, inputs):
    torch.testing.assert_close(fast, plain)
    weights = torch.linspace(-1, 2, fast.numel(), dtype=fast.dtype).view_as(fast)
    ours, theirs = (
        torch.autograd.grad((result * weights).sum(), inputs, retain_graph=True, materialize_grads=True)
        for result in (fast, plain)
    )
    torch.testing.assert_close(ours, theirs)
    assert sum(gradient.abs().sum() for gradient in ours) > 0


def messy_table(rows=240, seed=0):
    """Every kind of column, with gaps, skew and an outlier. twin follows size; label, size and colour."""
    rng = np.random.default_rng(seed)
    size, colour = rng.standard_normal(rows), rng.choice(["red", "green", "None"], rows)
    table = pd.DataFrame(
        {
            "size": size,
            "twin": np.exp(2 * (size + 0.4 * rng.standard_normal(rows))),
            "colour": colour,
            "flag": rng.random(rows) < 0.4,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D"),
            "grade": pd.Categorical(rng.choice([1, 2, 3], rows)),
            "label": np.where(
                size + 2 * (colour == "red") + 0.3 * rng.standard_normal(rows) > 0.7, "yes", "no"
            ),
        }
    )
    table.loc[0, "twin"] = 1e12
    for name in ("twin", "day", "grade"):
        table[name] = table[name].mask(rng.random(rows) < 0.08)
    return table


def pairs_of(edges):
    return {frozenset(pair) for pair in zip(edges["source"], edges["target"], strict=True)}
