"""How often does contrast find a difference between two random parts of one table?

python -m benchmarks.no_difference --only model=none
python -m benchmarks.no_difference --only model=lightgbm --seeds 3
"""

import functools
import itertools
from pathlib import Path

import numpy as np
import pandas as pd

import relate
from benchmarks.backing import report_on
from benchmarks.datasets import LARGE_TABLES, large_table
from benchmarks.harness import Ledger, parser

#: The share of the rows in the first part.
SPLITS = {"halves": 1 / 2, "one to six": 1 / 7}


def report_of(X: pd.DataFrame, y: pd.Series, model: str, seed: int) -> relate.Report:
    if model == "none":
        return relate.report(None, X.join(y), random_state=seed)
    return report_on(X.select_dtypes(exclude="datetime"), y, seed)


def split_differs(folder: Path, table: str, split: str, model: str, seed: int) -> dict[str, float]:
    X, y = large_table(folder, table, seed)
    parts = np.split(np.random.default_rng(seed).permutation(len(X)), [round(SPLITS[split] * len(X))])
    reports = [report_of(X.iloc[rows], y.iloc[rows], model, seed) for rows in parts]
    found = relate.contrast(dict(zip(("first", "second"), reports, strict=True)))
    return {
        "any_finding": float(bool(found.findings)),
        "importance": float(found.columns["differs"].any()),
        "interaction": float(found.pairs["interaction_differs"].any()),
        "dependence": float(found.pairs["dependence_differs"].any()),
    }


def main() -> None:
    ledger = Ledger("no_difference", parser(__doc__, seeds=20).parse_args())
    run = functools.partial(split_differs, ledger.data)
    for seed, model, table, split in itertools.product(
        ledger.seeds, ("none", "lightgbm"), [*LARGE_TABLES, "subscribers"], SPLITS
    ):
        ledger.measure(run, table=table, split=split, model=model, seed=seed)
    ledger.print_means(["model", "table", "split"])


if __name__ == "__main__":
    main()
