"""Integrated gradients over the edges of the model's graph."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate import Capabilities, EdgeScores, Explainer, Predictor
from relate_plugins.explainers.budget import DEFAULT_ROWS
from relate_plugins.explainers.faithfulness import (
    faithfulness,
    kept_pairs,
    masked_batch,
    masked_output,
    why_no_graph,
)
from relate_plugins.explainers.sampling import check_counts, chunks, explained_rows, progress_bar

# Under a softmax, a neighbour with a high score takes over while its edge is still faint. Fading the
# edges in as u ** 4 follows the same path, so the integral is the same, but puts the steps there.
FADE_POWER = 4
#: The points on the path, tried in turn until the values add up. Most rows need only the first, quickest.
STEPS = (24, 64, 256)
#: What the values may miss, as a share of what the graph adds. Less sends more rows to the longer paths.
TOLERANCE = 1e-3
#: And as a share of the output, which allows for rounding where the graph hardly matters.
ROUNDING_TOLERANCE = 1e-5
#: A miss of so many times the tolerance gets a note.
NOTED_MISS = 10


@dataclass(frozen=True)
class EdgeAttribution(Explainer):
    """What each edge adds to a prediction, by captum's integrated gradients from the empty graph.

    The values are signed, and a row's add up to its output less its output with no edges between
    columns; ``details["residual"]`` is what they miss. An edge's two directions count as one.

    Parameters
    ----------
    steps : int, optional
        Gauss-Legendre points on the path. By default 24, and more where the residual asks for it.
    max_rows : int
        The most rows to explain.
    """

    name: ClassVar[str] = "edge-attribution"
    capabilities = Capabilities(
        quantity="edge use",
        effect_sizes=True,
        description="What an edge adds to the output, against the model with no edges.",
    )
    steps: int | None = None
    max_rows: int = DEFAULT_ROWS

    def __post_init__(self) -> None:
        check_counts(self, "steps")
        check_counts(self, "max_rows", optional=False)

    def why_not(self, model: Predictor) -> str | None:
        return why_no_graph(model, self.name)

    def explain(self, model: Predictor, data: pd.DataFrame) -> EdgeScores:
        row_rng, rng = np.random.default_rng(self.random_state).spawn(2)
        positions, notes = explained_rows(data, self.max_rows, row_rng)
        rows, pairs, size = data.iloc[positions], kept_pairs(model), len(model.names)
        features, chosen = model.features(rows), torch.as_tensor(model.chosen(rows))
        low, high = torch.as_tensor(pairs, device=features.device).T

        def output(fade: Tensor, features: Tensor, chosen: Tensor) -> Tensor:
            mask = fade.new_zeros(len(fade), size, size)
            mask[:, low, high] = fade**FADE_POWER
            return masked_output(model, features, mask + mask.mT, chosen)

        batch, outputs = masked_batch(model), model.explained(rows)
        full = features.new_ones(len(rows), len(pairs))
        with torch.no_grad():
            parts = [output(0 * full[at], features[at], chosen[at]) for at in chunks(len(rows), batch)]
        base = torch.cat(parts).numpy()
        allowed = TOLERANCE * np.abs(outputs - base).mean() + ROUNDING_TOLERANCE * np.abs(outputs).max()
        values, residual = np.zeros((len(rows), len(pairs))), base - outputs
        if len(pairs):
            from captum.attr import IntegratedGradients

            with progress_bar(self, len(rows)) as bar:
                for at in chunks(len(rows), batch // STEPS[0]):
                    for steps in STEPS if self.steps is None else (self.steps,):
                        found = IntegratedGradients(output).attribute(
                            full[at].clone().requires_grad_(),
                            additional_forward_args=(features[at], chosen[at]),
                            n_steps=steps,
                            method="gausslegendre",
                            internal_batch_size=batch,
                        )
                        values[at] = found.detach().cpu().numpy()
                        residual[at] = values[at].sum(1) - (outputs - base)[at]
                        if np.abs(residual[at]).max() <= allowed:
                            break
                    bar.update(at.stop - at.start)
        else:
            notes.append("The model's graph has no edges, so there is nothing to attribute.")
        if (worst := np.abs(residual).max()) > NOTED_MISS * allowed:
            notes.append(f"The attributions of some rows miss their total by up to {worst:.2g}; raise steps.")
        return EdgeScores.from_pairs(
            model.names,
            pairs,
            values,
            others=0,
            method=self.name,
            quantity="edge use",
            output=model.output,
            rows=rows,
            exact=False,
            notes=notes,
            details={
                "base_values": base,
                "outputs": outputs,
                "residual": residual,
                "faithfulness": faithfulness(model, rows, pairs, values, rng),
            },
        )
