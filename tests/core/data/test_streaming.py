"""A file that is read in blocks gives what read_table gives for the whole."""

import gzip
import warnings

import numpy as np
import pandas as pd
import pytest

from relate import RelateError, read_table
from relate.cli.options import Reading
from relate.cli.table_file import reader_options
from relate.data.reading import layout, spool, streaming, surveys

ROWS = 240


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Blocks of about 40 rows, and witnesses for a column of over 110 distinct cells."""
    monkeypatch.setattr(layout, "_CELLS_AT_ONCE", 0)
    monkeypatch.setattr(layout, "_ROWS_AT_ONCE", 39)
    monkeypatch.setattr(spool, "BLOCK_CELLS", 0)
    monkeypatch.setattr(spool, "LEAST_BLOCK_ROWS", 1)
    monkeypatch.setattr(surveys, "MOST_FIGURES", 110)


def streamed(path, _verbatim=lambda header: (), **options):
    with streaming.TableStream(path, path.parent, **reader_options(Reading()) | options) as stream:
        stream.open(_verbatim, int)
        stream.select(stream.names, ())
        blocks = [block.table for block in stream.blocks()]
        assert len(blocks) > 1 and all(block.dtypes.equals(blocks[0].dtypes) for block in blocks)
        table = pd.concat(blocks)
        pd.testing.assert_frame_equal(stream.take(np.array([stream.rows - 1, 3])), table.iloc[[3, -1]])
    return table.reset_index(drop=True)


def outcome(read, path, **options):
    with warnings.catch_warnings(record=True, action="always") as notes:
        try:
            return read(path, **options), {str(note.message) for note in notes}
        except RelateError as error:
            return None, str(error)


def assert_read_alike(path, **options):
    (found, notes), (expected, expected_notes) = (
        outcome(read, path, **options) for read in (streamed, read_table)
    )
    assert notes == expected_notes
    if expected is not None:
        pd.testing.assert_frame_equal(found, expected, check_exact=True)
    return expected


def day(n):
    return f"{n % 11 + 1:02}/{n % 12 + 1:02}/{1900 + n}"


#: How a column's cells are written, and the odd ones that change how all of them are read.
COLUMNS = {
    "a fraction": (str, ["2.5"]),
    "a gap": (str, ["NA"]),
    "a word": (str, ["unknown"]),
    "a code": (str, ["007"]),
    "a decimal comma": (lambda n: f"{n + 1},{n:03}", ["1,5"]),
    "both marks": (str, ["1,5", "2.5"]),
    "a doubt": (str, ["1,234"]),
    "a unit": (lambda n: f"${n}", ["7", "$1.5"]),
    "day first": (day, ["25/01/2000"]),
    "month first": (day, ["01/25/2000"]),
    "both orders": (day, ["25/01/2000", "01/25/2000"]),
    "no order": (day, []),
    "no date": (lambda n: f"{1900 + n}-01-01", ["2001-02-30"]),
    "booleans": (lambda n: ["true", "false"][n % 2], [""]),
    "spellings": (lambda n: ["Yes", "no"][n % 2] if n < 50 else "yes", ["NO"]),
    "many spellings": (lambda n: f"town {n % 115}", ["Town 3"]),
    "a code for a gap": (str, ["-200.0"]),
    "nothing at first": (lambda n: "" if n < 200 else "late", []),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_one_cell_anywhere_types_its_whole_column(tmp_path, name, monkeypatch):
    monkeypatch.setattr(streaming, "MOST_CELLS_FOR_TOTALS", 0)  # that search types the whole table
    usual, odd = COLUMNS[name]
    for places in ((5, 235), (170, 230)):
        cells = [usual(n) for n in range(ROWS)]
        for place, cell in zip(places, odd, strict=False):
            cells[place] = cell
        (tmp_path / "t.csv").write_text("n;cell\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells)))
        assert_read_alike(tmp_path / "t.csv", missing=["-200"])


BODY = "".join(f"{'Zürich' if n > 200 else ' Bern'};{n},5;{n + 1}.000\n" for n in range(ROWS))
TOTAL = f"Total;{sum(range(ROWS)) + ROWS // 2};{1000 * sum(range(ROWS + 1))}\n"
FILES = {
    "another column shows the mark": f"town;size;price\n{BODY}".encode(),
    "title, units, total, note": f"Flats\n\ntown;size;price\n;m²;€\n{BODY}\n{TOTAL}\nSource: us\n".encode(),
    "windows": f"town;size;price\n{BODY}".replace("\n", "\r\r\n").encode("cp1252"),
    "utf-16": f"town;size;price\n{BODY}".encode("utf-16"),
    "compressed": gzip.compress(f"town;size;price\n{BODY}".encode("utf-8-sig")),
}


@pytest.mark.parametrize("name", FILES)
def test_the_form_of_a_file_is_found_as_for_the_whole(tmp_path, name):
    (tmp_path / "t.csv").write_bytes(FILES[name])
    table = assert_read_alike(tmp_path / "t.csv", _verbatim=lambda header: ["town"])
    assert table.iloc[[0, -1]].values.tolist() == [[" Bern", 0.5, 1000], ["Zürich", 239.5, 240_000]]


def test_a_long_tables_total_is_kept_with_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "MOST_CELLS_FOR_TOTALS", 0)
    (tmp_path / "t.csv").write_text(f"town;size;price\n{BODY}{TOTAL}", encoding="utf-8")
    table, notes = outcome(streamed, tmp_path / "t.csv")
    assert len(table) == ROWS + 1 and any("Line 242 is named like a total" in note for note in notes)


def test_a_damaged_file_is_refused_in_the_same_words(tmp_path):
    for content in (FILES["compressed"][:-30], FILES["windows"] + b"a;b\n", b"PAR1\x15 and no more"):
        (tmp_path / "t.csv").write_bytes(content)
        assert assert_read_alike(tmp_path / "t.csv") is None


def test_parquet_keeps_one_type_through_its_row_groups(tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    def part(count, last):
        columns = {"whole": [1] * count + [last and 2], "flag": [True] * count + [last and False]}
        towns = pa.array(["Bern"] * count + [last or "Basel"]).dictionary_encode()
        return pa.table(columns | {"town": towns, "text": ["1"] * count + [last and "2.5"]})

    with pq.ParquetWriter(tmp_path / "t.parquet", part(1, "Chur").schema) as writer:
        writer.write_table(part(4095, "Chur"))
        writer.write_table(part(5, None))
    assert_read_alike(tmp_path / "t.parquet")
    pd.DataFrame({"a": np.arange(5000.0)}, pd.RangeIndex(7, 5007, name="id")).to_parquet(
        tmp_path / "t.parquet"
    )
    assert assert_read_alike(tmp_path / "t.parquet")["id"].iloc[-1] == 5006
