import base64
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.image import imread
from torch import nn
from torch.utils.data import DataLoader

import relate
from relate.reporting.analysis.redundant_groups import Redundancy
from relate.reporting.html.previews import previews
from relate.reporting.wording import redundancy


def pixels(shown):
    return imread(io.BytesIO(base64.b64decode(shown["image"].partition(",")[2])))[..., :3]


def test_a_picked_row_has_its_image_its_wrong_concepts_and_what_to_check(tmp_path):
    """The first two pixels are the logits of a and b, and the class is a."""
    torch.manual_seed(0)
    images, head = 3 * torch.randn(150, 1, 4, 4), nn.Linear(2, 1)
    labels = torch.bernoulli(images[:, 0, 0, :2].sigmoid())
    images[7, 0, 0, :2], labels[7] = torch.tensor([0.5, -0.1]), torch.tensor([0, 0])
    head.load_state_dict({"weight": torch.tensor([[10.0, 0]]), "bias": torch.tensor([-5.0])})
    encoder, y = nn.Sequential(nn.Flatten(), nn.ConstantPad1d((0, -14), 0)), labels[:, 0].long()
    settings = {"head": head, "passes": "probabilities", "structure": "fixed", "random_state": 0}
    model = relate.ConceptModel(encoder, ["a", "b"], **settings).fit(images, labels, y)

    report = relate.report(model, images, y, concept_labels=labels, rows=[7], methods=["shap"])
    report.save(tmp_path / "report.json")
    sections = {
        part["id"]: part for part in json.loads((tmp_path / "report.json").read_text("utf-8"))["sections"]
    }
    row, image = sections["concepts"]["rows"][0], images[7, 0]
    assert len(sections["concepts"]["rows"]) == len(sections["rows"]["rows"])
    np.testing.assert_allclose(
        pixels(row["inputs"][0])[..., 0], (image - image.min()) / np.ptp(image.numpy()), atol=0.01
    )
    marked = [(c["concept"], c["value"], c["label"], c["wrong"]) for c in row["concepts"]]
    assert marked == [("a", "present", "absent", True), ("b", "absent", "absent", False)]
    first, second = ((c["concept"], c["alternative"], c["then"], c["changes"]) for c in row["checks"])
    assert (first, second) == (("a", "absent", "0", True), ("b", "present", "1", False))
    assert "model.predict(inputs, corrections)" in sections["concepts"]["if_instead"]
    assert sections["rows"]["rows"][0]["values"] == ["present (62%)", "absent (52%)"]
    assert report.row(7)["a"] == pytest.approx(report.row(7).drop("base").sum(), abs=1e-4)


@pytest.mark.filterwarnings("ignore:The head is linear")
def test_the_page_gives_its_verdicts_and_offers_the_misread_rows(tmp_path):
    """The class mostly follows wings, and the logit of tail hints at it. Row 3 alone is wholly misread."""
    rng = np.random.default_rng(0)
    labels = np.column_stack([rng.integers(2, size=(300, 2)), rng.integers(3, size=300)])
    y = labels[:, 0] ^ (rng.random(300) < 0.15)
    y[3] = labels[3, 0]
    x = np.column_stack([2 * labels[:, :2] - 1, np.eye(3)[labels[:, 2]]]) * [1, 12, 12, 12, 12]
    x = x + rng.normal(size=x.shape) * [2, 1, 1, 1, 1] + np.outer(y, [0, 2, 0, 0, 0])
    x[3] = -5 * np.append(2 * labels[3, :2] - 1, np.eye(3)[labels[3, 2]])
    kinds = {"wings": "binary", "tail": "binary", "colour": ["red", "green", "blue"]}
    settings = {"structure": "fixed", "max_steps": 20, "problem": "classification", "random_state": 0}
    model = relate.ConceptModel(nn.Identity(), kinds, **settings).fit(x, labels, y)

    relate.report(model, x, y, concept_labels=labels, methods=["shap"]).save(tmp_path / "report.json")
    text = (tmp_path / "report.json").read_text("utf-8")
    content = json.loads(text)
    headlines = [finding["headline"] for finding in content["findings"] if finding["section"] == "concepts"]
    assert headlines == ["The head is linear.", "tail leaks.", "Corrections help."]
    rows = next(part for part in content["sections"] if part["id"] == "rows")["rows"]
    assert next(row for row in rows if row["label"] == "Row 3")["reason"].endswith("3 misread concepts")
    assert all(re.match(r"(red|green|blue) \(", row["values"][2]) for row in rows)
    strings = re.findall(r'"((?:[^"\\]|\\.)*)"', text)
    assert not [string for string in strings if re.search(r"\de-\d|a vector", string)]


def test_a_link_of_one_is_not_called_free_of_redundancy():
    table = pd.DataFrame({"column": ["top", "bottom"], "predictability": [0.6, 0.8]})
    pairs = pd.DataFrame({"source": ["top"], "target": ["bottom"], "dependent": [True]})
    for association, headline in [
        (1.0, "top and bottom may be redundant."),
        (0.7, "No column is redundant."),
    ]:
        (said,) = redundancy.finding(Redundancy(table, [], [], None), pairs.assign(association=association))
        assert said.headline == headline


def test_images_and_text_are_shown_however_they_come():
    red = np.zeros((2, 400, 200, 3), np.uint8) + np.uint8([255, 0, 0])
    first = torch.tensor(red).permute(0, 3, 1, 2)
    for inputs in (red, first, DataLoader([(image, 0) for image in first])):
        shown = pixels(previews(inputs, 1)[0])
        assert shown.shape == (192, 96, 3) and (shown == [1, 0, 0]).all()
    assert previews({"review": ["<b>good", "bad"], "stars": torch.ones(2, 9)}, 0) == [{"text": "<b>good"}]
