"""Applying corrections to some rows, and running the head on what results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.concepts.corrections.posterior import Corrections, Inference
from relate.concepts.corrections.spreading import Spreading
from relate.concepts.encoder.beliefs import Reading
from relate.concepts.heads.tabular import ConceptEncoding, outputs_of
from relate.concepts.spec import Concepts
from relate.errors import RelateError
from relate.model.network import Network
from relate.results.graph import Graph

#: Whether corrections inform the other concepts; or "target", for those and the target too.
Spread = bool | Literal["target"]


@dataclass(frozen=True)
class Corrector:
    """A fitted head, and what is known of how its concepts go together."""

    network: Network
    encoding: ConceptEncoding
    graph: Graph
    spreading: Inference | Spreading | None
    unexplained: Tensor  # [concepts]: the share of a continuous concept's variance that the encoder misses

    @torch.no_grad()
    def outputs(self, reading: Reading) -> Tensor:
        return outputs_of(self.network, self.encoding, reading)

    def predictions(self, outputs: Tensor) -> np.ndarray:
        """Class probabilities, or values in the user's units."""
        outputs, encoding = outputs.double(), self.encoding
        if encoding.schema.classifies:
            return outputs.softmax(1).numpy()
        return outputs[:, 0].numpy() * encoding.target_scale + encoding.target_center

    @torch.no_grad()
    def corrected(
        self, reading: Reading, truth: Tensor, chosen: Tensor, spread: Spread
    ) -> tuple[Reading, Tensor]:
        """The rows and the head's outputs after the ``chosen`` cells are set to the ``truth``."""
        if spread and self.spreading is None:
            raise RelateError("This model was saved with no means to spread corrections; fit it again.")

        def head(beliefs: Tensor) -> Tensor:
            return self.outputs(reading.believing(beliefs))

        outputs = None
        if not spread or not chosen.any():
            beliefs = truth.where(chosen[..., None], reading.beliefs)
        elif isinstance(self.spreading, Spreading):
            beliefs = self.spreading(self.network, self.encoding, reading.beliefs, truth, chosen)
        else:
            assert self.spreading is not None
            given = Corrections(reading.beliefs, self.outputs(reading), truth, chosen)
            beliefs, outputs = self.spreading(
                self.encoding.reader, given, head if spread == "target" else None
            )
        if outputs is None:
            outputs = head(beliefs)
        return reading.believing(beliefs), outputs


def read_corrections(concepts: Concepts, corrections: Any, rows: Any, count: int) -> Tensor:
    """Labels ``[count, columns]``, which are NaN wherever nothing is to be set."""
    if not isinstance(corrections, Mapping | pd.DataFrame):
        raise RelateError("corrections must map concept names to values, as in {'wings': 1}.")
    positions = _row_positions(rows, count)
    labels = torch.full((count, len(concepts.columns)), torch.nan)
    for name, values in corrections.items():
        concept = concepts.position(name)
        column = _one_for_each_row(name, values, len(positions))
        labels[positions, concepts.spans[concept]] = concepts.read_column(concepts.names[concept], column)
    return labels


def _row_positions(rows: Any, count: int) -> np.ndarray:
    if rows is None:
        return np.arange(count)
    try:
        return np.atleast_1d(np.arange(count)[np.asarray(rows)])
    except IndexError:
        raise RelateError(f"rows must be positions below {count:,}, or a mask of that length.") from None


def _one_for_each_row(name: Any, values: Any, count: int) -> pd.Series:
    if hasattr(values, "tolist"):
        values = values.tolist()
    values = list(values) if pd.api.types.is_list_like(values) else [values] * count
    if len(values) != count:
        raise RelateError(
            f"The correction of {name!r} has {len(values):,} values for {count:,} rows; "
            "give one value, or one for each row."
        )
    return pd.Series(values, dtype=object)
