import io
import warnings

import numpy as np
import pytest
from matplotlib import font_manager, pyplot
from matplotlib.patches import ArrowStyle
from matplotlib.text import Text

import relate


def drawn_texts(ax):
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # a missing glyph is a warning
        if not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
            warnings.filterwarnings("ignore", "Glyph")
        ax.figure.savefig(io.BytesIO(), format="png", dpi=40)
    return [text for text in ax.figure.findobj(Text) if text.get_visible()]


@pytest.mark.parametrize("plot", ["network", "heatmap", "training", "scores"])
def test_names_show_as_typed(plot, awkward_names, make_graph):
    names = [*awkward_names[:5], r"$\broken{$"]
    graph = make_graph(names, {(names[k], names[k + 1]): (1, 0, 0) for k in range(5)})
    scores = relate.EdgeScores(names, np.ones((6, 6)), method="$m$", quantity="interaction")
    given = pyplot.subplots()[1]
    draw = {"training": graph.plot_training, "scores": scores.plot}.get(
        plot, lambda ax: graph.plot(plot, ax=ax)
    )
    assert draw(ax=given) is given
    texts = drawn_texts(given)
    for name in names:
        holders = [text for text in texts if name in text.get_text()]
        assert holders and not any(text.get_parse_math() for text in holders)


def test_an_edge_kept_both_ways_has_no_arrow_and_the_target_is_a_node(make_graph):
    edges = dict.fromkeys([("a", "b"), ("b", "a"), ("c", "a"), ("c", "y")], (1, 0, 0))
    ax = make_graph(list("abc"), edges, directed=True, target="y").plot()
    places = {text.get_text(): np.array(text.get_position()) for text in ax.texts}

    def nearest(point):
        return min(places, key=lambda name: np.linalg.norm(places[name] - point))

    drawn = {}
    for patch in ax.patches:
        start, _, end = patch._path_original.vertices
        drawn[nearest(start), nearest(end)] = isinstance(patch.get_arrowstyle(), ArrowStyle.CurveFilledB)
    assert drawn == {("a", "b"): False, ("c", "a"): True, ("c", "y"): True}


def test_the_difference_is_the_first_class_less_the_second():
    scores = np.array([[[0, 0.9], [0.9, 0]], [[0, 0.2], [0.2, 0]]])
    graph = relate.Graph(["a", "b"], scores, scores > 0.5, labels=["yes", "no"])
    assert graph.plot_difference("yes", "no").images[0].get_array()[0, 1] == pytest.approx(0.7)
    assert graph.plot("heatmap", "no").images[0].get_array()[0, 1] == pytest.approx(0.2)
    with pytest.raises(relate.RelateError, match="no class 'maybe'"):
        graph.plot_difference("yes", "maybe")
    with pytest.raises(relate.RelateError, match="no record of training"):
        graph.plot_training()
    with pytest.raises(relate.RelateError, match="'network' and 'heatmap'"):
        graph.plot("ring")


def test_training_follows_each_pair(make_graph):
    ax = make_graph(list("abc"), {("a", "c"): (1, 0, 0)}).plot_training()
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0, 0.5], [50, 0.9]])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a – c", "pairs not kept (2)"]


def test_an_unmeasured_pair_is_not_drawn_as_zero():
    values = [[9, 1, np.nan], [1, 9, 0], [np.nan, 0, 9]]
    image = relate.EdgeScores(list("abc"), values, method="m", quantity="interaction").plot().images[0]
    assert image.get_array().mask[0, 2] and not image.get_array().mask[1, 2]
    assert image.get_clim() == (0, 1)


def test_scores_as_a_network():
    values = [[9, 1, np.nan, 3], [1, 9, 0, 2], [np.nan, 0, 9, 0], [3, 2, 0, 9]]
    scores = relate.EdgeScores(list("abcd"), values, method="m", quantity="interaction")
    graph = scores.to_networkx()
    assert list(graph) == list("abcd")
    assert sorted(graph.edges(data="score")) == [("a", "b", 2), ("a", "d", 6), ("b", "d", 4)]
    ax = scores.plot("network", top=2)
    assert "2 of 3 pairs" in ax.get_title()
    widths = sorted(patch.get_linewidth() for patch in ax.patches)
    assert widths == pytest.approx([0.5 + 2.5 * (4 / 6) ** 0.5, 3])
    with pytest.raises(relate.RelateError, match="top must be"):
        scores.plot("network", top=0)


def test_a_very_wide_network_says_what_it_leaves_out(make_graph):
    names = [f"c{j}" for j in range(200)]
    ax = make_graph(names, {("c198", "c199"): (1, 0, 0)}).plot()
    assert "120 of 200" in ax.get_title()
    assert {"c198", "c199"} <= {text.get_text() for text in ax.texts}
