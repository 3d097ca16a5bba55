"""Reading a file of any length in blocks, each typed as `read_table` would type the whole.

The file is read once, into a spool on disk. Its columns are surveyed there, and then its blocks are typed.
"""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from relate.data.reading import delimited, reader, surveys
from relate.data.reading.arff import read_arff
from relate.data.reading.column_types import Conventions, blank_codes, type_columns, with_own_spelling
from relate.data.reading.header import Record
from relate.data.reading.layout import cells_as_written, find_table
from relate.data.reading.parquet import parquet_batches
from relate.data.reading.source import check_size, decode, decoding, open_bytes, open_text
from relate.data.reading.spool import Spool
from relate.data.reading.totals import find_totals, is_named_like_total
from relate.errors import RelateError, warn

#: Totals are found by adding up whole columns, so only in a table of up to so many cells.
MOST_CELLS_FOR_TOTALS = 2**20
#: Enough to get past the comments at the top of an ARFF file.
_TELLING_BYTES = 1 << 16


class Block(NamedTuple):
    #: The selected columns with their types. Rows are counted from 1.
    table: pd.DataFrame
    #: Every column as the file has it.
    cells: dict[str, pa.ChunkedArray]


class TableStream(contextlib.ExitStack):
    """A table on disk. Call `open`, then `select`, and then `blocks` or `take` any number of times.

    ``folder`` gets the temporary files, which last until the stream is closed. The options are those of
    `read_table`; ``max_megabytes`` limits only a workbook, ARFF or a pipe, which is read whole.
    """

    def __init__(self, path: Path, folder: Path, **options: Any) -> None:
        super().__init__()
        self._path, self._folder, self._options = path, folder, options
        self._notes: list[str] = []
        self._said: set[str] = set()

    def open(self, verbatim: Callable[[list[str]], Collection[str]], report: Callable[[int], Any]) -> None:
        """Go through the file, and find its ``names``. ``report`` is told of each few rows read."""
        options = self._options
        header_rows, skip = reader.check_options(
            *map(options.get, ("decimal", "dates", "header_row", "skip_rows"))
        )
        self._spool, self._spelt = self._new_spool(), self._new_spool()
        self._totals: list[int] = []
        with (
            open_bytes(self._path, options["max_megabytes"]) as file,
            decoding(self._path, options["encoding"]),
        ):
            form = reader.form_of(file.read(_TELLING_BYTES), self._path)
            file.seek(0)
            if form in reader.TYPED_FORMS:
                self._open_batches(
                    self._arff_batches(file) if form == "arff" else parquet_batches(file, self._path), report
                )
                self._verbatim = set(verbatim(self.names))
                delimiter = None
            else:
                delimiter = self._open_records(file, form, header_rows, skip, verbatim, report)
        self._conventions = Conventions.of_file(
            options["decimal"], options["dates"], options["missing"], delimiter, has_types=form != "text"
        )
        self._may_have_totals = form not in reader.TYPED_FORMS and 0 not in skip
        self._say_notes()

    def select(self, names: Iterable[str], as_written: Collection[str]) -> None:
        """Settle the types of the columns that the blocks will have, and the number of ``rows``."""
        as_written = {*as_written, *self._verbatim}
        if self._may_have_totals:
            self._find_totals(as_written)
        self.rows = len(self._data_rows) - len(self._totals)
        texts = [name for name in self.names if _is_text(next(self._column(name)))]
        found = {
            name: surveys.Survey.of(name, functools.partial(self._texts, name), self._conventions)
            for name in texts
            if name not in as_written
        }
        conventions = self._conventions.with_marks(survey.needs for survey in found.values())
        self._typers: dict[str, surveys.Typer] = {}
        for name in names:
            if name in found:
                self._typers[name] = found[name].typer(conventions, self._notes)
            elif name in texts:
                self._typers[name] = surveys.as_written
            else:
                self._typers[name] = surveys.stored_typer(
                    functools.partial(self._column, name), conventions.codes
                )
        self._say_notes()

    def blocks(self) -> Iterator[Block]:
        first = 1
        for cells, spelt in self._raw_blocks():
            yield self._block(cells, spelt, pd.RangeIndex(first, first + len(cells), name="row"))
            first += len(cells)

    def take(self, positions: np.ndarray) -> pd.DataFrame:
        """The rows at these positions, in the file's order."""
        positions, taken, first = np.sort(positions), [], 0
        for cells, spelt in self._raw_blocks():
            inside = positions[(first <= positions) & (positions < first + len(cells))] - first
            taken.append((cells.take(inside), spelt.take(inside)))
            first += len(cells)
        cells, spelt = (pa.concat_tables(parts) for parts in zip(*taken, strict=True))
        return self._block(cells, spelt, pd.Index(positions + 1, name="row")).table

    def _new_spool(self) -> Spool:
        return Spool(self.enter_context(tempfile.TemporaryFile(dir=self._folder)))

    def _arff_batches(self, file: Any) -> list[pa.RecordBatch]:
        path, limit = self._path, self._options["max_megabytes"]
        content = file.read(int(limit * 1e6) + 1)
        check_size(len(content), path, limit)
        frame = read_arff(decode(content, path, self._options["encoding"]), path, limit)
        return pa.Table.from_pandas(frame, preserve_index=False).to_batches(4096)

    def _open_batches(self, batches: Iterable[pa.RecordBatch], report: Callable[[int], Any]) -> None:
        rows = 0
        for batch in batches:
            self._spool.append(batch)
            rows += len(batch)
            report(len(batch))
        if not rows:
            raise RelateError(f"{self._path} has no rows of data.")
        self._data_rows = range(rows)
        self._name_columns(range(len(self._spool.names)))

    def _open_records(
        self,
        file: Any,
        form: str,
        header_rows: set[int],
        skip: set[int],
        verbatim: Callable[[list[str]], Collection[str]],
        report: Callable[[int], Any],
    ) -> str | None:
        """Spool a file of text, or a workbook. Returns the delimiter."""
        path, options, delimiter = self._path, self._options, None
        if form == "workbook":
            from relate.data.reading import workbook

            arguments = file.read(), path, options["sheet"], options["decimal"], options["max_megabytes"]
            records, untouched = (workbook.read_records(*arguments, notes) for notes in (self._notes, []))
        else:
            text = self.enter_context(open_text(file, path, options["encoding"]))
            records, delimiter = delimited.read_records(text, path, options["delimiter"])
            untouched = delimited.untouched_records(text, delimiter)
        self._data_rows = find_table(
            _counted(records, report), path, header_rows, skip, self._notes, form == "workbook", self._spool
        )
        *header, _ = self._spool.names
        self._name_columns(j for j, name in enumerate(header) if name or self._holds_anything(j))
        self._verbatim = set(verbatim(self.names)) & set(self.names)
        if self._verbatim:
            self._spool_spellings(untouched)
        return delimiter

    def _name_columns(self, used: Iterable[int]) -> None:
        used = list(used)
        self.names = reader.unique_names([self._spool.names[j] for j in used], self._notes)
        self._positions = dict(zip(self.names, used, strict=True))

    def _holds_anything(self, position: int) -> bool:
        return any(
            pc.any(pc.not_equal(cells, "")).as_py() for cells in self._data(self._spool.column(position))
        )

    def _spool_spellings(self, untouched: Iterator[Record]) -> None:
        """Keep the verbatim columns with their spaces, in blocks of the same rows as the spool's."""
        positions = {name: self._positions[name] for name in self._verbatim}
        for lines in self._spool.column(-1):
            written = cells_as_written(untouched, lines.to_pylist(), positions)
            self._spelt.append(pa.record_batch(written), is_block=True)

    def _find_totals(self, as_written: Collection[str]) -> None:
        if len(self._data_rows) * len(self.names) <= MOST_CELLS_FOR_TOTALS:
            cells = pa.concat_tables(self._data(self._spool))
            codes = self._conventions.codes
            texts = {name: blank_codes(cells[j], codes) for name, j in self._positions.items()}
            typed = type_columns(texts, [], self._conventions, as_written)
            totals = find_totals(texts, typed, cells.columns[-1].to_pylist(), self._notes)
            self._totals = [self._data_rows[row] for row in totals]
            return
        for cells in self._data(self._spool):
            last = cells[-1:]
        if any(is_named_like_total(column)[0].as_py() for column in last.columns[:-1]):
            self._notes.append(
                f"Line {last.columns[-1][0]} is named like a total, but so long a table is not searched for "
                "totals, so it is kept; the option skip_rows leaves it out."
            )

    def _data(self, blocks: Iterable[Any]) -> Iterator[Any]:
        """Blocks of the spool without the rows that are no data. An empty one is left out."""
        first, data = 0, self._data_rows
        for block in blocks:
            rows = np.arange(first, first + len(block))
            is_data = (data.start <= rows) & (rows < data.stop) & ~np.isin(rows, self._totals)
            first += len(block)
            if is_data.any():
                yield block if is_data.all() else block.filter(is_data)

    def _raw_blocks(self) -> Iterator[tuple[pa.Table, pa.Table]]:
        """Each block, and its verbatim columns; those are its own, unless the file's were trimmed."""
        if not self._spelt.names:
            return ((cells, cells) for cells in self._data(self._spool))
        return zip(self._data(self._spool), self._data(self._spelt), strict=True)

    def _column(self, name: str) -> Iterator[pa.ChunkedArray]:
        return self._data(self._spool.column(self._positions[name]))

    def _texts(self, name: str) -> Iterator[pa.ChunkedArray]:
        return map(self._as_texts, self._column(name))

    def _as_texts(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return blank_codes(reader.trimmed(cells), self._conventions.codes)

    def _block(self, cells: pa.Table, spelt: pa.Table, index: pd.Index) -> Block:
        raw = {name: cells[position] for name, position in self._positions.items()}
        typed = {}
        for name, typer in self._typers.items():
            if not _is_text(raw[name]):
                typed[name] = typer(raw[name])
                continue
            typed[name] = typer(self._as_texts(raw[name]))
            if name in self._verbatim:
                written = spelt[name] if self._spelt.names else raw[name].fill_null("")
                typed[name] = with_own_spelling(typed[name], written.to_pylist()).astype(typed[name].dtype)
        self._say_notes()
        return Block(pd.DataFrame(typed, copy=False).set_axis(index), raw)

    def _say_notes(self) -> None:
        for note in dict.fromkeys(self._notes):
            if note not in self._said:
                warn(note)
        self._said.update(self._notes)
        self._notes.clear()


def _is_text(cells: pa.ChunkedArray) -> bool:
    return cells.type in (pa.string(), pa.large_string())


def _counted(records: Iterable[Record], report: Callable[[int], Any]) -> Iterator[Record]:
    rest = iter(records)
    while some := list(islice(rest, 256)):
        yield from some
        report(len(some))
