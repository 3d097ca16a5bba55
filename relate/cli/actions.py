"""What the commands do with a model."""

import io
import sys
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

#: As shells report Ctrl-C: 128 and the number of SIGINT.
_INTERRUPTED_STATUS = 130
#: A model computes in single precision, so further decimals would be noise.
_PROBABILITY_DECIMALS = 6
#: Sharp on a screen and in a document. More makes the file larger.
_PICTURE_DPI = 150


def fit_model(dataset: Dataset, training: Training, seed: int, quiet: bool) -> Any:
    fitting = dataset.y.index if dataset.aside is None else dataset.y.index[~dataset.aside]
    settings = _settings(dataset, fitting, training, seed, quiet)
    settings["task"] = parse_plugin("task", training.task)
    if fitting.empty:
        raise RelateError("No row is left for fitting; mark some as train, or set fewer aside.")
    if not quiet and ranks.writes():
        message = f"Fitting on {len(fitting):,} rows"
        if aside := len(dataset.y) - len(fitting):
            message += f", with {aside:,} set aside"
        say(f"{message}.")
    table = pd.concat([dataset.X, dataset.y], axis=1).loc[fitting]
    weights = None if dataset.weights is None else dataset.weights[fitting]
    model = relate.fit(table, dataset.y.name, problem=dataset.problem, sample_weight=weights, **settings)
    if not ranks.writes():  # under torchrun, the first rank does the rest
        sys.exit(0)
    return model


def unfitted_model(dataset: Dataset, training: Training, seed: int, quiet: bool) -> Any:
    """The estimator that `fit_model` would fit, for the report to fit on each fold."""
    settings = _settings(dataset, dataset.X.index, training, seed, quiet)
    del settings["groups"], settings["interventions"]
    estimator = relate.RelateClassifier if dataset.problem == "classification" else relate.RelateRegressor
    return estimator(task=parse_plugin("task", training.task), **settings)


def exit_if_unfinished(notices: list[str]) -> None:
    """The output is written, but a script must not go on as if Ctrl-C had not been pressed."""
    if unfinished(notices):
        sys.exit(_INTERRUPTED_STATUS)


def learn_graph(dataset: Dataset, training: Training, seed: int, quiet: bool) -> Graph:
    if training.task != Training().task or training.problem:
        raise RelateError(
            "--task and --problem are for a predictor; name the column to predict with --target."
        )
    graph = relate.learn_graph(dataset.X, **_settings(dataset, dataset.X.index, training, seed, quiet))
    if not ranks.writes():
        sys.exit(0)
    return graph


def _settings(dataset: Dataset, rows: pd.Index, training: Training, seed: int, quiet: bool) -> dict[str, Any]:
    return {
        "groups": None if dataset.groups is None else dataset.groups[rows],
        "interventions": None if dataset.interventions is None else dataset.interventions[rows],
        "time": dataset.time,
        "structure": parse_plugin("structure", training.structure),
        "max_steps": training.max_steps,
        "stability": training.stability,
        "n_jobs": training.jobs,
        "checkpoint": training.checkpoint,
        "device": training.device,
        "random_state": seed,
        "progress": False if quiet else "auto",
        **dataset.column_settings,
    }


def write_predictions(model: Any, data: Path, reading: Reading, keep: list[str], output: Path | None) -> None:
    # A kept column is copied as it is written, unless the model has to read it too.
    copied = [name for name in keep if not {name, *name.split(",")} & set(model.encoding_.kinds)]
    table = table_file.read(data, reading, [*table_file.category_names(model), *copied], model)
    kept = table_file.find_several(table, keep, "keep")
    results = {f"predicted_{model.target_name_}": model.predict(table)}
    if model.encoding_.schema.classifies:
        probabilities = model.predict_proba(table).round(_PROBABILITY_DECIMALS)
        results |= {f"probability_{label}": probabilities[:, k] for k, label in enumerate(model.classes_)}
    combined = pd.concat([table[kept], pd.DataFrame(results, index=table.index)], axis=1)
    _deliver(as_csv(combined.reset_index(allow_duplicates=True)).encode(), output)


def write_graph(graph: Graph, label: str | None, output: Path | None) -> None:
    labels_by_text = {str(known): known for known in graph.labels}
    chosen = labels_by_text.get(label or "", label)
    form = output.suffix.lower()[1:] if output else "csv"
    content = io.BytesIO()
    if form == "csv":
        parts = [graph.edges(chosen)]
        if graph.target is not None:
            parts.append(graph.target_edges(chosen))
        content.write(as_csv(pd.concat(parts, ignore_index=True)).encode())
    elif form == "graphml":
        import networkx as nx

        from relate.drawing.lettering import legible

        nx.write_graphml(nx.relabel_nodes(graph.to_networkx(chosen), legible), content)
    else:
        import matplotlib

        matplotlib.use("Agg")
        figure: Any = graph.plot(label=chosen).figure
        figure.savefig(content, format=form, dpi=_PICTURE_DPI, bbox_inches="tight")
    _deliver(content.getvalue(), output)


def _deliver(content: bytes, output: Path | None) -> None:
    if output is None:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    else:
        write_atomically(output, content)
        print(printable(f"Wrote {output}"))
