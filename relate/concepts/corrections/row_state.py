"""Some rows part of the way through their corrections, as a policy sees them."""

import functools

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.concepts.corrections.corrector import Corrector, Spread
from relate.concepts.corrections.head_information import head_information
from relate.concepts.corrections.posterior import Corrections, Inference
from relate.concepts.encoder.beliefs import Reading
from relate.errors import RelateError


class CorrectionState:
    """Some rows after the corrections so far, as ``Policy.priorities`` describes them."""

    def __init__(
        self,
        corrector: Corrector,
        reading: Reading,
        truth: Tensor,
        chosen: Tensor,
        spread: Spread,
        rng: np.random.Generator,
    ) -> None:
        if isinstance(spread, str) and spread != "target":
            raise RelateError(f"spread must be False, True or 'target', not {spread!r}.")
        concepts = corrector.encoding.concepts
        self.names = concepts.names
        self.groups = concepts.groups
        self.graph = corrector.graph
        self.corrected = chosen.numpy().copy()
        self.rng = rng

        # A policy is handed this object, so all that is not for policies is private.
        self._corrector = corrector
        self._before = reading
        self._truth = truth
        self._chosen = chosen
        self._spread = spread

    def table(self) -> pd.DataFrame:
        return self._corrector.encoding.flat_table(self._after)

    def uncertainty(self) -> np.ndarray:
        """Each cell's entropy over the most that it could be.

        An encoder says nothing of its doubt in a continuous concept, so that is the share of the
        variance that it left unexplained on the validation rows.
        """
        widths = self._corrector.encoding.reader.used.sum(1)
        entropy = torch.special.entr(self._after.beliefs[..., :-1].clamp(0, 1)).sum(2)
        uncertainty = (entropy / widths.log()).where(widths > 1, self._corrector.unexplained)
        return (uncertainty * ~self._chosen).numpy()

    @torch.no_grad()
    def gain(self) -> np.ndarray:
        """``[rows, concepts]``: the information, in nats, that checking a concept would give; 0 once it is.

        It is the mutual information with the head's output. Where corrections spread, a concept also
        tells about the target directly. The two overlap, so the larger counts, and not their sum.
        """
        corrector, open_cells = self._corrector, ~self._chosen
        gain = head_information(corrector, self._after, open_cells)
        if self._spread and isinstance(corrector.spreading, Inference):
            # The posterior applies the corrections itself, so it starts from the uncorrected reading.
            outputs = corrector.outputs(self._before)
            given = Corrections(self._before.beliefs, outputs, self._truth, self._chosen)
            gain = gain.maximum(corrector.spreading.information(corrector.encoding.reader, given))
        return (gain * open_cells).numpy()

    @functools.cached_property
    def _result(self) -> tuple[Reading, Tensor]:
        return self._corrector.corrected(self._before, self._truth, self._chosen, self._spread)

    @property
    def _after(self) -> Reading:
        return self._result[0]

    @property
    def _outputs(self) -> Tensor:
        return self._result[1]

    @property
    def _predictions(self) -> np.ndarray:
        return self._corrector.predictions(self._outputs)

    def _with(self, chosen: Tensor) -> "CorrectionState":
        return CorrectionState(self._corrector, self._before, self._truth, chosen, self._spread, self.rng)
