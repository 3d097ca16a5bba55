"""Simulated and public data whose truth is known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score, roc_auc_score

TABLES = {
    "vehicle": ("vehicle.csv", "vehicle"),
    "pima": ("pima.csv", "diabetes"),
    "waveform": ("waveform.csv", "wave_class"),
    "satimage": ("satimage.csv", "land_cover"),
    "housing": ("housing.csv.gz", "MedHouseVal"),
    "heart": ("heart.csv", "disease"),
}


def numbered(values: np.ndarray) -> pd.DataFrame:
    """A table whose columns are x1, x2, ..."""
    return pd.DataFrame(values, columns=[f"x{j + 1}" for j in range(values.shape[1])])


def upper(matrix: np.ndarray | pd.DataFrame) -> np.ndarray:
    """One value for each pair: the larger of its two directions."""
    square = np.asarray(matrix)
    return np.maximum(square, square.T)[np.triu_indices(len(square), 1)]


def pair_auc(truth: np.ndarray, scores: np.ndarray | pd.DataFrame) -> float:
    return float(roc_auc_score(upper(truth), upper(scores)))


def pair_f1(truth: np.ndarray, kept: np.ndarray | pd.DataFrame) -> float:
    return float(f1_score(upper(truth), upper(kept)))


@dataclass(frozen=True)
class GaussianClasses:
    """Section 4.1 of the paper: class 1 has precision D + R + dI, and class 0 has R + dI."""

    difference: np.ndarray  # D, whose support is the truth for interaction
    shared: np.ndarray  # R, whose support is class 0's graph
    shift: float  # d

    @classmethod
    def draw(cls, p: int, rng: np.random.Generator) -> "GaussianClasses":
        def random_graph(density: float) -> np.ndarray:
            edges = np.triu(rng.random((p, p)) < density, 1)
            return 0.5 * (edges | edges.T)

        while True:
            difference, shared = random_graph(0.3), random_graph(0.1 if p >= 20 else 0.2)
            if all(upper(g).any() and not upper(g).all() for g in (difference, shared, difference + shared)):
                lowest = min(np.linalg.eigvalsh(difference + shared)[0], np.linalg.eigvalsh(shared)[0])
                return cls(difference, shared, 0.5 - lowest)

    def precision(self, label: int) -> np.ndarray:
        return label * self.difference + self.shared + self.shift * np.eye(len(self.shared))

    def dependence(self, label: int = 1) -> np.ndarray:
        return label * self.difference + self.shared > 0

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
        y = rng.integers(2, size=rows)
        values = rng.standard_normal((rows, len(self.shared)))
        for label in (0, 1):
            values[y == label] = values[y == label] @ np.linalg.inv(np.linalg.cholesky(self.precision(label)))
        return numbered(values), y

    def log_odds(self, X: pd.DataFrame) -> np.ndarray:
        """The Bayes classifier. Pair (i, j) adds -D[i, j] x_i x_j."""
        x = X.to_numpy()
        offset = np.linalg.slogdet(self.precision(1))[1] - np.linalg.slogdet(self.precision(0))[1]
        return 0.5 * (offset - np.einsum("ri,ij,rj->r", x, self.difference, x))


def nonlinear_chains(rng: np.random.Generator, rows: int = 3000) -> tuple[pd.DataFrame, np.ndarray]:
    """Four chains a -> b -> c whose first link has no correlation, and their graph."""
    columns = []
    for link in (np.square, np.abs, lambda a: np.cos(2 * a), np.square):
        a = rng.standard_normal(rows)
        b = link(a) + rng.standard_normal(rows) / 2
        columns += [a, b, np.sin(2 * b) + rng.standard_normal(rows) / 2]
    return numbered(np.column_stack(columns)), np.kron(np.eye(4), np.eye(3, k=1)) > 0


def two_products(rng: np.random.Generator, rows: int = 5000) -> tuple[pd.DataFrame, np.ndarray]:
    """Ten independent columns and y = x1 x2 + sin(3 x3) x4 + 0.3 e."""
    X = numbered(rng.standard_normal((rows, 10)))
    return X, (X.x1 * X.x2 + np.sin(3 * X.x3) * X.x4).to_numpy() + 0.3 * rng.standard_normal(rows)


def known_graph(folder: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows of asia, child, alarm or sachs, and the directed graph behind them."""
    table = pd.read_csv(next((folder / "graphs").glob(f"{name}.csv*")), keep_default_na=False)
    if name == "sachs":
        table = table[table.pop("condition") == "cd3_cd28"]
    truth = pd.DataFrame(False, index=table.columns, columns=table.columns)
    for source, target in pd.read_csv(folder / "graphs" / f"{name}_edges.csv").itertuples(index=False):
        truth.loc[source, target] = True
    return table, truth.to_numpy()


def moral(directed: np.ndarray) -> np.ndarray:
    """Each edge, and each pair of parents of one child."""
    parents = directed.astype(int)
    return (directed | directed.T | (parents @ parents.T > 0)) & ~np.eye(len(directed), dtype=bool)
