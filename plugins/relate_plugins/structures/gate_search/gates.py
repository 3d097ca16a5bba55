"""A Bernoulli gate on every edge."""

import math

import torch
from torch import Tensor, nn

# A logit past this bound would take too long to come back when the evidence changes.
LOGIT_BOUND = 6.0
# Past this many rows, the noise of training is larger than the gains that a smaller penalty would admit.
MOST_EFFECTIVE_ROWS = 50_000
# The logit of a gate that is set open, or minus that of one set closed. Larger takes longer to overturn.
OPEN_LOGIT = 2.0
# In training, a closed edge is open in this share of steps, so that its weights keep learning and it can
# reopen. More spends the weights on edges that will not be there.
EXPLORATION = 0.1


def edge_price(rows: int, nodes: int) -> float:
    """What an edge must gain, in nats a row: the extended BIC's penalty, which grows with the pairs tried."""
    return (math.log(rows) + 2 * math.log(nodes)) / rows


class Gates(nn.Module):
    """Learned edge probabilities, ``[graphs, nodes, nodes]``, some of which may be fixed at 0 or 1."""

    free: Tensor
    required: Tensor

    def __init__(
        self, graphs: int, required: Tensor, forbidden: Tensor, directed: bool, start: float
    ) -> None:
        super().__init__()
        self.directed = directed
        diagonal = torch.eye(len(required), dtype=torch.bool)
        self.register_buffer("free", (~(required | forbidden | diagonal)).float(), persistent=False)
        self.register_buffer("required", required.float(), persistent=False)
        self.edge_logits = nn.Parameter(torch.full((graphs, *required.shape), start))

    def probabilities(self) -> Tensor:
        return self._arranged(self.edge_logits.sigmoid())

    def sample(self, *, gumbel: bool = False, floor: float = 0.0) -> Tensor:
        """A hard sample with a straight-through gradient.

        The gradient is that of the Gumbel-softmax relaxation (Eq. 8) or, with less noise, that of
        the probability. No gate is open less often than ``floor``.
        """
        self.edge_logits.data.clamp_(-LOGIT_BOUND, LOGIT_BOUND)
        draws = torch.rand_like(self.edge_logits)
        soft = self.edge_logits.sigmoid()
        hard = (draws < soft.clamp(min=floor)).to(soft)
        if gumbel:  # the difference of two Gumbel draws is logistic
            soft = (self.edge_logits - draws.logit(1e-6)).sigmoid()
        return self._arranged(hard + (soft - soft.detach()))

    def close(self, edges: Tensor) -> None:
        """Make the marked edges unlikely, as far as they are free."""
        logits = self.edge_logits.data[:, : len(edges), : len(edges)]
        logits.copy_(torch.where(edges, logits.clamp(max=-OPEN_LOGIT), logits))

    def _arranged(self, values: Tensor) -> Tensor:
        if not self.directed:
            values = values.triu(1)
            values = values + values.mT
        return torch.addcmul(self.required, values, self.free)
