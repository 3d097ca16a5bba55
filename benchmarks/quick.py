"""Each speed ratio once, beside its floor. Nothing is kept between runs, and no real data is needed."""

import warnings
from collections.abc import Iterator

import torch

import relate
from benchmarks import scaling, shap_engines, training_step

#: What is measured, the ratio, and what it should be.
Ratio = tuple[str, float, str]


def ratios() -> Iterator[Ratio]:
    for p, floors in {20: ("2, aim 4", "1.5"), 112: ("10, aim 25", "2")}.items():
        step = training_step.ratios(p, seed=0)
        for task, floor in zip(("gat", "gat-paper"), floors, strict=True):
            yield f"{task} step against DenseGATConv, p={p}", step[f"{task} ratio"], f"at least {floor}"
    yield (
        "exact shap against shap's Exact, p=14",
        shap_engines.exact("network", 0)["times_faster"],
        "at least 1",
    )
    yield (
        "sampled shap against shapiq, p=20",
        shap_engines.sampled("network", 0)["times_faster"],
        "at least 2",
    )
    yield (
        "shap on gat against shap's Exact, p=14",
        shap_engines.by_term(14, 4, 0)["times_faster"],
        "at least 50",
    )
    growth = scaling.growth(*(scaling.in_fresh_process("long", rows=rows, seed=0) for rows in (10**5, 10**6)))
    yield "time of a pass, 1,000,000 rows against 100,000", growth["time"], "at most 11"
    yield "growth of peak memory, in sizes of the table", growth["memory"], "at most 4"


def main() -> None:
    warnings.simplefilter("ignore", relate.RelateWarning)
    torch.set_num_threads(1)
    for name, ratio, wanted in ratios():
        print(f"{name:<48}{ratio:8.1f}  ({wanted})", flush=True)


if __name__ == "__main__":
    main()
