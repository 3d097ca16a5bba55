import numpy as np
import pandas as pd
import pytest

import relate
from relate_plugins import DGAP, Fixed

TABLE = pd.DataFrame(np.random.default_rng(0).standard_normal((40, 4)), np.arange(40)[::-1], list("abcy"))


class Watcher(relate.Structure):
    """Checks that the marks are on the positive cells, which are the ones that the tests call set."""

    uses_interventions = True

    def build(self, schema):
        def fit(rows):
            np.testing.assert_array_equal(rows.batch().intervened, rows.frame() > 0)
            module.notices = [f"Saw {rows.schema.names}."]

        module = Fixed().build(schema)
        module.fit = fit
        return module


@pytest.mark.parametrize("form", ["booleans", "names"])
def test_the_marks_follow_their_cells_when_rows_and_columns_are_left_out(form):
    marks = TABLE[["c", "a", "b"]] > 0
    if form == "names":
        names = [list(marks.columns[row]) for row in marks.to_numpy()]
        marks = [None if not each else each[0] if len(each) == 1 else each for each in names]
    table = TABLE.assign(y=TABLE.y.mask(TABLE.index % 5 == 0))
    with pytest.warns(relate.RelateWarning):
        model = relate.fit(table, "y", structure=Watcher(), interventions=marks, drop=["a"], max_steps=5)
    assert model.notices_[-1] == "Saw ['b', 'c']."


@pytest.mark.parametrize(
    ("interventions", "message"),
    [
        ("a", "one entry for each of the 40 rows"),
        (["a"] * 39, "one entry for each of the 40 rows"),
        (["z"] * 40, "name 'z', but the features are"),
        (TABLE, "only booleans"),
    ],
)
def test_bad_interventions(interventions, message):
    with pytest.raises(relate.RelateError, match=message):
        relate.learn_graph(TABLE, DGAP(acyclic=True), interventions=interventions)


def test_dgap_needs_directions_and_advises_the_constraint():
    with pytest.raises(relate.RelateError, match="cannot use interventions"):
        relate.learn_graph(TABLE, interventions=TABLE > 0)
    with pytest.warns(relate.RelateWarning, match="may keep both directions"):
        relate.learn_graph(TABLE, DGAP(directed=True), interventions=TABLE > 0, max_steps=10)
