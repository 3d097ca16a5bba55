"""From a table to the report that was asked for: on a new model, a saved one or none, whole or by cohort."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import relate
from relate.cli import actions
from relate.cli.console import collecting, printable, say
from relate.cli.dataset import Dataset
from relate.cli.options import Training
from relate.errors import RelateError
from relate.reporting.analysis.measuring import verdict_methods
from relate.runtime.nesting import larger_work


@dataclass(frozen=True)
class Request:
    training: Training
    seed: int
    quiet: bool
    saved: Any = None
    rows: list[int] = field(default_factory=list)
    compare: list[Any] = field(default_factory=list)


def write_report(dataset: Dataset, request: Request, output: Path, title: str, notices: list[str]) -> None:
    new: list[str] = []
    if dataset.by is None:
        result: Any = _report(dataset, request, notices, new, title=title)
    else:
        result = _contrast(dataset, request, notices, f"{title}, by {dataset.by.name}")
    result.save(output)
    for line in [
        *(result.findings or ["Nothing differs beyond its error."] * (dataset.by is not None)),
        f"Wrote {output}",
    ]:
        print(printable(line))
    actions.exit_if_unfinished(new)


def _contrast(dataset: Dataset, request: Request, notices: list[str], title: str) -> Any:
    if request.rows or request.compare:
        raise RelateError("--by compares columns and pairs alone; leave out --rows and --compare.")
    assert dataset.by is not None
    with collecting(notices):
        cohorts = dataset.cohorts()
    has_model, reports = request.saved is not None or dataset.y is not None, {}
    for number, (value, cohort) in enumerate(cohorts.items(), 1):
        name, folder = f"{dataset.by.name} {value}", request.training.checkpoint
        if not request.quiet:
            say(f"{name}:")
        training = replace(request.training, checkpoint=folder and folder / f"cohort-{number}")
        options: dict[str, Any] = {"methods": verdict_methods()} if has_model else {}
        try:
            with larger_work():
                reports[name] = _report(cohort, replace(request, training=training), notices, [], **options)
        except RelateError as error:
            raise RelateError(f"For {name}: {error}") from error
    return relate.contrast(reports, title=title)


def _report(dataset: Dataset, request: Request, notices: list[str], new: list[str], **options: Any) -> Any:
    """``new`` gets the notices of whatever is fitted here."""
    model, notices, work = request.saved, [*notices], (request.training, request.seed, request.quiet)
    with collecting(notices):
        splits = dataset.aside is not None or (model is None and dataset.y is not None)
        dataset = dataset.set_aside(request.seed, request.rows) if splits else dataset.as_given(request.rows)
    X, y, train = dataset.X, dataset.y, None
    if model is None and y is None:
        if request.rows:
            raise RelateError("--rows explains predictions; name the column to predict with --target.")
        with collecting(new):
            options["graph"] = actions.learn_graph(dataset, *work)
        X, notices = X[list(options["graph"].names)], notices + new
    elif model is None:
        model = actions.fit_model(dataset, *work)
        new += model.notices_
    elif dataset.by is not None:  # the model's own graph would be the same for every cohort
        with collecting(notices):
            taken = relate.Predictor(model, X).frame(X)
            options["graph"] = actions.learn_graph(replace(dataset, X=taken, column_settings={}), *work)
    if (aside := dataset.aside) is not None:
        X, y, train = X[aside], y[aside], None if aside.all() else (X[~aside], y[~aside])
    if request.compare and dataset.interventions is not None:
        notices.append("The graphs of --compare take no account of the interventions.")
    if not request.quiet and model is not None:
        say("Explaining the model.")
    return relate.report(
        model,
        X,
        y,
        held_out=aside is not None,
        train=train,
        rows=request.rows or None,
        compare=request.compare,
        notices=notices,
        random_state=request.seed,
        progress=False if request.quiet else "auto",
        **options,
    )
