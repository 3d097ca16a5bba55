import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import relate


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"$a$": rng.normal(50, 10, 60), "b": rng.random(60), "kind": rng.choice(["_u", "v", "w"], 60)}
    )
    y = 100 * X["$a$"] * (X["kind"] == "v") + 2000 * X["b"]
    return relate.RelateRegressor("full", "pairwise", max_steps=60, random_state=0).fit(X, y), X


def test_a_shape_is_the_centred_partial_dependence_in_the_users_units(fitted):
    model, X = fitted
    values, shape = relate.plot_shape(model, X, "$a$").lines[0].get_xydata().T
    np.testing.assert_allclose(values, np.sort(X["$a$"]))
    expected = np.array([model.predict(X.assign(**{"$a$": value})).mean() for value in values])
    assert np.ptp(expected) > 100
    np.testing.assert_allclose(shape, expected - expected.mean(), atol=0.05)


def test_a_category_gets_a_bar(fitted):
    model, X = fitted
    ax = relate.plot_shape(model, X, "kind")
    means = pd.Series({kind: model.predict(X.assign(kind=kind)).mean() for kind in ("_u", "v", "w")})
    assert [label.get_text() for label in ax.get_xticklabels()] == list(means.index)
    np.testing.assert_allclose(
        [bar.get_height() for bar in ax.patches], means - X["kind"].map(means).mean(), atol=0.05
    )


def test_an_edge_shows_the_interaction_without_main_effects(fitted):
    model, X = fitted
    rows = X.head(30)
    drawn = relate.plot_shape(model, rows, "kind", "$a$").collections[0].get_array()
    grid = pd.DataFrame(
        {kind: model.predict(rows.sort_values("$a$").assign(kind=kind, b=0.5)) for kind in ("_u", "v", "w")}
    )
    grid -= grid.mean()
    pure = grid.sub(grid[rows["kind"]].mean(axis=1), axis=0)
    assert pure.abs().max().max() > 10
    np.testing.assert_allclose(drawn, pure, atol=0.05)


def test_classes_each_get_a_line(fitted):
    _, X = fitted
    model = relate.RelateClassifier("full", "pairwise", max_steps=20, random_state=0).fit(
        X[["$a$", "b"]], X["kind"]
    )
    ax = relate.plot_shape(model, X, "b")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_u", "v", "w"]
    np.testing.assert_allclose(
        relate.plot_shape(model, X, "b", output="w").lines[0].get_ydata(), ax.lines[2].get_ydata()
    )
    with pytest.raises(relate.RelateError, match="set output"):
        relate.plot_shape(model, X, "b", "$a$")


def test_what_has_no_shape_is_refused(fitted):
    model, X = fitted
    with pytest.raises(relate.RelateError, match="no edge between"):
        relate.plot_shape(model.with_graph(np.zeros((3, 3))), X, "b", "kind")
    with pytest.raises(relate.RelateError, match="no column 'c'"):
        relate.plot_shape(model, X, "c")
    with pytest.raises(relate.RelateError, match="pairwise"):
        relate.plot_shape(lambda rows: rows["b"], X, "b")


@pytest.mark.parametrize("columns", [["k\x02"], ["a\x01", "k\x02"]])
def test_control_characters_leave_an_svg_that_parses(columns):
    X = pd.DataFrame({"a\x01": np.linspace(0, 1, 60), "k\x02": ["u\x03", "v", "w"] * 20})
    y = ["no\x04", "yes\x04"] * 30
    model = relate.RelateClassifier("full", "pairwise", max_steps=2, random_state=0).fit(X, y)
    ax, svg = relate.plot_shape(model, X, *columns), io.BytesIO()
    ax.figure.savefig(svg, format="svg")
    assert ElementTree.fromstring(svg.getvalue()).tag.endswith("svg") and r"k\x02" in ax.get_title()
