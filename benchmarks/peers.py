"""The predictors that relate is compared with. The MLP and LightGBM stop early on 15% of their rows."""

from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

VALIDATION = 0.15


def numbers() -> ColumnTransformer:
    """Standardised numbers and one-hot categories."""
    scaled = make_pipeline(SimpleImputer(), StandardScaler())
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return ColumnTransformer(
        [("numbers", scaled, make_column_selector(dtype_include="number"))], remainder=one_hot
    )


def fit_mlp(X: pd.DataFrame, y: np.ndarray, seed: int, classifies: bool = True) -> Any:
    # Small batches and patience, since scikit-learn's defaults stop a small table's fit far too soon.
    network = (MLPClassifier if classifies else MLPRegressor)(
        hidden_layer_sizes=(128, 128),
        batch_size=min(200, max(32, len(X) // 8)),
        early_stopping=True,
        validation_fraction=VALIDATION,
        n_iter_no_change=20,
        max_iter=1000,
        random_state=seed,
    )
    return make_pipeline(numbers(), network).fit(X, y)


def fit_lightgbm(X: pd.DataFrame, y: np.ndarray, seed: int, classifies: bool = True) -> Any:
    strata = y if classifies else None
    X_fit, X_stop, y_fit, y_stop = train_test_split(
        X, y, test_size=VALIDATION, random_state=seed, stratify=strata
    )
    encoder = numbers().set_output(transform="pandas").fit(X_fit)
    trees = (lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor)(
        n_estimators=3000, learning_rate=0.05, n_jobs=1, random_state=seed, verbose=-1
    )
    stop = {
        "eval_set": [(encoder.transform(X_stop), y_stop)],
        "callbacks": [lightgbm.early_stopping(50, verbose=False)],
    }
    return make_pipeline(encoder, trees.fit(encoder.transform(X_fit), y_fit, **stop))


def fit_logistic(X: pd.DataFrame, y: np.ndarray) -> Any:
    return make_pipeline(numbers(), LogisticRegression(max_iter=1000)).fit(X, y)


PEERS = {"MLP": fit_mlp, "LightGBM": fit_lightgbm}
