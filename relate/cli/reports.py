"""From a table to the report that was asked for: on a new model, a saved one or none, whole or by cohort."""

import re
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
    cv: int | None = None


def parse_rows(text: str) -> list[int]:
    if not re.fullmatch(r"[\d,\s]*", text):
        raise RelateError(f"--rows takes row numbers with commas between them, as in 3,17, not {text!r}.")
    return list(dict.fromkeys(map(int, re.findall(r"\d+", text))))


def write_report(dataset: Dataset, request: Request, output: Path, title: str, notices: list[str]) -> None:
    result: Any
    fit_notices: list[str] = []
    if dataset.by is None:
        result, fit_notices = _report(dataset, request, notices, title=title)
        findings = result.findings
    else:
        result = _contrast(dataset, request, notices, f"{title}, by {dataset.by.name}")
        findings = result.findings or ["Nothing differs beyond its error."]

    result.save(output)
    for line in [*findings, f"Wrote {output}"]:
        print(printable(line))
    actions.exit_if_unfinished(fit_notices)


def _contrast(dataset: Dataset, request: Request, notices: list[str], title: str) -> Any:
    if request.rows or request.compare:
        raise RelateError("--by compares columns and pairs alone; leave out --rows and --compare.")
    assert dataset.by is not None
    with collecting(notices):
        cohorts = dataset.cohorts()
    options: dict[str, Any] = {}
    if request.saved is not None or dataset.y is not None:  # only the verdicts' figures are compared
        options["methods"] = verdict_methods()

    reports = {}
    for number, (value, cohort) in enumerate(cohorts.items(), 1):
        name = f"{dataset.by.name} {value}"
        if not request.quiet:
            say(f"{name}:")
        try:
            with larger_work():
                reports[name], _ = _report(cohort, _for_cohort(request, number), notices, **options)
        except RelateError as error:
            raise RelateError(f"For {name}: {error}") from error
    return relate.contrast(reports, title=title)


def _for_cohort(request: Request, number: int) -> Request:
    """Each cohort's fit saves its progress in a folder of its own."""
    folder = request.training.checkpoint
    if folder is None:
        return request
    return replace(request, training=replace(request.training, checkpoint=folder / f"cohort-{number}"))


def _report(dataset: Dataset, request: Request, notices: list[str], **options: Any) -> tuple[Any, list[str]]:
    """The report, and the notices of the model or graph that was fitted for it."""
    notices = list(notices)
    fits_model = request.saved is None and dataset.y is not None and not request.cv
    with collecting(notices):
        if fits_model or dataset.aside is not None:
            dataset = dataset.set_aside(request.seed, request.rows)
        else:
            dataset.check_rows(request.rows)

    model, columns = request.saved, list(dataset.X.columns)
    fit_notices: list[str] = []
    if fits_model:
        model = actions.fit_model(dataset, request.training, request.seed, request.quiet)
        fit_notices += model.notices_
    elif model is None and request.cv:
        model = actions.unfitted_model(dataset, request.training, request.seed, request.quiet)
    elif model is None:
        if request.rows:
            raise RelateError("--rows explains predictions; name the column to predict with --target.")
        options["graph"] = _learn_graph(dataset, request, fit_notices)
        columns = list(options["graph"].names)
        notices += fit_notices
    elif (
        dataset.by is not None and not request.cv
    ):  # the model's own graph would be the same for every cohort
        with collecting(notices):
            taken = relate.Predictor(model, dataset.X).frame(dataset.X)
        options["graph"] = _learn_graph(replace(dataset, X=taken, column_settings={}), request, notices)

    if request.compare and dataset.interventions is not None:
        notices.append("The graphs of --compare take no account of the interventions.")
    if not request.quiet and model is not None:
        say(f"Fitting and explaining {request.cv} models." if request.cv else "Explaining the model.")
    if dataset.class_names and not request.cv:
        model, dataset = _in_the_files_words(model, dataset)
    scored, train = _scored_and_training_rows(dataset, columns)
    report = relate.report(
        model,
        scored.for_report(columns),
        scored.y,
        held_out=dataset.aside is not None,
        train=train,
        cv=request.cv,
        rows=request.rows or None,
        compare=request.compare,
        notices=notices,
        random_state=request.seed,
        progress=False if request.quiet else "auto",
        **options,
    )
    return report, fit_notices


def _in_the_files_words(model: Any, dataset: Dataset) -> tuple[Any, Dataset]:
    """A model whose classes are numbers, and its target, with the words that the file has for them."""
    predictor = relate.Predictor(model, dataset.X)
    if predictor.network is not None:  # a relate model scores its own graphs, on the classes that it knows
        return model, dataset
    in_words = dataset.y.map(dict(enumerate(dataset.class_names)))
    return predictor._with_class_names(dataset.class_names), replace(dataset, y=in_words)


def _learn_graph(dataset: Dataset, request: Request, notices: list[str]) -> Any:
    """Its warnings are added to ``notices``."""
    with collecting(notices):
        return actions.learn_graph(dataset, request.training, request.seed, request.quiet)


def _scored_and_training_rows(dataset: Dataset, columns: list[str]) -> tuple[Dataset, tuple[Any, Any] | None]:
    aside = dataset.aside
    if aside is None or aside.all():
        return dataset, None
    training = dataset.subset(~aside)
    return dataset.subset(aside), (training.for_report(columns), training.y)
