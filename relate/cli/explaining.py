"""relate explain: from a model's file and a table's to a file of contributions, a block at a time."""

import contextlib
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from relate.cli import table_file
from relate.cli.console import printable
from relate.cli.model_file import SavedModel
from relate.cli.options import Reading
from relate.data.frames import find_columns, similar_column
from relate.data.reading.streaming import Block, TableStream
from relate.data.writing import table_writer
from relate.errors import RelateWarning, warn
from relate.explaining.libraries import take_apart
from relate.explaining.predictor import Predictor
from relate.explaining.row_explainer import RowExplainer
from relate.stats.sampling import draw_rows

#: Without --background, so many rows of the table are drawn as one. It is the most that trees use.
SAMPLE_ROWS = 1000


def write_explanations(
    saved: SavedModel,
    data: Path,
    output: Path,
    *,
    background: Path | None,
    top: int | None,
    label: str | None,
    keep: list[str],
    reading: Reading,
    seed: int,
    quiet: bool,
) -> None:
    columns = _ModelColumns(saved, keep, reading)
    stream = TableStream(data, output.resolve().parent, **table_file.reader_options(reading))
    with table_writer(output) as write, stream:
        with _progress("Reading", None, quiet) as bar:
            stream.open(columns.verbatim, bar.update)
        kept = table_file.find_several(pd.DataFrame(columns=stream.names), keep, "keep")
        stream.select(columns.taken(stream.names), columns.as_written(stream.names))

        sample = stream.take(draw_rows(stream.rows, SAMPLE_ROWS, seed))
        typical, conform = columns.conformer(sample)
        if background is None:
            warn(
                f"The background is {len(sample):,} of the table's {stream.rows:,} rows, drawn at random; "
                "--background sets others."
            )
        else:
            typical = columns.read(background)
        chosen = None if label is None else _class_named(label, Predictor(saved.model, typical))
        explainer = RowExplainer(saved.model, typical, output=chosen, random_state=seed)

        without_reason = 0
        with _progress("Explaining", stream.rows, quiet) as bar:
            for block in stream.blocks():
                results, positions = _results(explainer, conform(block.table), top, bar.update)
                write(_with_kept(results, block, positions, kept))
                without_reason += len(block.table) - len(np.unique(positions))
    for note in explainer.notes:
        warn(note)
    if without_reason:
        warn(f"No column raises the output of {without_reason:,} rows, so they have no reason and no line.")
    print(printable(f"Wrote {output}: {stream.rows:,} rows, with contributions to {explainer.output}."))


def _class_named(label: str, model: Predictor) -> Any:
    """The class or output that is written so. An unknown one is left for the model to refuse."""
    return {str(known): known for known in model._output_labels}.get(label, label)


class _ModelColumns:
    """Which of a file's columns a saved model takes, and how they are brought into its form."""

    def __init__(self, saved: SavedModel, keep: list[str], reading: Reading) -> None:
        self._saved, self._keep, self._reading = saved, keep, reading
        self._ours = saved.model if saved.is_ours else None

    def taken(self, header: list[str]) -> list[str]:
        """By name; or, if the model has no names, all the columns but those that are only kept."""
        facts = take_apart(self._saved.model, header)[0][0].facts
        if facts.names is None:
            return (
                header if facts.count == len(header) else [n for n in header if n not in self._kept(header)]
            )
        if self._ours is not None:
            return find_columns(pd.DataFrame(columns=header), list(self._ours.encoding_.schema.names))
        return [name for name in header if name in facts.names] or header

    def _kept(self, header: list[str]) -> list[str]:
        """Those of the kept columns that this file has, as a background need not."""
        empty = pd.DataFrame(columns=header)
        names = [part for text in self._keep for part in (text, *text.split(","))]
        return [similar_column(empty, name) or name for name in names]

    def verbatim(self, header: list[str]) -> list[str]:
        return self._saved.verbatim(self.taken(header))

    def as_written(self, header: list[str]) -> list[str]:
        """A relate model's categories and older dates, and the columns that are only copied."""
        taken, empty = self.taken(header), pd.DataFrame(columns=header)
        names = [name for name in self._kept(header) if name not in taken]
        if self._ours is not None:
            names += [*table_file.category_names(self._ours), *self._ours.encoding_.former_dates]
        return [similar_column(empty, name) or name for name in names]

    def read(self, path: Path) -> pd.DataFrame:
        """A whole file, as the model takes it."""
        as_written = [] if self._ours is None else table_file.category_names(self._ours)
        table = table_file.read(path, self._reading, as_written, self._ours, self.verbatim)
        return self._saved.conform(table[self.taken(list(table.columns))])

    def conformer(self, sample: pd.DataFrame) -> tuple[pd.DataFrame, Callable[[pd.DataFrame], pd.DataFrame]]:
        """A sample of the file as the model takes it, and the function that does the same for a block.

        A library's plugin tells from the cells which categories are whose, and a block may have too few to
        show it. So each goes in with the sample, less the rows that would be warned about again.
        """
        with warnings.catch_warnings(action="ignore", category=RelateWarning):
            typical = self._conform(sample)
        anchor = sample[(typical.isna() == sample.isna()).all(axis=1)]
        said: set[tuple[Any, ...]] = set()

        def conform(block: pd.DataFrame) -> pd.DataFrame:
            with _once_for_each_column(said, block.index):
                return self._conform(pd.concat([anchor, block])).iloc[len(anchor) :]

        return typical, conform

    def _conform(self, table: pd.DataFrame) -> pd.DataFrame:
        return self._saved.conform(table_file.with_former_dates(table, self._ours, self._reading))


@contextlib.contextmanager
def _once_for_each_column(said: set[tuple[Any, ...]], rows: pd.Index) -> Iterator[None]:
    """Pass on a warning about a column from the first block that gives it, and say which rows it counts."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for warning in caught:
        subject = (warning.filename, warning.lineno, *re.findall(r"'.*?'", str(warning.message))[:1])
        if subject not in said:
            said.add(subject)
            warn(f"In rows {rows[0]:,} to {rows[-1]:,}, the first where this arises: {warning.message}")


def _results(
    explainer: RowExplainer, rows: pd.DataFrame, top: int | None, report: Callable[[int], Any]
) -> tuple[pd.DataFrame, np.ndarray]:
    """The lines to write, and the position of each one's row."""
    service = explainer._ready()
    table = service.table(rows)
    values, chosen = service.values(table, report)
    if top is None:
        positions = np.arange(len(table))
        results = pd.DataFrame(values, columns=[f"contribution_{name}" for name in service.players])
        results.insert(0, "base_value", service.engine.base_values[chosen])
    else:
        results = service.reasons(table.reset_index(drop=True), values, top)
        positions = results.pop("row").to_numpy()
        results["value"] = pd.array([_as_text(cell) for cell in results["value"]], "string")
        results["column"] = results["column"].astype("string")
    if service.position is None:
        results.insert(0, "output", service.labels.take(chosen[positions]))
    results.insert(0, "row", rows.index.to_numpy()[positions])
    return results, positions


def _as_text(cell: Any) -> str | None:
    """Values of all types share one column. A negative number with an exponent would pass for a formula."""
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return None
    return np.format_float_positional(cell, trim="-") if isinstance(cell, float) else str(cell)


def _with_kept(results: pd.DataFrame, block: Block, positions: np.ndarray, kept: list[str]) -> pa.Table:
    """The results, with the kept columns after the row's number, as the file has them."""
    table = pa.Table.from_pandas(results, preserve_index=False).replace_schema_metadata()
    for place, name in enumerate(kept, 1):
        cells = block.cells[name].take(positions)
        while name in table.column_names:
            name = f"kept_{name}"
        table = table.add_column(place, name, cells)
    return table


def _progress(label: str, total: int | None, quiet: bool) -> tqdm:
    return tqdm(desc=label, total=total, unit=" rows", unit_scale=True, leave=False, disable=quiet or None)
