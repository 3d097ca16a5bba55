import gzip

import numpy as np
import pandas as pd
import pytest

import relate

HEAD = """% ward records, 100% made up
@RELATION ward
@attribute 'pulse rate' integer
@ATTRIBUTE town {Köln,'New York'}
@ATTRIBUTE grade {1,2,3}
@ATTRIBUTE note string
@ATTRIBUTE seen date "yyyy-MM-dd"

@DATA
"""
ROWS = "60.5,Köln,1,calm,2024-01-02\n% a comment\n?,'New York',?,'pale, weak',2024-02-03\n"


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("ward.arff", str.encode),
        ("ward.arff", lambda text: text.replace("UTE ", "UTE\t").replace("ION ", "ION\t").encode()),
        ("ward.txt", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")),
        ("ward.arff", lambda text: text.encode("utf-16")),
        ("ward.arff.gz", lambda text: gzip.compress(text.encode())),
    ],
)
def test_each_attribute_has_its_name_and_type(tmp_path, name, save):
    (tmp_path / name).write_bytes(save(HEAD + ROWS))
    expected = {
        "pulse rate": [60.5, np.nan],
        "town": pd.Categorical(["Köln", "New York"]),
        "grade": pd.Categorical(["1", None], ["1", "2", "3"]),
        "note": ["calm", "pale, weak"],
    }
    table = relate.read_table(tmp_path / name)
    assert table.pop("seen").tolist() == [pd.Timestamp("2024-01-02"), pd.Timestamp("2024-02-03")]
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected))


def test_a_sparse_file_has_its_zeros(tmp_path):
    (tmp_path / "a.arff").write_text(
        "@relation a\n@attribute x real\n@attribute y real\n@data\n{1 2}\n{0 5}\n"
    )
    assert relate.read_table(tmp_path / "a.arff").to_numpy().tolist() == [[0, 2], [5, 0]]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("1,Bonn,1,a,?\n", "Bonn not found.*line 10"), ("1,Köln,5%\n", "[Ll]ine 10"), ("", "no rows")],
)
def test_a_faulty_file_is_refused_with_its_line(tmp_path, rows, cause):
    (tmp_path / "a.arff").write_text(HEAD + rows, encoding="utf-8")
    with pytest.raises(relate.RelateError, match=cause):
        relate.read_table(tmp_path / "a.arff")


def test_a_star_is_a_gap_among_numbers_and_a_category_among_words(tmp_path):
    (tmp_path / "a.txt").write_text("pay\tstars\n1.5\t*\n*\t**\n2.5\t***\n")
    with pytest.warns(relate.RelateWarning, match="counts as missing"):
        table = relate.read_table(tmp_path / "a.txt")
    assert table.pay.isna().tolist() == [False, True, False] and table.stars.tolist() == ["*", "**", "***"]
