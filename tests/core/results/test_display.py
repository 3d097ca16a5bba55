import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import relate
from relate_plugins import Fixed

NAMES = ["<b>a</b>", "b", "c", "d", "e"]
X = pd.DataFrame(np.random.default_rng(0).standard_normal((40, 5)), columns=NAMES)


def one_pair(x):
    return x[NAMES[0]] * x.b + np.exp(x.c) + np.sin(x.d) + x.e / 3


def test_results_show_as_tables_in_which_names_stay_text():
    scores = relate.explain(one_pair, X)
    graph = relate.learn_graph(X, Fixed([NAMES[:2]]), random_state=0)
    for result in (scores, graph, relate.compare({NAMES[0]: scores, "other": graph})):
        page = result._repr_html_()
        assert "<table" in page and "&lt;b&gt;a&lt;/b&gt;" in page and NAMES[0] not in page


def test_compare_takes_names():
    scores = relate.explain(one_pair, X)
    found = relate.compare({"2025": scores, 2026: scores}, scores)
    assert list(found.correlation) == ["2025", "2026", "shap"]
    assert set(found.edges["method"]) == {"2025", "2026", "shap"}


@pytest.mark.parametrize("method", ["shap", "ablation"])
@pytest.mark.parametrize(
    ("model", "pairs"),
    [
        (one_pair, 1),
        (lambda x: (one_pair(x) + 1000).astype(np.float32), 1),
        (lambda x: np.exp(x.c) + np.sin(x.d) + x.e / 3, 0),
        (lambda x: 1e-12 * one_pair(x), 1),
    ],
)
def test_rounding_error_is_not_drawn(method, model, pairs):
    scores = relate.explain(model, X, method)
    assert (scores.pairs()["score"] > 0).sum() > pairs
    assert len(scores.plot("network").patches) == scores.to_networkx().number_of_edges() == pairs
    assert (scores.plot("heatmap").images[0].get_array() > 0).sum() == 2 * pairs
    pyplot.close("all")
