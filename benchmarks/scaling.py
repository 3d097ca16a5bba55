"""Long and wide tables: time and peak memory, each case in a fresh process on one thread."""

import math
import multiprocessing
import resource
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import relate
from benchmarks import datasets, harness
from relate.model.network import Network
from relate.training.preparation import prepare
from relate.training.steps import Descent, ShuffledBatches, descend
from relate_plugins import DGAP, GAT


def peak_megabytes() -> float:
    if sys.platform == "linux":  # there getrusage starts from the peak of the parent process
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def chains(rows: int, p: int, seed: int) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
    """Chains of five columns with correlation 0.6, a target with two products, and the chains' graph."""
    rng = np.random.default_rng(seed)
    values, truth = rng.standard_normal((p, rows)), np.zeros((p, p), dtype=bool)
    for j in (j for j in range(p) if j % 5):
        values[j], truth[j - 1, j] = 0.6 * values[j - 1] + 0.8 * values[j], True
    y = values[0] * values[1] + values[5] * values[6] + values[10] + 0.3 * rng.standard_normal(rows)
    names = [f"x{j + 1}" for j in range(p)]
    return pd.DataFrame(values.T, columns=names, copy=False), pd.Series(y, name="y"), truth


def one_pass(rows: int, seed: int) -> dict[str, float]:
    """Encode the table, then train dgap and gat on each fitting row once. A fit counts steps, not passes."""
    X, y, _ = chains(rows, 20, seed)
    relate.RelateRegressor(max_steps=10).fit(X[:500], y[:500])  # to warm up
    start = time.process_time()
    data = prepare(X, y, validation_fraction=0.01, columns={}, device=torch.device("cpu"), seed=seed)
    encoded = time.process_time()
    network = Network(data.fitting.schema, DGAP(screen=False), GAT())
    network.structure.fit(data.fitting)
    descent, batches = Descent(network.parameters(), 0.005), ShuffledBatches(data.fitting, 256)
    for _ in range(math.ceil(len(data.fitting) / 256)):
        descend(network.losses(next(batches), network.structure.sample()), descent)
    return {
        "seconds": time.process_time() - start,
        "encoding_seconds": encoded - start,
        "table_megabytes": (X.memory_usage().sum() + y.nbytes) / 1e6,
        "peak_megabytes": peak_megabytes(),
    }


def wide(p: int, seed: int) -> dict[str, float]:
    """Fit on 8,000 of 10,000 rows, and write the report on the others."""
    X, y, truth = chains(10_000, p, seed)
    start = time.process_time()
    model = relate.RelateRegressor(random_state=seed).fit(X[:8000], y[:8000])
    figures = {"fit_seconds": time.process_time() - start, "fit_peak_megabytes": peak_megabytes()}
    figures |= {
        "edges": len(model.graph_.edges()),
        "f1": datasets.edge_scores(truth, model.graph_.adjacency())["f1"],
    }
    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        report = relate.report(model, X[8000:], y[8000:], held_out=True, train=(X[:8000], y[:8000]))
        report.save(Path(folder) / "report.html")
    return figures | {"report_seconds": time.process_time() - start, "peak_megabytes": peak_megabytes()}


def _start() -> None:
    warnings.simplefilter("ignore", relate.RelateWarning)
    torch.set_num_threads(1)


def in_fresh_process(part: str, **case: Any) -> dict[str, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start) as pool:
        return pool.submit({"long": one_pass, "wide": wide}[part], **case).result()


def growth(short: dict[str, float], long: dict[str, float]) -> dict[str, float]:
    """How many times longer the pass took, and the growth of the peak in sizes of the longer table."""
    more = long["peak_megabytes"] - short["peak_megabytes"]
    return {"time": long["seconds"] / short["seconds"], "memory": more / long["table_megabytes"]}


def main() -> None:
    ledger = harness.Ledger("scaling", harness.parser(__doc__, seeds=1).parse_args())
    for seed in ledger.seeds:
        for rows in (100_000, 1_000_000):
            ledger.measure(in_fresh_process, part="long", rows=rows, seed=seed)
        for p in (250, 500):
            ledger.measure(in_fresh_process, part="wide", p=p, seed=seed)
    ledger.print_means(["rows"], part="long")
    ledger.print_means(["p"], part="wide")
    if "rows" in (table := ledger.table()) and table["rows"].nunique() == 2:
        means = table.groupby("rows").mean(numeric_only=True).to_dict("records")
        print(
            "Ten times the rows: {time:.2f} times the time, and {memory:.2f} tables more memory.".format(
                **growth(*means)
            )
        )


if __name__ == "__main__":
    main()
