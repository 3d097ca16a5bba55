"""Raw outputs from relate's own models, and the forms that any model's outputs take."""

from collections import deque
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import torch

from relate.errors import RelateError
from relate.interfaces.model_library import Call, ModelCalls

#: The cells, and the fewest rows, in one call of a network. Small batches stay in the processor's cache, and
#: hold a wide table's hidden states within memory; but each has an overhead.
BATCH_CELLS, LEAST_BATCH_ROWS = 2**14, 16
#: So many tables of up to so many rows are remembered. More save encoding, but each is copied and compared.
REMEMBERED_TABLES, MOST_REMEMBERED_ROWS = 3, 256


@runtime_checkable
class HasConcepts(Protocol):
    """A model that is explained over its concepts, and not over the inputs that it is given."""

    def _concept_head(self) -> Any:
        """The part that follows the concepts, as a relate model of a table."""

    def _concept_table(self, inputs: Any, /) -> Any:
        """The DataFrame that the head takes for some inputs."""


def is_ours(model: Any) -> bool:
    return hasattr(model, "network_") and hasattr(model, "encoding_")


def network_source(model: Any, encode: Call) -> ModelCalls:
    network, encoding = model.network_, model.encoding_
    if network.task is None:
        raise RelateError("This model has a graph but no predictor; fit one with a target.")

    @torch.no_grad()
    def call(rows: Any) -> torch.Tensor:
        features = encode(rows).to(network.adjacency)
        size = max(LEAST_BATCH_ROWS, BATCH_CELLS // features.shape[1])
        outputs = torch.cat([network(part) for part in features.split(size)]).cpu().double()
        if network.schema.classifies:
            return outputs
        return outputs * encoding.target_scale + encoding.target_center

    if network.schema.classifies:
        return ModelCalls(call, "predict_proba", "logits", model.classes_)
    return ModelCalls(call, "predict")


def encoder_of(encoding: Any) -> Call:
    """Encodes rows, and remembers the last few small tables: explainers ask about the same ones often."""
    recent: deque[tuple[pd.DataFrame, torch.Tensor]] = deque(maxlen=REMEMBERED_TABLES)

    def encode(rows: Any) -> torch.Tensor:
        # Tables are told apart by their cells, since a caller may change one in place. A copy shares vectors.
        if (
            not isinstance(rows, pd.DataFrame)
            or len(rows) > MOST_REMEMBERED_ROWS
            or "vector" in encoding.kinds.values()
        ):
            return encoding.features(rows)
        features = next((known for table, known in tuple(recent) if table.equals(rows)), None)
        if features is None:
            recent.append((rows.copy(), features := encoding.features(rows)))
        return features.clone()

    return encode


def as_array(outputs: Any) -> np.ndarray:
    if isinstance(outputs, torch.Tensor):
        outputs = outputs.detach().cpu().double()
    try:
        return np.asarray(outputs, dtype=float)
    except (TypeError, ValueError, RuntimeError):
        raise RelateError(
            f"The model returned a {type(outputs).__name__} that is not an array of numbers; "
            "wrap it in a function that returns a number, or a row of numbers, for each row."
        ) from None


def two_sided(logits: np.ndarray) -> np.ndarray:
    """Logits with a column for each class."""
    logits = logits.reshape(len(logits), -1)
    return np.hstack([np.zeros_like(logits), logits]) if logits.shape[1] == 1 else logits


def are_probabilities(outputs: np.ndarray) -> bool:
    return (
        outputs.ndim == 2 and outputs.shape[1] > 1 and outputs.min() >= 0 and np.allclose(outputs.sum(1), 1)
    )
