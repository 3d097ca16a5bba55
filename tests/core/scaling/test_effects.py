import numpy as np
import pytest

import relate
from relate.training import effects
from relate_plugins import DGAP


def test_measuring_a_few_edges_at_a_time_changes_nothing(table, monkeypatch):
    model = relate.fit(table, "y", structure=DGAP(per_class=True), max_steps=20, random_state=0)
    rows = model.encoding_.rows(table, table.y)
    at_once = effects.measure_effects(model.network_, rows)
    assert np.isfinite(at_once["dependence"]).sum() == 2 * 12
    monkeypatch.setattr(effects, "EDGES_AT_ONCE", 5)
    for name, values in effects.measure_effects(model.network_, rows).items():
        np.testing.assert_allclose(values, at_once[name], atol=1e-6)


def test_task_use_that_would_take_too_long_is_left_out_with_a_notice(table, monkeypatch):
    monkeypatch.setattr(effects, "MOST_TASK_WORK", 100)
    with pytest.warns(relate.RelateWarning, match="task_use is not measured: deleting each of 6 edges"):
        edges = relate.fit(table, "y", structure="full", max_steps=20, random_state=0).graph_.edges()
    assert edges.task_use.isna().all()
    assert edges.dependence.notna().all()
