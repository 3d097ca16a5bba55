"""Options, resumable results and tables, for every benchmark."""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

import relate


def parser(description: str | None, seeds: int = 5) -> argparse.ArgumentParser:
    """The options that all benchmarks share. A script may add its own."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument(
        "--data", type=Path, default=os.environ.get("RELATE_DATA"), help="folder of real data"
    )
    options.add_argument(
        "--out", type=Path, default=Path("benchmarks/results"), help="where results are kept"
    )
    options.add_argument("--seeds", type=int, default=seeds, help="how many seeds or splits")
    options.add_argument("--first-seed", type=int, default=0, help="use 100 and up while choosing defaults")
    options.add_argument("--only", nargs="+", default=[], metavar="KEY=VALUE", help="run only such cases")
    return options


def output_in(checkout: Path, arguments: list[str], sent: bytes = b"") -> bytes:
    """What a new Python process prints, which imports relate from that checkout."""
    paths = os.pathsep.join(str(path.resolve()) for path in (checkout, checkout / "plugins"))
    command, environment = [sys.executable, "-P", *arguments], os.environ | {"PYTHONPATH": paths}
    return subprocess.check_output(command, input=sent, env=environment)


class Ledger:
    """Results in a JSON-lines file. A case that is already there is not run again."""

    def __init__(self, name: str, options: argparse.Namespace) -> None:
        warnings.simplefilter("ignore", relate.RelateWarning)
        options.out.mkdir(parents=True, exist_ok=True)
        self.options = options
        self.seeds = range(options.first_seed, options.first_seed + options.seeds)
        self._path = options.out / f"{name}.jsonl"
        self._rows: list[dict[str, Any]] = []

    @property
    def data(self) -> Path:
        if self.options.data is None:
            sys.exit("This benchmark needs real data: give its folder with --data.")
        return self.options.data

    def measure(self, run: Callable[..., Mapping[str, Any]], **case: Any) -> None:
        """Record the figures that ``run(**case)`` returns, and the CPU seconds that it took."""
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        figures = next((entry["figures"] for entry in map(json.loads, lines) if entry["case"] == case), None)
        if figures is None:
            if not self._wanted(case):
                return
            start = time.process_time()
            figures = {**run(**case), "cpu_seconds": time.process_time() - start}
            line = json.dumps({"case": case, "figures": figures}, default=float)
            with self._path.open("a") as file:
                print(line, file=file)
            print(line, file=sys.stderr)
        self._rows.append({**case, **figures})

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self._rows)

    def print_means(self, by: Iterable[str], **where: Any) -> None:
        """Print each figure's mean and standard error over the seeds, for the cases that match."""
        table = self.table()
        for key, value in where.items():
            table = table[table[key] == value] if key in table else table.iloc[:0]
        if table.empty:
            return
        table = table.drop(columns=["seed", *where], errors="ignore").dropna(axis=1, how="all")
        groups = table.groupby(list(by), sort=False)
        mean, error = groups.mean(numeric_only=True), groups.sem(numeric_only=True)
        text = mean.map("{:.4f}".format) + error.map(lambda e: "" if pd.isna(e) else f" ± {e:.4f}")
        print(text.where(mean.notna(), "").assign(runs=groups.size()).to_string(), end="\n\n")

    def _wanted(self, case: Mapping[str, Any]) -> bool:
        wanted: dict[str, set[str]] = {}
        for key, _, value in (choice.partition("=") for choice in self.options.only):
            wanted.setdefault(key, set()).add(value)
        return all(key in case and str(case[key]) in values for key, values in wanted.items())
