"""The reader changes a cell, or drops a row, only on evidence, and says so."""

import bz2
import datetime
import io
import json
import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from relate import RelateError, RelateWarning
from relate.data.encoding import Encoding, choose_columns

pytestmark = pytest.mark.filterwarnings("ignore::relate.errors.RelateWarning")

ROWS = "".join(f"{'nesw'[i % 4]},{10 + i},{(i * 7) % 5}.5\n" for i in range(8))  # they add up to 108 and 20
TABLE = "region,a,b\n" + ROWS


def column_file(cells, delimiter=";"):
    return f"n{delimiter}a\n" + "".join(f'{i % 2}{delimiter}"{cell}"\n' for i, cell in enumerate(cells))


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for area in merged:
        book.active.merge_cells(area)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def days(*texts):
    return [pd.Timestamp(text) for text in texts]


@pytest.mark.parametrize(
    "cells",
    [
        ["01.1", "1.1", "1.10"],
        ["CcDd", "ccdd", "CCDD"],
        ["ccdd", "CCDD", "Ccdd"],
        ["mPa", "MPa", "bar", "BAR"],
        ["b", "B", "c"],
        ["1,2,4", "1,3", "2"],
        ["1,4", "2,10", "3"],
        ["40-47-84", "20-13-55"],
    ],
)
def test_codes_stay_apart_in_the_table_and_in_the_model(read, cells):
    table = read(column_file(cells * 3, ","))
    assert table["a"].tolist() == cells * 3
    assert Encoding.fit(table, choose_columns(table)[0]).schema.nodes[1].width == len(cells)


def test_a_decimal_mark_is_shared_only_if_all_agree(read):
    with pytest.warns(RelateWarning, match="is read as 7500"):
        assert read('a,b\n"2,4","7,500"\n1,"8,250"\n').to_dict("list") == {
            "a": ["2,4", "1"],
            "b": [7500, 8250],
        }
    with pytest.warns(RelateWarning, match="is read as 7500"):
        assert read("a;b\n0,25;7.500\n")["b"].tolist() == [7500]
    for content in ('a,b\n"0,25","7,500"\n', "a;b\n2,4;7,500\n", "a;b;c\n0,25;7,500;0.5\n"):
        with pytest.raises(RelateError, match=r"7500 or 7.5.*decimal"):
            read(content)


@pytest.mark.parametrize(
    "cells, note, expected",
    [
        (["3.1", "3.10"], "are one number.*categorical", [3.1, 3.1]),
        (["(5)", "7"], r"\(5\) is negative", [-5, 7]),
        (["2024-01-05", "?"], "'\\?' counts as missing", days("2024-01-05", "NaT")),
        (["25/12/38", "1/2/05"], "1930 to 2029", days("1938-12-25", "2005-02-01")),
        (
            ["25 Dec 38", "1-Feb-74", "Mar 3, 29"],
            "1930 to 2029",
            days("1938-12-25", "1974-02-01", "2029-03-03"),
        ),
    ],
)
def test_a_guess_has_a_note(read, cells, note, expected):
    with pytest.warns(RelateWarning, match=note):
        assert read(column_file(cells))["a"].tolist() == expected


@pytest.mark.parametrize(
    "cells", [["24-01-13", "24-02-14"], ["24/01/13", "24/02/14"], ["98.01.13", "99.02.14"]]
)
def test_a_year_that_could_come_first_is_asked_about(read, cells):
    with pytest.raises(RelateError, match=r"start with the year.*year-first"):
        read(column_file(cells))
    dates = read(column_file(cells), dates="year-first")["a"]
    assert dates.dt.strftime("%y%m%d").tolist() == [cell[:2] + cell[3:5] + cell[6:] for cell in cells]


def test_a_name_makes_no_dates_but_a_fitted_column_does(read):
    with pytest.warns(RelateWarning, match="stay numbers"):
        table = read("date,b\n45292,1\n45300,2\n")
    assert table["date"].tolist() == [45292, 45300]
    encoding = Encoding.fit(pd.DataFrame({"date": days("2024-01-01", "2024-01-09")}), {"date": "date"})
    with pytest.warns(RelateWarning, match="spreadsheet's days"):
        assert encoding.rows(table).frame()["date"].tolist() == [19_723, 19_731]


def test_a_model_of_format_1_keeps_its_century():
    table = pd.DataFrame({"born": ["1/31/55", "7/4/69"]})
    record = json.loads(json.dumps(Encoding.fit(table, {"born": "date"}).to_json()))

    def years():
        return pd.to_datetime(
            Encoding.from_json(record).rows(table).frame()["born"], unit="D"
        ).dt.year.tolist()

    assert years() == [1955, 1969]
    del record["columns"][0]["coder"]["first_year"]
    assert years() == [2055, 1969]


@pytest.mark.parametrize(
    "cells",
    [
        ["00.00.00", "06.30.00", "18.15.00"],
        ["0:00", "6:30", "18:15"],
        ["12:00 AM", "6:30 am", "6:15 PM"],
        [datetime.time(0), datetime.time(6, 30), datetime.time(18, 15)],
    ],
)
def test_a_time_of_day_is_its_hours(read, cells):
    for table in (read(column_file(cells)), read(workbook([["a"], *([cell] for cell in cells)]))):
        kinds, notices = choose_columns(table[["a"]])
        assert Encoding.fit(table, kinds).rows(table).frame()["a"].tolist() == [0, 6.5, 18.25]
        assert "hours since midnight" in notices[0]


@pytest.mark.parametrize(
    "content",
    [
        TABLE + "Regional total,108,20\n",
        TABLE + "Итого,108,20\n",
        TABLE + ",108,20\n",
        TABLE + "Total,108,2.5\n",
        TABLE + "Sum,108,20\nMean,13.5,2.5\n",
        "region,a,b\nTotal,108,20\n" + ROWS,
        TABLE.replace("n,14", "Subtotal,46,9\nn,14") + "Subtotal,62,11\nTotal,108,20\n",
    ],
)
def test_a_row_that_adds_up_is_skipped(read, content):
    with pytest.warns(RelateWarning, match="Skipped totals"):
        pd.testing.assert_frame_equal(read(content), read(TABLE))
    assert len(read(content, skip_rows=0)) == content.count("\n") - 1


@pytest.mark.parametrize(
    "content",
    [
        TABLE + "Total,15,3\n",
        TABLE + "n,108,20\n",
        TABLE + "Average,1,1\nAverage,13.5,2.5\n",
        "region,a,b\n" + ROWS * 30 + "Mean,3,1\n" * 4,
        "region,a,b\n" + ROWS * 30 + "*,3,1\n*,,\n",
        "region,a,b\nx,n/d,b/d\n" + ROWS.replace("w", "x"),
        "region,a,b\n,%,\n" + ROWS * 30 + "n,%,1\n",
        ",a,b\nBo,absent,1\n" + ROWS,
        "0,1\n0,1\n1,0\n1,1\n",
        "a\nb\na\nc\n",
    ],
)
def test_a_row_without_evidence_against_it_is_kept(read, content):
    assert len(read(content, header_row=1)) == content.count("\n") - 1


def test_a_total_that_does_not_add_up_is_pointed_out(read):
    with pytest.warns(RelateWarning, match=r"Line 10 .* does not add up.*skip_rows"):
        assert len(read(TABLE + "Total,500,70\n")) == 9


@pytest.mark.parametrize(
    "header",
    ["region,1990,2000", "region,2021,2019", ",a,b", "region,1/22/20,1/23/20", "region,a,2020", "region,0,1"],
)
def test_the_header_is_found(read, header):
    first = "Bo,absent,1\n" if header[0] == "," else ""
    table = read(f"Exported:,today\n\n{header}\n{first}{ROWS}")
    assert list(table)[1:] == header.split(",")[1:] and len(table) == 8 + bool(first)


@pytest.mark.parametrize("content", ["n,absent,1\n" + ROWS, "1990,1995\n1991,1999\n1985,2004\n1970,1971\n"])
def test_a_row_of_data_is_no_header(read, content):
    with pytest.raises(RelateError, match="looks like data"):
        read(content)


def test_a_header_of_several_lines(read):
    survey = "id,Pets,,,Age\n,Cat,Dog,Fish,Response\n" + "".join(
        f"{i},1,0,{i % 2},{20 + i}\n" for i in range(9)
    )
    words = "Smoker,Drinks,Town\nResponse,Response,Response\n" + "yes,no,Rome\nno,yes,Oslo\n" * 9
    tagged = "Q1,Q2\nYour age?,Your height?\n{id:1},{id:2}\n" + "30,170\n41,182\n" * 3
    for content in (survey, words, tagged):
        with pytest.raises(RelateError, match=r"header_row.*\[1, 2\].*skip_rows"):
            read(content)
    table = read(survey, header_row=[1, 2])
    assert list(table) == ["id", "Pets: Cat", "Pets: Dog", "Pets: Fish", "Age: Response"] and len(table) == 9
    table = read(tagged, header_row=[1, 2], skip_rows=[3])
    assert table.to_dict("list") == {"Q1: Your age?": [30, 41] * 3, "Q2: Your height?": [170, 182] * 3}


@pytest.mark.parametrize(
    "options",
    [{"skip_rows": [99]}, {"header_row": [0, 1]}, {"header_row": 1, "skip_rows": 1}, {"skip_rows": "2"}],
)
def test_lines_that_cannot_be_meant_are_refused(read, options):
    with pytest.raises(RelateError, match=r"header_row|skip_rows"):
        read(TABLE, **options)


def test_codes_for_missing_cells(read):
    codes = [-200, "refused", "9999-12-31"]
    typed = {"a": [-200.0, 1.5], "b": ["refused", "3"], "c": days("9999-12-31", "2024-01-05")}
    files = [
        "a;b;c\n-200,0;refused;9999-12-31\n1,5;3;2024-01-05\n",
        parquet(typed),
        workbook([list(typed), *zip(*typed.values(), strict=True)]),
    ]
    for content in files:
        table = read(content, missing=codes)
        assert table.iloc[0].isna().all() and table.iloc[1].tolist() == [1.5, 3, pd.Timestamp("2024-01-05")]


def test_codes_are_found_among_categories_and_in_single_precision(read):
    typed = {
        "kind": pa.array(["refused", "a"]).dictionary_encode(),
        "size": pa.array([-999.9, 1.5], pa.float32()),
    }
    table = read(parquet(typed), missing=["refused", -999.9])
    assert table.iloc[0].isna().all() and table.iloc[1].tolist() == ["a", 1.5]


@pytest.mark.parametrize("code", [-200, 999, -1])
def test_a_far_value_in_several_columns_is_pointed_out(code):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(40, 3, (200, 3)).round(), columns=list("abc"))
    table = table.assign(d=rng.poisson(0.3, 200), e=table.a * (table.b > 40), f=table.b * (table.a > 40))
    assert choose_columns(table)[1] == []
    table.loc[:5, "a"] = code
    assert choose_columns(table)[1] == []
    table.loc[9:15, "c"] = code
    (notice,) = choose_columns(table)[1]
    assert f"missing=[{code}]" in notice and "'a', 'c'" in notice


def test_typed_strings_never_merge_as_numbers(read):
    cells = ["1.1", "1.10", "2", "02"]
    for content in (workbook([["v"], *([cell] for cell in cells)]), parquet({"v": cells})):
        table = read(content)
        assert table["v"].tolist() == cells and choose_columns(table)[0] == {"v": "categorical"}
    assert choose_columns(pd.DataFrame({"v": cells}))[0] == {"v": "categorical"}
    assert read(workbook([["v"], ["1.5"], [2], [2.0]]))["v"].tolist() == [1.5, 2, 2]


def test_merged_cells_and_escapes(read):
    rows = [["A title"], ["site", "dose"], [None, "am", "pm"], ["x_x000D_y", 1, 2], [None, 3], ["z", 5, 6]]
    table = read(workbook(rows, ["A1:C1", "A2:A3", "B2:C2", "A4:A5", "B5:C5"]), header_row=[2, 3])
    assert table.to_dict("list") == {
        "site": ["x y", "x y", "z"],
        "dose: am": [1, 3, 5],
        "dose: pm": [2, 3, 6],
    }
    assert len(read(workbook([["A title"], list("abc"), [1, 2, 3], [4, 5, 6]], ["A1:C1"]))) == 2


@pytest.mark.parametrize(
    "cell, value",
    [
        ('<c r="B3"><f>A3*2</f></c>', None),
        ('<c r="B3" s="0"><f t="shared" si="0"/><v/></c>', None),
        ('<c r="B3"><f>A3*2</f><v></v></c>', None),
        ('<c r="B3"><f>A3*2</f><v>6</v></c>', 6),
        ('<c r="B3"><f t="shared" si="0"/><v>6</v></c>', 6),
        ('<c r="B3" t="str"><f>""</f><v></v></c>', np.nan),
    ],
)
def test_a_formula_needs_a_stored_value(read, cell, value):
    source, file = zipfile.ZipFile(io.BytesIO(workbook([["a", "b"], [1, 2], [3, 77]]))), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b'<c r="B3" t="n"><v>77</v></c>', cell.encode()))
    if value is None:
        with pytest.raises(RelateError, match=r"B3 .* formula without a stored value"):
            read(file.getvalue())
    else:
        np.testing.assert_equal(read(file.getvalue())["b"].tolist(), [2, value])


def test_sparks_dates_keep_their_year(read):
    dates = [datetime.datetime(9999, 12, 31), datetime.datetime(1500, 1, 1)]
    content = parquet({"until": dates}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content)["until"].tolist() == dates


@pytest.mark.parametrize("level", [1, 5, 9])
def test_bzip2_at_any_level(read, level):
    assert read(bz2.compress(TABLE.encode(), level)).shape == (8, 3)


@pytest.mark.parametrize("text", ["€", "✓", "≥5", "東京", "😀", "é"])
def test_text_in_utf_8_is_never_taken_for_another_encoding(read, text):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            assert read((f"{text} x,b\n" + f"{text},1\n" * 30).encode(encoding))[f"{text} x"][0] == text


def test_a_legacy_encoding_is_pointed_out(read):
    with pytest.warns(RelateWarning, match=r"Windows-1252.*option encoding"):
        assert read("€,b\nMüller,1\n".encode("cp1252"))["€"].tolist() == ["Müller"]
    with pytest.warns(RelateWarning, match="option encoding"):
        read(content := "a,b\nПривет,1\n".encode("cp1251"))
    assert read(content, encoding="cp1251")["a"].tolist() == ["Привет"]
