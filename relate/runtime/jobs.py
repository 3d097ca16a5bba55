"""Numbered jobs on whichever backend joblib is set to, with the same results on all."""

import contextlib
import numbers
import threading
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple

import joblib
import torch
from threadpoolctl import threadpool_limits

from relate.errors import RelateError
from relate.runtime import ranks
from relate.runtime.nesting import larger_work

_THREADS_LOCK = threading.RLock()


class Outcome(NamedTuple):
    number: int
    result: Any = None
    failure: str | None = None


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, numbers.Integral) or n_jobs == 0):
        raise RelateError(
            f"n_jobs must be a number of processes, or -1 for one on each core, not {n_jobs!r}."
        )


def run_jobs(
    work: Callable[[int], Any], wanted: Sequence[int], n_jobs: int | None
) -> Generator[Outcome, None, None]:
    """The outcome of ``work(number)`` for each number, as it arrives. A failure stops no other job."""
    if ranks.count() > 1:
        yield from _on_ranks(work, wanted)
        return
    waiting = list(wanted)
    try:
        for outcome in _on_workers(work, wanted, n_jobs):
            waiting.remove(outcome.number)
            yield outcome
    except Exception:
        # A worker died, most likely for lack of memory. One job at a time needs less, and shows which.
        for number in waiting:
            try:
                yield from _on_workers(work, [number], n_jobs)
            except Exception as error:
                yield Outcome(number, failure=_described(error))


def _on_workers(work: Callable[[int], Any], wanted: Sequence[int], n_jobs: int | None) -> Iterator[Outcome]:
    if not joblib.parallel.get_active_backend()[0].supports_return_generator:  # as with "multiprocessing"
        with joblib.Parallel(n_jobs, batch_size=1) as parallel:
            size = joblib.effective_n_jobs(n_jobs)
            for start in range(0, len(wanted), size):  # in rounds, so that finished work can be saved
                yield from parallel(joblib.delayed(_attempt)(work, n) for n in wanted[start : start + size])
        return
    parallel = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    outcomes = parallel(joblib.delayed(_attempt)(work, number) for number in wanted)
    try:
        for outcome in outcomes:  # noqa: UP028 ('yield from' would close it outside the filter below)
            yield outcome
    finally:
        with warnings.catch_warnings():  # after Ctrl-C, joblib remarks on the jobs that it cancels
            warnings.simplefilter("ignore", UserWarning)
            outcomes.close()


def _on_ranks(work: Callable[[int], Any], wanted: Sequence[int]) -> Iterator[Outcome]:
    for start in range(0, len(wanted), ranks.count()):
        own = start + ranks.rank()
        outcome = _attempt(work, wanted[own]) if own < len(wanted) else None
        yield from filter(None, ranks.gathered(outcome))


def _attempt(work: Callable[[int], Any], number: int) -> Outcome:
    try:
        with _one_thread(), larger_work(), ranks.together():
            return Outcome(number, work(number))
    except Exception as error:
        return Outcome(number, failure=_described(error))


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """Sums are rounded differently on more threads, and workers would compete for the cores."""
    with _THREADS_LOCK:
        before = torch.get_num_threads()
        try:
            with threadpool_limits(1):
                torch.set_num_threads(1)
                yield
        finally:
            torch.set_num_threads(before)


def _described(error: Exception) -> str:
    text = " ".join(str(error).split())[:300]
    return text if isinstance(error, RelateError) else f"{type(error).__name__}: {text}"
