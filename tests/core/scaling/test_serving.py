"""A RowExplainer gives the same values on a Dask cluster and in Spark, as docs/serving.md has them."""

import os
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import relate


@pytest.fixture(scope="module")
def served():
    """Rows with categories and gaps, and an explainer each for trees and for a black box."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(120, 11)).round(2)).add_prefix("x")
    X = X.assign(x1=X.x1.mask(X.x1 > 1), town=pd.Categorical(rng.choice(["Bern", "Chur"], len(X))))

    def function(rows):
        return np.tanh(rows.iloc[:, :11].sum(axis=1)) + (rows.town == "Bern")

    trees = HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=5).fit(X, function(X))
    return X[:12], [
        relate.RowExplainer(trees, X),
        relate.RowExplainer(function, X, budget=48, max_background=4),
    ]


def test_dask_gives_the_same_values(served):
    distributed = pytest.importorskip("distributed")
    import dask.dataframe as dd

    X, explainers = served
    # Even with no dashboard, each process serves its health over HTTP, by default on every interface.
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    loopback["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, processes=False, protocol="tcp://", **loopback) as cluster,
        distributed.Client(cluster),
    ):
        table = dd.from_pandas(X.astype({"town": str}), npartitions=3)
        table = table.map_partitions(lambda rows: rows[rows.index >= 4])  # the first is now empty
        for explainer in explainers:
            found = table.map_partitions(explainer.contributions, meta=explainer.contributions(X[:0]))
            np.testing.assert_allclose(found.compute(), explainer.contributions(X[4:]), rtol=0, atol=1e-12)


def test_spark_gives_the_same_values(served, tmp_path, monkeypatch):
    sql = pytest.importorskip("pyspark.sql", reason="pyspark is too large for the development tools")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    X, explainers = served
    X.assign(id=X.index).to_parquet(tmp_path / "rows.parquet")
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.warehouse.dir": str(tmp_path),
        "spark.sql.execution.arrow.maxRecordsPerBatch": "4",
    }
    schema = ", ".join([*(f"`{name}` double" for name in X.columns), "id long"])
    with sql.SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
        table = spark.read.parquet(str(tmp_path / "rows.parquet")).repartition(2)
        for explainer in explainers:

            def explain_batches(batches, explainer=explainer):
                for rows in batches:
                    yield explainer.contributions(rows).assign(id=rows["id"])

            found = table.mapInPandas(explain_batches, schema).toPandas().set_index("id").sort_index()
            np.testing.assert_allclose(found, explainer.contributions(X), rtol=0, atol=1e-12)
