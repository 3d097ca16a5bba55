import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

import relate

pyc = pytest.importorskip("torch_concepts", reason="pytorch-concepts is the optional extra 'concepts'")

MODELS = [pyc.nn.ConceptBottleneckModel, pyc.nn.ConceptEmbeddingModel]
NAMES = ["wings", "flies", "fur", "tail"]
QUICK = {"structure": "fixed", "random_state": 0}


def animals(count, seed):
    """What has wings mostly flies, and the class counts flying and fur."""
    generator = torch.Generator().manual_seed(seed)
    c = torch.rand(count, 4, generator=generator) < 0.5
    c[:, 1] = c[:, 0] ^ (torch.rand(count, generator=generator) < 0.1)
    return 2 * c - 1 + torch.randn(count, 4, generator=generator), c.float(), c[:, 1:3].sum(1)


def build(kind, **settings):
    annotations = pyc.Annotations(labels=[*NAMES, "y"], cardinalities=[1, 1, 1, 1, 3])
    backbone = nn.Sequential(nn.Linear(4, 16), nn.ReLU())
    return kind(4, annotations, "y", backbone=backbone, latent_size=16, **settings)


def trained(kind):
    torch.manual_seed(0)
    model, (x, c, y) = build(kind, train_inference_kwargs={"p_int": 0.5}), animals(600, 0)
    optimizer = torch.optim.Adam(model.parameters(), 0.05)
    for _ in range(60):
        logits = model(query={"concepts": c, "y": None}, input=x).logits
        loss = cross_entropy(logits["y"].tensor, y)
        optimizer.zero_grad()
        (loss + binary_cross_entropy_with_logits(logits[NAMES].tensor, c)).backward()
        optimizer.step()
    return model.eval()


@pytest.mark.parametrize("kind", MODELS)
def test_a_model_keeps_its_predictions_and_gains_a_graph_corrections_and_a_report(kind, tmp_path):
    own, (x, c, y) = trained(kind), animals(400, 2)
    model = relate.ConceptModel.attach(own, max_steps=200, random_state=0).fit(*animals(600, 1))

    def its_own(**evidence):
        return own(query=["y"], evidence=evidence, input=x).logits.tensor.softmax(1).detach()

    np.testing.assert_allclose(model.predict_proba(x), its_own(), atol=1e-5)
    corrected = model.intervene(x, {"flies": c[:, 1]})
    np.testing.assert_allclose(model.predict_proba(corrected), its_own(flies=c[:, 1:2]), atol=1e-5)
    assert set(model.graph_.edges().iloc[0][["source", "target"]]) == {"wings", "flies"}
    assert np.mean(model.predict(x, {"flies": c[:, 1], "fur": c[:, 2]}) == y.numpy()) > 0.95
    assert not own.training

    model.save(tmp_path / "m")
    loaded = relate.load(tmp_path / "m", encoder=build(kind))
    np.testing.assert_array_equal(loaded.predict_proba(x), model.predict_proba(x))

    report = relate.report(model, x, y, concept_labels=c, methods=["shap"])
    assert set(report.columns["column"][:2]) <= {"wings", "flies", "fur"}


@pytest.mark.filterwarnings("ignore::relate.RelateWarning")
@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("settings", [{}, {"plate": False}, {"inference": pyc.nn.MAPForwardInference}])
def test_mixed_concepts_and_several_tasks_keep_their_order(kind, settings):
    torch.manual_seed(0)
    annotations = pyc.Annotations(
        labels=["wings", "colour", "sick", "mass", "tail", "tame", "price"],
        cardinalities=[1, 3, 1, 1, 1, 1, 1],
        types=["binary", "categorical", "binary", "continuous", "binary", "binary", "continuous"],
    )
    own = kind(4, annotations, ["sick", "tame", "price"], **settings).eval()
    x, c, y = animals(80, 0)
    labels = torch.stack([c[:, 0], y, x[:, 0], c[:, 3]], 1)
    answer = own(query=["tame", "price", "colour"], input=x)

    tame = relate.ConceptModel.attach(own, head="tame", **QUICK).fit(x, labels, c[:, 2])
    expected = answer.logits["tame"].tensor.sigmoid().detach()
    np.testing.assert_allclose(tame.predict_proba(x)[:, 1:], expected, atol=1e-5)
    colours = tame.predict_concepts(x).filter(like="colour")
    np.testing.assert_allclose(colours, answer.logits["colour"].tensor.softmax(1).detach(), atol=1e-5)
    price = relate.ConceptModel.attach(own, head="price", **QUICK).fit(x, labels, x[:, 1])
    np.testing.assert_allclose(price.predict(x), answer.loc["price"].tensor[:, 0].detach(), atol=1e-5)

    with pytest.raises(relate.RelateError, match=r"tasks \['sick', 'tame', 'price'\]; name one as head"):
        relate.ConceptModel.attach(own)


def test_a_new_head_is_fitted_on_request_from_annotated_labels():
    own, (x, c, y) = trained(MODELS[0]), animals(200, 1)
    labels = pyc.AnnotatedTensor(c, pyc.Annotations(labels=NAMES, cardinalities=[1] * 4))
    model = relate.ConceptModel.attach(own, head=None, task="mlp", max_steps=400, **QUICK).fit(x, labels, y)
    assert np.mean(model.predict(pd.DataFrame(c, columns=NAMES)) == y.numpy()) > 0.9


@pytest.mark.parametrize(
    ("built", "given", "message"),
    [
        ({"inference": pyc.nn.AncestralSamplingInference}, {}, "'eval_inference'.*setup_inference"),
        ({}, {"layer": "pgm"}, "'pgm' need not be named; leave layer out"),
        ({}, {"concepts": NAMES[::-1]}, "give them in that order"),
    ],
)
def test_what_cannot_be_attached_is_named(built, given, message):
    with pytest.raises(relate.RelateError, match=message):
        relate.ConceptModel.attach(build(MODELS[0], **built), **given)
