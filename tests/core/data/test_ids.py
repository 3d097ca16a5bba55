"""A column that looks like an id changes the errors of tests, and no split."""

import numpy as np
import pandas as pd
import pytest

from relate.data.table import Table
from relate.testing import simulate


@pytest.fixture
def panel():
    return simulate("no-edge-panel").X.sample(frac=1, random_state=0).reset_index(drop=True)


@pytest.mark.parametrize("label", [int, "C{}".format], ids=["number", "text"])
def test_an_id_is_named_and_clusters_the_errors(panel, label):
    dependence = Table.read(
        panel.assign(customer_id=panel.customer_id.map(label)), columns={"drop": "customer_id"}
    ).dependence
    assert "'customer_id' looks like an id, with 150 values in 3,000 rows" in dependence.notices[0]
    assert (pd.crosstab(dependence.error_units(), panel.customer_id) > 0).sum().eq(1).all()
    plain = Table.read(panel.drop(columns="customer_id")).dependence
    np.testing.assert_array_equal(dependence.split(0.2, seed=0)[1], plain.split(0.2, seed=0)[1])


def test_given_groups_are_the_only_ones(panel):
    assert Table.read(panel, groups=panel.month).dependence.ids is None


@pytest.mark.parametrize("seed", range(5))
def test_a_whole_number_with_smooth_or_stepped_effects_is_no_id(seed):
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 80, 2000)
    X = pd.DataFrame({"age": age, "decade": age // 10, "retired": age > 65, "visits": rng.poisson(age / 10)})
    X["pay"] = np.sin(age / 10) + 0.1 * rng.standard_normal(2000)
    assert Table.read(X).dependence.ids is None
