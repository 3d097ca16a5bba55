"""What Ctrl-C does: it ends a fit and keeps the work so far, unless the user wants out altogether."""

import math
import time

from relate.runtime import ranks
from relate.runtime.nesting import part_of_larger_work

#: How the notice of an interrupted fit starts.
UNFINISHED = "Unfinished"
#: A second Ctrl-C within this many seconds is passed on, so that it gets out of a user's own loop of fits.
INSISTING = 2.0

_last_kept = -math.inf


def keeps_work() -> bool:
    """Whether the KeyboardInterrupt at hand should give an unfinished result, and not be raised."""
    global _last_kept
    # Ranks are interrupted at different steps, and could not agree on a result.
    if ranks.count() > 1 or part_of_larger_work() or time.monotonic() - _last_kept < INSISTING:
        return False
    _last_kept = time.monotonic()
    return True


def unfinished(notices: list[str]) -> list[str]:
    """Those of a model's notices that say that its fit was interrupted."""
    return [notice for notice in notices if notice.startswith(f"{UNFINISHED}:")]
