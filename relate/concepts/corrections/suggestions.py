"""The table that says which concepts to check next, and what would follow if they are wrong."""

import numbers
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.concepts.corrections.applying import CorrectionState, Corrector, ranked_groups
from relate.concepts.corrections.policies import Policy
from relate.concepts.spec import Concepts
from relate.errors import RelateError


def suggestion_table(
    policy: Policy, state: CorrectionState, count: int, index: pd.Index | None
) -> pd.DataFrame:
    if not isinstance(count, numbers.Integral) or count < 1:
        raise RelateError(f"count must be a whole number from 1 up, not {count!r}.")
    corrector, beliefs, open_cells = state._corrector, state._after.beliefs, ~state._chosen
    reader, concepts = corrector.encoding.reader, corrector.encoding.concepts
    rank, priority = ranked_groups(policy, state, open_cells)
    row, j = ((rank < count) & open_cells).nonzero().T
    order = (row * len(concepts) + rank[row, j]).argsort(stable=True)
    row, j = row[order], j[order]

    values = reader.to_labels(beliefs)
    runner_up = beliefs[..., :-1].masked_fill(~reader.used, -1).argsort(dim=2, descending=True, stable=True)
    others = runner_up[..., min(1, runner_up.shape[2] - 1)].where(reader.discrete, torch.nan)
    picked = torch.nn.functional.one_hot(j, len(concepts)).bool() & reader.discrete
    truth = reader.of_labels(others[row]).where(picked[..., None], state._truth[row])
    now = then = state._predictions[row.numpy()]
    if len(row):
        after = corrector.corrected(
            state._before.take(row), truth, state._chosen[row] | picked, state._spread
        )
        then = corrector.predictions(after[1])
    discrete = reader.discrete[j].numpy()
    return pd.DataFrame(
        {
            "row": row.numpy() if index is None else index[row.numpy()],
            "rank": rank[row, j].numpy() + 1,
            "concept": [concepts.names[k] for k in j.tolist()],
            "priority": priority[row, j].numpy(),
            "value": named_values(concepts, j, values[row, j]),
            "probability": np.where(discrete, beliefs[row, j].amax(1).double(), np.nan),
            "alternative": named_values(concepts, j, others[row, j]),
            "prediction": named_predictions(corrector, now),
            "prediction_then": pd.Series(named_predictions(corrector, then)).where(discrete),
        }
    )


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
