"""A whole fit on a CUDA GPU and on one CPU thread, in seconds of wall-clock time, since a GPU's are no CPU's.

The tables are those of benchmarks.scaling. R² is on rows of another seed.
"""

import time

import torch
from threadpoolctl import threadpool_limits

import relate
from benchmarks import harness
from benchmarks.scaling import chains

SHAPES = ((2000, 20), (50_000, 20), (5000, 200))
TEST_ROWS = 5000


def timed(rows: int, columns: int, device: str, seed: int) -> dict[str, float]:
    X, y, _ = chains(rows, columns, seed)
    relate.RelateRegressor(max_steps=20, device=device).fit(X[:500], y[:500])  # compiles, and starts CUDA
    start = time.perf_counter()
    model = relate.RelateRegressor(device=device, random_state=seed).fit(X, y)
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "r2": model.score(*chains(TEST_ROWS, columns, seed + 1000)[:2])}


def main() -> None:
    ledger = harness.Ledger("devices", harness.parser(__doc__, seeds=3).parse_args())
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for seed in ledger.seeds:
            for rows, columns in SHAPES:
                for device in ("cpu", "cuda"):
                    ledger.measure(timed, rows=rows, columns=columns, device=device, seed=seed)
    ledger.print_means(["rows", "columns", "device"])


if __name__ == "__main__":
    main()
