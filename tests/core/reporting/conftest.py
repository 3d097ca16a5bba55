import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import relate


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
