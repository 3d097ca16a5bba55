"""GraN-DAG (Lachapelle, Brouillard, Deleu and Lacoste-Julien)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from relate_plugins.structures.common.fit_once import FitOnce, share_of_largest
from relate_plugins.structures.common.matrix import Table
from relate_plugins.structures.common.parent_networks import FEWEST_STEPS, ParentNetworks, train_acyclic
from relate_plugins.structures.common.pruning import significant_parents
from relate_plugins.validation import check_choice, check_counts, check_setting

# A column that its parents determine exactly would otherwise have an unbounded likelihood.
LEAST_VARIANCE = 1e-3
#: Adam's rate. Faster needs fewer steps, and leaves more jitter in the weights.
RATE = 0.01
#: The first weight of the penalty on cycles, and its growth each round. Stiffer breaks cycles sooner, but
#: before the data have shown which edge should give way.
STIFFNESS, GROWTH = 0.1, 5


@dataclass(frozen=True)
class GranDAG(FitOnce):
    """A Gaussian network for each column, whose path products are its edges and may hold no cycle.

    Parameters
    ----------
    hidden, layers : int
        Leaky-ReLU units in each hidden layer, and the number of such layers.
    steps : int
        Gradient steps.
    alpha : float
        A parent is kept if an additive model of the child finds it significant at this level.
    standardize : bool
        Scale each column to unit variance; see ``Notears``.
    """

    name: ClassVar[str] = "gran-dag"
    directed: ClassVar[bool] = True
    score: ClassVar[str] = "path product, as a share of the largest"
    hidden: int = 10
    layers: int = 2
    steps: int = 2500
    alpha: float = 0.001
    standardize: bool = True

    def check(self) -> None:
        check_counts(self, "hidden", "layers")
        check_counts(self, "steps", least=FEWEST_STEPS)
        check_setting(self, "alpha", most=1)
        check_choice(self, "standardize", True, False)

    def learn(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        design = table.design(standardize=self.standardize)
        networks = ParentNetworks(design, [self.hidden] * self.layers, functional.leaky_relu)
        spread = networks.values.var(0)
        networks.log_variance = log_variance = nn.Parameter(torch.zeros_like(spread))

        def loss() -> Tensor:
            variance = spread * (log_variance.exp() + LEAST_VARIANCE)
            return 0.5 * (networks.squared_errors() / variance + variance.log()).mean()

        def adjacency() -> Tensor:
            return networks.between_columns(path_products(networks.first_weights(), networks.later_weights()))

        train_acyclic(
            networks, loss, adjacency, steps=self.steps, rate=RATE, stiffness=STIFFNESS, growth=GROWTH
        )
        weights = adjacency().detach().numpy()
        return share_of_largest(weights), significant_parents(design, weights, self.alpha)


def path_products(first: Tensor, later: list[Tensor]) -> Tensor:
    """The mean over the paths from an input to the output of the product of their absolute weights."""
    products = first.abs()
    for weights in later:
        products = weights.abs() @ products / weights.shape[-1]
    return products[:, 0]  # [receivers, sources]
