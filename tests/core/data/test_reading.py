import csv
import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relate import RelateError, RelateWarning, read_table
from relate.data.writing import as_csv

pytestmark = pytest.mark.filterwarnings("ignore::relate.errors.RelateWarning")


def random_table(rng):
    n = 25
    return pd.DataFrame(
        {
            "größe": rng.normal(0, 4000, n).round(2),
            "count": rng.integers(0, 3_000_000, n),
            "with gaps": np.where(np.arange(n) % 6 == rng.integers(6), np.nan, rng.random(n).round(4)),
            "kind": rng.choice(["None", "NA", "café, noir", 'say "hi"', "a;b"], n).tolist(),
            "when": pd.to_datetime([18_000, *rng.integers(15_000, 20_000, n - 1)], unit="D").as_unit("us"),
            "flag": rng.random(n) < 0.5,
        }
    )[rng.permutation(["größe", "count", "with gaps", "kind", "when", "flag"])]


def resave(table, rng):
    """The table as CSV bytes, with each habit of a spreadsheet or a person drawn at random."""

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    marks = pick({",": ""}, {}, {",": "", ".": ","}, {",": ".", ".": ","}, {",": "\xa0", ".": ","})
    gap, pad = pick("", "NA", "?", " ", "#N/A"), pick("", " ")
    dates = pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y/%m/%d 00:00")

    def write(cell):
        if isinstance(cell, pd.Timestamp):
            return cell.strftime(dates)
        if isinstance(cell, str | bool):
            return pad + str(cell) + pad
        return gap if np.isnan(cell) else f"{cell:,}".translate(str.maketrans(marks))

    rows = [[name + pad for name in table], *([*map(write, row)] for row in table.to_numpy(object))]
    rows.insert(rng.integers(len(rows)), pick([], [""] * 6))
    rows = pick([], [["Results, 2024"], []], [["Source:", "survey", "", "", "", ""]]) + rows
    before, after = pick([], [""]), pick([], ["", ""])
    text = io.StringIO()
    style = {"delimiter": pick(*",;\t"), "lineterminator": pick("\n", "\r\n", "\r"), "quoting": pick(0, 1)}
    csv.writer(text, **style).writerows(before + row + after for row in rows)
    content = text.getvalue().encode(pick("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"))
    return pick(content, gzip.compress(content))


def test_any_way_of_saving_gives_the_same_table(read):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        table = random_table(rng)
        pd.testing.assert_frame_equal(read(resave(table, rng)), table, obj=f"seed {seed}")


@pytest.mark.parametrize("writer", ["to_excel", "to_parquet"])
def test_workbooks_and_parquet_give_the_same_table(read, writer):
    table, file = random_table(np.random.default_rng(0)).assign(ratio=1.234), io.BytesIO()
    options = {"startrow": 3, "startcol": 2} if writer == "to_excel" else {}
    getattr(table, writer)(file, index=False, **options)
    pd.testing.assert_frame_equal(read(file.getvalue()), table)
    pd.testing.assert_frame_equal(read(file.getvalue(), decimal=","), table)
    with pytest.raises(RelateError, match="damaged"):
        read(file.getvalue()[:-200])


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.text(alphabet='ab01.,,;\t\n\n\r" -#/:é\x00', max_size=50) | st.binary(max_size=30))
def test_any_content_gives_a_table_or_a_plain_error(read, content):
    try:
        table = read(content)
    except RelateError as error:
        assert str(error).endswith(".")
    else:
        assert len(table) and table.columns.is_unique


@pytest.mark.parametrize(
    "cells, expected",
    [
        (["(1,200.50)", "−3", "4-"], [-1200.5, -3, -4]),
        (["$1.50", "-$2", "$3"], [1.5, -2, 3]),
        (["12,5 %", "3 %"], [12.5, 3]),
        (["1e3", "１２", "1'000.5", "12,34,567"], [1000, 12, 1000.5, 1234567]),
        (["08", "12"], [8, 12]),
        (["007", "012"], ["007", "012"]),
        (["12345678901234567", "12345678901234568"], ["12345678901234567", "12345678901234568"]),
        (["4G", "5G"], ["4G", "5G"]),
        (["None", "None"], ["None", "None"]),
        (["nan", "NaN", "nan"], ["nan"] * 3),
        (["None", "1", "2+"], ["None", "1", "2+"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["Male", "male ", "MALE", "Male", "Male."], ["Male"] * 5),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["two\nlines", "one"], ["two lines", "one"]),
        (["2024-01-01T02:00+02:00", "2024-01-01 00:00Z"], [pd.Timestamp("2024-01-01")] * 2),
        (["1/13/2024 1:30 PM"], [pd.Timestamp("2024-01-13 13:30")]),
    ],
)
def test_cells(read, cells, expected):
    assert read("n;a\n" + "".join(f'1;"{cell}"\n' for cell in cells))["a"].tolist() == expected


@pytest.mark.parametrize(
    "content, message, options, expected",
    [
        ("a;b\n1.234;x\n", "could be 1.234 or 1234.*decimal", {"decimal": ","}, [1234]),
        ("a\tb\n1,234\tx\n", "could be 1234 or 1.234.*decimal", {"decimal": ","}, [1.234]),
        ("a\n01/02/2024\n", "option dates", {"dates": "day-first"}, [pd.Timestamp("2024-02-01")]),
        ("5.1,3\n4.9,7\n6.2,1\n", "header_row", {"header_row": 0}, [5.1, 4.9, 6.2]),
        ("a,b\nleft,right\n1,2\n3,4\n", "Lines 1 and 2.*header_row", {"header_row": 2}, [1, 3]),
        ("a,b\n東京、,1\n".encode("cp932"), "option encoding", {"encoding": "cp932"}, ["東京、"]),
        ("a,b\nx,1\n".encode("utf-16-be"), "option encoding", {"encoding": "utf-16-be"}, ["x"]),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(read, content, message, options, expected):
    with pytest.raises(RelateError, match=message):
        read(content)
    assert read(content, **options).iloc[:, 0].tolist() == expected


@pytest.mark.parametrize(
    "before, between, after",
    [
        ("A title\n\n", "", ""),
        ("Group,,Other\n", "", ""),
        ("```csv\n", "", "```\n"),
        ("", ",kg,[cm]\n", ""),
        ("", "", "Total,9,12\n"),
        ("", "", "\nSource: a survey,,\n"),
        ("", "", "\nAll figures,,\nare rounded,,\n"),
        ("", "", "name,a,b\n"),
    ],
)
def test_what_surrounds_the_table_is_skipped_with_a_note(read, before, between, after):
    with pytest.warns(RelateWarning, match="(?i)skipped"):
        table = read(f"{before}name,a,b\n{between}x,1,2\ny,3,4\nz,5,6\n{after}")
    assert table.to_dict("list") == {"name": ["x", "y", "z"], "a": [1, 3, 5], "b": [2, 4, 6]}


def test_an_empty_row_inside_the_table_is_counted(read):
    with pytest.warns(RelateWarning, match="empty rows: 1, the first on line 3"):
        assert len(read("a,b\n1,2\n,\n3,4\n\n")) == 2


def test_rows_that_only_resemble_trimmings_are_kept(read):
    assert len(read("name,a,b\nx,NA,NA\nTotal,1,2\ny,3,4\nTotal,5,6\n")) == 4
    assert len(read("name,a,b\nx,1,2\ny,3,4\nNew York,,\n")) == 3
    assert read("name,a,b\nx,-,-\ny,3,4\nz,5,6\n")["name"].tolist() == ["x", "y", "z"]
    assert list(read(",0,1\n0,.5,.6\n1,.7,.8\n")) == ["Unnamed: 0", "0", "1"]
    assert read('"a","b"\n"1",5,6\n"2",7,8\n"3",9,9\n')["a"].tolist() == [5, 7, 9]


@pytest.mark.parametrize(
    "content, message",
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b,c\n1,2,3\n1,2\n4,5,6\n", "Line 3 .* 2 cells"),
        ("a,b\n1,2\n1,2,5\n4,5\n", "Line 3 .* 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "Line 3 .* never closed"),
        ("a;b\n1,5;1\n2.5;1\n", "mixes decimal"),
        ("a\n13/01/2024\n01/13/2024\n", "mixes day-first"),
        ('[{"a": 1}]', "JSON"),
        (bytes(range(256)) * 4, "binary"),
        (gzip.compress(b"a,b\n1,2\n" * 99, mtime=0)[:-9], "damaged"),
        pytest.param("a," * 20_000 + "\n", "columns, the limit", id="wide"),
    ],
)
def test_a_broken_file_is_refused(read, content, message):
    with pytest.raises(RelateError, match=message):
        read(content)


def test_the_size_limit_applies_after_decompression(read):
    archive, parquet = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("xl/workbook.xml", " " * 2_000_000)
    pd.DataFrame({"a": ["x" * 1000] * 2000}).to_parquet(parquet)
    for content in (gzip.compress(b"1\n" * 1_000_000), archive.getvalue(), parquet.getvalue()):
        assert len(content) < 100_000
        with pytest.raises(RelateError, match="more than 1 MB"):
            read(content, max_megabytes=1)


def test_several_sheets_of_data_need_a_choice(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for value, title in enumerate(["first", "second"]):
        sheet = book.create_sheet(title)
        sheet.append(["a", "b"])
        sheet.append([value, 9])
    book.save(file)
    with pytest.raises(RelateError, match="'first', 'second'"):
        read(file.getvalue())
    assert read(file.getvalue(), sheet="second")["a"].tolist() == [1]


def test_categorical_columns_stay_as_written(read):
    table = read("A,b\nNone,x\n1,X\n", categorical=["a", "b"])
    assert table.to_dict("list") == {"A": ["None", "1"], "b": ["x", "X"]}


@pytest.mark.parametrize("name", ["heart.csv", "bike_hourly.csv", "graphs/child.csv"])
def test_real_files_agree_with_pandas(data_folder, name):
    expected = pd.read_csv(data_folder / name, keep_default_na=False, na_values=[""])
    if "date" in expected:
        expected["date"] = pd.to_datetime(expected["date"]).dt.as_unit("us")
    pd.testing.assert_frame_equal(read_table(data_folder / name), expected)


def test_written_text_cannot_run_as_a_formula():
    table = pd.DataFrame({"=h": ["=1+1", " @SUM(A1)", "-2+3", "a;=B1", "-1", "+", ">50K"], "n": -1.5})
    rows = list(csv.reader(io.StringIO(as_csv(table))))
    assert [row[0] for row in rows] == ["'=h", "'=1+1", "' @SUM(A1)", "'-2+3", "a;'=B1", "-1", "+", ">50K"]
    assert rows[1][1] == "-1.5"
