"""How often ``concept_leakage`` flags the concepts that leak, and how often it flags others.

Ten related binary concepts give a target with some noise. The encoder confuses neighbouring concepts, and
is noisy. With ``leak=shift``, two of its logits also move with the target; with ``leak=sureness``, they
move away from zero with it, so that the rounded concepts show nothing.
"""

import numpy as np
import torch
from scipy.special import expit
from torch import nn

import relate
from benchmarks.harness import Ledger, parser

NAMES = list("abcdefghij")
LEAKING = ["c", "h"]
ROWS = 1000
#: A leak's size in the logits, whose noise has a standard deviation of 1.5.
LEAK = 0.5
TARGETS = ("additive", "products", "three classes", "number")


def draw(target: str, leak: str, rng: np.random.Generator) -> tuple[torch.Tensor, np.ndarray, np.ndarray]:
    """The encoder's logits, the concepts, and the target."""
    labels = rng.standard_normal((ROWS, 10)) + 0.7 * rng.standard_normal((ROWS, 1)) > 0
    signs = 2.0 * labels - 1
    product = signs[:, 0] * signs[:, 1]
    score = signs[:, :6] @ [0.6, -0.6, 0.5, -0.5, 0.4, -0.4]
    if target != "additive":
        score += product + 0.5 * signs[:, 2:5].prod(1)
    if target == "number":
        y = score + rng.standard_normal(ROWS)
    elif target == "three classes":
        y = np.digitize(score + rng.logistic(size=ROWS), [-1, 1])
    else:
        y = (rng.random(ROWS) < expit(score)).astype(int)

    confusions = 0.5 * np.roll(signs, 1, axis=1) + 0.5 * product[:, None]
    logits = 1.5 * signs + confusions + 1.5 * rng.standard_normal(signs.shape)
    leaking = [NAMES.index(name) for name in LEAKING]
    hint = LEAK * (y[:, None] - y.mean()) / y.std()
    if leak == "shift":
        logits[:, leaking] += hint
    elif leak == "sureness":
        logits[:, leaking] *= np.exp(hint)
    return torch.tensor(logits, dtype=torch.float32), labels, y


def main() -> None:
    ledger = Ledger("concepts-leakage", parser(__doc__, seeds=20).parse_args())

    models = {}
    for target in TARGETS:  # leakage is the encoder's, so any head will do
        problem = "regression" if target == "number" else "classification"
        model = relate.ConceptModel(
            nn.Identity(), NAMES, structure="fixed", task="mlp", max_steps=5, problem=problem, random_state=0
        )
        models[target] = model.fit(*draw(target, "none", np.random.default_rng(1000)))

    def flags(target: str, leak: str, seed: int) -> dict[str, float]:
        logits, labels, y = draw(target, leak, np.random.default_rng(seed))
        table = models[target].concept_leakage(logits, y, labels).set_index("concept")
        honest = table if leak == "none" else table.drop(LEAKING)
        return {
            "both_flagged": float(table.loc[LEAKING, "leaks"].all()),
            "any_false": float(honest["leaks"].any()),
            "leakage": table.loc[LEAKING[0], "leakage"],
            "stderr": table.loc[LEAKING[0], "stderr"],
        }

    for seed in ledger.seeds:
        for target in TARGETS:
            for leak in ("none", "shift", "sureness"):
                ledger.measure(flags, target=target, leak=leak, seed=seed)
    ledger.print_means(["target", "leak"])


if __name__ == "__main__":
    main()
