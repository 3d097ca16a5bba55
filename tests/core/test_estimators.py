import random

import numpy as np
import pandas as pd
import pytest
import torch

import relate
from benchmarks import datasets, variants
from relate import RelateClassifier, RelateError, RelateRegressor, RelateWarning
from relate.data.schema import Node, Schema
from relate.model.network import Network
from relate_plugins import DGAP, GAT, Fixed
from tests import samples


@pytest.fixture(scope="module")
def model():
    return relate.fit(samples.messy_table(), "label", max_steps=400, random_state=0)


def test_learns_from_every_kind_of_column_despite_gaps_skew_and_an_outlier(model):
    new = samples.messy_table(seed=1)
    assert model.score(new, new["label"]) > 0.88
    assert list(model.graph_.names) == ["size", "twin", "colour", "flag", "day", "grade"]
    assert set(model.graph_.edges().loc[0, ["source", "target"]]) == {"size", "twin"}


def test_history_covers_each_phase(model):
    assert list(model.history_["phase"].unique()) == ["predictor"]
    assert model.history_["step"].is_monotonic_increasing
    assert model.history_["step"].max() <= 400
    assert model.history_["edges"].iloc[-1] == len(model.graph_.edges())


def test_stops_early_at_its_best_validation_loss():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((200, 4)), rng.integers(2, size=200)
    fitted = RelateClassifier("full", "mlp", learning_rate=0.05, random_state=0).fit(X, y)
    assert fitted.history_["step"].max() < 400
    assert fitted.history_["task"].iloc[-1] < 0.6
    assert np.abs(fitted.predict_proba(X)[:, 1] - 0.5).mean() < 0.15


def test_a_seed_repeats_the_fit_and_leaves_the_global_generators_alone():
    table = samples.messy_table(60)
    before = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    first = relate.fit(table, "label", max_steps=30)
    again, other = (relate.fit(table, "label", max_steps=30, random_state=first.seed_ + k) for k in (0, 1))
    assert np.array_equal(first.predict_proba(table), again.predict_proba(table))
    assert first.graph_.edges().equals(again.graph_.edges())
    assert not np.array_equal(first.predict_proba(table), other.predict_proba(table))
    assert torch.equal(before[0], torch.get_rng_state())
    assert (before[1] == np.random.get_state()[1]).all()
    assert before[2] == random.getstate()


def test_units_and_category_names_change_nothing():
    table = samples.messy_table(100)
    changed = table.assign(size=table["size"] * 1024, colour=table["colour"].str[::-1])
    first, second = (relate.fit(rows, "label", max_steps=60, random_state=0) for rows in (table, changed))
    pd.testing.assert_frame_equal(first.graph_.probabilities(), second.graph_.probabilities(), atol=1e-4)


@pytest.mark.parametrize("task", ["gat", "pairwise"])
def test_the_task_opens_the_edge_that_it_needs_and_no_detours(task):
    rng = np.random.default_rng(0)
    X = datasets.numbered(rng.standard_normal((1500, 5)))
    y = X.x1 * X.x2 + 0.2 * rng.standard_normal(len(X))
    fitted = RelateRegressor(task=task, max_steps=700, batch_size=128, random_state=0).fit(X[:1200], y[:1200])
    edges = fitted.graph_.edges()
    assert samples.pairs_of(edges) == {frozenset(["x1", "x2"])}
    assert edges["task_use"][0] > 1
    assert abs(edges["dependence"][0]) < 0.02
    check = fitted.check_graph(X[1200:], y[1200:], refit_on=(X[:1200], y[:1200]))["r2"]
    assert check["learned"] > 0.9
    assert max(check["deleted"], check["refitted without graph"]) < 0.1
    assert check["shuffled"] < 0.6


@pytest.mark.parametrize("task", ["gat", "pairwise", "gcn"])
def test_task_use_is_the_loss_gained_by_deleting_the_edge(task):
    from relate.training.effects import measure_effects

    table = samples.messy_table(80)
    structure = Fixed([("size", "twin"), ("size", "colour"), ("flag", "day")])
    fitted = relate.fit(table, "label", structure=structure, task=task, max_steps=60, random_state=0)
    use = measure_effects(fitted.network_, fitted.encoding_.rows(table, table["label"]))["task_use"][0]
    without = fitted.graph_.adjacency()
    without.loc["size", "colour"] = without.loc["colour", "size"] = False
    losses = [
        m.check_graph(table, table["label"]).loc["learned", "log_loss"]
        for m in (fitted.with_graph(without), fitted)
    ]
    assert use[0, 2] == use[2, 0] == pytest.approx(losses[0] - losses[1], abs=1e-6)
    assert abs(use[0, 2]) > 1e-5


@pytest.mark.parametrize("variant", [*variants.OURS, *variants.PAPER])
def test_every_variant_fits_and_predicts_a_row_from_that_row_alone(variant):
    table = samples.messy_table(60)
    settings = variants.settings(variant, directed="Y" in variant)
    fitted = relate.fit(table, "label", **settings, max_steps=20, random_state=0)
    relabelled = table.assign(label=table["label"][::-1].to_numpy())
    np.testing.assert_allclose(
        fitted.predict_proba(relabelled[:3]), fitted.predict_proba(table)[:3], atol=1e-6
    )
    assert len(fitted.graph_.labels) == (2 if "M-" in variant or "class" in variant else 0)


def test_vector_nodes_with_padding():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((500, 4, 3))
    X[:, 1] = X[:, 0] + 0.4 * X[:, 1]
    X[rng.random(500) < 0.5, 3] = np.nan
    y = X[:, 2, 1] > 0
    fitted = RelateClassifier(max_steps=500, random_state=0).fit(X[:400], y[:400])
    assert set(fitted.graph_.edges().loc[0, ["source", "target"]]) == {"x0", "x1"}
    assert fitted.score(X[400:], y[400:]) > 0.9


def test_with_graph_matches_by_name_and_leaves_the_original(model):
    table, adjacency = samples.messy_table(30), model.graph_.adjacency()
    before = model.predict_proba(table)
    assert np.array_equal(model.with_graph(adjacency.iloc[::-1, ::-1]).predict_proba(table), before)
    full = model.with_graph(np.ones((6, 6)))
    assert len(full.graph_.edges()) == 15
    assert not np.allclose(full.predict_proba(table), before)
    assert np.array_equal(model.predict_proba(table), before)
    for bad, message in [
        (np.ones((2, 2)), "6 x 6"),
        (adjacency[1:], "'size'"),
        (adjacency * 0.5, "only 0 and 1"),
    ]:
        with pytest.raises(RelateError, match=message):
            model.with_graph(bad)


def test_prediction_matches_columns_by_name(model):
    table = samples.messy_table(20)
    assert (model.predict(table.iloc[:, ::-1].assign(extra=1)) == model.predict(table)).all()
    assert model.predict(table[:0]).shape == (0,)
    with pytest.raises(RelateError, match="lacks 'twin'"):
        model.predict(table.drop(columns="twin"))
    with pytest.warns(RelateWarning, match="colour"):
        assert len(model.predict(table.assign(colour="mauve"))) == 20


def test_rows_without_a_target_are_counted():
    table = samples.messy_table(40)
    table.loc[:2, "label"] = None
    with pytest.warns(RelateWarning, match="3 of 40 rows"):
        fitted = relate.fit(table, "label", max_steps=5)
    assert list(fitted.classes_) == ["no", "yes"]


def test_a_wild_target_value_does_not_wreck_a_regression():
    X = np.random.default_rng(0).standard_normal((400, 2))
    y = 50 + 3 * X[:, 0]
    y[:2] = 1e9
    with pytest.warns(RelateWarning, match="clipped"):
        fitted = RelateRegressor(max_steps=200, random_state=0).fit(X, y)
    assert np.median(np.abs(fitted.predict(X) - y)) < 1.5


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t[:3], {}, "too few rows"),
        (lambda t: t.assign(label="yes"), {}, "only one class"),
        (lambda t: t.drop(columns="label"), {}, "no column 'label'"),
        (lambda t: t, {"structure": "dgab"}, "no structure named 'dgab'.*'dgap'"),
        (lambda t: t, {"task": DGAP()}, "must be a name or a relate.Task"),
        (lambda t: t, {"device": "abacus"}, "device 'abacus'"),
        (lambda t: t, {"max_steps": 0}, "max_steps"),
        (lambda t: t, {"validation_fraction": 1}, "validation_fraction"),
        (lambda t: t, {"groups": [1] * 40}, "one group"),
        (lambda t: t, {"learning_rate": 1e30, "max_steps": 60}, "lower learning_rate"),
    ],
)
def test_bad_input_is_named(change, settings, message):
    with pytest.raises(RelateError, match=message):
        relate.fit(change(samples.messy_table(40)), "label", **settings)


def test_the_progress_bar_goes_to_stderr(capsys):
    relate.fit(samples.messy_table(40), "label", max_steps=20, progress=True)
    captured = capsys.readouterr()
    assert "predictor" in captured.err
    assert not captured.out


def test_latitude_and_longitude_are_housings_strongest_dependence(data_folder):
    table = pd.read_csv(data_folder / "housing.csv.gz").drop(columns="MedHouseVal")
    edges = relate.learn_graph(table.sample(frac=1, random_state=0), random_state=0).edges()
    assert set(edges.loc[0, ["source", "target"]]) == {"Latitude", "Longitude"}
    # In the file, neighbouring districts follow each other, and the row before tells much of the place.
    with pytest.warns(relate.RelateWarning, match="taken as a series"):
        assert relate.learn_graph(table, "screen").adjacency().loc["Latitude", "Longitude"]


def test_a_class_that_is_ruled_out_gets_no_subnormal_gradient():
    schema = Schema((Node("a", "numeric"), Node("b", "numeric")), Node("y", "categorical", 3))
    logits = torch.tensor([[0.0, 0.0, -95.0]], requires_grad=True)
    network = Network(schema, DGAP(), GAT())
    held_out, training = (
        torch.autograd.grad(network.train(mode).task_losses(logits, torch.tensor([0])), logits)[0]
        for mode in (False, True)
    )
    assert held_out.tolist() == [[-0.5, 0.5, 0.0]]
    # Training pulls it back: the slope of 0.02 times the mean square of log-odds beyond 10.
    assert training[0, 2] == pytest.approx(-0.02 * 2 * 85 / 3)
