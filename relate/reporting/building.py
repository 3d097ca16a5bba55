"""From a model and a table to a Report."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from relate.data.given import GivenTable
from relate.errors import RelateError, listing
from relate.explaining.predictor import Predictor
from relate.interfaces.explainer import Explainer
from relate.interfaces.structure import Structure
from relate.reporting.analysis import verdicts
from relate.reporting.analysis.arguments import Inputs, positions_of
from relate.reporting.analysis.contributions import NO_CONTRIBUTIONS
from relate.reporting.analysis.pipeline import Analysis, DataAnalysis, analyse, analyse_data
from relate.reporting.document import Report
from relate.reporting.html.sections import draw_sections
from relate.reporting.html.sections.pair_table import first_pairs
from relate.reporting.wording.findings import cautions, findings
from relate.results.graph import Graph
from relate.runtime.nesting import larger_work


@larger_work()
def report(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    held_out: bool = False,
    train: tuple[Any, Any] | None = None,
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
        Their target, in the same order. Without it the model is not scored.
    held_out : bool
        Say that the model was not fitted on these rows. Only then is its score called held-out, and
        are its interactions tested against ``y``.
    train : (X_train, y_train), optional
        The rows on which the baselines are fitted, and from which come the background and any
        graph that has to be learned. By default X serves, and the linear model is cross-validated.
    rows : sequence, optional
        The index labels (for an array, the positions) of up to 100 rows to show one by one.
    methods : sequence of str or Explainer, optional
        By default every registered explainer. One that does not apply, or fails, gets a line in
        the report. Verdicts need one that gives interactions as effect sizes; see `Capabilities`.
    graph : Graph, optional
        The graph that the verdicts rest on; if it has no dependence figures, by its kept edges. By
        default the model's own graph, or one from `learn_graph` if that tested no pair.
    concept_labels : DataFrame or array, optional
        For a `ConceptModel`, the true concepts of X. They add concept accuracy and intervention curves.
    compare : sequence of str or Structure
        More structures, such as ``["glasso", "pc"]``. Each one's graph is learned, drawn, and given
        a column in ``pairs``. The verdicts do not rest on them.
    title : str, optional
    notices : sequence of str
        Further sentences for the reader, shown with the model's own.
    output : class label or int, optional
        The class or output to explain; see `Predictor`.
    scale : str, optional
        The scale on which it is explained, such as "margin" for a Poisson model; see `Predictor`.
    random_state : int or None
    progress : bool or "auto"

    Examples
    --------
    >>> relate.report(model, X_test, y_test, held_out=True).save("report.html")  # doctest: +SKIP
    """
    given = GivenTable.of(X)
    predictor = None
    if model is None:
        _refuse_without_model(
            y=y,
            train=train,
            rows=rows,
            methods=methods,
            concept_labels=concept_labels,
            output=output,
            scale=scale,
        )
    elif isinstance(model, Predictor):
        predictor = model.replace(output=output, scale=scale)
    else:
        predictor = Predictor(model, given, output=output, scale=scale)
    inputs = Inputs.read(
        predictor,
        given,
        y,
        held_out=bool(held_out),
        train=train,
        rows=rows,
        concept_labels=concept_labels,
        random_state=random_state,
        progress=progress,
    )
    analysis = (
        analyse_data(inputs, graph, compare)
        if predictor is None
        else analyse(predictor, inputs, methods, graph, compare)
    )
    return Report(
        _content(analysis, title, [notices] if isinstance(notices, str) else notices),
        analysis.public_pairs(),
        columns=analysis.columns,
        explain_row=_row_explainer(analysis),
    )


def _refuse_without_model(**arguments: Any) -> None:
    if given := [name for name, value in arguments.items() if value is not None]:
        raise RelateError(
            f"A report with no model takes no {listing(given)}. Pass a model, or leave that out; to see "
            "what the target is related to, make it a column of X."
        )


def _row_explainer(analysis: DataAnalysis) -> Callable[[Any], pd.Series] | str:
    if not isinstance(analysis, Analysis):
        return "This report was made without a model."
    contributions, picked, labels = (
        analysis.contributions,
        analysis.picked.steps,
        analysis.inputs.table.labels,
    )
    if contributions is None:
        return NO_CONTRIBUTIONS

    def explain_row(label: Any) -> pd.Series:
        [position] = positions_of([label], labels)
        found = picked.loc[position].copy() if position in picked.index else contributions.row(position)
        found.name = labels[position]
        return found

    return explain_row


def _content(analysis: DataAnalysis, title: str | None, notices: Iterable[str]) -> dict[str, Any]:
    inputs, pairs, graph = analysis.inputs, analysis.pairs, analysis.graphs.used
    sections, failed = draw_sections(analysis)
    shown, verdict_counts = first_pairs(pairs), pairs["verdict"].value_counts()
    content: dict[str, Any] = {
        "format": "relate-report",
        "version": 1,
        "title": "How the columns are related",
        "facts": [f"{inputs.frame.shape[1]:,} columns", f"{len(inputs.frame):,} rows"],
        "output": None,
        "unit": None,
        "rows": {"given": len(inputs.frame), "scored": 0, "graph": analysis.graphs.rows},
        "warnings": [],
        "findings": [finding._asdict() for finding in findings(analysis)],
        "notices": [*notices, *analysis.notices, *failed],
        "verdicts": {verdict: verdict_counts.get(verdict, 0) for verdict in verdicts.VERDICTS},
        "counts": {
            "interacting": pairs["interacting"].sum(),
            "dependent": pairs["dependent"].sum(),
            "backed": pairs["backed"].sum() if pairs["backed"].notna().any() else None,
        },
        "rule": {
            "dependence": None if verdicts.by_kept_edges(graph) else verdicts.LEAST_DEPENDENCE,
            "interaction": verdicts.LEAST_INTERACTION,
            "spread": None,
            "rounding": None,
        },
        "columns": list(inputs.frame.columns),
        "column_table": analysis.columns,
        "ring": analysis.ring,
        "pairs": {"columns": list(shown.columns), "data": shown.to_numpy(dtype=object)},
        "sections": sections,
    }
    if isinstance(analysis, Analysis):
        model, unit, count = analysis.model, analysis.unit, len(inputs.frame)
        content |= {
            "title": f"Explaining the model of {unit.target}" if unit.target else "Explaining the model",
            "facts": [
                model.description[0].upper() + model.description[1:],
                f"{len(model.names):,} columns",
                f"{count:,} {'held-out ' if inputs.held_out else ''}rows",
                f"explains the {unit.chance}" if unit.chance else f"explains {unit.subject}",
            ],
            "output": model.output,
            "unit": asdict(unit),
            "warnings": [caution._asdict() for caution in cautions(analysis)],
        }
        content["rows"]["scored"] = count
        content["rule"] |= {"spread": analysis.scale.spread, "rounding": analysis.scale.rounding}
        content["notices"] += model.notes
    content["title"] = str(title or content["title"])
    content["notices"] = list(dict.fromkeys(map(str, content["notices"])))
    return content
