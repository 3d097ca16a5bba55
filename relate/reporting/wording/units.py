"""The explained output in a reader's words."""

import re
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.wording.formats import number, percent


@dataclass(frozen=True)
class Unit:
    #: The target's name, where it has one.
    target: str | None
    #: What is explained, without its scale.
    subject: str
    #: What contributions are measured in: to follow "in", and for a table's heading.
    measure: str
    short: str
    #: Whether a reader knows the output's unit, as they do not know log-odds.
    plain: bool
    #: Where the output is the log-odds of one class, "chance that ..." or "chance of ...".
    chance: str | None

    @classmethod
    def of(cls, model: Predictor, y: pd.Series | None, row: pd.DataFrame) -> Self:
        name: Any = getattr(model.final, "target_name_", None) or getattr(y, "name", None)
        target = None if name in (None, "target") else str(name)
        if model.classifies or model.scale == "margin":
            chance = None
            if model.scale == "log-odds" and model.has_probabilities and len(model.classes) == 2:
                label = model.classes[int(model.chosen(row)[0])]
                chance = f"chance that {target} is {label}" if target else f"chance of class {label}"
            short, _, whose = model.output.partition(" of ")
            subject = f"the score of {whose}" if model.classifies else model.output
            return cls(target, subject, f"the {model.output}", short, model.scale == "probability", chance)
        # A function that is scored against two classes does not predict in the target's units.
        own = target is not None and (y is None or y.nunique() > 2)
        short = target if own and target else "output"
        subject = f"predicted {target}" if own and model.output == "the model's output" else model.output
        return cls(target, subject, f"the units of {target if own else model.output}", short, True, None)

    def amount(self, value: float, digits: int = 2) -> str:
        """With the target's name where that is a plural, as in "25 rentals"."""
        figure = number(float(f"{value:.{digits}g}"), digits)
        return f"{figure} {self.short}" if re.fullmatch(r"[a-z]+[^\Wsui_]s", self.short) else figure


def as_chance(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else percent(share)
