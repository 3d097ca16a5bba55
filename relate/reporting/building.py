"""From a model and a table to a Report: read the arguments, analyse, and put the results into words."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from relate.data.given import GivenTable
from relate.errors import RelateError, listing, warn
from relate.explaining.cross_fitting import cross_fit
from relate.explaining.predictor import Predictor
from relate.interfaces.explainer import Explainer
from relate.interfaces.structure import Structure
from relate.reporting.analysis.arguments import Inputs, positions_of
from relate.reporting.analysis.by_class import analyse_class, switched_outputs
from relate.reporting.analysis.pipeline import Analysis, DataAnalysis, analyse, analyse_data
from relate.reporting.document import Report
from relate.reporting.html.content import content_of, content_without_model
from relate.reporting.html.room import WHOLE_PAGE, Room
from relate.reporting.wording import segments
from relate.reporting.wording.arguments import argument_notices
from relate.reporting.wording.graphs import not_compared
from relate.reporting.wording.methods import NO_CONTRIBUTIONS
from relate.reporting.wording.pairs import public_pairs
from relate.results.graph import Graph
from relate.runtime.nesting import larger_work
from relate.runtime.seeds import choose_seed


@larger_work()
def report(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    held_out: bool = False,
    train: tuple[Any, Any] | None = None,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    offset: Any = None,
    cv: Any = None,
    rows: Iterable[Any] | None = None,
    methods: Sequence[str | Explainer] | None = None,
    graph: Graph | None = None,
    concept_labels: Any = None,
    compare: Sequence[str | Structure] = (),
    title: str | None = None,
    notices: Iterable[str] = (),
    output: Any = None,
    scale: str | None = None,
    random_state: int | None = 0,
    progress: bool | str = "auto",
) -> Report:
    """Say what drives a model, which columns act together, which are redundant, and why this row.

    Parameters
    ----------
    model : object or None
        Anything that `explain` takes. It is never changed. With None, the report is on the data alone.
    X : DataFrame or array
        The rows on which the model is scored, and from which the explained rows are drawn.
    y : array, optional
        Their target, in the same order. Without it the model is not scored, and no pair is tested.
        A survival target is a structured array of (event, time), as in scikit-survival.
    held_out : bool
        Say that the model was not fitted on these rows. Only then is its score called held-out.
    train : (X_train, y_train), optional
        The rows on which the baselines are fitted, and from which come the background and any
        graph that has to be learned. By default X serves, and the baselines are cross-validated.
        Pairs are tested on these rows and on X together.
    groups, time : array or column name, optional
        Rows of one group may depend on each other, and so may those that are close in time; errors and
        folds allow for it. A name is that of a column of X and of X_train, which the model need not take.
        An array has X's rows alone, and then the training rows stay out of the test of pairs.
    sample_weight : array or column name, optional
        How much each row counts in scores, baselines, the background, importances and tests. Only their
        ratios matter, and a weight of 0 leaves the row out.
    offset : array or column name, optional
        The offset with which the model was fitted, on the scale of its link: for a Poisson model, the
        logarithm of the exposure. The model is scored with it, and explained without it, as a rate.
        With ``train``, give this and ``sample_weight`` by name, so that the training rows have theirs.
    cv : int or scikit-learn splitter, optional
        Clone the estimator, which need not be fitted, and fit it on each fold. Every row is then scored
        and explained by the model that did not see it. Groups stay whole, and a series is cut in stretches.
    rows : sequence, optional
        The index labels (for an array, the positions) of up to 100 rows to show one by one.
    methods : sequence of str or Explainer, optional
        By default every registered explainer: relate's own, and then the others by name. One that does
        not apply, or fails, gets a line in the report. A pair's verdict rests on the first that gives
        its interaction as an effect size; see `Capabilities`.
    graph : Graph, optional
        The graph that the verdicts rest on; if it has no dependence figures, by its kept edges. By
        default the model's own graph, or one from `learn_graph` if that tested no pair.
    concept_labels : DataFrame or array, optional
        For a `ConceptModel`, the true concepts of X. They add concept accuracy and intervention curves.
    compare : sequence of str or Structure
        More structures, such as ``["glasso", "pc"]``. Each one's graph is learned, drawn, and given
        a column in ``pairs``. The verdicts do not rest on them.
    title : str, optional
        The page's heading.
    notices : sequence of str
        Further sentences for the reader, shown with the model's own.
    output : class label or int, optional
        The class or output to explain; see `Predictor`.
    scale : str, optional
        The scale on which it is explained, such as "margin" for a Poisson model; see `Predictor`.
    random_state : int or None
        The seed of all that is drawn. None draws afresh each time.
    progress : bool or "auto"
        Show progress bars; "auto" does on a terminal.

    Examples
    --------
    >>> relate.report(model, X_test, y_test, held_out=True).save("report.html")  # doctest: +SKIP
    """
    given = GivenTable.of(X, groups, time, sample_weight, offset)
    if cv is not None and train is not None:
        raise RelateError("cv= fits the model on folds of X; leave out train, or join its rows to X.")
    train = _with_named_columns(train, groups, time, sample_weight, offset)
    seed = choose_seed(random_state)
    predictor: Predictor | None = None
    if model is None:
        _refuse_without_model(
            y=y,
            train=train,
            rows=rows,
            methods=methods,
            concept_labels=concept_labels,
            output=output,
            scale=scale,
            sample_weight=given.weights,
            offset=given.offset,
            cv=cv,
        )
    elif cv is not None:
        roles = [name for name in (groups, time, sample_weight, offset) if isinstance(name, str)]
        predictor = cross_fit(model, given, y, cv, roles, seed).replace(output=output, scale=scale)
    else:
        predictor = model if isinstance(model, Predictor) else Predictor(model, given)
        predictor = predictor.replace(output=output, scale=scale)
        if given.offset is not None:
            predictor = predictor._at_zero_offset()
    inputs = Inputs.read(
        predictor,
        given,
        y,
        held_out=bool(held_out) or cv is not None,
        train=train,
        rows=rows,
        concept_labels=concept_labels,
        random_state=seed,
        progress=progress,
    )
    notices = [notices] if isinstance(notices, str) else list(notices)
    notices += argument_notices(inputs)

    if predictor is None:
        related = analyse_data(inputs, graph, compare)
        _warn_of_missing_graphs(related)
        content = content_without_model(related, title, notices)
        return Report(content, public_pairs(related.pairs), columns=related.columns, _analysis=related)

    analysis = analyse(predictor, inputs, methods, graph, compare)
    _warn_of_missing_graphs(analysis)
    classes = switched_outputs(predictor)
    by_class = {}
    for label in classes:
        own = analyse_class(analysis, label, len(classes))
        by_class[label] = _report_of(own, analysis, title, notices, Room.for_one_of(len(classes)))
    return _report_of(analysis, analysis, title, notices, WHOLE_PAGE, by_class)


def _report_of(
    analysis: Analysis,
    whole: Analysis,
    title: str | None,
    notices: Sequence[str],
    room: Room,
    by_class: dict[Any, Report] | None = None,
) -> Report:
    """``analysis`` is the ``whole`` one, or that of one of its classes."""

    @larger_work()
    def explain_class(label: Any) -> Report:
        outputs = whole.model._output_labels
        if len(outputs) < 2:
            raise RelateError("The model predicts one number, and has no classes.")
        if np.ndim(label) or label not in outputs:
            raise RelateError(f"The model has no class {label!r}; choose one of {listing(outputs, 100)}.")
        return _report_of(analyse_class(whole, label), whole, title, notices, WHOLE_PAGE)

    return Report(
        content_of(analysis, title, notices, room),
        public_pairs(analysis.pairs),
        columns=analysis.columns,
        _scores=pd.DataFrame.from_dict(analysis.standing.scores, orient="index"),
        _segments=segments.public_table(analysis.standing.segments),
        explain_row=_row_explainer(analysis),
        _analysis=analysis,
        _by_class=by_class,
        _explain_class=explain_class,
    )


def _with_named_columns(train: Any, *arguments: Any) -> Any:
    """The training rows have the groups, times, weights and offsets that are given by name."""
    if not isinstance(train, tuple | list) or len(train) != 2:
        return train
    names = (name if isinstance(name, str) else None for name in arguments)
    return GivenTable.of(train[0], *names), train[1]


def _refuse_without_model(**arguments: Any) -> None:
    if given := [name for name, value in arguments.items() if value is not None]:
        raise RelateError(
            f"A report with no model takes no {listing(given)}. Pass a model, or leave that out; to see "
            "what the target is related to, make it a column of X."
        )


def _warn_of_missing_graphs(analysis: DataAnalysis) -> None:
    """A graph to compare was asked for by name, so a note in the page is not enough."""
    for label, outcome in analysis.graphs.others.items():
        if outcome.graph is None:
            warn(not_compared(label, outcome))


def _row_explainer(analysis: Analysis) -> Callable[[Any], pd.Series] | str:
    """What answers `Report.row`, or why nothing can. A row that the page shows gets the page's values."""
    contributions = analysis.contributions
    shown = analysis.picked.steps
    labels = analysis.inputs.table.labels
    if contributions is None:
        return NO_CONTRIBUTIONS

    def explain_row(label: Any) -> pd.Series:
        [position] = positions_of([label], labels)
        steps = shown.loc[position].copy() if position in shown.index else contributions.row(position)
        steps.name = labels[position]
        return steps

    return explain_row
