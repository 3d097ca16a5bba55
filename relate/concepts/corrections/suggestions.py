"""The table that says which concepts to check next, and what would follow if they are wrong."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.concepts.corrections.corrector import Corrector
from relate.concepts.corrections.ordering import ranked_groups
from relate.concepts.corrections.policies import Policy
from relate.concepts.corrections.row_state import CorrectionState
from relate.concepts.encoder.beliefs import Reader
from relate.concepts.spec import Concepts
from relate.errors import check_number


def suggestion_table(
    policy: Policy, state: CorrectionState, count: int, index: pd.Index | None
) -> pd.DataFrame:
    """A line for each open concept of each row's first ``count`` groups, as ``suggest`` describes it."""
    check_number("count", count, whole=True, least=1)
    corrector = state._corrector
    reader, concepts = corrector.encoding.reader, corrector.encoding.concepts
    beliefs = state._after.beliefs
    open_cells = ~state._chosen

    rank, priority = ranked_groups(policy, state, open_cells)
    row, concept = ((rank < count) & open_cells).nonzero().T
    by_row_and_rank = (row * len(concepts) + rank[row, concept]).argsort(stable=True)
    row, concept = row[by_row_and_rank], concept[by_row_and_rank]

    alternatives = _second_likeliest(reader, beliefs)
    predictions_then = _predictions_if(state, row, concept, alternatives)
    discrete = reader.discrete[concept].numpy()
    return pd.DataFrame(
        {
            "row": row.numpy() if index is None else index[row.numpy()],
            "rank": rank[row, concept].numpy() + 1,
            "concept": [concepts.names[j] for j in concept.tolist()],
            "priority": priority[row, concept].numpy(),
            "value": named_values(concepts, concept, reader.to_labels(beliefs)[row, concept]),
            "probability": np.where(discrete, beliefs[row, concept].amax(1).double(), np.nan),
            "alternative": named_values(concepts, concept, alternatives[row, concept]),
            "prediction": named_predictions(corrector, state._predictions[row.numpy()]),
            "prediction_then": pd.Series(named_predictions(corrector, predictions_then)).where(discrete),
        }
    )


def _second_likeliest(reader: Reader, beliefs: Tensor) -> Tensor:
    """``[rows, concepts]`` positions of categories; NaN for a continuous concept."""
    probabilities = beliefs[..., :-1].masked_fill(~reader.used, -1)
    likeliest_first = probabilities.argsort(dim=2, descending=True, stable=True)
    second = min(1, likeliest_first.shape[2] - 1)  # there is one channel if all concepts are continuous
    return likeliest_first[..., second].where(reader.discrete, torch.nan)


def _predictions_if(state: CorrectionState, row: Tensor, concept: Tensor, values: Tensor) -> np.ndarray:
    """For each pair of a row and a concept, the prediction if that cell too were corrected, to ``values``."""
    if not len(row):
        return state._predictions[:0]
    corrector = state._corrector
    reader = corrector.encoding.reader
    picked = torch.nn.functional.one_hot(concept, len(reader.concepts)).bool() & reader.discrete
    truth = reader.of_labels(values[row]).where(picked[..., None], state._truth[row])
    _, outputs = corrector.corrected(
        state._before.take(row), truth, state._chosen[row] | picked, state._spread
    )
    return corrector.predictions(outputs)


def named_values(concepts: Concepts, positions: Tensor, values: Tensor) -> pd.Series:
    """Categories and numbers, or None, from what ``Reader.to_labels`` gives."""

    def named(name: str, value: float) -> Any:
        if np.isnan(value):
            return None
        return value if concepts.kinds[name] == "continuous" else concepts.values(name)[int(value)]

    pairs = zip(positions.tolist(), values.tolist(), strict=True)
    return pd.Series([named(concepts.names[j], value) for j, value in pairs], dtype=object)


def named_predictions(corrector: Corrector, predicted: np.ndarray) -> np.ndarray:
    classes = corrector.encoding.classes
    return predicted if classes is None else np.array(classes, dtype=object)[predicted.argmax(1)]
