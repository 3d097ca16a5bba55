"""InterpretML."""

from typing import Any

from relate import ModelCalls, ModelFacts
from relate_plugins.models.common import not_fitted, with_log_link
from relate_plugins.models.scikit_learn import ScikitLearn


class Interpret(ScikitLearn):
    """InterpretML's explainable boosting machines, and its other models, which follow scikit-learn."""

    name = package = "interpret"
    yields_name = True

    def adopts(self, model: Any) -> bool:
        return False

    def facts(self, model: Any, offered: list[str]) -> ModelFacts:
        if not hasattr(model, "eval_terms"):  # no boosting machine
            return super().facts(model, offered)
        if not hasattr(model, "link_"):
            raise not_fitted(model)
        names = list(model.feature_names_in_)
        made_up = names == [f"feature_{j:04}" for j in range(len(names))] and not set(names) <= set(offered)
        return ModelFacts(names=None if made_up else names, count=len(names), form="pandas")

    def calls(self, model: Any, rows: Any) -> ModelCalls:
        if getattr(model, "link_", None) == "log":
            return with_log_link(model)
        return super().calls(model, rows)
