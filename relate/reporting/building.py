"""From a model and a table to a Report."""

from collections.abc import Iterable, Sequence
from typing import Any

from relate.explaining.predictor import Predictor
from relate.interfaces.explainer import Explainer
from relate.interfaces.structure import Structure
from relate.reporting import verdicts
from relate.reporting.analysis import analyse
from relate.reporting.arguments import Inputs
from relate.reporting.document import Report
from relate.reporting.findings import cautions, findings
from relate.reporting.sections import draw_sections
from relate.reporting.sections.pair_table import MOST_PAIRS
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
    """Say of each pair of columns whether it is dependent in the data, and whether the model combines it.

    Parameters
    ----------
    model : object
        Anything that `explain` takes. It is never changed.
    X : DataFrame or array
        The rows on which the model is scored, and from which the explained rows are drawn.
    y : array, optional
        Their target, in the same order. Without it the model is not scored.
    held_out : bool
        Say that the model was not fitted on these rows. Only then is its score called held-out.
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
    predictor = (
        model.replace(output=output, scale=scale)
        if isinstance(model, Predictor)
        else Predictor(model, X, output=output, scale=scale)
    )
    inputs = Inputs.read(
        predictor,
        X,
        y,
        held_out=bool(held_out),
        train=train,
        rows=rows,
        concept_labels=concept_labels,
        random_state=random_state,
        progress=progress,
    )
    analysis = analyse(predictor, inputs, methods, graph, compare)
    sections, failed = draw_sections(analysis)
    given = [notices] if isinstance(notices, str) else notices
    remarks = [
        *given,
        *getattr(predictor.final, "notices_", ()),
        *analysis.notices,
        *failed,
        *predictor.notes,
    ]
    target = getattr(predictor.final, "target_name_", None) or getattr(inputs.y, "name", None)
    named = target not in (None, "target")
    shown, counts = analysis.pairs.head(MOST_PAIRS), analysis.pairs["verdict"].value_counts()
    content = {
        "format": "relate-report",
        "version": 1,
        "title": str(title or (f"Explaining the model of {target}" if named else "Explaining the model")),
        "facts": [
            predictor.description[0].upper() + predictor.description[1:],
            f"{len(predictor.names):,} columns",
            f"{len(inputs.frame):,} {'held-out ' if held_out else ''}rows",
            f"explains {predictor.output}",
        ],
        "output": predictor.output,
        "warnings": [
            caution._asdict()
            for caution in cautions(predictor, analysis.standing, analysis.scale, len(inputs.frame))
        ],
        "findings": [finding._asdict() for finding in findings(analysis)],
        "notices": list(dict.fromkeys(map(str, remarks))),
        "verdicts": {verdict: counts.get(verdict, 0) for verdict in verdicts.VERDICTS},
        "rule": {
            "dependence": None if verdicts.by_kept_edges(analysis.graphs.used) else verdicts.LEAST_DEPENDENCE,
            "interaction": verdicts.LEAST_INTERACTION,
            "spread": analysis.scale.spread,
            "rounding": analysis.scale.rounding,
        },
        "columns": predictor.names,
        "ring": analysis.ring,
        "pairs": {"columns": list(shown.columns), "data": shown.to_numpy(dtype=object)},
        "sections": sections,
    }
    return Report(content, analysis.pairs)
