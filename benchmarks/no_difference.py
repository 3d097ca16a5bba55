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
from benchmarks.datasets import LARGE_TABLES
from benchmarks.harness import Ledger, parser

#: The share of the rows in the first part.
SPLITS = {"halves": 1 / 2, "one to six": 1 / 7}


def report_of(part: pd.DataFrame, target: str, model: str, seed: int) -> relate.Report:
    if model == "none":
        return relate.report(None, part, random_state=seed)
    X, y = part.drop(columns=target).select_dtypes(exclude="datetime"), part[target]
    return report_on(X, y if y.dtype.kind in "if" else y == y.cat.categories[-1], seed)


def split_differs(folder: Path, table: str, split: str, model: str, seed: int) -> dict[str, float]:
    file, target = LARGE_TABLES[table]
    rows = relate.read_table(folder / file).drop(columns="split", errors="ignore")
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude=["number", "datetime"]), "category"))
    rows = rows.iloc[np.random.default_rng(seed).permutation(len(rows))]
    cut = round(SPLITS[split] * len(rows))
    parts = {"first": rows[:cut], "second": rows[cut:]}
    found = relate.contrast({name: report_of(part, target, model, seed) for name, part in parts.items()})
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
        ledger.seeds, ("none", "lightgbm"), LARGE_TABLES, SPLITS
    ):
        ledger.measure(run, table=table, split=split, model=model, seed=seed)
    ledger.print_means(["model", "table", "split"])


if __name__ == "__main__":
    main()
