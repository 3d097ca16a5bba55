"""Running every explainer for a report, within a budget, so that none can stop the others."""

import contextlib
import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from relate.errors import RelateError, listing
from relate.explaining.cross_fitting import explain_by_place, explain_with_each, members_of
from relate.explaining.predictor import Predictor
from relate.interfaces.explainer import Capabilities, Explainer
from relate.interfaces.plugin import name_of
from relate.interfaces.registry import default_registry, resolve
from relate.reporting.analysis.arguments import Inputs
from relate.results.edge_scores import EdgeScores
from relate.results.graph import Graph
from relate.stats.sampling import draw_rows

#: How many of a screen's strongest pairs a dearer method measures. More pairs leave fewer rows for each.
SHORTLIST = 40
#: The rows for a method that does not say how many it can afford. More give steadier means, and take longer.
USUAL_ROWS = 200
#: The background of the curves, where a method has a quick way to them. More is smoother, and slower.
CURVE_BACKGROUND = 1000
#: A mean over fewer background rows overstates an interaction: it can clear a pair but not convict it.
LEAST_BACKGROUND = 8
#: A row that is shown by itself has no others to average its noise away, so it meets so many times the
#: background rows of an explained row, up to a limit. More make its steps surer, and the report slower.
SINGLE_ROW_FACTOR, MOST_SINGLE_ROW_BACKGROUND = 4, 128
#: The share of a method's budget for a job that only supports the verdicts, such as a screen.
SUPPORTING_SHARE = 0.5


class Choice(NamedTuple):
    """A method that the report is to run."""

    name: str
    #: The explainer, or the error that came of making it.
    explainer: Explainer | Exception
    #: Whether the user made its settings.
    as_given: bool


@dataclass(frozen=True)
class Shortlisted:
    """A method measured only the pairs that a screen ranked first."""

    method: str
    screen: str
    measured_pairs: int
    all_pairs: int
    screen_clears_only: bool


@dataclass(frozen=True)
class RowsExplained:
    """How many rows a method's verdicts rest on."""

    method: str
    rows: int


Coverage = Shortlisted | RowsExplained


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
    #: The explainer of a row that is shown by itself: ``explainer``, or a copy with more background rows.
    for_single_rows: Explainer
    #: What was asked for, from which it can be run again.
    choice: Choice
    #: Whether the report may ask it about many more rows, since it has a fast way through this model.
    fast: bool
    #: How many pairs it measured, if its budget kept it to a screen's shortlist.
    shortlisted: int | None

    @property
    def drives_verdicts(self) -> bool:
        return _sizes_interaction(self.declared) and self.scores.quantity == "interaction"


@dataclass(frozen=True)
class Measurements:
    #: By name, the best evidence first.
    methods: Mapping[str, Measurement]
    #: Why each other method gave nothing.
    left_out: Mapping[str, str]
    coverage: Sequence[Coverage]

    def partial_dependence(
        self, model: Predictor, rows: pd.DataFrame, columns: Sequence[str], inputs: Inputs, few: pd.DataFrame
    ) -> tuple[np.ndarray, int]:
        """The mean outputs, ``[rows, outputs]``, when background rows take each row's cells in ``columns``.

        Also how many background rows that was: many if a method has a quick way, and else the ``few``.
        """
        many = inputs.reference.iloc[draw_rows(len(inputs.reference), CURVE_BACKGROUND, seed=0)]
        for method in self.methods.values():
            means = [
                method.explainer.partial_dependence(one, rows, columns, many) for one in members_of(model)
            ]
            if all(own is not None for own in means):
                return np.mean(np.array(means), axis=0), len(many)
        return _partial_dependence_by_calls(model, rows, columns, few), len(few)


def _partial_dependence_by_calls(
    model: Predictor, rows: pd.DataFrame, columns: Sequence[str], background: pd.DataFrame
) -> np.ndarray:
    """Partial dependence by its definition (Friedman, 2001): the mean of f(row's columns, other's rest)."""
    row, other = np.indices((len(rows), len(background))).reshape(2, -1)  # every row with every other
    mixed = background.iloc[other].reset_index(drop=True)
    for name in columns:
        mixed[name] = rows[name].iloc[row].reset_index(drop=True)
    outputs = model.outputs(mixed).reshape(len(rows), len(background), -1)  # [rows, background, outputs]
    return outputs.mean(1)


def report_budget(model: Predictor, *, supporting: bool) -> float:
    """On how many rows one job of a report may evaluate the model. The explainer divides them up."""
    share = SUPPORTING_SHARE if supporting else 1
    return share * model.budget(shared=True)


def choose_methods(methods: Sequence[Any] | None) -> list[Choice]:
    """The user's methods, which must exist, or else all that are registered."""
    if methods is None:
        return _registered_methods()
    if isinstance(methods, str | Explainer):
        methods = [methods]
    choices = []
    for method in methods:
        explainer = resolve("explainer", method)
        choices.append(Choice(name_of(explainer), explainer, as_given=isinstance(method, Explainer)))
    return choices


def _registered_methods() -> list[Choice]:
    """Every registered explainer, the defaults first. A plugin that is broken is listed with its error."""
    registry = default_registry()
    choices = [Choice(name, RelateError(why), as_given=False) for name, why in registry.failures.items()]
    defaults = registry._defaults("explainer")
    for name, providers in registry.providers("explainer").items():
        if name in defaults and len(providers) > 1:  # the clash is reported below, and the default still runs
            choices.append(Choice(name, resolve("explainer", defaults[name]), as_given=False))
        try:
            choices.append(Choice(name, resolve("explainer", name), as_given=False))
        except Exception as error:
            choices.append(Choice(name, error, as_given=False))
    return choices


def verdict_methods() -> list[str]:
    """The registered explainers that can drive a verdict."""
    choices = _registered_methods()
    return [choice.name for choice in choices if _sizes_interaction(_declared(choice.explainer))]


def failure(error: BaseException) -> str:
    """Why something could not be done, in a line."""
    text = " ".join(str(error).split())[:400]
    return text if isinstance(error, RelateError) else f"it failed with {type(error).__name__}: {text}"


def measure(
    choices: Sequence[Choice],
    model: Predictor,
    inputs: Inputs,
    sample: pd.DataFrame,
    background: pd.DataFrame,
    graph: Graph | None,
    rounding: float,
) -> Measurements:
    """Run the screens, and then the other methods, which may narrow their work to the first's shortlist.

    ``sample`` has the rows to explain, of which each method takes as many as it can afford. ``rounding``
    is the size of the rounding error in the model's output.
    """
    runner = _Runner(model, inputs, sample, background, graph, rounding)
    methods: dict[str, Measurement] = {}
    left_out: dict[str, str] = {}
    coverage: list[Coverage] = []
    places: dict[str, int] = {}
    screens_first = sorted(enumerate(choices), key=lambda placed: not _declared(placed[1].explainer).screens)
    for place, choice in screens_first:
        screen = _first_screen(methods)
        try:
            method = runner.run(choice, None if screen is None else methods[screen])
        except (Exception, SystemExit) as error:
            left_out[choice.name] = failure(error)
            continue
        name = _unique_name(choice.name, method, taken=methods)
        methods[name], places[name] = method, place
        if screen is not None and method.shortlisted is not None:
            pairs = math.comb(len(model.names), 2)
            coverage.append(Shortlisted(name, screen, method.shortlisted, pairs, methods[screen].clears_only))
        if method.drives_verdicts and len(method.scores.rows):
            coverage.append(RowsExplained(name, len(method.scores.rows)))
    best_first = _ranked(methods, places, coverage)
    return Measurements({name: methods[name] for name in best_first}, left_out, coverage)


@dataclass(frozen=True)
class _Runner:
    """What all the methods of one report are given, and how one of them is run."""

    model: Predictor
    inputs: Inputs
    sample: pd.DataFrame
    background: pd.DataFrame
    graph: Graph | None
    rounding: float

    def run(self, choice: Choice, screen: Measurement | None) -> Measurement:
        """Give a method its background and its budget, and run it. See `Explainer.within_budget`."""
        if isinstance(choice.explainer, Exception):
            raise choice.explainer
        explainer, declared = choice.explainer, _declared(choice.explainer)
        takes_background = _awaits_background(explainer)
        if takes_background:
            with contextlib.suppress(RelateError):  # an engine that takes no background
                explainer = explainer.replace(background=self.background)

        settings: dict[str, Any] = {}
        fast = False
        if not choice.as_given:
            fast = explainer.is_fast(self.model)
            settings = self._affordable_settings(explainer, declared, screen)
            seed, progress = self.inputs.seed, self.inputs.progress
            explainer = explainer.replace(random_state=seed, progress=progress, **settings)

        background_rows = settings.get("max_background") or len(self.background)
        for_single_rows = None
        if takes_background and settings.get("max_background"):
            # It draws its own background from all the rows, so that its errors cover that draw.
            explainer = explainer.replace(background=self.inputs.reference)
            more = min(SINGLE_ROW_FACTOR * background_rows, MOST_SINGLE_ROW_BACKGROUND)
            if declared.shapley and not fast and more > background_rows:
                for_single_rows = explainer.replace(max_background=more)

        pairs = settings.get("pairs")
        return Measurement(
            scores=self._scores(explainer, declared, settings.get("max_rows") or USUAL_ROWS),
            explainer=explainer,
            declared=declared,
            floor=self.rounding if _sizes_interaction(declared) else 0,
            clears_only=declared.screens and background_rows < min(LEAST_BACKGROUND, len(self.background)),
            for_single_rows=for_single_rows or explainer,
            choice=choice,
            fast=fast,
            shortlisted=None if pairs is None else len(pairs),
        )

    def _affordable_settings(
        self, explainer: Explainer, declared: Capabilities, screen: Measurement | None
    ) -> dict[str, Any]:
        """The explainer's own answer to its budget, and to the shortlist of a screen that has run."""
        shortlist = None if screen is None else screen.scores.pairs().head(SHORTLIST)
        evaluations = report_budget(self.model, supporting=declared.screens)
        return explainer.within_budget(self.model, evaluations, shortlist)

    def _scores(self, explainer: Explainer, declared: Capabilities, most_rows: int) -> EdgeScores:
        """The method's scores, on the rows and the graph that it declares a need for."""
        rows = self.inputs.reference if declared.many_rows else self.sample.iloc[:most_rows]
        model = self.model
        if declared.quantity == "dependence":
            model = copy.copy(members_of(model)[0])
            model.graph = model.graph or self.graph
        explain = explain_with_each if declared.many_rows else explain_by_place
        scores = _checked(explain(model, rows, explainer), model, rows)
        if declared.many_rows and scores.local_pairs() is not None:
            raise RelateError("It asks for many rows, so it must give global scores, not local values.")
        return scores


def _awaits_background(explainer: Explainer) -> bool:
    """An explainer asks for the report's background with a setting ``background`` that is left at None."""
    return getattr(explainer, "background", False) is None


def _first_screen(methods: Mapping[str, Measurement]) -> str | None:
    """The name of the screen whose shortlist the later methods get."""
    for name, method in methods.items():
        if method.drives_verdicts and method.declared.screens:
            return name
    return None


def _unique_name(name: str, method: Measurement, taken: Mapping[str, Measurement]) -> str:
    """What the report calls a method: "shap", "shap (banzhaf)", or "shap (2)" for a second of that name."""
    # A declared method may qualify its name, where a setting changes what its scores mean.
    if method.declared.quantity and method.scores.method.startswith(f"{name} ("):
        name = method.scores.method
    unique, number = name, 1
    while unique in taken:
        number += 1
        unique = f"{name} ({number})"
    return unique


def _declared(explainer: Explainer | Exception) -> Capabilities:
    """An explainer may use the attribute's name for something of its own, or fail to give it."""
    with contextlib.suppress(Exception):
        if isinstance(explainer, Explainer) and isinstance(explainer.capabilities, Capabilities):
            return explainer.capabilities
    return Capabilities()


def _sizes_interaction(declared: Capabilities) -> bool:
    """Whether its scores are sizes of interaction, in the units of the output."""
    return declared.quantity == "interaction" and declared.effect_sizes


def _ranked(
    methods: Mapping[str, Measurement], places: Mapping[str, int], coverage: Sequence[Coverage]
) -> list[str]:
    """The methods behind the verdicts, and then the others by quantity; each in the order of their choice.

    A screen gives way to the first method that took its shortlist, which it was run for.
    """
    order = sorted(methods, key=lambda name: places[name])
    narrowed = next((one for one in coverage if isinstance(one, Shortlisted)), None)
    if narrowed is not None and places[narrowed.screen] < places[narrowed.method]:
        order.remove(narrowed.screen)
        order.insert(order.index(narrowed.method) + 1, narrowed.screen)

    def kind(name: str) -> tuple[bool, ...]:
        quantity = methods[name].declared.quantity
        others = (quantity != other for other in ("interaction", "dependence", "edge use"))
        return not methods[name].drives_verdicts, *others

    return sorted(order, key=kind)


def explain_rows(model: Predictor, explainer: Explainer, rows: pd.DataFrame) -> EdgeScores:
    """The scores of every one of these rows, labelled by their places."""
    if "max_rows" in explainer.get_params():
        explainer = explainer.replace(max_rows=len(rows))
    return _checked(explain_by_place(model, rows, explainer), model, rows)


def _checked(scores: EdgeScores, model: Predictor, data: pd.DataFrame) -> EdgeScores:
    """The scores, once they are known to be about this model's columns and these rows."""
    if unknown := [name for name in scores.names if name not in model.names]:
        raise RelateError(f"Its scores are for {listing(unknown, 5)}, which the model does not take.")
    if scores.local_pairs() is not None and not (
        scores.rows.is_unique and scores.rows.isin(range(len(data))).all()
    ):
        raise RelateError("Its local values are not labelled by the rows that it was given.")
    return scores
