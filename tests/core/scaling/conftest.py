import math

import numpy as np
import pandas as pd
import pytest

from relate.runtime import interrupts
from relate.training.history import History


@pytest.fixture(scope="session")
def table():
    """b follows a, and c and d are noise. The label needs a and c."""
    rng = np.random.default_rng(0)
    a, noise, c, d = rng.standard_normal((4, 240))
    return pd.DataFrame({"a": a, "b": a + 0.3 * noise, "c": c, "d": d, "y": (a + c > 0).astype(int)})


@pytest.fixture(autouse=True)
def no_earlier_interrupt(monkeypatch):
    monkeypatch.setattr(interrupts, "_last_kept", -math.inf)


@pytest.fixture
def stop_in(monkeypatch):
    """Raise an exception at some step of a phase. Returns the list of the phases of all steps taken."""

    def arrange(phase, step, exception=KeyboardInterrupt):
        taken = []

        def advance(history):
            history.step += 1
            taken.append(history.phase)
            if history.phase == phase and taken.count(phase) == step:
                raise exception

        monkeypatch.setattr(History, "advance", advance)
        return taken

    return arrange
