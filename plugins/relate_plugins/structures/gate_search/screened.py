"""The default search: the screens propose, and networks decide where a column follows others jointly."""

import functools

import torch
from torch import Tensor

from relate import Search
from relate_plugins.structures.gate_search.gates import LOGIT_BOUND, OPEN_LOGIT, Gates
from relate_plugins.structures.gate_search.networks import reconstruct

#: The logit of a pair with no evidence. Up to 1 is added, so that the pairs that are not kept have a rank.
DOUBTFUL_LOGIT = -4


def search_screened(search: Search, gates: Gates, *, sparsity: float, hidden: int) -> dict[str, Tensor]:
    """Set the gates' logits by their evidence, and return the pairs that each step found clear."""
    screen = search.evidence()
    for_task = torch.zeros_like(screen) if search.network.task is None else search.evidence(target=True)
    gates.edge_logits.data[0] = _logits(torch.stack([screen, for_task]), sparsity)
    search.trace()

    joint = search.evidence(reconstruct=functools.partial(reconstruct, hidden=hidden))
    gates.edge_logits.data[0] = _logits(torch.stack([joint, for_task]), sparsity)
    search.trace()
    return {
        "screen": torch.minimum(screen, joint) >= sparsity,
        "gates": joint >= sparsity,
        "task": for_task >= sparsity,
    }


def _logits(evidence: Tensor, sparsity: float) -> Tensor:
    """From ``[kinds, nodes, nodes]``. Each kind of evidence that finds a pair clear adds to its logit."""
    ratios = (evidence + 1e-3) / (sparsity + 1e-3)
    beyond = ratios.clamp(min=1).log().sum(0)
    logits = torch.where(evidence.amax(0) >= sparsity, OPEN_LOGIT + beyond, ratios.amax(0) + DOUBTFUL_LOGIT)
    return logits.clamp(max=2 * LOGIT_BOUND)
