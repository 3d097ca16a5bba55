import json

import numpy as np
import pandas as pd
import pytest

import relate


def report(model, seed, *, related=0.0, names="abcde", target=None):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((500, len(names))), columns=list(names))
    X["e"] += related * X["d"]
    graph = relate.learn_graph(X, "screen")
    if model is None:
        return relate.report(None, X, graph=graph)
    y = (model(X) + 0.3 * rng.standard_normal(500)).rename(target)
    return relate.report(model, X, y, methods=["shap"], graph=graph)


def before(x):
    return x.a + x.b + 2 * x.c


@pytest.fixture(scope="module")
def first():
    return report(before, 0)


def test_other_rows_of_the_same_kind_give_no_finding(first):
    found = relate.contrast({"one": first, "two": report(before, 1, names="edcba")})
    assert found.findings == [] and "No column and no pair differs" in repr(found)
    assert (
        len(found.pairs) == 10 and found.pairs[["interaction (one)", "interaction (two)"]].notna().all().all()
    )
    importance = found.columns.set_index("column")["importance (one)"]
    assert importance.to_dict() == first.columns.set_index("column")["importance"].to_dict()


def test_each_planted_change_is_found_and_no_other(first, tmp_path):
    after = report(lambda x: x.a + x.b + 0.6 * x.a * x.b + 0.5 * x.c, 2, related=1)
    found = relate.contrast({2025: first, "<b>2026</b>": after, "again": first})
    assert [finding.split(". ")[0] for finding in found.findings] == [
        "c counts for more in 2025 than in <b>2026</b>",
        "a and b act together more in <b>2026</b> than in 2025",
        "d and e are more closely related in <b>2026</b> than in 2025",
    ]
    assert found.columns.query("differs")["column"].tolist() == ["c"]
    for name in ("page.html", "content.json", "pairs.csv"):
        found.save(tmp_path / name)
    assert "<b>2026" not in (tmp_path / "page.html").read_text("utf-8")
    assert len(json.loads((tmp_path / "content.json").read_text("utf-8"))["findings"]) == 3
    pairs = pd.read_csv(tmp_path / "pairs.csv").query("dependence_differs")
    assert pairs["association (<b>2026</b>)"].tolist() == pytest.approx([0.5**0.5], abs=0.06)


def test_a_column_or_a_model_that_one_report_lacks_is_no_difference(first):
    found = relate.contrast({"model": first, "data": report(None, 3, names="abdef")})
    assert found.findings == []
    assert found.columns.set_index("column").loc["f"].drop(["differs", "predictability (data)"]).isna().all()
    assert "data lacks c" in found._repr_html_()


def test_targets_in_other_units_are_each_on_their_own_scale():
    euros, cents = report(before, 0, target="euros"), report(lambda x: 100 * before(x), 1, target="cents")
    found = relate.contrast({"one": euros, "two": cents})
    assert found.findings == [] and "different outputs" in found._repr_html_()


def test_an_effect_that_turns_round_and_keeps_its_size_is_found(first):
    found = relate.contrast({"one": first, "two": report(lambda x: before(x) - 2 * x.a, 1)})
    assert found.findings == [
        "The effect of a turns round. Higher values raise the prediction in one, and lower it in two."
    ]
    assert found.columns.query("differs")["column"].tolist() == ["a"]


def test_bad_input(first):
    for given, message in [
        ([first, first], "by name"),
        ({"a": first}, "from 2 to"),
        ({1: first, "1": first}, "different"),
    ]:
        with pytest.raises(relate.RelateError, match=message):
            relate.contrast(given)
