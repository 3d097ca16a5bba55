"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from relate.data.limits import MOST_MEGABYTES


class Problem(StrEnum):
    classification = "classification"
    regression = "regression"


def _text(metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, show_default=False)


@dataclass(frozen=True)
class Reading:
    delimiter: Annotated[str | None, _text("CHAR", "What parts the cells: a character, tab or space.")] = None
    decimal: Annotated[str | None, _text("MARK", "The decimal mark: '.' or ','.")] = None
    encoding: Annotated[str | None, _text("NAME", "The text's encoding, such as cp1251.")] = None
    header_row: Annotated[
        str | None, _text("LINES", "The line of the names, or 1,2 to join two; 0 for none.")
    ] = None
    skip_rows: Annotated[
        str | None, _text("LINES", "Lines to leave out, as in 2,3; 0 keeps even totals.")
    ] = None
    missing: Annotated[
        list[str] | None, _text("CODE", "A code for a gap, such as -200; repeat it for more.")
    ] = None
    sheet: Annotated[str | None, _text("NAME", "The workbook's sheet.")] = None
    dates: Annotated[str | None, _text("ORDER", "For 01/02/24: day-first, month-first or year-first.")] = None
    max_megabytes: Annotated[float, Option(metavar="MB", help="Refuse a larger file.")] = MOST_MEGABYTES


@dataclass(frozen=True)
class Columns:
    drop: Annotated[list[str] | None, _text("COL", "Columns to leave out; repeat it or use commas.")] = None
    categorical: Annotated[list[str] | None, _text("COL", "Columns to treat as categories.")] = None
    numeric: Annotated[list[str] | None, _text("COL", "Columns to treat as numbers.")] = None


@dataclass(frozen=True)
class Splitting:
    split: Annotated[
        str | None,
        _text("COL", "A column that marks rows train, dev, val or test. Test rows are not fitted on."),
    ] = None
    group: Annotated[str | None, _text("COL", "A column whose groups, such as patients, stay together.")] = (
        None
    )
    time: Annotated[
        str | None, _text("COL", "A column of dates or numbers that puts the rows in order, as a series.")
    ] = None
    interventions: Annotated[
        str | None,
        _text("COL", "A column that names, in each row, the columns that an experiment set, if any."),
    ] = None
    weight: Annotated[str | None, _text("COL", "A column that says how much each row counts.")] = None


@dataclass(frozen=True)
class Training:
    problem: Annotated[Problem | None, Option(help="Guessed from the target if not given.")] = None
    structure: Annotated[
        str, Option(metavar="PLUGIN", help="How the graph is learnt, as in NAME:setting=2,other=true.")
    ] = "dgap"
    task: Annotated[str, Option(metavar="PLUGIN", help="The predictor, with settings in the same form.")] = (
        "gat"
    )
    max_steps: Annotated[int | None, Option(min=1, metavar="N", help="Stop training after N steps.")] = None
    stability: Annotated[
        int,
        Option(min=0, metavar="N", help="Refit on N half-samples, to see how often each edge comes back."),
    ] = 0
    jobs: Annotated[int | None, _text("N", "Processes for those refits; -1 for one on each core.")] = None
    checkpoint: Annotated[Path | None, _text("DIR", "Save progress in this folder, and resume from it.")] = (
        None
    )
    device: Annotated[str, Option(metavar="NAME", help="Where to train: auto, cpu or cuda.")] = "auto"


Seed = Annotated[int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress. Notes and errors still appear.")]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each dataclass parameter as options, and hand the command the dataclass."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    flat = []
    for parameter in own:
        parts = [parameter]
        if parameter.name in groups:
            parts = list(inspect.signature(parameter.annotation).parameters.values())
        flat += [part.replace(kind=inspect.Parameter.KEYWORD_ONLY) for part in parts]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in flat}
    return run
