"""A fitted head as an estimator over a table of concepts, which is what explainers and reports take."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.concepts.encoder.beliefs import Reader, Reading
from relate.concepts.encoder.running import Encoded
from relate.concepts.heads.losses import ROWS_AT_ONCE
from relate.data.rows import Rows
from relate.data.schema import Node, Schema
from relate.data.target import ClassTarget, NumberTarget
from relate.errors import RelateError, listing, warn
from relate.estimators.scikit import RelateClassifier, RelateRegressor
from relate.interfaces.adapter import Adapter
from relate.model.fitted import FittedModel
from relate.model.network import Network

Target = ClassTarget | NumberTarget
#: The column of a flat table in which each row carries its extras.
EMBEDDINGS, OFFSETS = "[embeddings]", "[logit offsets]"


def schema_of(reader: Reader, target: Target) -> Schema:
    if isinstance(target, ClassTarget):
        return Schema(reader.schema.nodes, Node(target.name, "categorical", len(target.classes)))
    return Schema(reader.schema.nodes, Node(target.name, "numeric"))


class ConceptEncoding:
    """Stands in for a table's Encoding. A cell is a probability, a vector of them, or a continuous value.

    A user's own head may take more of a concept than that: its embeddings, or the offset that a softmax
    takes off its logits. Those extras follow in the cell. ``typical``, ``[concepts, extras]``, is their mean.
    """

    def __init__(
        self, reader: Reader, adapter: Adapter, target: Target, typical: Tensor | None = None
    ) -> None:
        self.reader = reader
        self.adapter = adapter
        self.target = target
        self.concepts = reader.concepts
        self.schema = dataclasses.replace(schema_of(reader, target), reconstructed=False)

        self.typical = torch.zeros(len(self.concepts), 0) if typical is None else typical
        self.embedded = self.typical.shape[1] > 1  # a single extra is an offset
        self._extras_column = EMBEDDINGS if self.embedded else OFFSETS
        self.kinds = {
            name: "vector" if self.embedded or self.concepts.is_categorical(name) else "numeric"
            for name in self.schema.names
        }

        self.classes: list[Any] | None = None
        self.target_center, self.target_scale = 0.0, 1.0
        if isinstance(target, ClassTarget):
            self.classes = list(target.classes)
        else:
            self.target_center, self.target_scale = target.center, target.scale

    def features(self, table: pd.DataFrame) -> Tensor:
        return self.passed(self.read(table))

    def passed(self, reading: Reading) -> Tensor:
        """What the task receives."""
        return torch.cat([self.adapter.features(reading.beliefs, self.schema), reading.extras], 2)

    def rows(self, table: pd.DataFrame) -> Rows:
        return Rows(self.schema, self.features(table))

    def of_encoder(self, encoded: Encoded) -> Reading:
        return reading_of(self.reader, encoded, offsets=self.typical.shape[1] == 1)

    def read(self, table: pd.DataFrame) -> Reading:
        """From any of ``table``, ``flat_table`` and a table of labels."""
        table = table.rename(columns=str)
        own_values, own_extras = [], []
        for name, width in zip(self.concepts.names, self.concepts.widths, strict=True):
            cells = self._read_concept(table, name)
            own_values.append(cells[:, :width])
            own_extras.append(cells[:, width:])

        values = np.hstack(own_values)
        if np.isnan(values).any():
            gaps = np.array(self.concepts.columns)[np.isnan(values).any(0)]
            raise RelateError(
                f"The table of concepts has gaps in {listing(gaps, 5)}; to set some cells, use intervene."
            )
        extras = self._read_extras(table, own_extras)
        return Reading(self.reader(torch.from_numpy(values), "probabilities"), extras)

    def table(self, reading: Reading, index: pd.Index | None = None) -> pd.DataFrame:
        """One column for each concept."""
        values = self._values(reading.beliefs)
        columns: dict[str, Any] = {}
        for j, name in enumerate(self.concepts.names):
            cells = values[:, self.concepts.spans[j]]
            if self.kinds[name] == "vector":
                extras = reading.extras[:, j, : self.typical.shape[1]].numpy()
                columns[name] = list(np.hstack([cells, extras]))
            else:
                columns[name] = cells[:, 0]
        return pd.DataFrame(columns, index=index)

    def is_table(self, rows: Any) -> bool:
        """Whether some rows are already as ``table`` gives them."""
        if not isinstance(rows, pd.DataFrame) or list(rows.columns) != self.concepts.names or rows.empty:
            return False
        vectors = [name for name, kind in self.kinds.items() if kind == "vector"]
        return all(isinstance(rows[name].iloc[0], np.ndarray) for name in vectors)

    def undecided(self) -> pd.DataFrame:
        """A table of one row, to try the head on without running an encoder."""
        beliefs = self.reader(torch.zeros(1, len(self.concepts.columns)), "logits")
        return self.table(Reading(beliefs, self.typical[None]))

    def flat_table(self, reading: Reading, index: pd.Index | None = None) -> pd.DataFrame:
        """One column for each of the encoder's outputs, and one for any extras."""
        table = pd.DataFrame(self._values(reading.beliefs), index, self.concepts.columns)
        if reading.extras.shape[2]:
            table[self._extras_column] = list(reading.extras.numpy())
        return table

    def _values(self, beliefs: Tensor) -> np.ndarray:
        """``[rows, columns]`` probabilities, and numbers in the labels' units."""
        cells = self.reader.in_units(beliefs.double())
        # Summed to 1 in double precision, a probability near 1 keeps its logit.
        normalised = cells / cells.sum(2, keepdim=True)
        return self.reader.by_column(normalised.where(self.reader.discrete[:, None], cells)).numpy()

    def _read_extras(self, table: pd.DataFrame, in_cells: list[np.ndarray]) -> Tensor:
        """From a flat table's column of them; or else from each concept's cells; or else the typical ones."""
        extras = self.typical.repeat(len(table), 1, 1)
        if extras.numel() and self._extras_column in table.columns:
            return torch.from_numpy(np.stack(table[self._extras_column].tolist()))
        with_extras = [j for j, cells in enumerate(in_cells) if cells.shape[1]]
        for j in with_extras:
            extras[:, j] = torch.from_numpy(in_cells[j])
        if self.embedded and not with_extras:
            warn(f"The table has no column {EMBEDDINGS!r}, so every row gets each concept's mean embeddings.")
        return extras

    def _read_concept(self, table: pd.DataFrame, name: str) -> np.ndarray:
        """``[rows, any]``: from a column of vectors, from a column for each output, or from labels."""
        columns = self.concepts.columns_of(name)
        if name in table.columns and len(table) and isinstance(table[name].iloc[0], np.ndarray):
            return np.stack(table[name].tolist())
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
        return self.concepts.read_column(name, table[name]).double().numpy()


def reading_of(reader: Reader, encoded: Encoded, *, offsets: bool = False) -> Reading:
    """Beliefs, with any embeddings; or with the ``offsets``, log sum exp, that a softmax takes off logits."""
    beliefs = reader(encoded.outputs)
    if encoded.embeddings is not None:
        return Reading(beliefs, encoded.embeddings.to(beliefs))
    if not offsets:
        return Reading.of(beliefs)
    logits = reader.by_concept(encoded.outputs, logits=True).masked_fill(~reader.used, -torch.inf)
    return Reading(beliefs, logits.logsumexp(2, keepdim=True))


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
def outputs_of(network: Network, encoding: ConceptEncoding, reading: Reading) -> Tensor:
    """Logits, or standardised values, ``[rows, outputs]``."""
    return torch.cat([network(part) for part in encoding.passed(reading).split(ROWS_AT_ONCE)])
