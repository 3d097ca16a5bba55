import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from relate import Capabilities, EdgeScores, Explainer, Predictor


@dataclass(frozen=True)
class Swap(Explainer):
    """What shuffling two columns does to the output, beyond shuffling each alone."""

    name = "swap"
    capabilities = Capabilities(quantity="interaction", effect_sizes=True)  # so it can drive verdicts

    def explain(self, model: Predictor, data: pd.DataFrame) -> EdgeScores:
        donors = data.sample(frac=1, random_state=self.random_state).set_axis(data.index)
        chosen = model.chosen(data)  # a row keeps its explained class while its cells change

        def output(*swapped: str) -> np.ndarray:
            rows = data.assign(**{name: donors[name] for name in swapped})
            return model.outputs(rows)[np.arange(len(data)), chosen]

        whole, alone = output(), {name: output(name) for name in model.names}
        scores = pd.DataFrame(0.0, index=model.names, columns=model.names)
        for a, b in itertools.combinations(model.names, 2):
            scores.loc[a, b] = scores.loc[b, a] = (
                np.abs(whole - alone[a] - alone[b] + output(a, b)).mean() / 2
            )
        return EdgeScores(
            model.names, scores, method=self.name, quantity="interaction", output=model.output, exact=False
        )
