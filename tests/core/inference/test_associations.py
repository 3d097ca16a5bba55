import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association
from sklearn.datasets import load_digits

import relate
from relate.data.table import Table
from relate.inference.associations import plain_associations


def measured(X):
    return pd.DataFrame(plain_associations(Table.read(X)), index=X.columns, columns=X.columns)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.standard_normal(2000), "job": rng.choice([*"pqrst"], 2000)})
    X["b"] = (X.a + rng.standard_normal(2000)).mask(rng.random(2000) < 0.3)
    X["square"] = X.a**2
    X["pay"] = X.job.map({"p": 0, "q": 1, "r": 0, "s": 2, "t": -1}) + rng.standard_normal(2000)
    X["flag"] = rng.random(2000) < np.where(X.job < "r", 0.8, 0.3)
    X["postcode"] = [f"z{number}" for number in rng.integers(500, size=2000)]
    return X


def test_it_is_the_usual_measure_for_each_two_kinds(table):
    found = measured(table)
    assert found.loc["a", "b"] == pytest.approx(table.a.corr(table.b), abs=1e-3)
    eta = table.pay.groupby(table.job).transform("mean").std() / table.pay.std()
    assert found.loc["job", "pay"] == pytest.approx(eta, abs=0.005)
    assert found.loc["flag", "job"] == pytest.approx(
        association(pd.crosstab(table.job, table.flag)), abs=0.005
    )
    assert found.loc["a", "square"] > 0.98 and abs(table.a.corr(table.square)) < 0.1
    pd.testing.assert_frame_equal(found, found.T)


def test_two_categories_have_goodman_and_kruskals_tau(table):
    X = table[["job"]].assign(band=pd.qcut(table.pay, 4, labels=[*"abcd"]).astype(str))
    X["band"] = X.band.mask(X.index % 5 == 0)

    def tau(counts):
        shares = counts / counts.sum()
        by_constant = np.square(shares.sum(axis=0)).sum()
        return ((np.square(shares).sum(axis=1) / shares.sum(axis=1)).sum() - by_constant) / (1 - by_constant)

    counts = pd.crosstab(X.job, X.band).to_numpy()
    assert measured(X).loc["job", "band"] == pytest.approx(max(tau(counts), tau(counts.T)) ** 0.5, abs=0.005)


def test_many_values_and_wild_cells_relate_nothing(table):
    X = table.copy()
    X.loc[:2, ["a", "pay"]] = 999_999_999
    found = measured(X)
    assert found["postcode"].drop("postcode").max() < 0.05 and found.loc["a", "pay"] < 0.05


def test_sparse_pixels_do_not_seem_to_fix_each_other():
    X = load_digits(as_frame=True).data
    found = measured(X).to_numpy()[np.triu_indices(64, 1)]
    assert np.nanmax(found) < np.nanmax(X.corr().abs().to_numpy()[np.triu_indices(64, 1)]) + 0.03 < 0.98


def test_a_report_shows_a_proxy_that_has_no_edge(table):
    X = table[["job", "pay", "flag"]].assign(same=1.0)
    pairs = relate.report(None, X, graph=relate.learn_graph(X, "screen")).pairs.set_index(
        ["source", "target"]
    )
    assert not pairs.kept["pay", "flag"] and pairs.plain_association["job", "flag"] > 0.4
    assert pairs.plain_association["pay", "flag"] >= abs(X.pay.corr(X.flag)) - 1e-3
    assert np.isnan(pairs.plain_association["pay", "same"])
