"""The interaction suite of Tsang, Cheng and Liu (2018): the AUC of each method's ranking of pairs."""

import itertools

import numpy as np
import torch
from numpy import abs, arccos, arcsin, arctan, cos, exp, log, pi, sin, sinh, sqrt, tanh
from torch import nn

import relate
from benchmarks import harness
from benchmarks.datasets import pair_auc

# Each function takes x[1] to x[10]. Beside it are its interacting sets, with x[10] written as 0.
SUITE = {
    "F1": (
        lambda x: (
            pi ** (x[1] * x[2]) * sqrt(2 * x[3])
            - arcsin(x[4])
            + log(x[3] + x[5])
            - x[9] / x[10] * sqrt(x[7] / x[8])
            - x[2] * x[7]
        ),
        "123 35 27 7890",
    ),
    "F2": (
        lambda x: (
            pi ** (x[1] * x[2]) * sqrt(2 * abs(x[3]))
            - arcsin(x[4] / 2)
            + log(abs(x[3] + x[5]) + 1)
            + x[9] / (1 + abs(x[10])) * sqrt(abs(x[7]) / (1 + abs(x[8])))
            - x[2] * x[7]
        ),
        "123 35 27 7890",
    ),
    "F3": (
        lambda x: (
            exp(abs(x[1] - x[2]))
            + abs(x[2] * x[3])
            - (x[3] ** 2) ** abs(x[4])
            + log(x[4] ** 2 + x[5] ** 2 + x[7] ** 2 + x[8] ** 2)
            + x[9]
            + 1 / (1 + x[10] ** 2)
        ),
        "12 23 34 4578",
    ),
    "F4": (lambda x: SUITE["F3"][0](x) + (x[1] * x[4]) ** 2, "12 23 34 4578 14"),
    "F5": (
        lambda x: (
            1 / (1 + x[1] ** 2 + x[2] ** 2 + x[3] ** 2)
            + sqrt(exp(x[4] + x[5]))
            + abs(x[6] + x[7])
            + x[8] * x[9] * x[10]
        ),
        "123 45 67 890",
    ),
    "F6": (
        lambda x: (
            exp(abs(x[1] * x[2]) + 1)
            - exp(abs(x[3] + x[4]) + 1)
            + cos(x[5] + x[6] - x[8])
            + sqrt(x[8] ** 2 + x[9] ** 2 + x[10] ** 2)
        ),
        "12 34 568 890",
    ),
    "F7": (
        lambda x: (
            (arctan(x[1]) + arctan(x[2])) ** 2
            + np.maximum(x[3] * x[4] + x[6], 0)
            - 1 / (1 + (x[4] * x[5] * x[6] * x[7] * x[8]) ** 2)
            + (abs(x[7]) / (1 + abs(x[9]))) ** 5
            + sum(x.values())
        ),
        "12 346 45678 79",
    ),
    "F8": (
        lambda x: (
            x[1] * x[2]
            + 2 ** (x[3] + x[5] + x[6])
            + 2 ** (x[3] + x[4] + x[5] + x[7])
            + sin(x[7] * sin(x[8] + x[9]))
            + arccos(0.9 * x[10])
        ),
        "12 356 3457 789",
    ),
    "F9": (
        lambda x: (
            tanh(x[1] * x[2] + x[3] * x[4]) * sqrt(abs(x[5]))
            + exp(x[5] + x[6])
            + log((x[6] * x[7] * x[8]) ** 2 + 1)
            + x[9] * x[10]
            + 1 / (1 + abs(x[10]))
        ),
        "12345 56 678 90",
    ),
    "F10": (
        lambda x: (
            sinh(x[1] + x[2]) + arccos(tanh(x[3] + x[5] + x[7])) + cos(x[4] + x[5]) + 1 / cos(x[7] * x[9])
        ),
        "12 357 45 79",
    ),
}


def problem(function: str, seed: int):
    """10,000 rows, the function of an array, and which pairs truly interact."""
    formula, sets = SUITE[function]
    low = np.array([0, 0, 0, 0.6, 0.6, 0, 0, 0.6, 0, 0.6]) if function == "F1" else -1
    X = np.random.default_rng(seed).uniform(low, 1, (10_000, 10))
    truth = np.zeros((10, 10), dtype=bool)
    for members in sets.split():
        for i, j in itertools.combinations(members, 2):
            truth[int(i) - 1, int(j) - 1] = True
    return X, lambda rows: formula(dict(enumerate(rows.T, 1))), truth


def fit_perceptron(X: np.ndarray, y: np.ndarray, seed: int, steps: int = 5000) -> nn.Module:
    """A ReLU network of the paper's size, with no L1 penalty, and a learning rate that falls to zero."""
    torch.manual_seed(seed)
    sizes = itertools.pairwise([10, 140, 100, 60, 20, 1])
    model = nn.Sequential(*[part for size in sizes for part in (nn.Linear(*size), nn.ReLU())][:-1])
    inputs, targets = torch.tensor(X).float(), torch.tensor((y - y.mean()) / y.std()).float()
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps)
    for batch in torch.randint(len(X), (steps, 128)):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs[batch])[:, 0], targets[batch]).backward()
        optimizer.step()
        schedule.step()
    return model


def run(function: str, model: str, seed: int) -> dict[str, float]:
    """On the true function nid fits its surrogate, as in the paper. On the MLP it reads the weights."""
    X, true_function, truth = problem(function, seed)
    if model == "function":
        scores = relate.explain(true_function, X, "nid", random_state=seed)
        return {"nid": pair_auc(truth, scores.matrix()), "surrogate_r2": scores.details["surrogate_r2"]}
    perceptron = fit_perceptron(X, true_function(X), seed)
    return {
        method: pair_auc(truth, relate.explain(perceptron, X, method, random_state=seed).matrix())
        for method in ("shap", "ablation", "nid")
    }


def main() -> None:
    ledger = harness.Ledger("interaction_suite", harness.parser(__doc__, seeds=1).parse_args())
    for model, seed, function in itertools.product(("function", "mlp"), ledger.seeds, SUITE):
        ledger.measure(run, function=function, model=model, seed=seed)
    ledger.print_means(["model", "function"])
    print(ledger.table().drop(columns=["function", "seed"]).groupby("model").mean().round(4).to_string())


if __name__ == "__main__":
    main()
