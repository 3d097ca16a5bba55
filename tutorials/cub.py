"""Train a concept-bottleneck model on CUB-200-2011, once with an MLP head and once with the graph head.

    python tutorials/cub.py path/to/CUB_200_2011 --backbone microsoft/resnet-50

The folder is the official one, with images.txt in it. Without --backbone, a small convolutional
network is trained from nothing, which shows the steps but predicts birds poorly.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageOps
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

import relate

NOT_VISIBLE = 1  # the lowest certainty that an annotator could give
IMAGENET_MEAN, IMAGENET_DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[
    ..., None, None
]
HEADS = {"mlp": {"structure": "fixed", "task": "mlp"}, "graph": {}}


def read_list(path: Path, *columns: str) -> pd.DataFrame:
    """A file of lines that start with an id. Some lines of the attribute labels have a field too many."""
    if not path.is_file():
        raise SystemExit(f"There is no {path}; give the folder CUB_200_2011 as it was unpacked.")
    return pd.read_csv(
        path, sep=r"\s+", names=["id", *columns], usecols=range(len(columns) + 1), index_col="id"
    )


def read_images(folder: Path) -> pd.DataFrame:
    """Each image's file and species, and whether it is for training."""
    classes = read_list(folder / "image_class_labels.txt", "class_id")["class_id"]
    return read_list(folder / "images.txt", "file").assign(
        species=classes.map(read_list(folder / "classes.txt", "name")["name"]),
        training=read_list(folder / "train_test_split.txt", "flag")["flag"] == 1,
    )


def class_concepts(folder: Path, images: pd.DataFrame, count: int) -> pd.DataFrame:
    """Species by concepts: the training images' majority vote, for the attributes that most species have."""
    places = [
        folder / "attributes" / "attributes.txt",
        folder / "attributes.txt",
        folder.parent / "attributes.txt",
    ]
    names = read_list(next((place for place in places if place.is_file()), places[-1]), "name")["name"]
    votes = read_list(
        folder / "attributes" / "image_attribute_labels.txt", "attribute", "present", "certainty"
    )
    votes = votes.join(images[images["training"]], how="inner")
    votes = votes[(votes["present"] == 1) | (votes["certainty"] != NOT_VISIBLE)]
    has = votes.groupby(["species", "attribute"])["present"].mean().unstack() >= 0.5
    return has[sorted(has.sum().nlargest(count).index)].rename(columns=names).astype(np.float32)


class Birds(Dataset):
    """(pixels, concept labels, species). Training images are cropped and flipped at random."""

    def __init__(
        self, folder: Path, images: pd.DataFrame, concepts: pd.DataFrame, size: int, vary: bool
    ) -> None:
        self.files, self.species = (
            [folder / "images" / file for file in images["file"]],
            list(images["species"]),
        )
        self.labels = torch.tensor(concepts.loc[self.species].to_numpy())
        self.size, self.vary = size, vary

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, row: int) -> tuple[Tensor, Tensor, str]:
        margin = self.size // 7
        with Image.open(self.files[row]) as file:
            image = ImageOps.fit(file.convert("RGB"), (self.size + margin,) * 2)
        top, left = torch.randint(margin + 1, (2,)).tolist() if self.vary else (margin // 2,) * 2
        pixels = torch.tensor(np.asarray(image)[top : top + self.size, left : left + self.size]).permute(
            2, 0, 1
        )
        if self.vary and torch.rand(()) < 0.5:
            pixels = pixels.flip(2)
        return (pixels / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION, self.labels[row], self.species[row]


class Pretrained(nn.Module):
    """The pooled features of an image model that the transformers library can load."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModel

        super().__init__()
        self.model = AutoModel.from_pretrained(name)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixels).pooler_output.flatten(1)


def build_encoder(concepts: int, backbone: str | None, size: int) -> nn.Module:
    features: nn.Module
    if backbone:
        features = Pretrained(backbone)
    else:
        blocks = [
            nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU())
            for inputs, outputs in [(3, 32), (32, 64), (64, 128), (128, 256)]
        ]
        features = nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten())
    width = features.eval()(torch.zeros(1, 3, size, size)).shape[1]
    return nn.Sequential(features, nn.Linear(width, concepts))


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--backbone", help="a pretrained model's name or folder; needs transformers")
    parser.add_argument("--mode", default="joint", choices=["independent", "sequential", "joint"])
    parser.add_argument("--out", type=Path, default=Path(), help="where the two models are saved")
    for name, default in {
        "concepts": 112,
        "size": 224,
        "epochs": 100,
        "max-steps": 1200,
        "workers": 4,
        "seed": 0,
    }.items():
        parser.add_argument(f"--{name}", type=int, default=default, help="default: %(default)s")
    options = parser.parse_args(arguments)
    options.out.mkdir(parents=True, exist_ok=True)

    images = read_images(options.folder)
    concepts = class_concepts(options.folder, images, options.concepts)
    groups: dict[str, list[str]] = {}
    for name in concepts.columns:
        groups.setdefault(name.partition("::")[0], []).append(name)
    training, test = images[images["training"]], images[~images["training"]]
    validation = training.groupby("species").sample(frac=0.2, random_state=options.seed)

    def loader(rows: pd.DataFrame, vary: bool = False) -> DataLoader:
        birds = Birds(options.folder, rows, concepts, options.size, vary)
        return DataLoader(birds, batch_size=64, shuffle=vary, num_workers=options.workers)

    results: dict[str, Any] = {}
    for head, plugins in HEADS.items():
        torch.manual_seed(options.seed)
        encoder = build_encoder(concepts.shape[1], options.backbone, options.size)
        model = relate.ConceptModel(
            encoder.to("cuda" if torch.cuda.is_available() else "cpu"),
            list(concepts.columns),
            mode=options.mode,
            concept_groups=groups,
            concept_weights="balanced",
            epochs=options.epochs,
            learning_rate=1e-4 if options.backbone else 1e-3,
            max_steps=options.max_steps if head == "graph" else None,
            batch_size=64,
            random_state=options.seed,
            **plugins,
        )
        model.fit(loader(training.drop(validation.index), vary=True), validation=loader(validation))
        model.save(options.out / f"cub-{head}.relate")
        predicted = model.predict_concepts(loader(test))
        truth, asked = concepts.loc[test["species"]], min(3, len(groups))
        curve = model.intervention_curves(
            predicted, truth, test["species"], orders="uncertain", counts=[asked], spread="target"
        )
        results[head] = {
            "test error": np.mean(model.predict(predicted) != test["species"].to_numpy()),
            f"with {asked} attributes corrected": 1 - curve["accuracy"].item(),
            "concept accuracy": model.concept_scores(predicted, truth)["accuracy"].mean(),
            "edges": len(model.graph_.edges()),
        }
    table = pd.DataFrame.from_dict(results, orient="index")
    print(table.to_string())
    return table


if __name__ == "__main__":
    main()
