"""The graph head beside a linear and an MLP head on the same encoder, and what spreading a correction adds.

With --tuning, the rows that are scored are CEBaB's dev rows, WBCAtt's val rows, and no real CUB rows.
"""

import time
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

import relate
from benchmarks import concepts_data
from benchmarks.concepts_data import Problem
from benchmarks.harness import Ledger, parser
from relate_plugins import MLP

CASES = [
    ("cub", "sequential"),
    ("noisy-digits", "sequential"),
    *(("digits", mode) for mode in ("independent", "sequential", "joint")),
    ("cebab", "sequential"),
    ("wbcatt", "independent"),
]
PEERS = {"linear": MLP(layers=0), "mlp": MLP(layers=1)}
CUB_STEPS = 1200
PIXEL_NOISE = 0.4


def load(ledger: Ledger, data: str, seed: int) -> Problem:
    tuning = ledger.options.tuning
    if data.endswith("digits"):
        return concepts_data.digits(seed, PIXEL_NOISE if data == "noisy-digits" else 0)
    if data == "cebab":
        return concepts_data.cebab(ledger.data, ledger.options.out, "dev" if tuning else "test")
    if data == "wbcatt":
        return concepts_data.wbcatt(ledger.data, "val" if tuning else "test")
    return concepts_data.cub(ledger.data, seed, real=not tuning)


def fit(problem: Problem, mode: str, seed: int, encoder: Any = None, **settings: Any) -> relate.ConceptModel:
    """With no ``encoder``, a new one is trained, from the same weights for every head."""
    torch.manual_seed(seed)
    return relate.ConceptModel(
        problem.encoder() if encoder is None else encoder,
        problem.concepts,
        mode=mode,
        train_encoder=encoder is None,
        problem="classification",
        random_state=seed,
        **problem.settings,
        **settings,
    ).fit(*problem.train, groups=problem.groups)


def accuracies(problem: Problem, head: str, predict: Any) -> dict[str, float]:
    return {f"{name}_{head}": np.mean(predict(test.inputs) == test.y) for name, test in problem.tests.items()}


def spreading(problem: Problem, model: relate.ConceptModel, seed: int) -> dict[str, float]:
    """A quarter of each row's concepts, chosen at random, are corrected."""
    figures = {}
    for name, test in problem.tests.items():
        figures[f"{name}_concepts"] = model.concept_scores(test.inputs, test.labels)["accuracy"].mean()
        for kind, spread in {"plain": False, "spread": True}.items():
            quarter = [round(len(problem.concepts) / 4)]
            point = model.intervention_curves(
                *test, orders="random", counts=quarter, spread=spread, random_state=seed
            )
            figures[f"{name}_rest_{kind}"] = point["concept_accuracy"].item()
            figures[f"{name}_task_{kind}"] = point["accuracy"].item()
    return figures


def main() -> None:
    options = parser(__doc__, seeds=3)
    options.add_argument("--tuning", action="store_true", help="score no test rows of the real data sets")
    settings = options.parse_args()
    ledger = Ledger("concepts-tuning" if settings.tuning else "concepts", settings)

    def run(data: str, mode: str, seed: int) -> dict[str, float]:
        problem, start = load(ledger, data, seed), time.process_time()
        model = fit(problem, mode, seed, max_steps=CUB_STEPS if data == "cub" else None)
        figures = {"fit_seconds": time.process_time() - start, "edges": len(model.graph_.edges())}
        figures |= accuracies(problem, "graph", model.predict)
        if data in ("cub", "noisy-digits"):
            figures |= spreading(problem, model, seed)
        for name, task in PEERS.items():
            peer = fit(
                problem, mode, seed, None if mode == "joint" else model.encoder, structure="fixed", task=task
            )
            figures |= accuracies(problem, name, peer.predict)
        if mode == "sequential":  # a linear head that owes nothing to relate's training loop
            logistic = LogisticRegression(max_iter=300).fit(
                model.predict_concepts(problem.train.inputs), problem.train.y
            )
            figures |= accuracies(problem, "logistic", lambda x: logistic.predict(model.predict_concepts(x)))
        return figures

    for seed in ledger.seeds:
        for data, mode in CASES:
            ledger.measure(run, data=data, mode=mode, seed=seed)
    for data in dict(CASES):
        ledger.print_means(["mode"], data=data)


if __name__ == "__main__":
    main()
