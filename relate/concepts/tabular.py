"""A fitted head as an estimator over a table of concepts, which is what explainers and reports take."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.concepts.beliefs import Reader
from relate.data.rows import Rows
from relate.data.schema import Node, Schema
from relate.data.target import ClassTarget, NumberTarget
from relate.errors import RelateError, listing
from relate.estimators.scikit import RelateClassifier, RelateRegressor
from relate.interfaces.adapter import Adapter
from relate.model.fitted import FittedModel

Target = ClassTarget | NumberTarget


def schema_of(reader: Reader, target: Target) -> Schema:
    if isinstance(target, ClassTarget):
        return Schema(reader.schema.nodes, Node(target.name, "categorical", len(target.classes)))
    return Schema(reader.schema.nodes, Node(target.name, "numeric"))


class ConceptEncoding:
    """Stands in for a table's Encoding. A cell is a probability, a vector of them, or a continuous value."""

    def __init__(self, reader: Reader, adapter: Adapter, target: Target) -> None:
        self.reader, self.adapter, self.target, self.concepts = reader, adapter, target, reader.concepts
        self.schema = schema_of(reader, target)
        self.kinds = {
            n: "vector" if self.concepts.is_categorical(n) else "numeric" for n in self.schema.names
        }
        self.classes = list(target.classes) if isinstance(target, ClassTarget) else None
        self.target_center = target.center if isinstance(target, NumberTarget) else 0.0
        self.target_scale = target.scale if isinstance(target, NumberTarget) else 1.0

    def features(self, table: pd.DataFrame) -> Tensor:
        return self.adapter.features(self.beliefs(table), self.schema)

    def rows(self, table: pd.DataFrame) -> Rows:
        return Rows(self.schema, self.features(table))

    def beliefs(self, table: pd.DataFrame) -> Tensor:
        """From any of ``table``, ``flat_table`` and a table of labels."""
        table = table.rename(columns=str)
        values = np.hstack([self._read(table, name) for name in self.concepts.names])
        if np.isnan(values).any():
            gaps = np.array(self.concepts.columns)[np.isnan(values).any(0)]
            raise RelateError(
                f"The table of concepts has gaps in {listing(gaps, 5)}; to set some cells, use intervene."
            )
        return self.reader(torch.from_numpy(values), "probabilities")

    def table(self, beliefs: Tensor, index: pd.Index | None = None) -> pd.DataFrame:
        """One column for each concept."""
        parts = zip(self.concepts.names, self._values(beliefs), strict=True)
        return pd.DataFrame({name: list(v) if v.shape[1] > 1 else v[:, 0] for name, v in parts}, index=index)

    def is_table(self, rows: Any) -> bool:
        """Whether some rows are already as ``table`` gives them."""
        if not isinstance(rows, pd.DataFrame) or list(rows.columns) != self.concepts.names or rows.empty:
            return False
        vectors = [name for name, kind in self.kinds.items() if kind == "vector"]
        return all(isinstance(rows[name].iloc[0], np.ndarray) for name in vectors)

    def undecided(self) -> pd.DataFrame:
        """A table of one row, to try the head on without running an encoder."""
        return self.table(self.reader(torch.zeros(1, len(self.concepts.columns)), "logits"))

    def flat_table(self, beliefs: Tensor, index: pd.Index | None = None) -> pd.DataFrame:
        """One column for each of the encoder's outputs."""
        return pd.DataFrame(np.hstack(self._values(beliefs)), index, self.concepts.columns)

    def _values(self, beliefs: Tensor) -> list[np.ndarray]:
        reader = self.reader
        cells = (beliefs.double() * reader.scale[:, None] + reader.center[:, None]).numpy()
        return [
            cells[:, j, int(self.concepts.kinds[node.name] == "binary") : node.width]
            for j, node in enumerate(self.concepts.nodes)
        ]

    def _read(self, table: pd.DataFrame, name: str) -> np.ndarray:
        columns = self.concepts.columns_of(name)
        if all(column in table.columns for column in columns):
            try:
                return np.column_stack([table[c].to_numpy(float, na_value=np.nan) for c in columns])
            except (TypeError, ValueError):
                raise RelateError(f"The concept {name!r} holds values that are not numbers.") from None
        if name not in table.columns:
            raise RelateError(
                f"A DataFrame is read as concept values, and this one lacks {name!r}; "
                "pass an encoder's inputs as an array or a tensor."
            )
        if len(table) and isinstance(table[name].iloc[0], np.ndarray):
            return np.stack(table[name].tolist())
        positions = self.concepts.read_column(name, table[name]).numpy()[:, None]
        return np.where(np.isnan(positions), np.nan, positions == np.arange(len(columns)))


class ConceptClassifier(RelateClassifier):
    """A head that predicts classes from concepts."""


class ConceptRegressor(RelateRegressor):
    """A head that predicts a number from concepts."""


def as_estimator(model: FittedModel, **settings: Any) -> Any:
    """The model's network is on the CPU and in evaluation mode."""
    network = model.network
    kind: Any = ConceptClassifier if network.schema.classifies else ConceptRegressor
    head = kind(network.structure_plugin, network.task_plugin, **settings)
    return head._adopt(model, network.schema.names, named=True)


@torch.no_grad()
def outputs_of(head: Any, beliefs: Tensor) -> Tensor:
    """Logits, or standardised values, ``[rows, outputs]``."""
    features = head.encoding_.adapter.features(beliefs, head.encoding_.schema)
    return torch.cat([head.network_(part) for part in features.split(256)])
