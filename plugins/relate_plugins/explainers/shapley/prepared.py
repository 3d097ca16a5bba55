"""A black box's whole run: the samplers of its pairs and its contributions, and the means over its rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relate_plugins.explainers.moments import Moments
from relate_plugins.explainers.sampling import row_seeds
from relate_plugins.explainers.shapley import planning
from relate_plugins.explainers.shapley.sampler import RowValues, Sampler


@dataclass(frozen=True)
class Prepared:
    plan: planning.Plan
    #: The samplers of the plan's two lists. They share one background.
    main: Sampler
    walks: Sampler | None
    #: How many rows the budget pays for, and how many were wanted.
    rows: int
    wanted_rows: int
    #: How many rows the background was drawn from.
    pool_size: int

    @property
    def samplers(self) -> list[Sampler]:
        return [self.main] if self.walks is None else [self.main, self.walks]

    @property
    def most_evaluations(self) -> int:
        """For one row."""
        return sum(sampler.most_evaluations for sampler in self.samplers)

    @property
    def gives_contributions(self) -> bool:
        return planning.gives_contributions(self.samplers[-1].steps)

    @property
    def is_exact(self) -> bool:
        """Whether each row meets all coalitions, with all of the background."""
        return not self.plan.sampling_engines and self.main.draws.background == len(self.main.background)

    def values(self, rows: pd.DataFrame, n_jobs: int | None, report: Callable[[int], Any]) -> RowValues:
        found = self.main.values(rows, n_jobs, report)
        if self.walks is None:
            return found
        walked, players = self.walks.values(rows, n_jobs, report), slice(-self.main.players, None)
        found.values[:, players] = walked.values
        found.variance[:, players] = walked.variance
        found.spread[:, players] = walked.spread
        return found._replace(evaluations=found.evaluations + walked.evaluations)

    def sizes(self, rows: pd.DataFrame, found: RowValues) -> tuple[np.ndarray, np.ndarray]:
        """The mean absolute values, and their errors from the draws of rows, background and coalitions."""
        moments = Moments()
        moments.add(found.values, found.variance)
        sizes, variance = moments.sizes()

        # No number of rows averages out the draw of the background that they all share.
        shared = 1 / len(self.main.background) - 1 / self.pool_size
        variance += np.nan_to_num(found.spread.mean(0)) * shared

        # Nor do equal rows average out each other's noise, since they have the same draws.
        seeds = row_seeds(rows)
        copies = Counter(seeds)
        twins = np.array([copies[seed] - 1 for seed in seeds])
        variance += twins @ np.nan_to_num(found.variance) / len(rows) ** 2
        return sizes, np.sqrt(variance)

    def notes(self) -> list[str]:
        notes, draws = [], self.main.draws
        if draws.background < len(self.main.background):
            notes.append(
                f"Each row was set against {draws.background} of the background's rows, drawn anew for each."
            )
        if draws.background == 1 < self.pool_size:
            notes.append(
                "With one background row for each row, noise cannot be measured and inflates the scores."
            )
        if self.plan.sampling_engines:
            notes.append(f"The values are estimates from {draws.total:,} draws of coalitions for each row.")
        if self.walks is not None:
            total, background = self.walks.draws
            notes.append(f"Its contributions have {total:,} draws, against {background:,} background rows.")
        if not self.gives_contributions:
            notes.append("max_evaluations leaves no room for the columns' contributions.")
        return notes
