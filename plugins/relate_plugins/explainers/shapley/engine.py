"""What every engine for Shapley values and interactions is given, and gives back."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from relate_plugins.explainers.games import Game


class Engine(Protocol):
    """A way to value some pairs of one game, its players, or both. What it does not value is zero."""

    name: str
    #: The most evaluations for one draw: one row against one background row.
    cost: int
    #: Whether a draw gives that couple's values exactly, and not just on average.
    exact: bool

    def run(self, game: Game, others: np.ndarray, generators: Sequence[np.random.Generator]) -> np.ndarray:
        """``[rows, draws, pairs + players]``: each pair's index, and then each player's Shapley value.

        ``others[row]`` has the background row of each draw. A row's coalitions come from its own generator.
        """


def couples(others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the background row of each couple, row by row."""
    return np.arange(len(others)).repeat(others.shape[1]), others.ravel()
