"""Running one explainer on one model."""

from typing import Any

from relate.errors import RelateError
from relate.explaining.predictor import Predictor
from relate.interfaces.explainer import Explainer
from relate.interfaces.plugin import name_of
from relate.interfaces.registry import resolve
from relate.results.edge_scores import EdgeScores


def explain(
    model: Any,
    X: Any,
    method: str | Explainer = "shap",
    *,
    output: Any = None,
    scale: str | None = None,
    **settings: Any,
) -> EdgeScores:
    """Score every pair of columns with one method.

    Parameters
    ----------
    model : object
        A `Predictor`, or any model that one takes. It is never changed.
    X : DataFrame or array
        The rows to explain. If only some of them are used, the result's ``notes`` say so.
    method : str or Explainer
        An explainer, or one of the names that ``relate plugins`` lists.
    output : class label or int, optional
        The class or output to explain; see `Predictor`.
    scale : {"log-odds", "probability", "raw", "margin"}, optional
        Classifiers are explained on log-odds unless this says otherwise.
    **settings
        The explainer's settings. All have ``random_state`` and ``progress``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> explain(lambda x: x[:, 0] * x[:, 2], X).pairs().loc[0, ["source", "target"]].tolist()
    ['x0', 'x2']
    """
    explainer: Explainer = resolve("explainer", method, **settings)
    if not isinstance(model, Predictor):
        model = Predictor(model, X, output=output, scale=scale)
    elif output is not None or scale is not None:
        model = model.replace(output=output, scale=scale)
    if reason := explainer.why_not(model):
        raise RelateError(reason)
    scores = explainer.explain(model, model.frame(X))
    if not isinstance(scores, EdgeScores):
        raise RelateError(
            f"The explainer {name_of(explainer)!r} returned a {type(scores).__name__}; "
            "it must return a relate.EdgeScores."
        )
    # How the output was scaled matters only to a method that looked at the output.
    return scores.with_notes(*model.notes) if scores.output == model.output else scores
