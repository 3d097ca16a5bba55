"""What a concept model's encoder read in each row, beside the labels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.concepts.model import ConceptModel
from relate.concepts.spec import Concepts
from relate.data.table import Table
from relate.explaining.predictor import Predictor
from relate.reporting.analysis.arguments import Inputs

#: A continuous concept is misread where it is this many of its labels' standard deviations out.
MISREAD_BEYOND = 0.5
#: The rows that are shown for their misread concepts. Each lengthens the menu, and must be explained.
MOST_MISREAD_ROWS = 5
#: A probability is drawn to so many decimals. Further ones would only lengthen its label.
PROBABILITY_DECIMALS = 3


@dataclass(frozen=True)
class ConceptReadings:
    """Every table has a row for each of the report's rows, and a column for each concept."""

    concepts: Concepts
    #: The likeliest value: 0 or 1, a category, or a number.
    values: pd.DataFrame
    #: Of that value; NaN for a number.
    probabilities: pd.DataFrame
    #: As ``values``, and None where there is no label.
    labels: pd.DataFrame
    misread: pd.DataFrame

    @classmethod
    def of(cls, predictor: Predictor, inputs: Inputs) -> Self | None:
        """None for any other model."""
        model = predictor.model
        if not isinstance(model, ConceptModel):
            return None
        reader = model._encoding().reader
        concepts = reader.concepts
        beliefs = model._reading(inputs.frame).beliefs
        values = reader.to_labels(beliefs)
        labels = torch.full_like(values, torch.nan)
        if inputs.concept_labels is not None:
            labels = reader.to_labels(reader.truth(torch.from_numpy(inputs.concept_labels)))

        probabilities = beliefs.amax(2).where(reader.discrete, torch.nan)
        misread = (values - labels).abs() > MISREAD_BEYOND * reader.scale  # a category's scale is 1
        return cls(
            concepts,
            values=_named(concepts, values),
            probabilities=pd.DataFrame(probabilities.double().numpy(), columns=concepts.names),
            labels=_named(concepts, labels),
            misread=pd.DataFrame(misread.numpy(), columns=concepts.names),
        )

    def most_misread(self, predictor: Predictor, inputs: Inputs) -> list[int]:
        """The rows with the most misread concepts. Those whose class is missed too come first."""
        counts = self.misread.sum(axis=1)
        rows = pd.DataFrame({"missed": False, "count": counts})[counts > 0]
        if len(rows) and inputs.y is not None and predictor.classifies:
            predicted = predictor.predict(inputs.frame.iloc[rows.index])
            rows["missed"] = predicted != inputs.y.iloc[rows.index].to_numpy()
        ranked = rows.sort_values(["missed", "count"], ascending=False, kind="stable")
        return ranked.index[:MOST_MISREAD_ROWS].tolist()

    def with_axes(self, table: Table) -> Table:
        """The table with cells that can be drawn: a probability, the likeliest category, or a number."""
        frame = self.values.infer_objects()
        kinds = dict.fromkeys(frame, "numeric")
        for name, kind in self.concepts.kinds.items():
            if kind == "binary":
                likeliest = self.probabilities[name]
                frame[name] = likeliest.where(frame[name] == 1, 1 - likeliest).round(PROBABILITY_DECIMALS)
            elif kind != "continuous":
                kinds[name] = "categorical"
        return replace(table, frame=frame, kinds=kinds)


def _named(concepts: Concepts, cells: Tensor) -> pd.DataFrame:
    """Categories in place of their positions, and None in place of NaN."""
    columns = {}
    for name, column in zip(concepts.names, cells.double().numpy().T, strict=True):
        missing = np.isnan(column)
        named = column.astype(object)
        if concepts.kinds[name] != "continuous":
            named = np.array(concepts.values(name), dtype=object)[np.nan_to_num(column).astype(int)]
        columns[name] = pd.Series(named, dtype=object).mask(missing, None)
    return pd.DataFrame(columns)
