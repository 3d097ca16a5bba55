import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin

import relate
from relate_plugins import Fixed


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def awkward_names():
    return ["<b>a</b>", "$x$", "=1+1", "_a", "年龄", "</script><i>", "__proto__"]


@pytest.fixture(scope="session")
def make_graph():
    """A Graph from {(source, target): (dependence, its standard error, task_use)}."""

    def make(names, edges=None, *, directed=False, **fields):
        nodes = [*names, *filter(None, [fields.get("target")])]
        effects = np.full((3, 1, len(nodes), len(nodes)), np.nan)
        kept = np.zeros(effects.shape[1:], dtype=bool)
        for (source, target), figures in (edges or {}).items():
            i, j = nodes.index(source), nodes.index(target)
            for at in [(i, j)] if directed else [(i, j), (j, i)]:
                effects[:, 0, at[0], at[1]], kept[0][at] = figures, True
        named = dict(zip(("dependence", "dependence_stderr", "task_use"), effects, strict=True))
        scores = 0.1 + 0.8 * kept
        trace = {"_trace": np.stack([np.full_like(scores, 0.5), scores]), "_trace_steps": (0, 50)}
        return relate.Graph(names, scores, kept, "dgap", directed=directed, _effects=named, **trace | fields)

    return make


@pytest.fixture(scope="session")
def normal_table():
    def make(names, rows=300, seed=0):
        return pd.DataFrame(
            np.random.default_rng(seed).standard_normal((rows, len(names))), columns=list(names)
        )

    return make


@pytest.fixture(scope="session")
def model_on_graph(normal_table):
    """A relate model on the given edges, and its table."""

    def make(edges):
        X = normal_table("abcdef", 40)
        return relate.RelateRegressor(Fixed(edges), "pairwise", max_steps=2, random_state=0).fit(X, X.a), X

    return make


@pytest.fixture(scope="session")
def planted_edges(model_on_graph):
    """A report on eight edges, by methods whose scores and deletion tests are given."""
    edges = ["ab", "ac", "ad", "bc", "bd", "cd", "de", "ef"]
    model, X = model_on_graph([tuple(edge) for edge in edges])
    pairs = [["abcdef".index(name) for name in edge] for edge in edges]
    sizes = np.arange(8.0, 0, -1)

    def method(name, values, p_value, uniform=0):
        def explain(self, model, data):
            deletion = {"top": 0.1 / p_value, "random": 1, "p_value": p_value, "edges": 2, "among": 8}
            about = {"method": name, "quantity": "edge use", "details": {"faithfulness": deletion}}
            if values.ndim == 1:
                square = np.zeros((6, 6))
                square[tuple(np.transpose(pairs))] = values
                return relate.EdgeScores(model.names, square, **about)
            own = values[pd.Index(X["a"]).get_indexer(data["a"])]
            return relate.EdgeScores.from_pairs(
                model.names, pairs, own, rows=data, others=0, uniform=uniform, **about
            )

        return type(name, (relate.Explainer,), {"explain": explain})

    by_row = np.tile(sizes, (40, 1))
    by_row[7, -1] = 29
    methods = [
        method("right", by_row, 0.05),
        method("twin", sizes, 0.1),
        method("backwards", sizes[::-1], 0.5),
        method("even", np.ones((40, 8, 2)), 1, uniform=1),
    ]
    return relate.report(model, X, graph=model.graph_, methods=methods)


@pytest.fixture(scope="session")
def three_classes(normal_table, make_graph):
    """A report, its model and its rows. Of the logits, red's is 3a, green's -3a + 2bc, and blue's 2d."""

    class Colours(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_, self.feature_names_in_ = (
                np.array(["red", "green", "<b>blue"]),
                X.columns.to_numpy(),
            )
            return self

        def predict_proba(self, X):
            return softmax(np.column_stack([3 * X.a, -3 * X.a + 2 * X.b * X.c, 2 * X.d]), axis=1)

        def predict(self, X):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]

    X = normal_table("abcd", 120).clip(-2, 2).set_axis([f"r{k}" for k in range(120)])
    model = Colours().fit(X, None)
    y = pd.Series(model.predict(X), index=X.index)
    y[X.a.idxmax()] = "green"
    graph = make_graph(list("abcd"), {("a", "d"): (0.3, 0.01, 0)})
    report = relate.report(model, X, y, train=(X[:32], y[:32]), graph=graph, methods=["shap", "graph"])
    return report, model, X
