"""Whether a fit is what the user asked for, or one part of a larger piece of work."""

import contextlib
import sys
import traceback
from collections.abc import Iterator
from contextvars import ContextVar

_NESTED = ContextVar("nested", default=False)
# These run many fits and tell the estimator nothing, so only the call stack shows them.
_OTHER_LIBRARIES = (
    "joblib.",
    "optuna.",
    "sklearn.ensemble.",
    "sklearn.feature_selection.",
    "sklearn.model_selection.",
)


@contextlib.contextmanager
def larger_work() -> Iterator[None]:
    """Declare that every fit inside is only a part of what the user asked for. Works as a decorator."""
    token = _NESTED.set(True)
    try:
        yield
    finally:
        _NESTED.reset(token)


def part_of_larger_work() -> bool:
    """Such a fit passes Ctrl-C on to its caller, and does not wait for other ranks."""
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe()))
    return _NESTED.get() or any(f"{module}.".startswith(_OTHER_LIBRARIES) for module in modules)
