"""relate's head beside linear, logistic and MLP heads on one encoder, and what corrections then give.

``part=heads`` scores the heads, ``part=corrections`` the curves with the logistic head kept as ``head=``,
``part=training`` the graph head with and without ``train_corrections``, and ``part=shifts`` its log loss on
simulated readings that are worse than those it was fitted on.
With --tuning, the rows that are scored are CEBaB's dev rows, WBCAtt's val rows, and no real CUB readings.
"""

import functools
import time
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import relate
from benchmarks import concepts_data
from benchmarks.concepts_data import Problem, Split
from benchmarks.concepts_peers import Realignment, logistic_head, trained_encoder
from benchmarks.harness import Ledger, parser
from relate.results.metrics import prediction_scores
from relate_plugins import MLP

HEADS = ("cub", "digits", "cebab", "wbcatt", "product", "cub-readings", "cub-crowd")
CORRECTIONS = ("cub", "cebab", "wbcatt-noisy", "cub-crowd")
TRAIN_CORRECTIONS = 0.15
PEERS = {"linear": MLP(layers=0), "mlp": MLP(layers=1)}
WRONG_SHARE, WIDE_COUNTS = 0.1, [0, 5, 10, 28, 56, 112]


@functools.cache
def load(ledger: Ledger, data: str, seed: int) -> Problem:
    """With the encoder trained and applied, so that the inputs are its outputs."""
    tuning = ledger.options.tuning
    problem = {
        "digits": lambda: concepts_data.digits(seed),
        "product": lambda: concepts_data.product(seed),
        "cebab": lambda: concepts_data.cebab(ledger.data, ledger.options.out, "dev" if tuning else "test"),
        "wbcatt": lambda: concepts_data.wbcatt(ledger.data, "val" if tuning else "test"),
        "wbcatt-noisy": lambda: concepts_data.wbcatt_noisy(ledger.data, "val" if tuning else "test", seed),
        "cub": lambda: concepts_data.cub_components(ledger.data, seed),
        "cub-crowd": lambda: concepts_data.cub_crowd(ledger.data, seed),
        "cub-readings": lambda: concepts_data.cub(ledger.data, seed, real=not tuning),
    }[data]()

    # An encoder takes longer to train than all the heads on it, so its weights are kept.
    weights = ledger.options.out / f"encoder-{data}-{seed}.safetensors"
    if not weights.exists():
        save_file(trained_encoder(problem, seed).state_dict(), weights)
    encoder = problem.encoder()
    encoder.load_state_dict(load_file(weights))
    return problem.encoded(encoder.eval())


def fit(problem: Problem, seed: int, labelled: bool = True, **settings: Any) -> relate.ConceptModel:
    model = relate.ConceptModel(
        nn.Identity(),
        problem.concepts,
        problem="classification",
        random_state=seed,
        **problem.settings,
        **settings,
    )
    inputs, labels, y = problem.train
    return model.fit(inputs, labels if labelled else None, y, groups=problem.groups)


def with_slips(model: relate.ConceptModel, test: Split, seed: int) -> Split:
    """One label in ten is another of its concept's values."""
    encoding, rng = model._encoding(), np.random.default_rng(seed)
    labels = encoding.reader.to_labels(encoding.reader.truth(model._labels(test.labels, len(test.y)))).numpy()
    widths = encoding.reader.used.sum(1).numpy()
    other = (labels + rng.integers(1, widths, labels.shape)) % widths
    return test._replace(labels=np.where(rng.random(labels.shape) < WRONG_SHARE, other, labels))


def log_loss(model: relate.ConceptModel, test: Split) -> float:
    probabilities = model.predict_proba(test.inputs)
    return prediction_scores(test.y, probabilities=probabilities, classes=model.classes_)["log_loss"]


def correction_counts(problem: Problem) -> list[int]:
    size = len(problem.concepts)
    return WIDE_COUNTS if size > 20 else list(range(size + 1))


def after_ten(model: relate.ConceptModel, test: Split, order: str) -> float:
    return model.intervention_curves(*test, orders=order, counts=[10], spread="target")["accuracy"].item()


def main() -> None:
    options = parser(__doc__, seeds=3)
    options.add_argument("--tuning", action="store_true", help="score no test rows of the real data sets")
    settings = options.parse_args()
    ledger = Ledger("concepts-tuning" if settings.tuning else "concepts", settings)

    @functools.cache
    def logistic(data: str, seed: int) -> nn.Module:
        return logistic_head(load(ledger, data, seed))

    @functools.cache
    def graph_head(data: str, seed: int) -> tuple[relate.ConceptModel, float]:
        """And the CPU seconds of its fit."""
        problem, start = load(ledger, data, seed), time.process_time()
        return fit(problem, seed), time.process_time() - start

    def heads(part: str, data: str, seed: int) -> dict[str, float]:
        problem = load(ledger, data, seed)
        graph, seconds = graph_head(data, seed)
        models = {"graph": graph}
        figures = {"fit_seconds": seconds, "edges": len(graph.graph_.edges())}
        models |= {name: fit(problem, seed, structure="fixed", task=task) for name, task in PEERS.items()}
        own = {"head": logistic(data, seed), "passes": "probabilities"}
        models["logistic"] = fit(problem, seed, structure="fixed", **own)
        for rows, test in problem.tests.items():
            for name, model in models.items():
                scores = prediction_scores(
                    test.y, probabilities=model.predict_proba(test.inputs), classes=model.classes_
                )
                figures |= {f"{rows}_{name}": scores["accuracy"], f"{rows}_{name}_loss": scores["log_loss"]}
        if data == "cub":
            figures["ten_uncertain"] = after_ten(models["graph"], problem.tests["test"], "uncertain")
        return figures

    def corrections(part: str, data: str, seed: int) -> dict[str, float]:
        problem = load(ledger, data, seed)
        own, test = {"head": logistic(data, seed), "passes": "probabilities"}, problem.tests["test"]
        model, size = fit(problem, seed, **own), len(problem.concepts)
        counts = correction_counts(problem)

        def curve(model: relate.ConceptModel, rows: Split, spread: Any) -> np.ndarray:
            return model.intervention_curves(*rows, orders="uncertain", counts=counts, spread=spread)[
                "accuracy"
            ].to_numpy()

        torch.manual_seed(seed)
        slips = with_slips(model, test, seed)
        curves = {
            "plain": curve(model, test, False),
            "realigned": Realignment(model, problem.train).accuracies(test, counts),
            "concepts": curve(model, test, True),
            "target": curve(model, test, "target"),
            "no_labels": curve(fit(problem, seed, False, structure="fixed", **own), test, "target"),
            "slips_plain": curve(model, slips, False),
            "slips_target": curve(model, slips, "target"),
        }
        figures = {f"area_{name}": np.trapezoid(scores, counts) / size for name, scores in curves.items()}
        if data == "cub":
            figures |= {f"ten_{name}": scores[counts.index(10)] for name, scores in curves.items()}
            figures["ten_gain"] = after_ten(model, test, "gain")
        return figures

    def training(part: str, data: str, seed: int) -> dict[str, float]:
        problem = load(ledger, data, seed)
        counts = correction_counts(problem)
        plain, _ = graph_head(data, seed)
        trained = fit(problem, seed, train_corrections=TRAIN_CORRECTIONS)
        figures = {}
        for rows, test in problem.tests.items():
            without, with_training = (
                model.intervention_curves(*test, orders="uncertain", counts=counts)["accuracy"].to_numpy()
                for model in (plain, trained)
            )
            figures |= {
                f"{rows}_accuracy": without[0],
                f"{rows}_loss": log_loss(plain, test),
                f"{rows}_area": np.trapezoid(without, counts) / counts[-1],
                f"{rows}_accuracy_change": with_training[0] - without[0],
                f"{rows}_area_change": np.trapezoid(with_training - without, counts) / counts[-1],
            }
        return figures

    def shifts(part: str, data: str, seed: int) -> dict[str, float]:
        model, _ = graph_head(data, seed)
        shifted = concepts_data.shifted_readings(load(ledger, data, seed).tests["simulated"], seed)
        return {name: log_loss(model, test) for name, test in shifted.items()}

    cases_of = {heads: HEADS, training: HEADS, shifts: ("cub-readings",), corrections: CORRECTIONS}
    for seed in ledger.seeds:
        for data in dict.fromkeys(HEADS + CORRECTIONS):
            for run, cases in cases_of.items():
                if data in cases:
                    ledger.measure(run, part=run.__name__, data=data, seed=seed)
    for part in ("heads", "training", "shifts", "corrections"):
        ledger.print_means(["data"], part=part)


if __name__ == "__main__":
    main()
