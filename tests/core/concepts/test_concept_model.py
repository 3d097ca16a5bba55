import copy
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

import relate
from relate_plugins import DGAP, GAT, MLP, Fixed

COLOURS = ["red", "green", "blue"]
CONCEPTS = {"wings": "binary", "flies": "binary", "colour": COLOURS, "mass": "continuous", "tame": "binary"}
QUICK = {"structure": "fixed", "task": MLP(hidden=16, layers=1), "max_steps": 250, "random_state": 0}


def animals(count, seed):
    """What has wings mostly flies; the rest is independent. The inputs show wings well and flying badly."""
    rng = np.random.default_rng(seed)
    wings, colour, mass, tame = (
        rng.integers(2, size=count),
        rng.integers(3, size=count),
        rng.normal(3, 2, count),
        rng.integers(2, size=count),
    )
    flies = wings ^ (rng.random(count) < 0.05)
    x = np.column_stack([2 * wings - 1, 2 * flies - 1, 4 * np.eye(3)[colour], mass, 4 * tame - 2])
    x = x + rng.normal(size=x.shape) * [1, 2, 0.5, 0.5, 0.5, 0.2, 0.5]
    labels = pd.DataFrame(
        {"wings": wings, "flies": flies, "colour": np.array(COLOURS)[colour], "mass": mass, "tame": tame}
    )
    return (
        torch.tensor(x, dtype=torch.float32),
        labels,
        np.where(colour == 0, "red", np.where(flies, "flier", "walker")),
    )


def linear():
    torch.manual_seed(0)
    return nn.Linear(7, 7)


def as_tensor(labels):
    return torch.tensor(labels.assign(colour=labels["colour"].map(COLOURS.index)).to_numpy(np.float32))


TRAIN, TEST = animals(1200, 0), animals(1500, 1)


@pytest.fixture(scope="module")
def model():
    x, labels, y = TRAIN
    gaps = labels.mask(np.random.default_rng(0).random(labels.shape) < 0.2)
    settings = {"task": GAT(hidden=8), "learning_rate": 0.05, "epochs": 25, "max_steps": 400}
    return relate.ConceptModel(linear(), CONCEPTS, random_state=0, **settings).fit(x, gaps, y)


def test_concepts_of_each_kind_are_learned_from_labels_with_gaps(model):
    x, labels, y = TEST
    scores, predicted = model.concept_scores(x, labels), model.predict_concepts(x)
    assert list(predicted) == ["wings", "flies", "colour=red", "colour=green", "colour=blue", "mass", "tame"]
    assert scores.loc["wings", "accuracy"] == pytest.approx(
        accuracy_score(labels["wings"], predicted["wings"] > 0.5)
    )
    assert scores.loc["mass", "rmse"] == pytest.approx(
        (predicted["mass"] - labels["mass"]).pow(2).mean() ** 0.5, 1e-4
    )
    assert scores.loc[["colour", "tame"], "accuracy"].min() > 0.99 and scores.loc["mass", "rmse"] < 0.3
    assert predicted["wings"].mean() == pytest.approx(0.5, abs=0.05)  # a gap read as 0 would give 0.4
    assert accuracy_score(y, model.predict(x)) > 0.85
    np.testing.assert_allclose(model.predict_proba(predicted), model.predict_proba(x), atol=1e-5)


def test_the_graph_is_that_of_the_labels(model):
    edges = model.graph_.edges()
    assert edges.loc[0, ["source", "target"]].tolist() == ["wings", "flies"]
    # Each tells log 2 - H(0.95) = 0.49 nats about the other, in the rows that have both labels.
    assert edges.loc[0, "dependence"] == pytest.approx(0.98, abs=0.2)
    assert (edges["dependence"][1:] < 0.02).all()


@pytest.mark.parametrize("passes", ["probabilities", "logits", "hard"])
@pytest.mark.parametrize("mode", ["independent", "sequential", "joint"])
def test_every_mode_learns_with_everything_that_is_passed(mode, passes):
    model = relate.ConceptModel(
        linear(), CONCEPTS, mode=mode, passes=passes, epochs=8, learning_rate=0.1, **QUICK
    )
    model.fit(*TRAIN)
    assert accuracy_score(TEST[2], model.predict(TEST[0])) > 0.83
    assert ("task" in model.history_.query("phase == 'encoder'").dropna(axis=1)) == (mode == "joint")


def test_an_independent_head_owes_nothing_to_the_encoder():
    def head(mode, encoder):
        model = relate.ConceptModel(
            encoder, CONCEPTS, mode=mode, train_encoder=False, **QUICK | {"max_steps": 10}
        )
        return model.fit(*TRAIN).predict_proba(TEST[1])

    with pytest.warns(relate.RelateWarning, match="'mass' worse than a constant"):
        assert np.array_equal(head("independent", linear()), head("independent", nn.Identity()))
        assert not np.allclose(head("sequential", linear()), head("sequential", nn.Identity()))


def test_a_correction_sets_only_the_named_cells(model):
    x = TEST[0][:4]
    expected = model.predict_concepts(x)
    expected.loc[[1, 3], ["colour=red", "colour=green", "colour=blue", "mass"]] = [1, 0, 0, 10]
    expected.loc[3, "wings"] = 0
    corrected = model.intervene(x, {"colour": "red", "mass": 10, "wings": [np.nan, False]}, rows=[1, 3])
    pd.testing.assert_frame_equal(corrected, expected, atol=1e-5)
    assert list(model.predict(corrected)[[1, 3]]) == ["red", "red"]


def test_a_correction_spreads_to_what_it_bears_on(model):
    x, labels, _ = TEST
    plain, spread = (model.intervene(x, labels[["wings"]], spread=option) for option in (False, True))
    before, after = (accuracy_score(labels["flies"], table["flies"] > 0.5) for table in (plain, spread))
    assert before < 0.85 and after > 0.92  # copying wings is right 95% of the time
    assert (plain - spread)[["mass", "tame"]].abs().mean().max() < 0.01
    pd.testing.assert_frame_equal(model.intervene(x, {}, spread=True), model.predict_concepts(x))


@pytest.mark.parametrize("structure", [DGAP(per_class=True, target_node=True), DGAP(directed=True)])
def test_spreading_with_other_kinds_of_graph(model, structure):
    settings = QUICK | {"structure": structure, "train_encoder": False, "max_steps": 80}
    other = relate.ConceptModel(model.encoder, CONCEPTS, **settings).fit(*TRAIN)
    plain, spread = (
        other.intervention_curves(*TEST, orders="random", counts=[2], spread=s) for s in (False, True)
    )
    assert spread["concept_accuracy"].item() > plain["concept_accuracy"].item()


def test_curves_run_from_the_models_score_to_that_on_true_concepts(model):
    x, labels, y = TEST
    curves = model.intervention_curves(x, labels, y).pivot(
        index="corrected", columns="order", values="accuracy"
    )
    assert list(curves.index) == [0, 1, 2, 3, 4, 5]
    np.testing.assert_allclose(curves.loc[0], accuracy_score(y, model.predict(x)))
    np.testing.assert_allclose(curves.loc[5], accuracy_score(y, model.predict(labels)))
    errors = 1 - curves.loc[2]
    assert max(errors[["uncertain", "graph"]]) < errors["random"] / 2


def test_the_orders_against_a_worked_example():
    from relate.concepts.corrections.ordering import ranked_groups
    from relate.concepts.corrections.policies import find_policy
    from relate.concepts.spec import Concepts

    linked = np.zeros((1, 4, 4))
    linked[0, 1, 2] = linked[0, 2, 1] = 1
    graph, doubt = relate.Graph(list("abcd"), linked, linked > 0), np.array([[0.9, 0.8, 0.7, 0.1]])

    def first(order, groups=None, known=(True,) * 4):
        concepts = Concepts(list("abcd"), groups)
        state = SimpleNamespace(
            names=concepts.names, groups=concepts.groups, graph=graph, uncertainty=lambda: doubt
        )
        cells = ranked_groups(find_policy(order), state, torch.tensor([known]))[0] == 0
        return "".join(np.array(list("abcd"))[cells[0].numpy()])

    assert (first("uncertain"), first("graph")) == ("a", "b")
    assert first("uncertain", groups={"pair": ["b", "c"]}) == "bc"
    assert first("uncertain", known=(False, False, True, True)) == "c"


def test_leakage_is_found_where_the_class_hides_in_the_soft_values():
    rng = np.random.default_rng(0)
    labels, y = rng.integers(2, size=(600, 2)), rng.integers(2, size=600)
    x = (2.0 * labels - 1) * (0.3 + 2 * y[:, None])  # how sure the encoder is gives the class away
    leaky, tight = (
        relate.ConceptModel(nn.Identity(), ["a", "b"], passes=passes, **QUICK | {"max_steps": 500})
        .fit(x, labels, y)
        .leakage(x, y)["accuracy"]
        for passes in ("probabilities", "hard")
    )
    assert leaky["soft"] > 0.95 and leaky["hard"] < 0.6
    assert tight["soft"] == tight["hard"] < 0.6


@pytest.mark.parametrize("product", [False, True])
def test_the_graph_can_only_add_to_the_linear_head(product):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=(3000, 4))
    x, signs = 8.0 * labels - 4, 2 * labels - 1
    logits = signs[:, 2] - signs[:, 3] / 2 + product * 2 * signs[:, 0] * signs[:, 1]
    y = rng.random(3000) < 1 / (1 + np.exp(-logits))
    settings = {"structure": Fixed([("a", "b")]), "task": GAT(hidden=8), "max_steps": 300, "random_state": 0}
    model = relate.ConceptModel(nn.Identity(), list("abcd"), **settings).fit(
        x[:1000], labels[:1000], y[:1000]
    )
    peer = LogisticRegression().fit(labels[:1000], y[:1000]).predict_proba(labels[1000:])
    gain = log_loss(y[1000:], peer) - log_loss(y[1000:], model.predict_proba(x[1000:]))
    assert gain > (0.2 if product else -0.002)
    # Exact values from the head's terms, and sampled ones from the head as a black box.
    rows, background = (model.predict_concepts(part) for part in (x[:5], x[5:13]))
    own, blind = (
        relate.explain(head, rows, "shap", background=background).local
        for head in (model, lambda table: np.diff(np.log(model.predict_proba(table)))[:, 0])
    )
    np.testing.assert_allclose(own, blind, atol=1e-3)
    assert (model.graph_.edges()["task_use"].item() > 0.2) == product


def test_many_classes_with_few_rows_come_nearer_bayes_than_a_logistic_head():
    rng = np.random.default_rng(0)
    classes, y = rng.random((40, 40)) < 0.3, np.arange(3000) % 40
    read = classes[y] ^ (rng.random((3000, 40)) < 0.25)
    x, names = 4.0 * read - 2, [f"c{j}" for j in range(40)]
    model = relate.ConceptModel(
        nn.Identity(), names, structure=Fixed([]), problem="classification", random_state=0
    ).fit(x[:1000], classes[y[:1000]], y[:1000])
    odds = 3.0 ** (read[1000:, None] == classes).sum(2)
    chances = 1 / (1 + np.exp(-x))
    peer = LogisticRegression().fit(chances[:1000], y[:1000]).predict_proba(chances[1000:])
    best, own, logistic = (
        log_loss(y[1000:], p) for p in (odds / odds.sum(1)[:, None], model.predict_proba(x[1000:]), peer)
    )
    assert own - best < 0.8 * (logistic - best)


def test_balanced_weights_find_a_rare_concept():
    rng = np.random.default_rng(0)
    labels = rng.random((1500, 2)) < [0.05, 0.5]
    x = labels + rng.normal(size=labels.shape)

    def recall(weights):
        torch.manual_seed(0)
        settings = QUICK | {"concept_weights": weights, "epochs": 8, "learning_rate": 0.1, "max_steps": 5}
        model = relate.ConceptModel(nn.Linear(2, 2), ["rare", "usual"], **settings).fit(
            x, labels, labels[:, 1]
        )
        return (model.predict_concepts(x)["rare"][labels[:, 0]] > 0.5).mean()

    assert recall(None) < 0.1 and recall("balanced") > 0.55


class Stream(IterableDataset):
    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return (self.rows[row] for row in torch.randperm(len(self.rows)))


def test_a_loader_is_streamed_one_batch_at_a_time():
    x, labels = TRAIN[0][:600], TRAIN[1][:600]
    rows, encoder, sizes = (
        TensorDataset(x, as_tensor(labels), 100 * torch.tensor(labels["mass"])),
        linear(),
        [],
    )
    encoder.register_forward_hook(lambda _, inputs, __: sizes.append(len(inputs[0])))
    model = relate.ConceptModel(encoder, CONCEPTS, mode="joint", epochs=4, learning_rate=0.1, **QUICK)
    stream = DataLoader(Stream(rows), batch_size=50)
    with pytest.raises(relate.RelateError, match="pass a second one as validation"):
        model.fit(stream)
    for loader, validation in ((DataLoader(rows, batch_size=50, shuffle=True), None), (stream, stream)):
        predicted = model.fit(loader, validation=validation).predict(DataLoader(rows, batch_size=50))
        assert np.sqrt(np.mean((predicted - 100 * labels["mass"]) ** 2)) < 40  # of a spread of 200
    assert max(sizes) == 50


def test_attaching_leaves_a_trained_model_as_it_was(model, tmp_path):
    def build():
        return nn.Sequential(nn.BatchNorm1d(7), copy.deepcopy(model.encoder), nn.Linear(7, 3))

    trained = build()
    state = copy.deepcopy(trained.state_dict())
    with pytest.warns(relate.RelateWarning, match="no concept labels"):
        attached = relate.ConceptModel.attach(trained, "1", CONCEPTS, **QUICK).fit(TRAIN[0], y=TRAIN[2])
    assert trained.training and not trained[1]._forward_hooks
    assert all(torch.equal(value, state[name]) for name, value in trained.state_dict().items())
    np.testing.assert_allclose(attached.predict_concepts(TEST[0]), model.predict_concepts(TEST[0]), atol=1e-3)
    assert accuracy_score(TEST[2], attached.predict(TEST[0])) > 0.85
    attached.save(tmp_path / "attached.relate")
    loaded = relate.load(tmp_path / "attached.relate", encoder=build())
    assert np.array_equal(loaded.predict_proba(TEST[0]), attached.predict_proba(TEST[0]))


def test_a_saved_model_comes_back_whole(model, tmp_path):
    path, (x, labels, y) = tmp_path / "model.relate", TEST
    model.save(path)
    loaded = relate.load(path, encoder=nn.Linear(7, 7))
    assert np.array_equal(loaded.predict(x), model.predict(x))
    pd.testing.assert_frame_equal(loaded.graph_.edges(), model.graph_.edges())
    pd.testing.assert_frame_equal(
        *(m.intervention_curves(x, labels, y, spread=True) for m in (loaded, model))
    )
    with pytest.raises(relate.RelateError, match=r"relate.load\(path, encoder="):
        relate.load(path)
    with pytest.raises(relate.RelateError, match="differs from the saved one in 'weight'"):
        relate.load(path, encoder=nn.Linear(8, 7))


def test_a_seed_repeats_a_fit_and_leaves_the_global_generator_alone():
    models = [relate.ConceptModel(linear(), CONCEPTS, epochs=2, learning_rate=0.2, **QUICK) for _ in range(2)]
    state = torch.get_rng_state()
    assert np.array_equal(*(model.fit(*TRAIN).predict_proba(TEST[0]) for model in models))
    assert torch.equal(state, torch.get_rng_state())


def test_shapley_values_of_raw_inputs_add_up_to_the_models_own_output(model):
    x, background = TEST[0][:6], TEST[0][6:16]
    scores = relate.explain(model, x, "shap", background=background, output="flier")
    logits = [np.log(model.predict_proba(rows)) for rows in (x, background)]
    own, base = (values[:, 0] - values.mean(1) for values in logits)
    assert list(scores.names) == list(CONCEPTS)
    np.testing.assert_allclose(scores.local.sum((1, 2)), own - base.mean(), atol=1e-3)


def test_the_report_adds_concept_accuracy_and_curves(model, tmp_path):
    x, labels, y = animals(60, 2)
    report = relate.report(
        model, x, y, concept_labels=labels, methods=["shap", "attention", "edge-attribution"]
    )
    for suffix in ("json", "html"):
        report.save(tmp_path / f"report.{suffix}")
    sections = {
        part["id"]: part for part in json.loads((tmp_path / "report.json").read_text("utf-8"))["sections"]
    }
    shown = {row["concept"]: row["accuracy"] for row in sections["concepts"]["scores"]}
    assert shown["flies"] == pytest.approx(model.concept_scores(x, labels).loc["flies", "accuracy"])
    for curve in sections["concepts"]["curves"]:
        assert curve["scores"][0] == pytest.approx(accuracy_score(y, model.predict(x)))
        last = model.predict(x, labels) if "spread" in curve["name"] else model.predict(labels)
        assert curve["scores"][-1] == pytest.approx(accuracy_score(y, last))
    assert {"shap", "attention", "edge-attribution"} <= set(report.pairs.columns)
    with pytest.raises(relate.RelateError, match="only for a ConceptModel"):
        relate.report(lambda rows: rows[:, 0], x.numpy(), concept_labels=labels)


def fit(encoder=None, x=TRAIN[0], labels=TRAIN[1], y=TRAIN[2], **settings):
    return relate.ConceptModel(encoder or linear(), CONCEPTS, **QUICK | settings).fit(x, labels, y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: fit(nn.Linear(7, 5)), r"5 concepts need \[rows, 7\], with one for each category"),
        (lambda _: fit(labels=np.zeros((1200, 4))), "there are 5 concepts"),
        (lambda _: fit(x=TRAIN[0].index_fill(0, torch.tensor(7), torch.nan)), "The encoder gave NaN"),
        (lambda _: fit(labels=TRAIN[1].drop(columns="mass")), "lack 'mass'"),
        (lambda _: fit(labels=TRAIN[1].assign(wings=np.nan)), "No fitting row has a label for 'wings'"),
        (lambda _: fit(labels=as_tensor(TRAIN[1]) - 1), "cannot be -1"),
        (lambda _: fit(labels=None), "Without concept labels"),
        (lambda _: fit(y=TRAIN[2][:50]), "1,200 inputs but 50 rows of targets"),
        (lambda _: fit(concept_groups={"air": ["wings", "beak"]}), "no concept 'beak'"),
        (lambda _: fit(concept_weights={"beak": 2}), "no concept 'beak'"),
        (lambda _: fit(mode="joint", train_encoder=False), "needs an encoder to train"),
        (lambda _: fit(mode="both"), "mode must be one of"),
        (lambda _: relate.ConceptModel(linear(), CONCEPTS).predict(TEST[0]), "not fitted"),
        (lambda _: relate.ConceptModel.attach(nn.Sequential(linear()), "fc", CONCEPTS), "its layers are '0'"),
        (lambda m: m.intervene(TEST[0], {"beak": 1}), "no concept 'beak'; the concepts are 'wings'"),
        (lambda m: m.intervene(TEST[0], {"colour": "pink"}), "cannot be 'pink'; it is one of 'red'"),
        (lambda m: m.intervene(TEST[0], {"wings": 1}, rows=[1500]), "positions below 1,500"),
        (lambda m: m.intervene(TEST[0], {"wings": [1, 0]}), "2 values for 1,500 rows"),
        (lambda m: m.intervention_curves(*TEST, orders=["best"]), "no order 'best'"),
        (lambda m: m.intervention_curves(*TEST, counts=[6]), "from 0 to 5"),
        (lambda m: m.predict(torch.full((1, 7), torch.nan)), "The encoder gave NaN"),
        (lambda m: m.predict(DataLoader(TEST[0], batch_size=9, shuffle=True)), "every row in order"),
    ],
)
def test_mistakes_are_named(model, call, message):
    with pytest.raises(relate.RelateError, match=message):
        call(model)
