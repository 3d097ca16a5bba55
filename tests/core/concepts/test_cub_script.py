import numpy as np
import pytest
from PIL import Image

import relate
from tutorials import cub

COLOURS = {"001.Red_Bird": (220, 30, 30), "002.Green_Bird": (30, 220, 30), "003.Blue_Bird": (30, 30, 220)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three species of 14 images. Of 312 attributes, the even ones up to 224 belong to two species each."""
    root = tmp_path_factory.mktemp("birds") / "CUB_200_2011"
    (root / "attributes").mkdir(parents=True)
    rng = np.random.default_rng(0)
    files = {name: [] for name in ("images", "image_class_labels", "train_test_split")}
    votes = []
    for label, (species, colour) in enumerate(COLOURS.items(), 1):
        (root / "images" / species).mkdir(parents=True)
        for k in range(14):
            image, training = len(files["images"]) + 1, k < 10
            pixels = (colour + rng.integers(-25, 25, (20 + k, 30, 3))).astype(np.uint8)
            Image.fromarray(pixels).convert("L" if k == 0 else "RGB").save(
                root / "images" / species / f"{k}.jpg"
            )
            for name, value in zip(files, (f"{species}/{k}.jpg", label, int(training)), strict=True):
                files[name].append(f"{image} {value}")
            for attribute in range(1, 313):
                has = attribute % 2 == 0 and attribute <= 224 and attribute % 3 != label % 3
                # Most training images do not show the part, one vote is wrong, and so is every test image's.
                present, certainty = (0, 1) if k < 6 else (has ^ (k >= 9), 3)
                votes.append(f"{image} {attribute} {int(present)} {certainty} {'0  ' * (attribute == 7)}1.5")
    files["classes"] = [f"{k} {name}" for k, name in enumerate(COLOURS, 1)]
    files["attributes/image_attribute_labels"] = votes
    files["../attributes"] = [f"{k} has_part{k // 5}::kind_{k}" for k in range(1, 313)]
    for name, lines in files.items():
        (root / f"{name}.txt").write_text("\n".join(lines) + "\n")
    return root


def test_concepts_are_the_majority_of_the_visible_training_votes(folder):
    concepts = cub.class_concepts(folder, cub.read_images(folder), 112)
    attributes = np.arange(2, 225, 2)
    assert list(concepts.columns) == [f"has_part{k // 5}::kind_{k}" for k in attributes]
    assert (concepts.loc[list(COLOURS)].to_numpy() == [attributes % 3 != k % 3 for k in (1, 2, 3)]).all()


def test_both_heads_learn_the_species_and_are_saved(folder, tmp_path):
    options = "--concepts 6 --size 16 --epochs 12 --max-steps 60 --workers 0 --mode sequential --out"
    table = cub.main([str(folder), *options.split(), str(tmp_path)])
    assert table["test error"].to_dict() == {"mlp": 0, "graph": 0}
    model = relate.load(tmp_path / "cub-graph.relate", encoder=cub.build_encoder(6, None, 16))
    assert list(model.classes_) == list(COLOURS)


def test_a_wrong_folder_is_named(tmp_path):
    with pytest.raises(SystemExit, match="give the folder CUB_200_2011"):
        cub.main([str(tmp_path)])
