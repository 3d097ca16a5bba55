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
EXTRAS = ("backup", "films", "support", "music")


def large_table(folder: Path, name: str, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """One of `LARGE_TABLES`, or "subscribers". Text comes as categories, and classes as true and false."""
    if name == "subscribers":
        X = subscribers(seed)
        return X, churn(X, seed)
    file, target = LARGE_TABLES[name]
    X = relate.read_table(folder / file).drop(columns="split", errors="ignore")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude=["number", "datetime"]), "category"))
    y = X.pop(target)
    return X, y if y.dtype.kind in "if" else y == y.cat.categories[-1]


def subscribers(seed: int, rows: int = 6000) -> pd.DataFrame:
    """Total is months times price, price follows from four extras, and each of those shows who is online."""
    rng = np.random.default_rng(seed)
    online, term = rng.random(rows) < 0.8, rng.integers(3, size=rows)
    months = np.ceil(72 * rng.beta(0.6 + term, 1.8 - 0.5 * term))
    months[rng.random(rows) < 0.1] = 1
    loyalty = 0.2 + months / 150

    table, price = pd.DataFrame(), 20.0 + 30 * online
    for name in EXTRAS:
        bought = online & (rng.random(rows) < loyalty)
        table[name] = pd.Categorical(np.select([bought, online], ["yes", "no"], "no line"))
        price += 8 * bought
    price += rng.standard_normal(rows)
    pays = pd.Categorical(np.where(rng.random(rows) < loyalty, "card", rng.choice(["cheque", "cash"], rows)))
    total = months * price + 8 * np.sqrt(months - 1) * rng.standard_normal(rows)
    terms = pd.Categorical(term.astype(str))
    return table.assign(online=online, term=terms, pays=pays, months=months, price=price, total=total)


def churn(X: pd.DataFrame, seed: int) -> pd.Series:
    """A target for `subscribers`, which follows price, months and term."""
    log_odds = 0.04 * (X.price - 55) - 0.04 * (X.months - 30) + 1.0 * (X.term == "0") - 0.5
    return (np.random.default_rng([seed, 1]).logistic(size=len(X)) < log_odds).rename("churn")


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
