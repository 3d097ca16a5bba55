"""Report.plot shows the page's numbers."""

import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import relate

LONG = "a very long name " * 6
pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


def model(x):
    return 3 * x["$\\x$"] * x["_a"] + x[LONG] + (x["年龄"] == "$^$")


@pytest.fixture(scope="module")
def X(normal_table):
    table = normal_table(["$\\x$", "_a", LONG], 200)
    return table.assign(年龄=["rare", *np.resize(["$^$", "<b>\x01"], 199)])


@pytest.fixture(scope="module")
def report(X, make_graph):
    y = model(X) + np.random.default_rng(1).normal(size=len(X))
    graph = make_graph(list(X), {("_a", "年龄"): (0.3, 0.01, 0)})
    return relate.report(model, X, y, train=(X, y), graph=graph, methods=["shap"], rows=[5])


@pytest.fixture(scope="module")
def page(report, tmp_path_factory):
    file = tmp_path_factory.mktemp("plots") / "report.json"
    report.save(file)
    return {section["id"]: section for section in json.loads(file.read_text("utf-8"))["sections"]}


def test_drivers_and_curves(report, page):
    ax = report.plot("drivers")
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], report.columns["importance"], 1e-6)
    [curve] = [row["curve"] for row in page["drivers"]["columns"] if row["column"] == LONG]
    dots = report.plot("curve", LONG).collections[0].get_offsets()
    np.testing.assert_array_equal(dots, np.transpose([curve["x"], curve["y"]]))


def test_a_pair_on_the_page_and_one_that_is_not(report, page):
    lines = report.plot("pair", "_a", "$\\x$").lines[::2]
    np.testing.assert_array_equal([line.get_ydata() for line in lines], page["effects"]["plots"][0]["values"])
    assert not any(LONG in plot.values() for plot in page["effects"]["plots"])
    for line in report.plot("pair", LONG, "年龄").lines[::2]:
        assert np.polyfit(*line.get_data(), 1)[0] == pytest.approx(1)


@pytest.mark.parametrize("label", [5, 150])
def test_a_waterfall_has_the_steps_of_any_row(report, X, label):
    ax, steps = report.plot("row", label), report.row(label)
    largest_first = steps[1:].sort_values(key=abs, ascending=False)
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], largest_first, atol=1e-6)
    start, *printed, end = (float(text.get_text().replace("−", "-")) for text in ax.texts)
    assert start + sum(printed) == pytest.approx(end) and end == pytest.approx(model(X)[label], abs=0.01)


def test_counts_are_those_of_pandas_and_name_no_single_row(report, page, X):
    counted = page["graph"]["counted"]
    ranges, categories = (axis["labels"] for axis in counted["axes"])
    assert categories == ["$^$", "<b>\x01", "other"]
    edges = [-np.inf, *(float(label.split()[-1]) for label in ranges[:-1]), np.inf]
    expected = pd.crosstab(X["年龄"], pd.cut(X["_a"], edges)).mask(lambda n: (n > 0) & (n < 5))
    np.testing.assert_array_equal(np.array(counted["pairs"][0]["counts"], dtype=float), expected)
    texts = [text.get_text() for text in report.plot("counts", "_a", "年龄").texts]
    assert texts[0] == f"{expected.iloc[0, 0]:.0f}" and texts.count("<5") == 1


def test_every_kind_draws_hostile_names_on_a_given_axes(report):
    calls = [("drivers",), ("curve", "年龄"), ("pair", "$\\x$", "年龄"), ("counts", LONG, "年龄")]
    calls += [("row", 5), ("global-local", 150), ("calibration",)]
    figure, axes = pyplot.subplots(len(calls), figsize=(6, 20))
    assert [report.plot(*call, ax=ax) for call, ax in zip(calls, axes, strict=True)] == list(axes)
    file = io.BytesIO()
    figure.savefig(file, format="svg")
    assert b"\x01" not in file.getvalue()


def test_what_is_unknown_gets_the_choices(report):
    copy = pickle.loads(pickle.dumps(report))
    assert copy.plot("row", 5).patches
    for asked, call, message in [
        (report, ("beeswarm",), "the kinds are 'drivers', 'curve'"),
        (report, ("curve",), r"plot\('curve', column\)"),
        (report, ("curve", "age"), "no column 'age'; it has .*'_a'"),
        (report, ("pair", "_a", "_a"), "two different columns"),
        (report, ("row", 999), "no row '999'; its index labels are '0'"),
        (copy, ("row", 150), "it has '5'"),
        (copy, ("pair", LONG, "_a"), "pickled"),
    ]:
        with pytest.raises(relate.RelateError, match=message):
            asked.plot(*call)
