"""How the models in files of format 1 spread a correction: one edge, by the structure's networks.

The networks are asked twice how a neighbour's logits shift: with the other concepts as the encoder
believes them, and with the others at their means. The file says how much each answer counts.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from relate.concepts.corrections.target_evidence import belief_scores
from relate.concepts.encoder.beliefs import Reading
from relate.concepts.heads.losses import ROWS_AT_ONCE
from relate.concepts.heads.tabular import ConceptEncoding, outputs_of
from relate.data.rows import Batch
from relate.interfaces.structure import Reconstructs
from relate.model.network import Network


@dataclass(frozen=True)
class Spreading:
    marginal: Tensor  # [concepts, width]: the labels' mean
    weights: Tensor  # [2, 2]: each of the two shifts, for continuous concepts and for the others

    def state_dict(self) -> dict[str, Tensor]:
        return vars(self)

    def __call__(
        self, network: Network, encoding: ConceptEncoding, beliefs: Tensor, truth: Tensor, chosen: Tensor
    ) -> Tensor:
        """The beliefs after the ``chosen`` cells, ``[rows, concepts]``, are set to the ``truth``."""
        reader, structure = encoding.reader, network.structure
        assert isinstance(structure, Reconstructs)

        def corrected(features: Tensor) -> Tensor:
            return truth.where(chosen[..., None], features)

        # A structure that conditions on the target has only the head's prediction to go by.
        outputs = outputs_of(network, encoding, Reading.of(corrected(beliefs)))
        target = outputs.argmax(1) if network.schema.classifies else outputs[:, 0]

        def reconstructed(features: Tensor) -> Tensor:
            batches = map(Batch, features.split(ROWS_AT_ONCE), target.split(ROWS_AT_ONCE))
            return torch.cat([structure.reconstruct(batch, network.edges) for batch in batches])

        starts = (beliefs, self.marginal.expand_as(beliefs))
        shifts = torch.stack([reconstructed(corrected(start)) - reconstructed(start) for start in starts])
        weights = self.weights[:, reader.discrete.long()]  # [2, concepts]
        shift = (shifts * weights[:, None, :, None]).sum(0)

        shifted = reader.of_logits(belief_scores(reader, beliefs) + shift)
        next_to_correction = chosen.float() @ network.adjacency.sum(0) > 0
        return corrected(shifted.where(next_to_correction[..., None], beliefs))
