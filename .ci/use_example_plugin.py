"""Use the installed example plugin from the command line: list, check, train, save, load and report."""

import contextlib
import io
import json
from pathlib import Path

from sklearn.datasets import load_iris

import relate as library
from relate.cli import main

NAMES = ["correlation", "products", "swap", "partners"]


def relate(*arguments: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            main(list(arguments))
        except SystemExit as stop:
            assert not stop.code, printed.getvalue()
    return printed.getvalue()


load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)
assert [line.split()[1] for line in relate("plugins").splitlines() if "relate-example" in line] == NAMES
print(relate("plugins", "--check", *NAMES))
relate(
    "fit", "iris.csv", "-t", "target", "--structure", "correlation", "--task", "products", "-o", "iris.relate"
)
relate("report", "iris.csv", "--model", "iris.relate", "-o", "iris.json")
report = json.loads(Path("iris.json").read_text(encoding="utf-8"))
assert "swap" in report["pairs"]["columns"]
settings = next(section for section in report["sections"] if section["id"] == "about")["settings"]
assert settings["Structure"].startswith("correlation:") and settings["Task"].startswith("products:")
assert any(section["id"] == "plugin-partners" for section in report["sections"])

flowers = load_iris(as_frame=True).data
pairs = library.report(library.load("iris.relate"), flowers, methods=["swap"]).pairs
assert set(pairs["measured_by"]) == {"swap"} and "untested" not in set(pairs["verdict"])
assert pairs["dependent"].any() and pairs["dependence"].notna().equals(pairs["kept"].astype(bool))
print("The example plugin works.")
