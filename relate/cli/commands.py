"""The commands and their help."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import relate
from relate.cli.console import collecting, printable
from relate.cli.options import Columns, Quiet, Reading, Seed, Splitting, Training, with_option_groups
from relate.cli.outputs import check_output
from relate.errors import RelateError

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

Data = Annotated[
    Path, Argument(metavar="DATA", help="A CSV, TSV, Parquet, xlsx or ARFF file.", readable=False)
]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file written by 'relate fit'.", readable=False)]
Page = Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where to write: .html, .json or .csv.")]
Keep = Annotated[list[str] | None, Option(metavar="COL", help="Columns, such as an id, to copy.")]
RunPickledCode = Annotated[
    bool, Option("--run-pickled-code", help="Let the model be a pickle, which runs any code that it holds.")
]
_PAGES = (".html", ".htm", ".json", ".csv")
_NOT_FITTED_AGAIN = "A saved model is not fitted again; leave out the options that shape a fit."
_TARGET = Option("--target", "-t", metavar="COL", help="The column to predict.")


@app.callback(invoke_without_command=True)
def overview(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """What drives a model, which columns act together, which are redundant, and why this row?

    Start with 'relate demo', or with 'relate report DATA --target COL' on a table of your own.
    """
    if version or not context.invoked_subcommand:
        print(f"relate {relate.__version__}" if version else context.get_help())
        raise typer.Exit


@app.command()
def demo(
    output: Page = Path("report.html"),
    max_steps: Annotated[int | None, Option(min=1, metavar="N", help="Stop training after N steps.")] = None,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Write a report on a simulated table of flats and their rents."""
    check_output(output, _PAGES)
    from relate.cli.dataset import Dataset
    from relate.cli.reports import Request, write_report

    flats = relate.testing.simulate("flats", seed=seed)
    dataset = Dataset(flats.X, flats.y, "regression")
    request = Request(Training(max_steps=max_steps), seed, quiet)
    write_report(dataset, request, output, "Monthly rent of flats (simulated data)", [])


@app.command()
@with_option_groups
def report(
    *,
    data: Data,
    target: Annotated[str | None, _TARGET] = None,
    output: Page = Path("report.html"),
    model: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Explain this model, saved by relate or by its own library; fit nothing."
        ),
    ] = None,
    run_pickled_code: RunPickledCode = False,
    by: Annotated[
        str | None, Option(metavar="COL", help="Set the cohorts or periods of this column side by side.")
    ] = None,
    rows: Annotated[
        str, Option(metavar="N,N", help="Data rows, counted from 1, to explain one by one.")
    ] = "",
    compare: Annotated[
        list[str] | None,
        Option(metavar="PLUGIN", help="Structures whose graphs to show as well, as in glasso,pc:alpha=0.01."),
    ] = None,
    cv: Annotated[
        int | None,
        Option(
            min=2, metavar="N", help="Refit on N folds, and explain every row by a model that did not see it."
        ),
    ] = None,
    offset: Annotated[
        str | None,
        Option(
            metavar="COL", help="The offset that --model was fitted with, such as the log of an exposure."
        ),
    ] = None,
    splitting: Splitting,
    columns: Columns,
    training: Training,
    reading: Reading,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Fit a model to a table and explain it in one HTML file.

    A fifth of the rows, or the test rows of --split, are set aside before anything is learnt. The
    score and the explanations come from those. A saved model's score counts as held-out only with --split.
    With --cv no row is set aside, and each is held out once, which suits a small table.
    With neither --target nor --model, the report is on how the columns are related.

    \b
    relate report heart.csv --target disease
    relate report adult.csv.gz --target income --split split --drop fnlwgt
    relate report sales.csv --target price --by year
    """
    check_output(output, _PAGES, inputs=[data, model])
    if model and (training != Training() or splitting.interventions):
        raise RelateError(_NOT_FITTED_AGAIN)
    if offset and not model:
        raise RelateError(
            "relate's own models take no offset; give the model that was fitted with it as --model."
        )
    if cv and (splitting.split or splitting.interventions or training.checkpoint or training.stability):
        raise RelateError(
            "--cv makes its own fits; leave out --split, --interventions, --checkpoint and --stability."
        )
    from relate.cli.model_file import open_model
    from relate.cli.plugins import parse_structures
    from relate.cli.reports import Request, parse_rows, write_report
    from relate.cli.roles import read_dataset

    wanted = parse_rows(rows)
    compared = parse_structures(compare or [])
    saved = open_model(model, run_pickled_code=run_pickled_code) if model else None
    if saved and saved.is_ours and columns != Columns():
        raise RelateError(_NOT_FITTED_AGAIN)
    notices: list[str] = []
    with collecting(notices):
        dataset = read_dataset(
            data,
            target,
            reading,
            columns,
            splitting,
            training.problem,
            saved,
            by=by,
            offset=offset,
            needs_target=bool(cv),
        )
    request = Request(training, seed, quiet, saved and saved.model, wanted, compared, cv)
    title = data.name if dataset.y is None else f"{dataset.y.name} in {data.name}"
    write_report(dataset, request, output, title, notices)


@app.command()
@with_option_groups
def fit(
    *,
    data: Data,
    target: Annotated[str | None, _TARGET] = None,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to write the model.")],
    splitting: Splitting,
    columns: Columns,
    training: Training,
    reading: Reading,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Learn a graph and a predictor from a table, and save them.

    \b
    relate fit heart.csv --target disease -o heart.relate
    """
    check_output(output, inputs=[data])
    from relate.cli import actions
    from relate.cli.roles import read_dataset

    dataset = read_dataset(data, target, reading, columns, splitting, training.problem, needs_target=True)
    model = actions.fit_model(dataset, training, seed, quiet)
    model.save(output)
    print(printable(f"Wrote {output}: {len(model.graph_.names)} columns, {len(model.graph_.edges())} edges."))
    actions.exit_if_unfinished(model.notices_)


@app.command()
@with_option_groups
def predict(
    *,
    model: Model,
    data: Data,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .csv to write instead of stdout.")
    ] = None,
    keep: Keep = None,
    reading: Reading,
) -> None:
    """Predict each row of a table with a saved model.

    Columns are matched by name, and extra ones are ignored. The CSV has the row's number, the
    prediction and, for a classifier, each class's probability.
    """
    check_output(output, (".csv",), inputs=[data, model])
    from relate.cli import actions

    actions.write_predictions(relate.load(model), data, reading, keep or [], output)


@app.command()
@with_option_groups
def explain(
    *,
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A model saved by relate or by its own library.", readable=False)
    ],
    data: Data,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Where to write: .csv or .parquet.")
    ],
    background: Annotated[
        Path | None, Option(metavar="FILE", help="Typical rows to compare with; by default, some of DATA.")
    ] = None,
    top: Annotated[
        int | None, Option(min=1, metavar="N", help="Write only the N columns that raise each output most.")
    ] = None,
    label: Annotated[
        str | None,
        Option(metavar="CLASS", help="The class to explain; by default the second of two, or the predicted."),
    ] = None,
    keep: Keep = None,
    run_pickled_code: RunPickledCode = False,
    reading: Reading,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Write each column's contribution to each row's prediction, for a table of any length.

    \b
    relate explain model.txt loans.csv -o contributions.parquet
    relate explain model.txt loans.csv -o reasons.csv --top 3 --keep id --background train.csv
    """
    check_output(output, (".csv", ".parquet"), inputs=[data, model, background])
    from relate.cli.explaining import write_explanations
    from relate.cli.model_file import open_model

    write_explanations(
        open_model(model, run_pickled_code=run_pickled_code),
        data,
        output,
        background=background,
        top=top,
        label=label,
        keep=keep or [],
        reading=reading,
        seed=seed,
        quiet=quiet,
    )


@app.command()
@with_option_groups
def graph(
    *,
    source: Annotated[
        Path,
        Argument(metavar="DATA|MODEL", help="A table, or a file written by 'relate fit'.", readable=False),
    ],
    target: Annotated[str | None, _TARGET] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .graphml, .png or .svg; by default, CSV on stdout.",
        ),
    ] = None,
    label: Annotated[
        str | None, Option(metavar="CLASS", help="One class, where each has its own graph.")
    ] = None,
    splitting: Splitting,
    columns: Columns,
    training: Training,
    reading: Reading,
    seed: Seed = 0,
    quiet: Quiet = False,
) -> None:
    """Learn a table's graph, or take a saved model's, and export it as a table or a picture."""
    check_output(output, (".csv", ".graphml", ".png", ".svg"), inputs=[source])
    from relate.cli import actions
    from relate.cli.roles import read_dataset
    from relate.explaining.libraries import library_of_file
    from relate.storage.container import is_container

    notices: list[str] = []
    if is_container(source):
        defaults = (Splitting(), Columns(), Training(), Reading())
        if target or (splitting, columns, training, reading) != defaults:
            raise RelateError(_NOT_FITTED_AGAIN)
        found = relate.load(source).graph_
    elif library := library_of_file(source):
        raise RelateError(
            f"{source} is a model of {library.name}, which holds no graph. Give its table instead, "
            f"or explain it with: relate report DATA --model {source}"
        )
    else:
        dataset = read_dataset(source, target, reading, columns, splitting, training.problem)
        with collecting(notices):
            if target is None:
                found = actions.learn_graph(dataset, training, seed, quiet)
            else:
                found = actions.fit_model(dataset, training, seed, quiet).graph_
    actions.write_graph(found, label, output)
    actions.exit_if_unfinished(notices)


@app.command()
@with_option_groups
def inspect(*, data: Data, columns: Columns, reading: Reading) -> None:
    """Show how a file is read: rows, columns, kinds and gaps."""
    from relate.cli.summary import summarise

    print(summarise(data, reading, columns))


@app.command()
def plugins(
    names: Annotated[
        list[str] | None,
        Argument(help="The plugins to check (by default, all) or to score (by default, those you added)."),
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Run the conformance checks; exit 1 if one fails.")
    ] = False,
    bench: Annotated[
        bool, Option("--bench", help="Score them beside the defaults, on tables whose truth is known.")
    ] = False,
) -> None:
    """List the installed plugins, and any that failed to load."""
    from relate.cli.plugins import bench_plugins, check_plugins, list_plugins

    if not (check or bench):
        if names:
            raise RelateError("Names of plugins go with --check or --bench; to list them all, give none.")
        print(list_plugins())
    if check and not check_plugins(names or []):
        raise typer.Exit(1)
    if bench:
        print(bench_plugins(names or []))
