"""What the commands do with a model."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import relate
from relate.cli import table_file
from relate.cli.console import printable, say
from relate.cli.dataset import Dataset
from relate.cli.options import Reading, Training
from relate.cli.plugins import parse_plugin
from relate.data.writing import as_csv
from relate.errors import RelateError
from relate.results.graph import Graph
from relate.runtime import ranks
from relate.runtime.files import write_atomically
from relate.runtime.interrupts import unfinished


def fit_model(dataset: Dataset, training: Training, seed: int, quiet: bool) -> Any:
    structure, task = parse_plugin("structure", training.structure), parse_plugin("task", training.task)
    fitting = dataset.y.index if dataset.aside is None else dataset.y.index[~dataset.aside]
    if fitting.empty:
        raise RelateError("No row is left for fitting; mark some as train, or set fewer aside.")
    if not quiet and ranks.writes():
        aside = len(dataset.y) - len(fitting)
        say(f"Fitting on {len(fitting):,} rows" + (f", with {aside:,} set aside." if aside else "."))
    model = relate.fit(
        pd.concat([dataset.X, dataset.y], axis=1).loc[fitting],
        dataset.y.name,
        problem=dataset.problem,
        groups=None if dataset.groups is None else dataset.groups[fitting],
        interventions=None if dataset.interventions is None else dataset.interventions[fitting],
        time=dataset.time,
        structure=structure,
        task=task,
        max_steps=training.max_steps,
        stability=training.stability,
        n_jobs=training.jobs,
        checkpoint=training.checkpoint,
        device=training.device,
        random_state=seed,
        progress=False if quiet else "auto",
        **dataset.column_settings,
    )
    if not ranks.writes():  # under torchrun, the first rank does the rest
        sys.exit(0)
    return model


def exit_if_unfinished(model: Any) -> None:
    """The output is written, but a script must not go on as if Ctrl-C had not been pressed."""
    if unfinished(model.notices_):
        sys.exit(130)


def write_report(
    model: Any,
    dataset: Dataset,
    output: Path,
    *,
    title: str,
    rows: list[int],
    notices: list[str],
    seed: int,
    quiet: bool,
    compare: Sequence[Any] = (),
) -> None:
    X, y, train = dataset.X, dataset.y, None
    if (aside := dataset.aside) is not None:
        X, y, train = X[aside], y[aside], None if aside.all() else (X[~aside], y[~aside])
    if compare and dataset.interventions is not None:
        notices = [*notices, "The graphs of --compare take no account of the interventions."]
    if not quiet:
        say("Explaining the model.")
    report = relate.report(
        model,
        X,
        y,
        held_out=aside is not None,
        train=train,
        rows=rows or None,
        compare=compare,
        title=title,
        notices=notices,
        random_state=seed,
        progress=False if quiet else "auto",
    )
    report.save(output)
    for line in [*report.findings, f"Wrote {output}"]:
        print(printable(line))


def write_predictions(model: Any, data: Path, reading: Reading, keep: list[str], output: Path | None) -> None:
    copied = [name for name in keep if not {name, *name.split(",")} & set(model.encoding_.kinds)]
    table = table_file.read(data, reading, [*table_file.category_names(model), *copied], model)
    kept = table_file.find_several(table, keep, "keep")
    results = {f"predicted_{model.target_name_}": model.predict(table)}
    if model.encoding_.schema.classifies:
        probabilities = model.predict_proba(table).round(6)
        results |= {f"probability_{label}": probabilities[:, k] for k, label in enumerate(model.classes_)}
    combined = pd.concat([table[kept], pd.DataFrame(results, index=table.index)], axis=1)
    _deliver(as_csv(combined.reset_index(allow_duplicates=True)).encode(), output)


def write_graph(graph: Graph, label: str | None, output: Path | None) -> None:
    chosen = {str(known): known for known in graph.labels}.get(label or "", label)
    form = output.suffix.lower()[1:] if output else "csv"
    content = io.BytesIO()
    if form == "csv":
        parts = [graph.edges(chosen), *([] if graph.target is None else [graph.target_edges(chosen)])]
        content.write(as_csv(pd.concat(parts, ignore_index=True)).encode())
    elif form == "graphml":
        import networkx as nx

        from relate.drawing.lettering import legible

        nx.write_graphml(nx.relabel_nodes(graph.to_networkx(chosen), legible), content)
    else:
        import matplotlib

        matplotlib.use("Agg")
        figure: Any = graph.plot(label=chosen).figure
        figure.savefig(content, format=form, dpi=150, bbox_inches="tight")
    _deliver(content.getvalue(), output)


def _deliver(content: bytes, output: Path | None) -> None:
    if output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        write_atomically(output, content)
        print(printable(f"Wrote {output}"))
