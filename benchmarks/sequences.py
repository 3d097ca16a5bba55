"""The graphs of DNA sequences bound by MYC and of SST-2 sentences: the paper's Figures 12 and 13."""

import functools
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import relate
from benchmarks import harness
from relate_plugins import DGAP

MOTIF = slice(15, 21)  # positions 16 to 21
TOKENS, DIMENSIONS = 32, 16


def draw(graph: relate.Graph, path: Path, title: str, label: str | None = None) -> np.ndarray:
    axes = graph.plot("heatmap", label=label)
    axes.set_title(title)
    axes.figure.savefig(path, dpi=80, bbox_inches="tight")
    plt.close(axes.figure)
    return graph.adjacency(label).to_numpy()


def shares_kept(kept: np.ndarray) -> dict[str, float]:
    """The share of pairs kept, by how far apart their positions are."""
    distance = np.abs(np.subtract.outer(*[np.arange(len(kept))] * 2))
    bands = {"adjacent": distance == 1, "two_apart": distance == 2, "further": distance > 2}
    return {name: kept[band].mean() for name, band in bands.items()}


def myc(folder: Path, out: Path, data: str, seed: int) -> dict[str, float]:
    table = pd.read_csv(folder / "dna" / "myc_gcpbm.csv.gz")
    X, y = relate.split_sequences(table["sequence"]), table["label"]
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.1, random_state=seed, stratify=y)
    model = relate.RelateClassifier(DGAP(per_class=True), random_state=seed).fit(X, y)
    kept = draw(model.graph_, out / "myc.png", "MYC: the bound sequences", "bound")
    auc = roc_auc_score(y_test == model.classes_[1], model.decision_function(X_test))
    return {"auc": auc, "in_motif": kept[MOTIF, MOTIF].sum() / 30, **shares_kept(kept)}


def sst2(folder: Path, out: Path, data: str, seed: int) -> dict[str, float]:
    table = pd.read_csv(folder / "sst2.csv.gz").query("split != 'dev'")
    train, y = table["split"].eq("train").to_numpy(), table.pop("sentiment").to_numpy()
    tokens = relate.embed_text(table.drop(columns="split").iloc[:, 0], length=TOKENS)
    present = ~np.isnan(tokens[..., 0])
    components = PCA(DIMENSIONS, random_state=seed).fit(tokens[present & train[:, None]])
    X = np.full((*present.shape, DIMENSIONS), np.nan, np.float32)
    X[present] = components.transform(tokens[present])
    model = relate.RelateClassifier(random_state=seed).fit(X[train], y[train])
    kept = draw(model.graph_, out / "sst2.png", "SST-2: token positions")
    return {"accuracy": model.score(X[~train], y[~train]), **shares_kept(kept)}


def main() -> None:
    ledger = harness.Ledger("sequences", harness.parser(__doc__, seeds=1).parse_args())
    for seed in ledger.seeds:
        for data, run in {"myc": myc, "sst2": sst2}.items():
            ledger.measure(functools.partial(run, ledger.data, ledger.options.out), data=data, seed=seed)
    ledger.print_means(["data"])


if __name__ == "__main__":
    main()
