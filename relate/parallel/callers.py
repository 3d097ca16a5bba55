"""Whether a fit is what the user asked for, or one part of a larger piece of work."""

import sys
import traceback

# scikit-learn tells an estimator nothing about the search that it is in, so the call stack has to.
_LARGER_WORK = (
    "joblib.",
    "optuna.",
    "sklearn.ensemble.",
    "sklearn.feature_selection.",
    "sklearn.model_selection.",
    "relate.graph_use.",
    "relate.parallel.jobs.",
    "relate.reporting.",
)


def part_of_larger_work() -> bool:
    """Such a fit passes Ctrl-C on to its caller, and does not wait for other ranks."""
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(f"{module}.".startswith(_LARGER_WORK) for module in modules)
