"""Drawing the rows to explain, and going through them in blocks."""

import hashlib
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import joblib
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from relate import Explainer, Predictor, RelateError

#: A model is asked twice about so many rows, to see whether it is random.
REPEATED_ROWS = 8
#: Sums that are shared among threads, or on a GPU, differ in their last digits. Up to these shares of the
#: outputs' size and of their spread, two answers count as the same.
SIZE_TOLERANCE, SPREAD_TOLERANCE = 1e-6, 1e-4
#: The jobs that each worker is given at once. More balance the load, and hold more results in memory.
JOBS_A_WORKER = 4

T = TypeVar("T")


def check_counts(explainer: Explainer, *names: str, optional: bool = True) -> None:
    """Check that settings are positive whole numbers, and the settings that all explainers have."""
    for name, least in {**dict.fromkeys(names, 1), "random_state": 0}.items():
        value = getattr(explainer, name)
        if isinstance(value, bool):  # Python would take it for 0 or 1
            raise RelateError(f"{name} must be a whole number, not {value!r}.")
        may_be_none = optional or name == "random_state"
        explainer.check_number(name, value, whole=True, least=least, optional=may_be_none)


def sample_rows(count: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """At most ``most`` of ``count`` positions, without replacement and in order. All explainers draw so."""
    if count <= most:
        return np.arange(count)
    return np.sort(rng.choice(count, most, replace=False))


def row_seeds(rows: pd.DataFrame) -> list[int]:
    """A seed for each row, from its cells alone. A number gives the same whatever type its column has."""
    cells = np.where(rows.isna(), None, rows.astype(object))
    seeds = []
    for row in cells:
        text = "\0".join(str(float(cell) if isinstance(cell, numbers.Real) else cell) for cell in row)
        seeds.append(int.from_bytes(hashlib.blake2b(ascii(text).encode(), digest_size=8).digest()))
    return seeds


def explained_rows(
    data: pd.DataFrame, most: int, rng: np.random.Generator, raise_by: str = "max_rows"
) -> tuple[np.ndarray, list[str]]:
    """The positions of the rows to explain, and a note if they are not all."""
    note = f"{most:,} of the {len(data):,} rows, drawn at random, were explained; {raise_by} raises that."
    return sample_rows(len(data), most, rng), [note] if most < len(data) else []


def randomness_notes(model: Predictor, data: pd.DataFrame) -> list[str]:
    """A note if the model answers differently when it is asked twice about the same rows."""
    first, second = (model.outputs(data.iloc[:REPEATED_ROWS]) for _ in range(2))
    tolerance = SIZE_TOLERANCE * np.abs(first).max() + SPREAD_TOLERANCE * np.ptp(first, axis=0).max()
    if np.abs(first - second).max() <= tolerance:
        return []
    return [
        f"The model is random: asked twice about the same rows, its answers differ by about "
        f"{np.abs(first - second).mean():.2g}. The scores allow for that noise; single rows' values carry it."
    ]


def chunks(count: int, size: int) -> Iterator[slice]:
    size = max(1, size)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def share_among_workers(
    function: Callable[..., T], jobs: Sequence[tuple[Any, ...]], n_jobs: int | None, prefer: str | None = None
) -> Iterator[T]:
    """The function's result for each job's arguments, in order, on any of joblib's backends.

    "multiprocessing" can neither yield results one by one nor pickle a closure, so the jobs go in batches,
    and the function in a wrapper.
    """
    call = joblib.delayed(joblib.wrap_non_picklable_objects(function, keep_wrapper=False))
    with joblib.Parallel(n_jobs, prefer=prefer) as parallel:
        for batch in chunks(len(jobs), JOBS_A_WORKER * joblib.effective_n_jobs(n_jobs)):
            yield from parallel(call(*arguments) for arguments in jobs[batch])


def progress_bar(explainer: Explainer, total: int) -> tqdm:
    automatic = explainer.progress == "auto"
    return tqdm(
        total=total,
        desc=explainer.name,
        unit_scale=True,
        leave=False,
        delay=1 if automatic else 0,
        disable=None if automatic else not explainer.progress,
    )
