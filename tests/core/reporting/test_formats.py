import pytest

from relate.reporting.wording.formats import fixed, in_words, number, percent


@pytest.mark.parametrize(
    ("share", "text"),
    {0: "0%", 0.04: "4%", 0.042: "4.2%", 0.42: "42%", 0.997: "99.7%", 0.99999: "99.9%", 1: "100%"}.items(),
)
def test_a_percentage_has_a_decimal_only_near_its_ends(share, text):
    assert percent(share) == text


def test_every_figure_has_the_same_minus_separator_and_dash():
    assert [number(-1234.5678), fixed(-1234.5678, 1), percent(-12.34)] == ["−1,235", "−1,234.6", "−1,234%"]
    assert [number(0.0999, 2), number(1.2e-5), percent(-0.001)] == ["0.10", "1.20e−05", "0%"]
    assert {number(None), fixed(None), percent(float("nan"))} == {"–"}


def test_a_long_list_is_counted():
    lists = [in_words("abcdef"[:length]) for length in (0, 1, 2, 5, 6)]
    assert lists == ["", "a", "a and b", "a, b, c, d and e", "a, b, c, d and 2 more"]
