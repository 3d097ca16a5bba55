"""What the shap explainer found, by either route, and the EdgeScores that is made of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from relate import EdgeScores


@dataclass(frozen=True, kw_only=True)
class Result:
    rows: pd.DataFrame
    pairs: np.ndarray  # [pairs, 2]
    interactions: np.ndarray | None  # [rows, pairs]; None where they are too many to keep
    local_stderr: np.ndarray | None  # [rows, pairs]; None where they are exact
    shapley: np.ndarray | None  # [rows, players]
    shapley_stderr: np.ndarray | None  # [rows, players]; None where they are exact
    #: The mean absolute value of each pair and then of each player, and its standard error.
    sizes: np.ndarray
    stderr: np.ndarray
    #: Whether anything was drawn at random: rows, background rows or coalitions.
    sampled: bool
    base: np.ndarray
    outputs: np.ndarray
    notes: list[str]
    details: dict[str, Any]

    def scores(self, names: Sequence[str], complete: bool, **description: Any) -> EdgeScores:
        """``complete`` says that the pairs which are not listed are zero."""
        count, details = len(self.pairs), {**self.details, "base_values": self.base, "outputs": self.outputs}
        if self.shapley is not None:
            details["residual"] = self.shapley.sum(1) - (self.outputs - self.base)
            description |= {
                "importance": self.sizes[count:],
                "importance_stderr": self.stderr[count:],
                "contributions_stderr": self.shapley_stderr,
            }
        description |= {
            "quantity": "interaction",
            "rows": self.rows,
            "exact": self.local_stderr is None,
            "notes": self.notes,
            "details": details,
            "contributions": self.shapley,
            "base_values": self.base,
        }
        others = 0.0 if complete else np.nan
        if self.interactions is None:
            (low, high), (matrix, stderr) = self.pairs.T, np.full((2, len(names), len(names)), others)
            matrix[low, high] = matrix[high, low] = self.sizes[:count] / 2
            stderr[low, high] = self.stderr[:count]
            np.fill_diagonal(matrix, np.nan)
            return EdgeScores(names, matrix, stderr=stderr if self.sampled else None, **description)
        if complete and self.shapley is not None:
            ends = sparse.coo_array(
                (np.full(2 * count, 0.5), (np.arange(count).repeat(2), self.pairs.ravel())),
                (count, len(names)),
            )
            main_effects = self.shapley - self.interactions @ ends
        else:
            main_effects = np.broadcast_to(np.nan, (len(self.rows), len(names)))
        return EdgeScores.from_pairs(
            names,
            self.pairs,
            self.interactions,
            main_effects=main_effects,
            local_stderr=self.local_stderr,
            scores=self.sizes[:count],
            stderr=self.stderr[:count] if self.sampled else None,
            others=others,
            **description,
        )
