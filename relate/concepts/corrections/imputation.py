"""Concept labels for rows that have none, so that the evidence can be fitted without any."""

import torch
from torch import Tensor

from relate.concepts.corrections.target_evidence import (
    MIN_PROBABILITY,
    Labelled,
    belief_scores,
    class_or_bin,
    quantile_cuts,
)
from relate.concepts.encoder.beliefs import Reader

#: A floor under the encoder's reliability. Lower undoes more attenuation, and magnifies more noise.
MIN_RELIABILITY = 0.05
#: A floor under a rate in a class, which undoing the attenuation can take below 0.
MIN_RATE = 1e-3


def impute_labels(reader: Reader, rows: Labelled, all_rows: Labelled) -> Labelled:
    """Draw each discrete label with probability proportional to belief * rate in the class / overall rate.

    A continuous concept keeps the encoder's value. The rates come from ``all_rows``.
    """
    cuts = quantile_cuts(all_rows.y.float())
    log_ratios = _log_rate_ratios(all_rows.beliefs[..., :-1], class_or_bin(all_rows.y, cuts))
    logits = belief_scores(reader, rows.beliefs) + log_ratios[class_or_bin(rows.y, cuts)]
    probabilities = reader.softmax(logits).nan_to_num(1)
    drawn = torch.multinomial(probabilities.flatten(0, 1), 1).view(probabilities.shape[:2])
    truth = reader.of_labels(drawn).where(reader.discrete[:, None], rows.beliefs)
    return rows._replace(truth=truth)


def _log_rate_ratios(probabilities: Tensor, classes: Tensor) -> Tensor:
    """log(rate in the class / overall rate), ``[classes, concepts, values]``, corrected for attenuation.

    A class's mean belief lies nearer the overall mean than its true rate does. If the encoder is
    calibrated, that is by its reliability: the share of the concept's variance that its beliefs hold.
    """
    overall = probabilities.mean(0).clamp(min=MIN_PROBABILITY)
    reliability = (probabilities.var(0) / (overall * (1 - overall))).clamp(MIN_RELIABILITY, 1)

    sizes = classes.bincount()[:, None, None]
    sums = probabilities.new_zeros(len(sizes), *overall.shape).index_add(0, classes, probabilities)
    class_means = (sums + overall) / (sizes + 1)  # with one average row more, so that none is empty
    rates = (overall + (class_means - overall) / reliability).clamp(min=MIN_RATE)
    return (rates / overall).log()
