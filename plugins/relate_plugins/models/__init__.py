"""The default model libraries. Those that relate does not need are imported only when their model is met."""

from relate import hookimpl
from relate_plugins.models.catboost import CatBoost
from relate_plugins.models.interpret import Interpret
from relate_plugins.models.lightgbm import LightGBM
from relate_plugins.models.pytorch import PyTorch
from relate_plugins.models.scikit_learn import ScikitLearn
from relate_plugins.models.statsmodels import Statsmodels
from relate_plugins.models.xgboost import XGBoost


@hookimpl
def relate_models() -> list[type]:
    return [CatBoost, Interpret, LightGBM, PyTorch, ScikitLearn, Statsmodels, XGBoost]
