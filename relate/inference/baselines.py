"""The simple models that a user's model is scored beside."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from relate.data.encoding import Encoding
from relate.data.table import Table
from relate.errors import RelateWarning
from relate.inference.interactions.results import MOST_CLASSES, why_untestable
from relate.inference.interactions.search import PairSearch
from relate.inference.variables import Variables
from relate.stats.additive import AdditiveModel
from relate.stats.designs import MatrixDesign
from relate.stats.families import Response
from relate.stats.penalised import PenalisedFit
from relate.stats.sampling import draw_rows

#: More rows would make the fits slower, and hardly any better.
MOST_FITTING_ROWS = 50_000
#: In nats. The user's model may be linear too, and must not seem ahead of a fit that stopped early.
LINEAR_TOLERANCE = 0.01
#: Rows are encoded so many at a time, since each is padded to the widest column meanwhile.
ENCODING_ROWS = 2048


def predict_baselines(
    train: Table, response: Response, rows: pd.DataFrame, seed: int, offset: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Each baseline's ``[rows, outputs]`` mean predictions. Even its pairs are chosen on ``train``.

    ``offset`` is that of the ``rows``.
    """
    if len(train) > MOST_FITTING_ROWS:
        used = np.sort(draw_rows(len(train), MOST_FITTING_ROWS, seed))
        train, response = train.subset(used), response.subset(used)
    names = ["constant", "linear"]
    if response.outputs <= MOST_CLASSES:
        names += ["additive", "additive with pairs"]

    def mean(linear: np.ndarray) -> np.ndarray:
        return response.family.mean(linear if offset is None else linear + offset[:, None])

    constant = np.tile(response.average, (len(rows), 1)) if offset is None else mean(_intercept(response))
    predictions = dict.fromkeys(names, constant)
    if not (train.kinds and response.varies):
        return predictions

    predictions["linear"] = mean(_linear(train, response, rows))
    if "additive" in predictions:
        predictions["additive"], predictions["additive with pairs"] = map(
            mean, _additive(train, response, rows)
        )
    return predictions


def _intercept(response: Response) -> np.ndarray:
    """``[1, outputs]``. Beside an offset it is not the link of the mean."""
    fit = PenalisedFit(response)
    block = fit.add(MatrixDesign(np.zeros((len(response), 0))))
    fit.solve(tune=[], tolerance=LINEAR_TOLERANCE)
    return fit.start + block.coefficients


def _linear(train: Table, response: Response, rows: pd.DataFrame) -> np.ndarray:
    """Ridge regression, or its like for classes, on the columns as relate encodes them."""
    with warnings.catch_warnings():  # these are about the baseline's encoding, which the user cannot act on
        warnings.simplefilter("ignore", RelateWarning)
        encode = _encoder(train)
        fitted, new = encode(train.frame), encode(rows)
    centre, varies = fitted.mean(axis=0), np.ptp(fitted, axis=0) > 0
    fit = PenalisedFit(response)
    block = fit.add(MatrixDesign((fitted - centre)[:, varies]))
    fit.solve(tolerance=LINEAR_TOLERANCE)
    return fit.start + MatrixDesign((new - centre)[:, varies]).times(block.coefficients)


def _encoder(train: Table) -> Callable[[pd.DataFrame], np.ndarray]:
    encoding = Encoding.fit(train.frame, dict(train.kinds))
    channels = encoding.schema.channels()

    def encode(frame: pd.DataFrame) -> np.ndarray:
        batches = encoding.rows(frame).batches(ENCODING_ROWS)
        return np.vstack([batch.features.flatten(1)[:, channels] for batch in batches])

    return encode


def _additive(train: Table, response: Response, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The linear predictors of the additive model, and of that model with the pairs that its rows confirm."""
    # Both sets of rows are read together, so that a category has one number in both.
    both = pd.concat([train.features, rows[list(train.kinds)]], ignore_index=True)
    variables = Variables.of_frame(both, train.kinds)
    model = AdditiveModel(variables.at(np.arange(len(train))), response)
    if why_untestable(train, response) is None:
        PairSearch(model, variables.of_different_columns, train.dependence.error_units()).confirm_likeliest()
    return model.predict(variables.at(np.arange(len(train), len(both))))
