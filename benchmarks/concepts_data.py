"""The concept data sets, each as training and test rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from scipy.stats import norm
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from torch import Tensor, nn

from relate.data.splitting import split_rows
from relate.testing import simulate

TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
LIT_SEGMENTS = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]
# About as often as the crowd misses an attribute of a species in one image, and marks one that it lacks.
MISSED, INVENTED = 0.38, 0.13
COMPONENTS, WBCATT_NOISE = 40, 1.0


def review_vectors(reviews: pd.Series, cache: Path) -> np.ndarray:
    """One sentence embedding for each review, computed once."""
    if not cache.exists():
        from sentence_transformers import SentenceTransformer

        cache.parent.mkdir(parents=True, exist_ok=True)
        np.save(cache, SentenceTransformer(TEXT_MODEL).encode(list(reviews), batch_size=64))
    return np.load(cache)


class Split(NamedTuple):
    inputs: Tensor
    labels: Any
    y: np.ndarray


@dataclass(frozen=True)
class Problem:
    concepts: Any
    encoder: Callable[[], nn.Module]
    train: Split
    tests: dict[str, Split]
    settings: dict[str, Any]
    groups: np.ndarray | None = None
    #: Rows for the encoder alone, where the heads do not share its rows.
    pretrain: Split | None = None

    @torch.no_grad()
    def encoded(self, encoder: nn.Module) -> Self:
        """With an encoder's outputs as the inputs."""
        train, *tests = (
            rows._replace(inputs=encoder(rows.inputs)) for rows in (self.train, *self.tests.values())
        )
        return replace(
            self, encoder=nn.Identity, train=train, tests=dict(zip(self.tests, tests, strict=True))
        )


def digits(seed: int, noise: float = 0.0) -> Problem:
    """8 x 8 images with pixels from 0 to 1, and the segments that a display lights for each digit."""
    images, y = load_digits(return_X_y=True)
    pixels = images / 16 + noise * np.random.default_rng(seed).standard_normal(images.shape)
    inputs = torch.tensor(pixels, dtype=torch.float32).view(-1, 1, 8, 8)
    labels = np.array([[segment in lit for segment in "abcdefg"] for lit in LIT_SEGMENTS])[y]
    parts = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    train, test = (Split(inputs[rows], labels[rows], y[rows]) for rows in parts)

    def encoder() -> nn.Module:
        features = [nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Conv2d(16, 32, 3, stride=2), nn.ReLU(), nn.Flatten()]
        return nn.Sequential(*features, nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 7))

    return Problem(list("abcdefg"), encoder, train, {"test": test}, {"batch_size": 64})


def cebab(folder: Path, cache: Path, part: str) -> Problem:
    """Reviews with a majority rating. An aspect with no majority, or not annotated, is a missing label."""
    table = pd.read_csv(folder / "concepts" / "cebab.csv.gz")
    vectors = torch.from_numpy(review_vectors(table["review"], cache / "cebab_vectors.npy"))
    concepts = dict.fromkeys(["food", "ambiance", "service", "noise"], ("Negative", "unknown", "Positive"))
    table = table[table["rating"] != "no majority"].replace("no majority", np.nan)
    train, test = (table[table["split"] == name] for name in ("train", part))

    def split(rows: pd.DataFrame) -> Split:
        return Split(vectors[rows.index.to_numpy(copy=True)], rows, rows["rating"].to_numpy(int))

    def encoder() -> nn.Module:
        return nn.Sequential(nn.Linear(384, 128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, 12))

    return Problem(
        concepts, encoder, split(train), {"test": split(test)}, {}, train["original_id"].to_numpy()
    )


def wbcatt(folder: Path, part: str) -> Problem:
    """There are no images, so the encoder hands on the labelled attributes."""
    table = pd.read_csv(folder / "concepts" / "wbcatt.csv.gz")
    concepts = {name: sorted(table[name].unique()) for name in table.columns[1:-2]}
    one_hot = torch.tensor(pd.get_dummies(table[list(concepts)]).to_numpy(np.float32))
    train, test = (
        Split(one_hot[rows.index.to_numpy(copy=True)], rows, rows["cell_type"].to_numpy())
        for rows in (table[table["split"] == name] for name in ("train", part))
    )
    return Problem(concepts, nn.Identity, train, {"test": test}, {"encoder_gives": "probabilities"})


def wbcatt_noisy(folder: Path, part: str, seed: int) -> Problem:
    """An input is a cell's attributes, one-hot, plus noise. Half of the training rows are the encoder's."""
    labelled, rng = wbcatt(folder, part), np.random.default_rng(seed)
    train, test = (
        split._replace(inputs=_noisy(split.inputs.numpy(), WBCATT_NOISE, rng))
        for split in (labelled.train, labelled.tests["test"])
    )
    first = rng.random(len(train.y)) < 0.5
    pretrain, train = (
        Split(train.inputs[rows], train.labels[rows], train.y[rows]) for rows in (first, ~first)
    )
    width = train.inputs.shape[1]
    return Problem(labelled.concepts, _perceptron(width, width), train, {"test": test}, {}, pretrain=pretrain)


def cub_components(folder: Path, seed: int) -> Problem:
    """An input is the first 40 principal components of its species' concepts, plus standard normal noise."""
    classes = cub_classes(folder)
    case = simulate("concepts", seed=seed, class_concepts=classes)
    inputs = torch.tensor(case.X.to_numpy(), dtype=torch.float32)
    pretrain, train, test = (
        Split(inputs[rows], case.concepts.to_numpy()[rows], case.y.to_numpy()[rows])
        for rows in np.split(np.arange(len(inputs)), [6000, 10_800])
    )
    encoder = _perceptron(COMPONENTS, classes.shape[1])
    return Problem(list(classes.columns), encoder, train, {"test": test}, {}, pretrain=pretrain)


def cub_crowd(folder: Path, seed: int) -> Problem:
    """As ``cub_components``, but each image has the concepts that the crowd gave it. 30% are for testing.

    The encoder sees each of the other images under eight draws of the noise, and the heads under a ninth.
    """
    images, rng = cub_images(folder), np.random.default_rng(seed)
    labels, species = images.to_numpy(), images.index.to_numpy()
    kept, aside = split_rows(len(images), 0.3, labels=species, seed=seed)
    components = PCA(COMPONENTS, svd_solver="full").fit(labels[kept]).transform(labels)
    pretrain, train, test = (
        Split(_noisy(components[rows], 1, rng), labels[rows], species[rows])
        for rows in (np.tile(kept, 8), kept, np.tile(aside, 3))
    )
    encoder = _perceptron(COMPONENTS, labels.shape[1])
    return Problem(list(images.columns), encoder, train, {"test": test}, {}, pretrain=pretrain)


def product(seed: int) -> Problem:
    """Ten independent concepts, read with noise. The class is whether a and b differ, and c and d."""
    rng = np.random.default_rng(seed)

    def split(count: int) -> Split:
        labels = rng.integers(2, size=(count, 10))
        y = 2 * (labels[:, 0] != labels[:, 1]) + (labels[:, 2] != labels[:, 3])
        return Split(_noisy(labels, 0.3, rng), labels, y)

    pretrain, train, test = map(split, (2000, 2000, 2000))
    return Problem(list("abcdefghij"), _perceptron(10, 10), train, {"test": test}, {}, pretrain=pretrain)


def cub(folder: Path, seed: int, real: bool) -> Problem:
    """Each species' 112 concepts, read with errors. The encoder hands on a reading as a logit of ±2."""
    classes, rng = cub_classes(folder), np.random.default_rng(seed)

    def split(species: np.ndarray, readings: np.ndarray | None = None) -> Split:
        labels = classes.loc[species].to_numpy()
        if readings is None:
            readings = rng.random(labels.shape) < _chance_marked(labels)
        return Split(_as_logits(readings), labels, species)

    train, simulated = (split(np.repeat(classes.index.to_numpy(), each)) for each in (30, 20))
    tests = {"simulated": simulated}
    if real:
        images = cub_images(folder)
        tests["real"] = split(images.index.to_numpy(), images.to_numpy())
    return Problem(list(classes.columns), nn.Identity, train, tests, {"batch_size": 64})


def shifted_readings(test: Split, seed: int) -> dict[str, Split]:
    """The same birds, read in five ways that differ from ``cub``'s independent errors."""
    rng, labels = np.random.default_rng(seed), test.labels
    rows, concepts = labels.shape
    _, first_rows, species = np.unique(test.y, return_index=True, return_inverse=True)
    classes = labels[first_rows]

    def marked(chances: np.ndarray) -> np.ndarray:
        return rng.random(labels.shape) < chances

    own_chances = rng.beta(3 * _chance_marked(classes), 3 * (1 - _chance_marked(classes)))
    correlations = 0.7 * np.corrcoef(classes.T) + 0.3 * np.eye(concepts)
    correlated_draws = norm.cdf(rng.multivariate_normal(np.zeros(concepts), correlations, rows))
    other_birds = labels[rng.permutation(rows)]
    mixed_birds = np.where(marked(rng.uniform(0, 0.6, (rows, 1))), other_birds, labels)
    readings = {
        "more_errors": marked(_chance_marked(labels, 1.3)),
        "uneven_rows": marked(_chance_marked(labels, rng.uniform(0.3, 1.9, (rows, 1)))),
        "uneven_species": marked(own_chances[species]),
        "correlated": correlated_draws < _chance_marked(labels),
        "mixed_with_another": marked(_chance_marked(mixed_birds)),
    }
    return {name: test._replace(inputs=_as_logits(cells)) for name, cells in readings.items()}


def cub_classes(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / "cub" / "class_concepts_112.csv", index_col="species").drop(
        columns="class_id"
    )


def cub_images(folder: Path) -> pd.DataFrame:
    """The crowd's labels of the 112 concepts for 1,199 images, indexed by species."""
    names = pd.read_csv(folder / "cub" / "class_concepts_112.csv", nrows=0).columns[2:]
    return pd.read_csv(folder / "cub" / "image_attributes_subset.csv", index_col="species")[names]


def _chance_marked(labels: np.ndarray, error_factor: float | np.ndarray = 1.0) -> np.ndarray:
    return np.where(labels, 1 - error_factor * MISSED, error_factor * INVENTED)


def _as_logits(readings: np.ndarray) -> Tensor:
    return torch.tensor(4.0 * readings - 2, dtype=torch.float32)


def _noisy(values: np.ndarray, noise: float, rng: np.random.Generator) -> Tensor:
    return torch.tensor(values + noise * rng.standard_normal(values.shape), dtype=torch.float32)


def _perceptron(inputs: int, outputs: int) -> Callable[[], nn.Module]:
    return lambda: nn.Sequential(nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, outputs))
