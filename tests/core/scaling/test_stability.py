import json
import os
import sys
import warnings
from dataclasses import dataclass

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from joblib.externals import loky

import relate
from relate import RelateError, RelateWarning
from relate.cli import main
from relate.training.stability import summarised
from relate_plugins import DGAP


@pytest.fixture
def forked_workers(monkeypatch):
    """joblib's workers start as copies of this process, since a new one takes seconds to import torch."""
    if sys.platform == "linux":
        monkeypatch.setattr(loky.backend.context, "_DEFAULT_START_METHOD", "fork")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`fork` start method")
        yield
        loky.get_reusable_executor().shutdown()


@dataclass(frozen=True)
class Watched(relate.Structure):
    """Keeps the pairs that are correlated, and shows ``watch`` its rows."""

    watch: object = None
    needs_validation = False

    def build(self, schema):
        return _Correlations(len(schema), self.watch)


class _Correlations(relate.StructureModule):
    score = "correlation"

    def __init__(self, nodes, watch):
        super().__init__()
        self.watch = watch
        self.register_buffer("scores", torch.zeros(1, nodes, nodes))

    def fit(self, rows):
        if self.watch:
            self.watch(rows.frame())
        self.scores[0] = torch.tensor(rows.frame().corr().abs().to_numpy()).fill_diagonal_(0)

    def probabilities(self):
        return self.scores


@pytest.fixture(scope="module")
def model(table):
    return relate.fit(table, "y", structure=DGAP(per_class=True), max_steps=60, stability=2, random_state=0)


def test_the_figures_are_those_of_the_halves(table):
    X, seen = table[["a", "b", "c"]].assign(c=0.58 * table.a + table.c), []
    graph = relate.learn_graph(X, Watched(seen.append), stability=20, random_state=0)
    halves = seen[1:]
    assert [len(half) for half in halves] == [120] * 20
    assert len({tuple(half.index) for half in halves}) == 20
    assert sorted([*halves[0].index, *halves[1].index]) == list(range(240))
    assert (graph.refits, graph.strength) == (20, "correlation")
    edges = graph.stability()
    for edge in edges.itertuples():
        values = np.array([abs(half[edge.source].corr(half[edge.target])) for half in halves])
        assert edge.frequency == (values > 0.5).mean() == graph.frequencies().loc[edge.target, edge.source]
        figures = [edge.strength_low, edge.strength, edge.strength_high]
        np.testing.assert_allclose(figures, np.percentile(values, [5, 50, 95]), rtol=1e-5)
    assert edges.frequency.iloc[0] == 1
    assert 0 < edges.frequency.iloc[-1] < 1


def test_a_group_is_never_cut(table):
    seen, groups = [], np.arange(240) // 12
    relate.learn_graph(table, Watched(seen.append), groups=groups, stability=4, random_state=0)
    assert len(seen) == 5
    for half in seen[1:]:
        assert pd.Series(groups[half.index]).value_counts().tolist() == [12] * 10


def test_only_the_planted_edge_is_stable(table):
    graph = relate.learn_graph(table.drop(columns="y"), max_steps=400, stability=2, random_state=0)
    [edge] = graph.stability().query("frequency >= 0.9").itertuples()
    assert (edge.source, edge.target, graph.strength) == ("a", "b", "dependence")
    assert 0.3 < edge.strength_low <= edge.strength <= edge.strength_high
    assert graph.to_networkx().edges["a", "b"]["frequency"] == 1


def test_classes_are_joined_within_each_refit():
    def refit(first, second):
        dependence = np.array([[[np.nan, value], [value, np.nan]] for value in (first, second)])
        return {"kept": dependence > 0, "score": np.zeros((2, 2, 2)), "dependence": dependence}

    empty = relate.Graph(["a", "b"], np.zeros((2, 2, 2)), np.zeros((2, 2, 2), bool), labels=["no", "yes"])
    graph = summarised(empty, [refit(1, np.nan), refit(np.nan, 2), refit(3, 4), refit(np.nan, np.nan)])
    columns = ["kept", "frequency", "strength"]
    assert graph.stability("no")[columns].to_numpy().tolist() == [[False, 0.5, 0.5]]
    assert graph.stability("yes")[columns].to_numpy().tolist() == [[False, 0.5, 1]]
    assert graph.stability()[columns].to_numpy().tolist() == [[False, 0.75, 1.5]]


def test_it_is_saved_and_leaves_the_model_as_it_was(model, table, tmp_path):
    model.save(tmp_path / "model.relate")
    loaded = relate.load(tmp_path / "model.relate")
    for label in (None, 0, 1):
        pd.testing.assert_frame_equal(loaded.graph_.stability(label), model.graph_.stability(label))
    assert (loaded.graph_.refits, loaded.graph_.strength) == (2, "dependence")
    plain = relate.fit(table, "y", structure=DGAP(per_class=True), max_steps=60, random_state=0)
    np.testing.assert_array_equal(plain.predict_proba(table), model.predict_proba(table))
    with pytest.raises(RelateError, match="no edge frequencies; fit with stability="):
        plain.graph_.stability()


def test_it_goes_from_the_command_to_the_report(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = table.rename(columns={"a": "<i>a"})
    table.to_csv("data.csv", index=False)
    with pytest.raises(SystemExit, match=r"^0"):
        main(["fit", "data.csv", "--target", "y", "--max-steps", "40", "--stability", "3", "-o", "m.relate"])
    report = relate.report(relate.load("m.relate"), table.drop(columns="y"), methods=["graph"])
    assert any("of 3 refits on half of the rows" in finding for finding in report.findings)
    report.save("report.json")
    content = json.loads((tmp_path / "report.json").read_text())
    [section] = (section for section in content["sections"] if section["id"] == "stability")
    assert [section["edges"][0][key] for key in ("source", "target", "frequency")] == ["<i>a", "b", 1]
    report.save("report.html")
    assert "<i>a" not in (tmp_path / "report.html").read_text()


def test_one_process_two_processes_and_a_dask_cluster_agree(table, forked_workers):
    """Dask's workers are new processes, which have nothing but what is sent to them."""
    distributed = pytest.importorskip("distributed")

    def refitted(n_jobs):
        graph = relate.fit(table, "y", max_steps=15, stability=4, n_jobs=n_jobs, random_state=0).graph_
        assert graph.refits == 4
        return graph.stability()

    alone = refitted(1)
    assert (alone.strength_low < alone.strength_high).any()
    pd.testing.assert_frame_equal(refitted(2), alone, check_exact=True)
    with joblib.parallel_config(backend="multiprocessing"):
        pd.testing.assert_frame_equal(refitted(2), alone, check_exact=True)
    # Even with no dashboard, each process serves its health over HTTP, by default on every interface.
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    loopback["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        pd.testing.assert_frame_equal(refitted(None), alone, check_exact=True)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) >= 4


def test_a_refit_has_one_thread_and_the_caller_keeps_its_own(table):
    threads, before = [], torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        relate.learn_graph(table, Watched(lambda _: threads.append(torch.get_num_threads())), stability=2)
        assert [*threads, torch.get_num_threads()] == [2, 1, 1, 2]
    finally:
        torch.set_num_threads(before)


def fail_without_first_row(frame):
    if 0 not in frame.index:
        raise ArithmeticError("singular")


def test_failed_refits_are_reported_and_the_rest_kept(table):
    with pytest.warns(RelateWarning, match="3 of 6 stability refits failed.*ArithmeticError: singular"):
        graph = relate.learn_graph(table, Watched(fail_without_first_row), stability=6, random_state=0)
    assert graph.refits == 3
    assert graph.frequencies().loc["a", "b"] == 1
    with pytest.warns(RelateWarning) as caught:
        assert relate.learn_graph(table, Watched(fail_without_first_row), stability=2).refits == 0
    assert "no edge frequencies" in str(caught[-1].message)


def test_a_worker_that_dies_costs_only_its_own_job(forked_workers):
    from relate.runtime.jobs import run_jobs

    outcomes = sorted(run_jobs(lambda number: os._exit(1) if number == 2 else number**2, [3, 1, 2], 2))
    assert [outcome.result for outcome in outcomes] == [1, None, 9]
    assert "TerminatedWorkerError" in outcomes[1].failure


def test_an_interrupted_run_keeps_its_refits_and_resumes(table, tmp_path, stop_in):
    def learn(**settings):
        return relate.learn_graph(
            table, DGAP(screen=False), max_steps=30, stability=4, random_state=0, **settings
        )

    stop_in("stability", 3)
    with pytest.warns(RelateWarning, match="Unfinished: .* after 2 of 4 refits"):
        assert learn(checkpoint=tmp_path).refits == 2
    taken = stop_in(None, 0)
    resumed = learn(checkpoint=tmp_path)
    assert taken.count("stability") == 2
    assert taken.count("gates") == 2 * 9  # those two refits', and none of the main fit's
    pd.testing.assert_frame_equal(resumed.stability(), learn().stability(), check_exact=True)


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (240, {"stability": 1}, "from 2 up"),
        (240, {"stability": 0.5}, "from 2 up"),
        (240, {"stability": 2, "n_jobs": 0}, "n_jobs must be"),
        (15, {"stability": 2}, "at least 20, not 15"),
        (240, {"stability": 2, "groups": np.arange(240) % 3}, "at least 4"),
    ],
)
def test_bad_settings_are_refused_before_the_fit(table, rows, settings, message):
    with pytest.raises(RelateError, match=message):
        relate.learn_graph(table.head(rows), Watched(pytest.fail), **settings)
