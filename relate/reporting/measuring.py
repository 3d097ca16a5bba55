"""Running every explainer for a report, within a budget, so that none can stop the others."""

import contextlib
import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from relate.errors import RelateError, listing
from relate.explaining.explain import explain
from relate.explaining.predictor import Predictor
from relate.interfaces.explainer import Explainer
from relate.interfaces.plugin import name_of
from relate.interfaces.registry import default_registry, resolve
from relate.interfaces.task import Decomposes
from relate.reporting.arguments import Inputs
from relate.results.edge_scores import EdgeScores
from relate.results.graph import Graph

EXPLAINED_ROWS = 200
BACKGROUND_ROWS = 32
#: Past this many columns, or a cost to match, pairs are screened before ``shap`` measures them.
WIDEST_UNSCREENED = 10
SHORTLIST = 40
#: A mean over fewer background rows overstates an interaction: it can clear a pair but not convict it.
LEAST_BACKGROUND = 8
#: The methods whose scores are in the units of the output, best first. Verdicts rest on these.
IN_OUTPUT_UNITS = ("shap", "ablation")

_DESCRIPTIONS = {
    "shap": "A pair’s share of the output beyond its two columns’ own (Shapley interaction index).",
    "ablation": "How much replacing both columns differs from replacing each in turn.",
    "nid": "How strongly two columns feed the same hidden units. A ranking, not a size.",
    "graph": "How much harder the data are to reconstruct without the edge.",
    "attention": "How much two columns attend to each other, where 2 is uniform.",
    "edge-attribution": "What an edge adds to the output, against the model with no edges.",
}

#: An explainer, whether the user made its settings, or the error that came of making it.
Choice = tuple[str, Explainer | Exception, bool]


def choose_methods(methods: Sequence[Any] | None) -> list[Choice]:
    """The user's methods, which must exist, or else all that are registered."""
    if methods is not None:
        listed = [methods] if isinstance(methods, str | Explainer) else methods
        made = [(resolve("explainer", method), isinstance(method, Explainer)) for method in listed]
        return [(name_of(explainer), explainer, as_given) for explainer, as_given in made]
    registry = default_registry()
    choices: list[Choice] = [(name, RelateError(why), False) for name, why in registry.failures.items()]
    for name in registry.providers("explainer"):
        try:
            choices.append((name, resolve("explainer", name), False))
        except Exception as error:
            choices.append((name, error, False))
    return choices


def failure(error: BaseException) -> str:
    """Why something could not be done, in a line."""
    text = " ".join(str(error).split())[:400]
    return text if isinstance(error, RelateError) else f"it failed with {type(error).__name__}: {text}"


class Measurements:
    """What the explainers found. Local values are labelled by their place among the rows explained.

    Attributes
    ----------
    scores, of_chosen_rows : dict
        By method: for the sampled rows, and for the rows that the user asked to see.
    left_out : dict
        Why each other method gave nothing.
    screen_only : bool
        Whether ``ablation`` had too small a background to do more than clear a pair.
    """

    def __init__(
        self,
        model: Predictor,
        inputs: Inputs,
        sample: np.ndarray,
        background: pd.DataFrame,
        graph: Graph | None,
        choices: list[Choice],
    ) -> None:
        self._model, self._inputs, self._background, self._graph = model, inputs, background, graph
        self._sample = inputs.frame.iloc[sample].reset_index(drop=True)
        self.scores: dict[str, EdgeScores] = {}
        self.of_chosen_rows: dict[str, EdgeScores] = {}
        self.descriptions: dict[str, str] = {}
        self.settings: dict[str, dict[str, Any]] = {}
        self.left_out: dict[str, str] = {}
        self.notes: list[str] = []
        self.screen_only = False
        for name, explainer, as_given in sorted(choices, key=lambda choice: choice[0] != "ablation"):
            try:
                if isinstance(explainer, Exception):
                    raise explainer
                self._run(name, explainer, as_given)
            except (Exception, SystemExit) as error:
                self.left_out[name] = failure(error)
        order = [*_DESCRIPTIONS, *self.scores]
        self.scores = dict(sorted(self.scores.items(), key=lambda item: order.index(item[0])))

    @property
    def in_output_units(self) -> list[EdgeScores]:
        found = [self.scores[name] for name in IN_OUTPUT_UNITS if name in self.scores]
        return [scores for scores in found if scores.method in IN_OUTPUT_UNITS]

    def _run(self, name: str, explainer: Explainer, as_given: bool) -> None:
        model, inputs, data = self._model, self._inputs, self._sample
        if getattr(explainer, "background", False) is None:
            with contextlib.suppress(RelateError):  # an engine that takes no background
                explainer = explainer.replace(background=self._background)
        if not as_given:
            explainer = explainer.replace(random_state=inputs.seed, progress=inputs.progress)
            if name in IN_OUTPUT_UNITS:
                budget = self._ablation_budget() if name == "ablation" else self._shap_budget()
                explainer, data = explainer.replace(**budget), data.head(budget["max_rows"])
        if name == "nid":  # a surrogate needs many rows
            data = inputs.reference
        if name == "graph" and model.graph is None:
            model = copy.copy(model)
            model.graph = self._graph
        scores = _checked(explain(model, data, explainer), model, data)

        key = label = str(scores.method) if name == "shap" else name
        for number in range(2, len(self.scores) + 2):
            key = f"{label} ({number})" if key in self.scores else key
        self.scores[key], self.settings[key] = scores, explainer.get_params()
        self.descriptions[key] = _DESCRIPTIONS.get(name) or _first_line(explainer)
        if key in IN_OUTPUT_UNITS:
            self.notes.append(f"{key} explained {len(scores.rows):,} rows, drawn at random.")
        if inputs.rows is not None and scores.local_pairs() is not None:
            try:
                self.of_chosen_rows[key] = self._explain_chosen(model, explainer, inputs.rows)
            except Exception as error:
                self.left_out[f"{key}, for the chosen rows"] = failure(error)

    def _explain_chosen(self, model: Predictor, explainer: Explainer, rows: list[int]) -> EdgeScores:
        """These rows are kept apart from the sample, whose means they would bias."""
        chosen = self._inputs.frame.iloc[rows].reset_index(drop=True)
        if "max_rows" in explainer.get_params():
            explainer = explainer.replace(max_rows=len(chosen))
        return _checked(explain(model, chosen, explainer), model, chosen)

    def _ablation_budget(self) -> dict[str, Any]:
        budget = self._affordable(self._cost(lambda size: size * (size + 1) / 2), 0.5, least=(16, 1))
        self.screen_only = budget["max_background"] < min(LEAST_BACKGROUND, len(self._background))
        return budget

    def _shap_budget(self) -> dict[str, Any]:
        cost, least = self._cost(lambda size: 2.0 ** min(size, 64)), (48, LEAST_BACKGROUND)
        if cost <= 2**WIDEST_UNSCREENED:
            return self._affordable(cost, 1, least)
        if "ablation" not in self.scores:
            return {"max_rows": least[0], "max_background": least[1]}
        shortlist = self.scores["ablation"].pairs().head(SHORTLIST)
        size = len(self._model.names)
        self.notes.append(
            f"With more than {WIDEST_UNSCREENED} columns, all {size * (size - 1) // 2:,} pairs were screened "
            f"with ablation, and shap measured the top {len(shortlist)}. The other verdicts rest on ablation"
            + (
                ", which here can only clear a pair: one that it does not clear is untested."
                if self.screen_only
                else "."
            )
        )
        return {"pairs": shortlist, **self._affordable(2**WIDEST_UNSCREENED, 1, least)}

    def _cost(self, evaluations: Callable[[int], float]) -> float:
        """Calls of the model for one row against one background row; a sum of small terms costs less."""
        size, network = len(self._model.names), self._model.network
        if network is None or not isinstance(network.task, Decomposes) or self._model.scale == "probability":
            return float(evaluations(size))
        by_term = sum(
            evaluations(len(scope)) * len(scope) / size for scope in network.task.scopes(network.edges)
        )
        return float(min(evaluations(size), by_term))

    def _affordable(self, cost: float, share: float, least: tuple[int, int]) -> dict[str, Any]:
        """Rows and background for a few seconds' work: counted, not timed, so that reports repeat."""
        size = len(self._model.names)
        allowance = min(1_000_000, (100_000_000 if self._model.network is None else 6_000_000) / size)
        couples = share * allowance / max(cost, 1)
        background = int(np.clip(couples // 128, least[1], BACKGROUND_ROWS))
        return {
            "max_rows": int(np.clip(couples // background, least[0], EXPLAINED_ROWS)),
            "max_background": background,
        }


def _checked(scores: EdgeScores, model: Predictor, data: pd.DataFrame) -> EdgeScores:
    if unknown := [name for name in scores.names if name not in model.names]:
        raise RelateError(f"Its scores are for {listing(unknown, 5)}, which the model does not take.")
    if scores.local_pairs() is not None and not (
        scores.rows.is_unique and scores.rows.isin(data.index).all()
    ):
        raise RelateError("Its local values are not labelled by the rows that it was given.")
    return scores


def _first_line(explainer: Explainer) -> str:
    text = (type(explainer).__doc__ or "").strip().partition("\n")[0]
    # A dataclass with no docstring is given its signature as one.
    return "" if text.startswith(f"{type(explainer).__name__}(") else text
