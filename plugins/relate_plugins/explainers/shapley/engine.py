"""What every engine for Shapley interactions is given, and gives back."""

from typing import NamedTuple, Protocol

import numpy as np

from relate_plugins.explainers.games import Game


class Estimate(NamedTuple):
    """The last axis has each of the part's pairs, and then each player's Shapley value."""

    values: np.ndarray  # [rows, background rows, pairs + players]
    variance: np.ndarray  # [rows, pairs + players]: of their mean, from the sampling of coalitions


class Engine(Protocol):
    """A way to value some pairs of one game, its players, or both. What it does not value is zero."""

    name: str
    #: Evaluations for one row against one background row.
    cost: int

    def run(self, game: Game, others: np.ndarray, rng: np.random.Generator) -> Estimate:
        """Value each row against its background rows, whose positions are ``others[row]``."""


def couples(others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the background row of each couple, row by row."""
    return np.arange(len(others)).repeat(others.shape[1]), others.ravel()


def variance_of_mean(samples: np.ndarray) -> np.ndarray:
    """Of ``[background, draws, values]``. With one draw each, the background's own spread counts too."""
    background, draws, size = samples.shape
    if background * draws == 1:
        return np.full(size, np.nan)
    spread = samples.var(1, ddof=1).mean(0) if draws > 1 else samples[:, 0].var(0, ddof=1)
    return spread / (background * draws)
