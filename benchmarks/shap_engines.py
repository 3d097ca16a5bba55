"""The shap engines against shap and shapiq: sampling error, honesty of standard errors, and speed.

Times are the process's CPU seconds: the median of several runs, after one to warm up.
"""

import itertools
import time
from collections.abc import Callable

import numpy as np
import shap
import shapiq
from sklearn.ensemble import HistGradientBoostingRegressor

import relate
from benchmarks import harness
from relate_plugins import Fixed

BUDGET = 8192


def seconds(*works: Callable[[], object], repeats: int = 5) -> np.ndarray:
    """The median time of each. They take turns, so that a change in the machine's load hits all alike."""
    times = np.empty((repeats + 1, len(works)))
    for repeat, (at, work) in itertools.product(range(repeats + 1), enumerate(works)):
        start = time.process_time()
        work()
        times[repeat, at] = time.process_time() - start
    return np.median(times[1:], axis=0)


def black_box(kind: str, p: int, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    """A dense tanh network, or boosted trees fitted to a sum of pairs and triples."""
    if kind == "network":
        first, second = rng.normal(size=(p, 32)) / p**0.5, rng.normal(size=32)
        return lambda x: np.tanh(x @ first + 0.5) @ second
    X = rng.normal(size=(3000, p))
    y = X.sum(1) + sum(X[:, rng.choice(p, size, replace=False)].prod(1) for size in (2, 2, 2, 3, 3))
    return HistGradientBoostingRegressor(max_iter=30, random_state=0).fit(X, y).predict


def shapiq_pairs(function: Callable, row: np.ndarray, background: np.ndarray, seed: int) -> np.ndarray:
    def game(coalitions: np.ndarray) -> np.ndarray:
        mixed = np.where(np.atleast_2d(coalitions)[:, None], row, background)
        return function(mixed.reshape(-1, row.size)).reshape(-1, len(background)).mean(1)

    peer = shapiq.KernelSHAPIQ(n=row.size, max_order=2, index="SII", pairing_trick=True, random_state=seed)
    values = peer.approximate(BUDGET, game)
    return np.array([values[pair] for pair in itertools.combinations(range(row.size), 2)])


def sampled(model: str, seed: int) -> dict[str, float]:
    """p=20. The error is the norm of the pairs' errors over that of their exact values."""
    rng = np.random.default_rng(seed)
    function, row, background = black_box(model, 20, rng), rng.normal(size=(1, 20)), rng.normal(size=(2, 20))

    def ours(budget: int, draw: int) -> relate.EdgeScores:
        return relate.explain(function, row, background=background, budget=budget, random_state=draw)

    truth = ours(2**20, 0).local_pairs().to_numpy()
    runs = [ours(BUDGET, draw) for draw in range(8)]
    errors = np.vstack([run.local_pairs() for run in runs]) - truth
    peer_errors = np.vstack([shapiq_pairs(function, row, background, draw) for draw in range(8)]) - truth
    error, peer_error = (np.sqrt((e**2).mean() / (truth**2).mean()) for e in (errors, peer_errors))
    stderr = np.vstack([run.local_stderr() for run in runs])
    return {
        "error": error,
        "shapiq_error": peer_error,
        "error_ratio": error / peer_error,
        "within_1.96_stderr": (np.abs(errors) <= 1.96 * stderr).mean(),
        "times_faster": np.divide(
            *seconds(lambda: shapiq_pairs(function, row, background, 0), lambda: ours(BUDGET, 0))
        ),
    }


def against_exact(
    model: object, function: Callable, rows: np.ndarray, background: np.ndarray
) -> dict[str, float]:
    peer = shap.explainers.Exact(function, shap.maskers.Independent(background))
    theirs, ours = seconds(
        lambda: peer(rows, interactions=True, silent=True),
        lambda: relate.explain(model, rows, background=background, budget=2 ** rows.shape[1]),
    )
    return {"seconds": ours, "shap_seconds": theirs, "times_faster": theirs / ours}


def exact(model: str, seed: int) -> dict[str, float]:
    """p=14: two rows against 16 background rows."""
    rng = np.random.default_rng(seed)
    function = black_box(model, 14, rng)
    return against_exact(function, function, rng.normal(size=(2, 14)), rng.normal(size=(16, 14)))


def ring_gat(p: int, degree: int, rng: np.random.Generator) -> tuple[relate.RelateRegressor, np.ndarray]:
    """A gat in which every node has the given degree. Its time does not depend on its training."""
    X = rng.normal(size=(300, p))
    edges = [(f"x{j}", f"x{(j + step) % p}") for j in range(p) for step in range(1, degree // 2 + 1)]
    model = relate.RelateRegressor(structure=Fixed(edges=edges), max_steps=10, random_state=0, progress=False)
    return model.fit(X, X[:, 0] * X[:, 1]), X


def by_term(p: int, degree: int, seed: int) -> dict[str, float]:
    """Two rows against 16 background rows, and against shap's Exact explainer where that can run."""
    model, X = ring_gat(p, degree, np.random.default_rng(seed))
    rows, background = X[:2], X[2:18]
    scores = relate.explain(model, rows, background=background)
    assert scores.exact and scores.details["by_term"]
    figures = {"residual": np.abs(scores.details["residual"]).max()}
    if p <= 14:
        return figures | against_exact(model, model.predict, rows, background)
    return figures | {
        "seconds_per_row": seconds(lambda: relate.explain(model, rows, background=background))[0] / 2
    }


def main() -> None:
    ledger = harness.Ledger("shap_engines", harness.parser(__doc__, seeds=1).parse_args())
    runs = {"sampled": sampled, "exact": exact, "by_term": by_term}

    def run(engine: str, **case: object) -> dict[str, float]:
        return runs[engine](**case)

    for engine, model, seed in itertools.product(("sampled", "exact"), ("network", "trees"), ledger.seeds):
        ledger.measure(run, engine=engine, model=model, seed=seed)
    for p, degree in ((14, 4), (100, 6)):
        ledger.measure(run, engine="by_term", p=p, degree=degree, seed=ledger.seeds[0])
    ledger.print_means(["model"], engine="sampled")
    ledger.print_means(["model"], engine="exact")
    ledger.print_means(["p", "degree"], engine="by_term")


if __name__ == "__main__":
    main()
