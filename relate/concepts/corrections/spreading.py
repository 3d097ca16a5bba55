"""How the models in files of format 1 spread a correction: one edge, by the structure's networks.

The networks are asked twice how a neighbour's logits shift: with the other concepts as the encoder
believes them, and with the others at their means. The file says how much each answer counts.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from relate.concepts.corrections.target_evidence import belief_scores
from relate.concepts.encoder.beliefs import Reading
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
        reader, structure, cells = encoding.reader, network.structure, chosen[..., None]
        assert isinstance(structure, Reconstructs)
        # A structure that conditions on the target has only the head's prediction to go by.
        outputs = outputs_of(network, encoding, Reading.of(truth.where(cells, beliefs)))
        target = outputs.argmax(1) if network.schema.classifies else outputs[:, 0]

        def rebuilt(features: Tensor) -> Tensor:
            parts = zip(features.split(1024), target.split(1024), strict=True)
            return torch.cat([structure.reconstruct(Batch(*part), network.edges) for part in parts])

        starts = (beliefs, self.marginal.expand_as(beliefs))
        shifts = torch.stack([rebuilt(truth.where(cells, start)) - rebuilt(start) for start in starts])
        shift = (shifts * self.weights[:, reader.discrete.long()][:, None, :, None]).sum(0)
        neighbours = chosen.float() @ network.adjacency.sum(0) > 0
        moved = reader.of_logits(belief_scores(reader, beliefs) + shift)
        return truth.where(cells, moved.where(neighbours[..., None], beliefs))
