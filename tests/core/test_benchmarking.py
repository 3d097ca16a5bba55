"""The benchmark gives plugins of known worth the scores that they deserve."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest

import relate
from relate.cli import main
from relate.testing import benchmark, benchmarking, simulate, trials
from relate_plugins import LDS, Fixed


@pytest.fixture
def quick(monkeypatch):
    """Short fits on every pair, where the fit is not what is tested."""
    whole = trials.Trial.fitted

    def fitted(self, **plugins):
        self.settings["max_steps"] = self.settings["max_steps"] or self.rows // 20
        return whole(self, **{"structure": "full", "task": "pairwise", **plugins})

    monkeypatch.setattr(trials.Trial, "fitted", fitted)


@pytest.fixture
def short_fits(monkeypatch):
    """Where no graph depends on the steps."""
    monkeypatch.setattr(
        trials, "learn_graph", lambda X, plugin, **_: relate.learn_graph(X, plugin, max_steps=1)
    )


@dataclass(frozen=True)
class Oracle(relate.Explainer):
    case: str = "F7"

    def why_not(self, model):
        return None if model.graph is None else "It explains functions alone."

    def explain(self, model, data):
        truth = simulate(self.case, 5).interaction.astype(float)
        return relate.EdgeScores(model.names, truth, method="oracle", quantity="interaction")


def test_structures_are_scored_on_the_truth_that_suits_them(short_fits):
    given = Fixed((("x1", "x2"), ("x2", "x3")), directed=True)
    table = benchmark([given, "full"], beside=["full", "fixed", "gat"], seeds=2, rows=100)
    assert len(table) == 5 * 3 * 2 and set(table["kind"]) == {"structure"}
    found = table[table["seed"] == 1].set_index(["plugin", "case"])
    own = found.loc["fixed:edges=(('x1', 'x2'), ('x2', 'x3')),directed=True"]
    assert own.loc["chains", ["truth", "precision", "recall", "shd"]].tolist() == ["directed", 1, 0.25, 6]
    assert own.loc["verdicts", ["truth", "f1"]].tolist() == ["dependence", 0.5]
    moral = simulate("linear-dag", 100 + trials.TEST_ROWS, 1).dependence.sum(axis=None) / 2
    assert found.loc[("fixed", "linear-dag"), "shd"] == moral
    assert found.loc[[("full", "products"), ("fixed", "products")], "shd"].tolist() == [45, 0]


def test_a_structure_that_needs_a_task_is_scored_on_interaction(quick):
    table = benchmark(LDS(), beside=[], rows=100).set_index("case")
    assert table.loc[["verdicts", "products"], "truth"].tolist() == ["interaction"] * 2
    assert "needs a target" in table.loc["chains", "skipped"]


def test_a_task_stands_between_a_guess_and_the_true_function(quick):
    table = benchmark("pairwise", beside=[], rows=1000).set_index(["plugin", "case"])
    own, best = table.loc["pairwise"], table.loc["(true function)"]
    assert 0.2 < own.loc["verdicts", "r2"] < best.loc["verdicts", "r2"] == pytest.approx(0.987, abs=0.004)
    assert 0.55 < own.loc["gaussian", "auc"] < best.loc["gaussian", "auc"]
    assert own.loc["gaussian", "log_loss"] > best.loc["gaussian", "log_loss"] and (own["seconds"] > 0).all()


def test_an_explainer_is_scored_where_it_applies(quick):
    table = benchmark([Oracle, Oracle("F3")], beside=[], rows=100)
    assert table["plugin"][:2].tolist() == ["Oracle", "Oracle:case='F3'"]
    assert table["auc"][0] == 1 > table["auc"][1] and np.isnan(table["auc"][2:]).all()
    assert set(table["skipped"][2:]) == {"It explains functions alone."}


@pytest.mark.parametrize(
    ("plugins", "settings", "message"),
    [
        ([], {}, "nothing to score"),
        ("concept-bottleneck", {}, "cannot be scored"),
        ("glaso", {}, "'glaso'"),
        ("full", {"seeds": 0}, "seeds must"),
        ("full", {"rows": 10}, "rows must"),
    ],
)
def test_bad_input_is_named(plugins, settings, message):
    with pytest.raises(relate.RelateError, match=message):
        benchmark(plugins, **settings)


def test_the_command_line_takes_settings_or_finds_the_added_plugins(short_fits, monkeypatch, capsys):
    def lines(*names):
        with pytest.raises(SystemExit) as stop:
            main(["plugins", "--bench", *names])
            raise SystemExit
        assert not stop.value.code
        return [line.split()[:8] for line in capsys.readouterr().out.splitlines()]

    monkeypatch.setattr(benchmarking, "benchmark", functools.partial(benchmark, beside=["full"], rows=100))
    printed = lines("neighborhood:penalty=5")
    assert ["verdicts", "full", "dependence", "45", "0.044", "1.000", "0.085", "43"] in printed
    assert printed[2][:4] == ["verdicts", "neighborhood:penalty=5", "dependence", "0"]

    registry = relate.Registry()
    registry.register(type("Mine", (Fixed,), {}))
    monkeypatch.setattr("relate.cli.plugins.default_registry", lambda: registry)
    assert {line[1] for line in lines()[2:]} == {"Mine", "full"}
