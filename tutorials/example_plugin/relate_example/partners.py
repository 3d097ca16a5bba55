from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from relate import Predictor, Section


@dataclass(frozen=True)
class Partners(Section):
    """Counts each column's dependent and interacting pairs."""

    name = "partners"
    title = "Each column’s partners"

    def content(
        self, model: Predictor, data: pd.DataFrame, pairs: pd.DataFrame
    ) -> Iterator[str | pd.DataFrame]:
        ends = pairs.melt(["dependent", "interacting"], ["source", "target"], value_name="column")
        yield "How many other columns each one depends on, and how many the model combines it with."
        yield ends.groupby("column")[["dependent", "interacting"]].sum()
