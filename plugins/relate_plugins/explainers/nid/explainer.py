"""The nid explainer: interactions from the columns that share strong hidden units."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from relate import Capabilities, EdgeScores, Explainer, Predictor, RelateError
from relate_plugins.explainers.faithfulness import global_faithfulness
from relate_plugins.explainers.nid.surrogate import fit_surrogate
from relate_plugins.explainers.nid.weights import Perceptron, read_perceptron
from relate_plugins.explainers.sampling import check_counts, progress_bar, sample_rows

#: With fewer rows, too few are held out to check a surrogate.
LEAST_SURROGATE_ROWS = 20
#: Below this held-out R², a note warns that the surrogate's weights may not be about the model.
POOR_FIT = 0.9
#: How many sets of columns are listed, and the largest. Past these they are mostly noise.
MOST_SETS = 20
LARGEST_SET = 10


@dataclass(frozen=True)
class NID(Explainer):
    """Neural interaction detection: columns interact if they feed the same influential hidden units.

    It reads a perceptron's own weights, and otherwise those of a surrogate fitted to the model's
    outputs, whose held-out R² is ``details["surrogate_r2"]``. A first-layer weight counts by the
    spread that it gives its unit, so the scores are free of the columns' units. They rank pairs and
    are not effect sizes. ``details["sets"]`` ranks sets of any size.

    Parameters
    ----------
    surrogate : bool
        Fit a surrogate even to a perceptron. One that was trained with no L1 penalty has dense
        weights, which say little.
    steps : int
        The surrogate's training steps.
    penalty : float
        The L1 penalty on the surrogate's joint network.
    max_rows : int
        The most rows to use. A surrogate for a smaller table also gets blends of its rows.
    """

    name: ClassVar[str] = "nid"
    capabilities = Capabilities(
        quantity="interaction",
        many_rows=True,
        description="How strongly two columns feed the same hidden units. A ranking, not a size.",
    )
    surrogate: bool = False
    steps: int = 4000
    penalty: float = 2e-5
    max_rows: int = 10_000

    def __post_init__(self) -> None:
        check_counts(self, "steps", "max_rows", optional=False)
        self.check_number("penalty", self.penalty)

    def explain(self, model: Predictor, data: pd.DataFrame) -> EdgeScores:
        rng, notes = np.random.default_rng(self.random_state), []
        if len(data) > self.max_rows:
            notes.append(f"{self.max_rows:,} of the {len(data):,} rows, drawn at random, were used.")
            data = data.iloc[sample_rows(len(data), self.max_rows, rng)]
        perceptron = None if self.surrogate else read_perceptron(model, data)
        least = LEAST_SURROGATE_ROWS if perceptron is None else 2
        if len(data) < least:
            raise RelateError(f"nid needs at least {least} rows for this model, but got {len(data)}.")
        details: dict[str, Any] = {"surrogate": perceptron is None}
        if perceptron is None:
            with progress_bar(self, self.steps) as bar:
                perceptron, fit = fit_surrogate(
                    model,
                    data,
                    rows=self.max_rows,
                    steps=self.steps,
                    penalty=self.penalty,
                    rng=rng,
                    report=bar.update,
                )
            details["surrogate_r2"] = fit
            notes.append(_about_surrogate(fit, blended=len(data) < self.max_rows))
        else:
            notes.append(
                "The scores come from the model's own weights. Unless it was trained to be sparse, "
                "surrogate=True ranks pairs better."
            )
        shares = np.bincount(model.chosen(data), minlength=len(perceptron.layers[-1])) / len(data)
        feeds, influence = _hidden_units(perceptron, shares, len(model.names))
        strength = np.array([influence @ np.minimum(feeds, column[:, None]) for column in feeds.T])
        np.fill_diagonal(strength, 0)
        details["faithfulness"] = global_faithfulness(model, data, strength, rng)
        return EdgeScores(
            model.names,
            strength / 2,
            method=self.name,
            quantity="interaction",
            output=model.output,
            exact=not details["surrogate"],
            notes=notes,
            details={**details, "sets": _strongest_sets(feeds, influence, model.names)},
        )


def _hidden_units(perceptron: Perceptron, shares: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """How strongly each column feeds each first-layer unit, ``[units, p]``, and each unit's influence.

    ``shares`` is the share of rows for which each output is the explained one.
    """
    first, *later = perceptron.layers
    if not later:
        return np.zeros((0, size)), np.zeros(0)
    influence = shares
    for weights in reversed(later):
        influence = influence @ np.abs(weights)
    feeds = np.empty((len(first), size))
    for column in range(size):
        channels = perceptron.owners == column
        covariance = np.atleast_2d(np.cov(perceptron.inputs[:, channels], rowvar=False, ddof=0))
        feeds[:, column] = np.sqrt(
            np.maximum((first[:, channels] @ covariance * first[:, channels]).sum(1), 0)
        )
    return feeds, influence


def _strongest_sets(feeds: np.ndarray, influence: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """The paper's greedy ranking: each unit proposes its strongest two columns, then three, and so on."""
    totals: dict[frozenset[int], float] = defaultdict(float)
    for unit, weight in zip(feeds, influence, strict=True):
        order = np.argsort(-unit, kind="stable")[:LARGEST_SET].tolist()
        for size in range(2, len(order) + 1):
            totals[frozenset(order[:size])] += weight * unit[order[size - 1]]
    kept: list[frozenset[int]] = []
    for members in sorted(totals, key=totals.__getitem__, reverse=True):
        # A part of a stronger set says nothing new.
        if totals[members] > 0 and len(kept) < MOST_SETS and not any(members < other for other in kept):
            kept.append(members)
    rows = [(tuple(names[j] for j in sorted(members)), len(members), totals[members]) for members in kept]
    return pd.DataFrame(rows, columns=["columns", "size", "score"])


def _about_surrogate(fit: float, *, blended: bool) -> str:
    rows = "the rows and blends of them" if blended else "the rows"
    start = f"The scores come from a surrogate network, fitted to the model's output on {rows}"
    if np.isnan(fit):
        return f"{start}; that output is constant on the held-out rows, so the fit could not be checked."
    doubt = ", too low to trust them" if fit < POOR_FIT else ""
    return f"{start}; its held-out R² is {fit:.3f}{doubt}."
