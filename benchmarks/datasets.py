"""Public data whose truth is known, and the scores of ``relate.compare`` for plain matrices."""

from pathlib import Path

import numpy as np
import pandas as pd

import relate
from relate.testing.simulations.related_columns import moral as moral
from relate.testing.simulations.simulation import numbered as numbered

TABLES = {
    "vehicle": ("vehicle.csv", "vehicle"),
    "pima": ("pima.csv", "diabetes"),
    "waveform": ("waveform.csv", "wave_class"),
    "satimage": ("satimage.csv", "land_cover"),
    "housing": ("housing.csv.gz", "MedHouseVal"),
    "heart": ("heart.csv", "disease"),
}
LARGE_TABLES = {
    "adult": ("adult.csv.gz", "income"),
    "housing": ("housing.csv.gz", "MedHouseVal"),
    "bike_hourly": ("bike_hourly.csv", "rentals"),
}


def upper(matrix: np.ndarray | pd.DataFrame) -> np.ndarray:
    """One value for each pair: the larger of its two directions."""
    square = np.asarray(matrix)
    return np.maximum(square, square.T)[np.triu_indices(len(square), 1)]


def pair_auc(truth: np.ndarray | pd.DataFrame, scores: np.ndarray | pd.DataFrame) -> float:
    """Of the scores alone, whichever edges are kept."""
    return _compared(truth, scores, np.zeros(np.shape(scores)))["auc"]


def edge_scores(truth: np.ndarray | pd.DataFrame, kept: np.ndarray | pd.DataFrame) -> pd.Series:
    """edges, precision, recall, f1 and shd. Directions count where the truth has them."""
    return _compared(truth, kept, kept)[["edges", "precision", "recall", "f1", "shd"]]


def _compared(truth: np.ndarray | pd.DataFrame, *matrices: np.ndarray | pd.DataFrame) -> pd.Series:
    names = [str(j) for j in range(len(truth))]
    graph = relate.Graph(names, *(np.asarray(matrix)[None] for matrix in matrices), directed=True)
    return relate.compare(graph, truth=np.asarray(truth)).methods.iloc[0]


def known_graph(folder: Path, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows of asia, child, alarm or sachs, and the directed graph behind them."""
    table = pd.read_csv(next((folder / "graphs").glob(f"{name}.csv*")), keep_default_na=False)
    if name == "sachs":
        table = table[table.pop("condition") == "cd3_cd28"]
    truth = pd.DataFrame(False, index=table.columns, columns=table.columns)
    for source, target in pd.read_csv(folder / "graphs" / f"{name}_edges.csv").itertuples(index=False):
        truth.loc[source, target] = True
    return table, truth.to_numpy()
