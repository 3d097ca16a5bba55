"""statsmodels."""

import dataclasses
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from relate import ModelCalls, ModelFacts, ModelLibrary
from relate_plugins.models.common import not_fitted

#: The count models whose mean is the exponential of the linear predictor. Zero-inflated ones have another.
LOG_LINKS = ("Poisson", "NegativeBinomial", "NegativeBinomialP", "GeneralizedPoisson")


class Statsmodels(ModelLibrary):
    """The results of statsmodels' regressions, with or without a formula."""

    name = package = "statsmodels"
    yields_name = True

    def facts(self, model: Any, offered: list[str]) -> ModelFacts:
        if not hasattr(model, "model") or not hasattr(model, "params"):
            raise not_fitted(model, "pass the results that its fit returns")
        regression = model.model
        description = f"statsmodels' {type(regression).__name__}"
        if _has_formula(regression):
            return ModelFacts(names=_variables(regression, offered), form="pandas", description=description)
        return ModelFacts(names=_design_names(regression, offered), form="pandas", description=description)

    def calls(self, model: Any, rows: Any) -> ModelCalls:
        from statsmodels.discrete.discrete_model import MNLogit
        from statsmodels.miscmodels.ordinal_model import OrderedModel

        regression, design = model.model, _design(model, rows)

        def predicting(**settings: Any) -> Callable[[Any], np.ndarray]:
            return lambda rows: np.asarray(model.predict(design(rows), **settings))

        mean, notes = predicting(), _left_out(regression)
        if isinstance(regression, MNLogit):
            classes = _labels(list(regression._ynames_map.values()))
            return ModelCalls(predicting(which="linear"), mean, "logits", classes)
        if isinstance(regression, OrderedModel):
            latent, meaning = predicting(which="linpred"), "the latent score that orders the classes"
            return ModelCalls(latent, latent, supervised=False, meaning=meaning, notes=notes)
        link = _link(regression)
        if link is None or _link_name(link) == "identity":
            return ModelCalls(mean, mean, notes=notes)
        margin = predicting(which="linear")
        calls = ModelCalls(
            mean, mean, link=_link_name(link), margin=margin, inverse_link=link.inverse, notes=notes
        )
        return _of_classes(calls, regression)


def _has_formula(regression: Any) -> bool:
    return getattr(regression, "formula", None) is not None


def _variables(regression: Any, offered: list[str]) -> list[str]:
    """The table's columns that a formula's terms name, such as a and g in ``np.log(a):C(g)[T.north]``."""
    columns = [str(name) for name in getattr(regression.data, "frame", offered)]
    terms = re.sub(r"\[.*?]", "", " + ".join(regression.exog_names))  # without the categories' names
    longest_first = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
    named = set(re.findall(rf"(?<![\w.])({longest_first})(?![\w(])", terms))
    return [name for name in columns if name in named]


def _design_names(regression: Any, offered: list[str]) -> list[str] | None:
    """The columns of a fit on a DataFrame, but for a column of ones that the table lacks."""
    design = regression.data.orig_exog
    if not offered or not isinstance(design, pd.DataFrame):  # remove_data takes the names too
        return None
    ones = _position_of_ones(regression)
    return [str(name) for j, name in enumerate(design.columns) if j != ones or str(name) in offered]


def _position_of_ones(regression: Any) -> int | None:
    position = regression.data.const_idx
    if position is None or (regression.exog is not None and regression.exog[0, position] != 1):
        return None
    return int(position)


def _design(results: Any, rows: Any) -> Callable[[Any], Any]:
    """From rows to what ``predict`` takes. If they lack the column of ones, it is put in."""
    regression = results.model
    if _has_formula(regression):
        return lambda rows: rows
    if regression.exog is not None:
        width = regression.exog.shape[1]
    else:  # the last parameters may belong to no column, as a dispersion does
        width = len(results.params) - getattr(regression, "k_extra", 0)
    ones = _position_of_ones(regression)
    if ones is not None and np.shape(rows)[1] == width - 1:
        return lambda rows: np.insert(np.asarray(rows, float), ones, 1, axis=1)
    return lambda rows: np.asarray(rows, float)


def _link(regression: Any) -> Any:
    """The link, as an object of ``statsmodels.genmod.families.links``; None if it has none."""
    from statsmodels.discrete.discrete_model import BinaryModel
    from statsmodels.genmod.families import links
    from statsmodels.genmod.generalized_linear_model import GLM

    if isinstance(regression, GLM):
        return regression.family.link
    if isinstance(regression, BinaryModel):
        return regression.link
    return links.Log() if type(regression).__name__ in LOG_LINKS else None


def _link_name(link: Any) -> str:
    name = type(link).__name__.lower()
    return "identity" if name == "power" and link.power == 1 else name


def _of_classes(calls: ModelCalls, regression: Any) -> ModelCalls:
    """The calls of a classifier, if the target had two classes and the link is the logit."""
    levels = np.ravel(regression.endog_names).tolist() if _has_formula(regression) else []
    has_levels = len(levels) == 2 and all(name.endswith("]") for name in levels)
    classes = _labels(levels) if has_levels else None
    if classes is not None:
        calls = _of_the_other_class(calls)
        calls = dataclasses.replace(calls, meaning=f"the probability of class {classes[1]!r}")
    # Shares of successes are no classes. After remove_data there is no target to tell by.
    is_binary = regression.endog is None or np.isin(regression.endog, (0, 1)).all()
    if calls.link == "logit" and is_binary and calls.margin is not None:
        return ModelCalls(calls.margin, calls.public, "logits", classes, notes=calls.notes)
    return calls


def _of_the_other_class(calls: Any) -> ModelCalls:
    """Of a target of text or booleans, a formula models the first class; relate explains the second."""

    def complement(rows: Any) -> np.ndarray:
        return 1 - calls.call(rows)

    return dataclasses.replace(
        calls,
        call=complement,
        public=complement,
        margin=lambda rows: -calls.margin(rows),
        inverse_link=lambda margin: 1 - calls.inverse_link(-margin),
    )


def _labels(names: list[str]) -> list[Any]:
    """Classes from their names, which are text such as "5" or, from a formula, "churn[True]"."""
    texts = [re.sub(r"^.*?\[(.*)]$", r"\1", name) for name in names]
    if set(texts) == {"False", "True"}:
        return [text == "True" for text in texts]
    numbers = pd.to_numeric(pd.Series(texts), errors="coerce")
    return list(texts if numbers.isna().any() else numbers)


def _left_out(regression: Any) -> list[str]:
    """Notes on the parts of a fit that ``predict`` leaves out for new rows."""
    notes = []
    if any(np.any(getattr(regression, part, None)) for part in ("offset", "exposure")):
        notes.append(
            "The model was fitted with an offset or exposure; it predicts here for 0 and 1 of those."
        )
    if hasattr(regression, "exog_re"):
        notes.append("The model predicts from its fixed effects alone, without the groups' random effects.")
    return notes
