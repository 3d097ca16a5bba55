import copy

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, default_collate

import relate
from relate.concepts.encoder.examples import read_examples
from relate.concepts.encoder.gathering import concept_outputs
from relate.concepts.spec import Concepts
from relate_plugins import MLP
from tests.core.concepts.published import NAMES, Birds, EmbeddingModel, ListOfHeads, draw, trained

TRAIN, (X, C, Y) = draw(400, 1), draw(300, 2)
QUICK = {"structure": "fixed", "random_state": 0}
KINDS = {"wings": "binary", "colour": ["red", "green", "blue"], "mass": "continuous"}


@pytest.fixture(scope="module")
def embedded():
    cem = trained(EmbeddingModel)
    model = relate.ConceptModel.attach(cem, "scorer", NAMES, embeddings="contexts", head="c2y", **QUICK)
    return cem, model.fit(*TRAIN)


@pytest.mark.parametrize(("layer", "sigmoid"), [("all_fc", False), (None, True)])
def test_a_list_of_heads_keeps_its_predictions_and_gains_corrections(layer, sigmoid):
    koh = trained(ListOfHeads, sigmoid=sigmoid)
    state = copy.deepcopy(koh.state_dict())

    model = relate.ConceptModel.attach(koh, layer, NAMES, head="sec_model", **QUICK)
    model.fit(DataLoader(Birds(*TRAIN), batch_size=64, shuffle=True))

    own = koh(X)[0].softmax(1).detach()
    np.testing.assert_allclose(model.predict_proba(X), own, atol=1e-5)
    np.testing.assert_allclose(model.predict_proba(model.predict_concepts(X)), own, atol=1e-5)
    corrected = model.intervene(X, {"beak": C[:, 0], "wings": C[:, 1]})
    assert np.mean(model.predict(corrected) == Y.numpy()) > 0.97 > 0.9 > (own.argmax(1) == Y).float().mean()
    assert koh.training and all(torch.equal(value, state[name]) for name, value in koh.state_dict().items())
    assert model.notices_ == []


def test_an_embedding_model_is_corrected_as_its_own_code_does_it(embedded):
    cem, model = embedded
    known = C.masked_fill(torch.rand(C.shape, generator=torch.Generator().manual_seed(0)) < 0.5, torch.nan)
    corrected = model.intervene(X, pd.DataFrame(known, columns=NAMES))
    with torch.no_grad():
        np.testing.assert_allclose(model.predict_proba(X), cem(X)[2].softmax(1), atol=1e-5)
        np.testing.assert_allclose(model.predict_proba(corrected), cem(X, known)[2].softmax(1), atol=1e-5)
    with pytest.warns(relate.RelateWarning, match="mean embeddings"):
        model.predict(corrected[NAMES])


def test_an_embedding_model_is_explained_concept_by_concept(embedded):
    cem, model = embedded
    scores = relate.explain(model, X[:5], "shap", background=X[5:15], output=2)
    mixed, weights = cem(X[:15])[1].detach(), (cem.c2y.weight[2] - cem.c2y.weight.mean(0)).detach()
    expected = ((mixed[:5] - mixed[5:].mean(0)) * weights.view(4, -1)).sum(2)
    np.testing.assert_allclose(scores.local.sum(2), expected, atol=1e-3)


def test_a_leak_through_the_embeddings_is_found():
    class Leaky(nn.Module):
        def __init__(self):
            super().__init__()
            self.scores, self.present, self.absent = (nn.Linear(3, 2, bias=False) for _ in range(3))
            self.scores.weight.data = 4 * torch.eye(3)[:2]
            self.present.weight.data = self.absent.weight.data = torch.eye(3)[[2, 2]]

        def forward(self, x):
            return self.scores(x), self.present(x), self.absent(x)

    x, head = torch.randn(200, 3, generator=torch.Generator().manual_seed(0)), nn.Linear(2, 1, bias=False)
    nn.init.ones_(head.weight)
    model = relate.ConceptModel(
        Leaky(), ["a", "b"], layer="scores", embeddings=("present", "absent"), head=head, **QUICK
    )
    scores = model.fit(x, x[:, :2] > 0, x[:, 2] > 0).leakage(x, x[:, 2] > 0)["accuracy"]
    assert scores["soft"] == 1 and scores["hard"] < 0.6


def test_a_model_with_its_own_head_is_saved(embedded, tmp_path):
    model = embedded[1]
    model.save(tmp_path / "m")
    loaded = relate.load(tmp_path / "m", encoder=EmbeddingModel())
    assert np.array_equal(*(m.predict_proba(X, {"beak": C[:, 0]}) for m in (model, loaded)))
    pd.testing.assert_frame_equal(*(m.leakage(X, Y) for m in (model, loaded)))


@pytest.mark.parametrize("takes", ["logits", "probabilities"])
@pytest.mark.parametrize("ending", ["three logits", "softmax", "one logit", "sigmoid", "number"])
def test_what_a_separate_head_takes_and_gives_is_found(takes, ending, tmp_path):
    torch.manual_seed(0)
    x = 2 * torch.randn(200, 5) + torch.tensor([0, 3, 3, 3, 50])
    labels = torch.stack([x[:, 0] > 0, x[:, 1:4].argmax(1), x[:, 4]], 1)
    inputs = x if takes == "logits" else torch.cat([x[:, :1].sigmoid(), x[:, 1:4].softmax(1), x[:, 4:]], 1)
    first = nn.Linear(5, 3 if ending in ("three logits", "softmax") else 1)
    first.weight.data = 2 * torch.randn_like(first.weight) * torch.tensor([1, 1, 1, 1, 0.05])
    first.bias.data = -(inputs @ first.weight.data.T).mean(0)
    head = nn.Sequential(
        first, {"softmax": nn.Softmax(1), "sigmoid": nn.Sigmoid()}.get(ending, nn.Identity())
    )
    raw = first(inputs).detach()
    logits = raw if raw.shape[1] == 3 else torch.cat([0 * raw, raw], 1)
    y = raw[:, 0] if ending == "number" else torch.multinomial(logits.softmax(1), 1)[:, 0]

    with pytest.warns(relate.RelateWarning, match=f"The head is given {takes}"):
        model = relate.ConceptModel(nn.Identity(), KINDS, head=head, **QUICK).fit(x, labels, y)
    model.save(tmp_path / "m")
    with pytest.raises(relate.RelateError, match="a head of your own"):
        relate.load(tmp_path / "m", encoder=nn.Identity())
    loaded = relate.load(tmp_path / "m", encoder=nn.Identity(), head=copy.deepcopy(head))
    for rows in (x, model.predict_concepts(x)):
        if ending == "number":
            np.testing.assert_allclose(loaded.predict(rows), raw[:, 0], atol=1e-3)
        else:
            np.testing.assert_allclose(loaded.predict_proba(rows), logits.softmax(1), atol=1e-3)


def test_a_head_that_takes_more_than_the_concepts_is_refused():
    model = nn.Sequential(nn.Linear(10, 4), nn.ReLU(), nn.Linear(4, 3))
    with pytest.raises(
        relate.RelateError, match=r"head '2' receives shape \[60, 4\].*layer '0'.*leave head out"
    ):
        relate.ConceptModel.attach(model, "0", NAMES, head=model[2], **QUICK).fit(*TRAIN)


class TwoArguments(nn.Module):
    def forward(self, x, query):
        return x


@pytest.mark.parametrize(
    ("model", "layer", "message"),
    [
        (ListOfHeads(), "trunk", r"layer 'trunk' gave shape \[400, 16\].*4 numbers a row: 'all_fc'\.$"),
        (nn.Sequential(nn.Linear(10, 5), nn.Linear(6, 4)), None, "failed in its layer '1' .*inputs' shape"),
        (TwoArguments(), None, r"in its own forward .*'query'.*forward\(inputs\) supplies them"),
    ],
)
def test_a_model_that_cannot_be_attached_is_told_the_layer_and_the_way_out(model, layer, message):
    with pytest.raises(relate.RelateError, match=message):
        relate.ConceptModel.attach(model, layer, NAMES, batch_size=400).fit(*TRAIN)


class Mixer(nn.Module):
    """Takes the concepts and their embeddings apart, and by name."""

    def __init__(self):
        super().__init__()
        self.out = nn.Linear(3, 3)

    def forward(self, concepts, embeddings):
        return self.out((concepts[..., None] * embeddings).sum(1))


class MixingModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.vectors = nn.Sequential(nn.Linear(10, 15), nn.Unflatten(1, (5, 3)))
        self.scores, self.mixer = nn.Linear(3, 1), Mixer()

    def forward(self, x, wings=None):
        vectors = self.vectors(x)
        scores = self.scores(vectors)[..., 0]
        wings = scores[:, :1].sigmoid() if wings is None else wings
        values = torch.cat([wings, scores[:, 1:4].softmax(1), scores[:, 4:]], 1)
        return self.mixer(embeddings=vectors, concepts=values)


def test_a_head_may_take_the_embeddings_beside_concepts_of_any_kind(tmp_path):
    torch.manual_seed(0)
    own, labels = MixingModel(), torch.stack([C[:, 0], Y, X[:, 0]], 1)
    model = relate.ConceptModel.attach(own, "scores", KINDS, embeddings="vectors", head="mixer", **QUICK)
    model.fit(X, labels, Y).save(tmp_path / "m")
    loaded = relate.load(tmp_path / "m", encoder=MixingModel())
    corrected = loaded.intervene(X, {"wings": C[:, 0]})
    with torch.no_grad():
        np.testing.assert_allclose(loaded.predict_proba(X), own(X).softmax(1), atol=1e-5)
        np.testing.assert_allclose(loaded.predict_proba(corrected), own(X, C[:, :1]).softmax(1), atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"head": nn.Linear(4, 2)}, "scores 2 classes, but y has 3"),
        ({"head": nn.Linear(12, 3)}, "name their layer in embeddings"),
        ({"head": np.mean}, "head must be an nn.Module"),
        ({"head": "sec_model", "mode": "joint"}, "leave mode out"),
        ({"embeddings": "trunk"}, "pass that too, as head"),
        ({"embeddings": "all_fc", "head": "sec_model"}, "two vectors"),
        ({"encoder_output": "c"}, "encoder_output is 'c', but the encoder gave a list of 5"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(relate.RelateError, match=message):
        relate.ConceptModel.attach(ListOfHeads(), None, NAMES, **settings, **QUICK).fit(*TRAIN)


@pytest.mark.parametrize(
    "given",
    [
        X[:, :4, None],
        list(X[:, :4].T),
        X[:, :4].split(1, 1),
        X[:, :4].split([3, 1], 1),
        {name: X[:, j] for j, name in reversed(list(enumerate(NAMES)))},
        {"logits": X[:, 4:7], "concepts": X[:, :4]},
        (X[:, :8].view(-1, 4, 2), None, list(X[:, :4].T)),
    ],
)
def test_the_concepts_are_found_in_what_an_encoder_returns(given):
    assert torch.equal(concept_outputs(given, Concepts(NAMES)), X[:, :4])


@pytest.mark.parametrize("given", [(X[:, 4:8], X[:, :4]), X[:, :5].split(1, 1)])
def test_two_parts_of_the_right_shape_are_not_guessed_between(given):
    with pytest.raises(relate.RelateError, match="more than one part"):
        concept_outputs(given, Concepts(NAMES))
    assert torch.equal(concept_outputs((X[:, 4:8], X[:, :4]), Concepts(NAMES), 1), X[:, :4])


@pytest.mark.parametrize("batch_size", [4, 7])  # with as many rows as concepts, only the layout tells
@pytest.mark.parametrize(
    ("item", "keys"),
    [
        (lambda x, c, y: (x, c.tolist(), y), None),
        (lambda x, c, y: (x, y, c), None),
        (lambda x, c, y: (x, y[None], dict(zip(NAMES[::-1], c.flip(0), strict=True))), None),
        (lambda x, c, y: {"label": y, "image": x, "c": c.tolist()}, ("image", "c", "label")),
        (lambda x, c, y: ("a.jpg", c, y, x), (3, 1, 2)),
    ],
)
def test_a_loader_is_read_in_any_order(item, keys, batch_size):
    loader = DataLoader([item(*row) for row in zip(X[:14], C, Y, strict=False)], batch_size)
    examples = read_examples(Concepts(NAMES), relate.ConceptModel(None, NAMES, batch_keys=keys), loader)
    assert torch.equal(examples.labels, C[:14]) and examples.y.tolist() == Y[:14].tolist()
    assert torch.equal(next(iter(examples.batches(False)))[0], default_collate(list(X[:batch_size])))


def test_soft_labels_teach_the_encoder_their_probabilities():
    torch.manual_seed(0)
    x = torch.randn(400, 4)
    soft = torch.cat([x[:, :1].sigmoid(), x[:, 1:].softmax(1)], 1)
    labels = pd.DataFrame(soft, columns=["wings", "colour=red", "colour=green", "colour=blue"])
    kinds, task = {name: KINDS[name] for name in ("wings", "colour")}, MLP(layers=0)
    model = relate.ConceptModel(
        nn.Linear(4, 4), kinds, task=task, max_steps=5, epochs=25, learning_rate=0.1, **QUICK
    )
    np.testing.assert_allclose(model.fit(x, labels, x[:, 0] > 0).predict_concepts(x), soft, atol=0.03)
    assert model.concept_scores(x, soft)["accuracy"].min() > 0.97
    with pytest.raises(relate.RelateError, match="must sum to 1"):
        model.concept_scores(x, soft / 2)


@pytest.mark.parametrize("train_encoder", [False, True])
def test_a_final_sigmoid_shows_no_false_leak(train_encoder):
    encoder = nn.Sequential(nn.Linear(4, 4), nn.Sigmoid())
    encoder[0].weight.data, encoder[0].bias.data = 10 * torch.eye(4), torch.full((4,), -5.0)
    settings = {"task": MLP(layers=0), "max_steps": 600, "epochs": 1, "train_encoder": train_encoder}
    with pytest.warns(relate.RelateWarning, match="read as probabilities"):
        model = relate.ConceptModel(encoder, NAMES, **settings, **QUICK).fit(C, C, 1 * (Y > 0))
    scores = model.leakage(C, 1 * (Y > 0))["accuracy"]
    assert scores["soft"] == scores["hard"] > 0.95


@pytest.mark.parametrize("ending", [nn.ReLU(), nn.LogSigmoid()])
def test_other_outputs_that_are_no_logits_get_a_notice(ending):
    with pytest.warns(relate.RelateWarning, match="never change sign"):
        relate.ConceptModel(ending, NAMES, task=MLP(layers=0), max_steps=5, **QUICK).fit(X[:, :4], C, Y > 0)


def test_a_graph_head_says_when_its_logits_are_probabilities():
    with pytest.warns(relate.RelateWarning, match="inputs='probabilities'"):
        relate.GraphHead(NAMES, 3)(X[:, :4].sigmoid())


def test_leakage_of_continuous_concepts_is_measured_against_their_labels():
    rng = np.random.default_rng(0)
    labels, y = rng.normal(size=(400, 2)), rng.integers(2, size=400)
    x, head = (
        labels + np.outer(y - 0.5, [1.5, -1.5]),
        nn.Linear(2, 1, bias=False),
    )  # the class is in the errors
    head.weight.data = torch.tensor([[1.0, -1.0]])
    kinds = dict.fromkeys("ab", "continuous")
    model = relate.ConceptModel(nn.Identity(), kinds, head=head, **QUICK).fit(x, labels, y)
    with pytest.warns(relate.RelateWarning, match="cannot be rounded"):
        assert model.leakage(x, y).loc["hard"].isna().all()
    scores = model.leakage(x, y, labels)["accuracy"]
    assert scores["soft"] > 0.8 and scores["true"] < 0.6
