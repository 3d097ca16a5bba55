"""Running every explainer for a report, within a budget, so that none can stop the others."""

import contextlib
import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from relate.errors import RelateError, listing
from relate.explaining.explain import explain
from relate.explaining.predictor import Predictor
from relate.interfaces.explainer import Capabilities, Explainer
from relate.interfaces.plugin import name_of
from relate.interfaces.registry import default_registry, resolve
from relate.reporting.analysis.arguments import Inputs
from relate.results.edge_scores import EdgeScores
from relate.results.graph import Graph

SHORTLIST = 40
#: The rows for a method that does not say how many it can afford.
USUAL_ROWS = 200
#: The background of the curves, where a method has a quick way to them.
CURVE_BACKGROUND = 1000
#: A mean over fewer background rows overstates an interaction: it can clear a pair but not convict it.
LEAST_BACKGROUND = 8
#: A row that is shown by itself has no others to average its noise away, so it meets at least so many.
SINGLE_ROW_BACKGROUND = 16

#: An explainer, whether the user made its settings, or the error that came of making it.
Choice = tuple[str, Explainer | Exception, bool]


@dataclass(frozen=True)
class Measurement:
    """What one explainer found. Local values are labelled by their place among the rows explained."""

    scores: EdgeScores
    explainer: Explainer
    declared: Capabilities
    #: The size up to which its values are only rounding error.
    floor: float
    #: Whether it is a screen with too small a background to do more than clear a pair.
    clears_only: bool
    #: The explainer of a row that is shown by itself. All such rows start from the same average.
    for_single_rows: Explainer
    #: Whether the user made its settings, which the report then leaves alone.
    as_given: bool

    @property
    def drives_verdicts(self) -> bool:
        return _sizes_interaction(self.declared) and self.scores.quantity == "interaction"


@dataclass(frozen=True)
class Measurements:
    #: By name, the best evidence first.
    methods: Mapping[str, Measurement]
    #: Why each other method gave nothing.
    left_out: Mapping[str, str]
    notes: Sequence[str]

    def partial_dependence(
        self, model: Predictor, rows: pd.DataFrame, columns: Sequence[str], inputs: Inputs, few: pd.DataFrame
    ) -> tuple[np.ndarray, int]:
        """The mean outputs, ``[rows, outputs]``, when background rows take each row's cells in ``columns``.

        Also how many background rows that was: many if a method has a quick way, and else the ``few``.
        """
        many = inputs.reference.sample(min(len(inputs.reference), CURVE_BACKGROUND), random_state=0)
        for method in self.methods.values():
            if (means := method.explainer.partial_dependence(model, rows, columns, many)) is not None:
                return means, len(many)
        row, other = np.indices((len(rows), len(few))).reshape(2, -1)
        mixed = few.iloc[other].reset_index(drop=True)
        for name in columns:
            mixed[name] = rows[name].iloc[row].reset_index(drop=True)
        return model.outputs(mixed).reshape(len(rows), len(few), -1).mean(1), len(few)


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


def verdict_methods() -> list[str]:
    """The registered explainers that can drive a verdict."""
    return [name for name, explainer, _ in choose_methods(None) if _sizes_interaction(_declared(explainer))]


def failure(error: BaseException) -> str:
    """Why something could not be done, in a line."""
    text = " ".join(str(error).split())[:400]
    return text if isinstance(error, RelateError) else f"it failed with {type(error).__name__}: {text}"


def measure(
    choices: list[Choice],
    model: Predictor,
    inputs: Inputs,
    sample: pd.DataFrame,
    background: pd.DataFrame,
    graph: Graph | None,
    rounding: float,
) -> Measurements:
    """Run the screens, and then the other methods, which may narrow their work to the first's shortlist."""
    methods: dict[str, Measurement] = {}
    left_out, notes = {}, []
    with_graph = copy.copy(model)
    with_graph.graph = model.graph or graph

    def run(name: str, explainer: Explainer, as_given: bool) -> None:
        declared, budget = _declared(explainer), {}
        screen = next((key for key, m in methods.items() if m.drives_verdicts and m.declared.screens), None)
        if takes_background := getattr(explainer, "background", False) is None:
            with contextlib.suppress(RelateError):  # an engine that takes no background
                explainer = explainer.replace(background=background)
        if not as_given:
            shortlist = None if screen is None else methods[screen].scores.pairs().head(SHORTLIST)
            evaluations = model.budget(shared=True) / (2 if declared.screens else 1)
            budget = explainer.within_budget(model, evaluations, shortlist)
            explainer = explainer.replace(random_state=inputs.seed, progress=inputs.progress, **budget)
            if takes_background and budget.get("max_background"):  # so that its errors cover the draw
                explainer = explainer.replace(background=inputs.reference)
        data = inputs.reference if declared.many_rows else sample.iloc[: budget.get("max_rows") or USUAL_ROWS]
        subject = with_graph if declared.quantity == "dependence" else model
        scores = _checked(explain(subject, data, explainer), model, data)
        if declared.many_rows and scores.local_pairs() is not None:
            raise RelateError("It asks for many rows, so it must give global scores, not local values.")

        # A declared method may qualify its name, where a setting changes what its scores mean.
        key = label = scores.method if declared.quantity and scores.method.startswith(f"{name} (") else name
        for number in range(2, len(methods) + 2):
            key = f"{label} ({number})" if key in methods else key
        draws = budget.get("max_background") or len(background)
        clears_only = declared.screens and draws < min(LEAST_BACKGROUND, len(background))
        floor = rounding if _sizes_interaction(declared) else 0
        single = explainer
        if (
            takes_background
            and declared.shapley
            and 0 < (budget.get("max_background") or 0) <= len(background)
        ):
            shared = background.head(max(draws, SINGLE_ROW_BACKGROUND))
            single = explainer.replace(background=shared, max_background=len(shared))
        methods[key] = Measurement(scores, explainer, declared, floor, clears_only, single, as_given)
        if screen is not None and budget.get("pairs") is not None:
            count = len(model.names) * (len(model.names) - 1) // 2
            caveat = ", which here can only clear a pair: one that it does not clear is untested"
            notes.append(
                f"The table is wide, so all {count:,} pairs were screened with {screen}, and {key} measured "
                f"the top {len(budget['pairs'])}. The other verdicts rest on {screen}"
                f"{caveat if methods[screen].clears_only else ''}."
            )
        if methods[key].drives_verdicts and len(scores.rows):
            notes.append(f"{key} explained {len(scores.rows):,} rows, drawn at random.")

    for name, explainer, as_given in sorted(choices, key=lambda choice: not _declared(choice[1]).screens):
        try:
            if isinstance(explainer, Exception):
                raise explainer
            run(name, explainer, as_given)
        except (Exception, SystemExit) as error:
            left_out[name] = failure(error)
    return Measurements(dict(sorted(methods.items(), key=lambda item: _rank(item[1]))), left_out, notes)


def _declared(explainer: Explainer | Exception) -> Capabilities:
    """An explainer may use the attribute's name for something of its own, or fail to give it."""
    with contextlib.suppress(Exception):
        if isinstance(explainer, Explainer) and isinstance(explainer.capabilities, Capabilities):
            return explainer.capabilities
    return Capabilities()


def _sizes_interaction(declared: Capabilities) -> bool:
    return declared.quantity == "interaction" and declared.effect_sizes


def _rank(method: Measurement) -> tuple[bool, ...]:
    declared = method.declared
    others = (declared.quantity != quantity for quantity in ("interaction", "dependence", "edge use"))
    return not method.drives_verdicts, declared.screens, *others


def explain_rows(model: Predictor, explainer: Explainer, rows: pd.DataFrame) -> EdgeScores:
    """The scores of every one of these rows, labelled by their places."""
    rows = rows.reset_index(drop=True)
    if "max_rows" in explainer.get_params():
        explainer = explainer.replace(max_rows=len(rows))
    return _checked(explain(model, rows, explainer), model, rows)


def _checked(scores: EdgeScores, model: Predictor, data: pd.DataFrame) -> EdgeScores:
    if unknown := [name for name in scores.names if name not in model.names]:
        raise RelateError(f"Its scores are for {listing(unknown, 5)}, which the model does not take.")
    if scores.local_pairs() is not None and not (
        scores.rows.is_unique and scores.rows.isin(data.index).all()
    ):
        raise RelateError("Its local values are not labelled by the rows that it was given.")
    return scores
