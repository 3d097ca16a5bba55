"""The simple models that a user's model is scored beside."""

import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss

from relate.data.encoding import Encoding
from relate.data.kinds import choose_columns
from relate.data.splitting import split_rows
from relate.errors import RelateWarning
from relate.stats.sampling import draw_rows

#: More rows would make the fit slower, and hardly any better.
MOST_FITTING_ROWS = 20_000


def linear_predictions(
    frame: pd.DataFrame, y: np.ndarray, new: pd.DataFrame, classes: int, seed: int
) -> np.ndarray:
    """A regularised linear model's predictions, on the columns as relate encodes them."""
    rows = np.sort(draw_rows(len(frame), MOST_FITTING_ROWS, seed))
    frame, y = frame.iloc[rows], y[rows]
    with warnings.catch_warnings():
        # These are about the baseline's own encoding and solver, which the user cannot act on.
        warnings.simplefilter("ignore", RelateWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        encoding = Encoding.fit(frame, choose_columns(frame)[0])

        def design(table: pd.DataFrame) -> np.ndarray:
            batches = encoding.rows(table).batches(2048)
            return np.vstack([batch.features.flatten(1)[:, encoding.schema.channels()] for batch in batches])

        inputs = design(frame)
        used = inputs.any(0)
        inputs, unseen = inputs[:, used], design(new)[:, used]
        if not classes:
            return RidgeCV(np.logspace(-2, 4, 7)).fit(inputs.astype(float), y).predict(unseen)
        fitting, rest = split_rows(len(y), 0.25, labels=y, seed=seed)

        def loss(strength: float) -> float:
            chances = _logistic(inputs[fitting], y[fitting], inputs[rest], classes, strength)
            return float(log_loss(y[rest], chances, labels=range(classes)))

        return _logistic(inputs, y, unseen, classes, min((0.01, 0.1, 1, 10), key=loss))


def _logistic(
    inputs: np.ndarray, y: np.ndarray, new: np.ndarray, classes: int, strength: float
) -> np.ndarray:
    chances, present = np.zeros((len(new), classes)), np.unique(y)
    chances[:, present] = (
        1 if len(present) == 1 else LogisticRegression(C=strength).fit(inputs, y).predict_proba(new)
    )
    return chances / chances.sum(1, keepdims=True)
