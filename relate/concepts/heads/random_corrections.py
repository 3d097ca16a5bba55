"""Training that expects corrections: RandInt (Espinosa Zarlenga et al., Concept Embedding Models, 2022)."""

import torch
from torch import Tensor

from relate.concepts.encoder.beliefs import is_known


def randomly_corrected(beliefs: Tensor, truth: Tensor, share: float) -> Tensor:
    """The beliefs, with on average ``share`` of the labelled cells set to their labels.

    The paper gives every row that share. Here a row's own is drawn from Beta(share, 1 - share), so that
    the head meets rows with no correction, as most will be, and rows with nearly all.
    """
    if share == 0:
        return beliefs
    row_shares = torch.ones(len(beliefs), 1)
    if share < 1:
        row_shares = torch.distributions.Beta(share, 1 - share).sample(row_shares.shape)
    drawn = torch.rand(beliefs.shape[:2]) < row_shares
    chosen = drawn.to(beliefs.device) & is_known(truth)
    return truth.where(chosen[..., None], beliefs)
