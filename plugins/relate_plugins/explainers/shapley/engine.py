"""What every engine for Shapley interactions is given, and gives back."""

from typing import NamedTuple, Protocol

import numpy as np

from relate_plugins.explainers.games import Game


class Estimate(NamedTuple):
    interactions: np.ndarray  # [rows, pairs]: the Shapley interaction index
    variance: np.ndarray  # [rows, pairs]: its sampling variance
    shapley: np.ndarray  # [rows, players]: zero from an engine that values only pairs


class Engine(Protocol):
    """A way to value some pairs of one game."""

    name: str
    #: Evaluations for one row against one background row.
    cost: int

    def run(self, game: Game, rows: np.ndarray, background: int) -> Estimate:
        """Value these rows against the first ``background`` background rows."""
