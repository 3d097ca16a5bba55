"""Non-linear NOTEARS (Zheng, Dan, Aragam, Ravikumar and Xing)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from relate_plugins.structures.common.fit_once import FitOnce, share_of_largest
from relate_plugins.structures.common.matrix import Table
from relate_plugins.structures.common.parent_networks import FEWEST_STEPS, ParentNetworks, train_acyclic
from relate_plugins.validation import check_choice, check_counts, check_setting

#: Adam's rate. Faster needs fewer steps, and leaves more jitter in the weights.
RATE = 0.05
#: The first weight of the penalty on cycles, and its growth each round. Stiffer breaks cycles sooner, but
#: before the data have shown which edge should give way.
STIFFNESS, GROWTH = 0.01, 3


@dataclass(frozen=True)
class NotearsMLP(FitOnce):
    """A network for each column, whose first-layer weights are its edges and may hold no cycle.

    Parameters
    ----------
    penalty, weight_decay : float
        The weights of the L1 penalty on the first layer, and of the L2 penalty on both layers.
    threshold : float
        The smallest norm of a parent's first-layer weights that is kept as an edge.
    hidden : int
        Sigmoid units in each network.
    steps : int
        Gradient steps.
    standardize : bool
        Scale each column to unit variance; see ``Notears``.
    """

    name: ClassVar[str] = "notears-mlp"
    directed: ClassVar[bool] = True
    score: ClassVar[str] = "first-layer weight, as a share of the largest"
    penalty: float = 0.01
    weight_decay: float = 0.01
    threshold: float = 0.3
    hidden: int = 10
    steps: int = 2500
    standardize: bool = True

    def check(self) -> None:
        for setting in ("penalty", "weight_decay", "threshold"):
            check_setting(self, setting)
        check_counts(self, "hidden")
        check_counts(self, "steps", least=FEWEST_STEPS)
        check_choice(self, "standardize", True, False)

    def learn(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        networks = ParentNetworks(table.design(standardize=self.standardize), [self.hidden], torch.sigmoid)

        def loss() -> Tensor:
            first, (second,) = networks.first_weights(), networks.later_weights()
            decay = self.weight_decay * (first.square().sum() + second.square().sum())
            return 0.5 * (networks.squared_errors().sum() + decay) + self.penalty * first.abs().sum()

        def squares() -> Tensor:
            return networks.between_columns(networks.first_weights().square().sum(1))

        train_acyclic(
            networks, loss, squares, steps=self.steps, rate=RATE, stiffness=STIFFNESS, growth=GROWTH
        )
        weights = squares().detach().sqrt().numpy()
        return share_of_largest(weights), weights > self.threshold
