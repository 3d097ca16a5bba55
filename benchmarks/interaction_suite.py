"""The interaction suite of Tsang, Cheng and Liu (2018): the AUC of each method's ranking of pairs."""

import itertools

import numpy as np
import torch
from torch import nn

import relate
from benchmarks import harness
from benchmarks.datasets import pair_auc
from relate.testing import simulate

SUITE = [f"F{number}" for number in range(1, 11)]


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
    case = simulate(function, seed=seed)
    X, true_function, truth = case.X.to_numpy(), case.function, case.interaction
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
