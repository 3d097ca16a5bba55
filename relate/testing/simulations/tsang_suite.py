"""The ten functions on which Tsang, Cheng and Liu (ICLR 2018) test the detection of interactions."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy import abs, arccos, arcsin, arctan, cos, exp, log, pi, sin, sinh, sqrt, tanh

from relate.testing.simulations.simulation import Simulation, numbered, on_rows, within

# Each function takes x[1] to x[10]. Beside it are its interacting sets, with x[10] written as 0.
SUITE: dict[str, tuple[Callable[[dict[int, np.ndarray]], np.ndarray], str]] = {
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


def suite_function(name: str, seed: int, rows: int = 10_000) -> Simulation:
    formula, sets = SUITE[name]
    low = np.array([0, 0, 0, 0.6, 0.6, 0, 0, 0.6, 0, 0.6]) if name == "F1" else -1
    X = numbered(np.random.default_rng(seed).uniform(low, 1, (rows, 10)))
    function = on_rows(lambda table: formula({j: table[f"x{j}"].to_numpy() for j in range(1, 11)}))
    interaction = within(X, ([int(digit) or 10 for digit in members] for members in sets.split()))
    return Simulation(X, pd.Series(function(X), name="y"), within(X), interaction, function)
