"""The explained output in a reader's words."""

import re
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from relate.explaining.predictor import Predictor
from relate.reporting.wording.formats import number, percent

#: A lower-case word that ends in a plural's s, as "rentals" does and "loss", "status" and "axis" do not.
_PLURAL = re.compile(r"[a-z]+[^\Wsui_]s")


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
    #: Only calibrated outputs are chances. Of any others, this and ``chance`` say "probability".
    chance_word: str = "probability"
    #: Where one of three or more classes is explained, "class ...".
    one_class: str | None = None

    @classmethod
    def of(
        cls, model: Predictor, y: pd.Series | None, row: pd.DataFrame, *, calibrated: bool = False
    ) -> Self:
        """``row`` is any one row, which shows the class that is explained."""
        name: Any = getattr(model.final, "target_name_", None) or getattr(y, "name", None)
        target = None if name in (None, "target") else str(name)

        if model.classifies or model.scale == "margin":
            short, _, of_class = model.output.partition(" of ")
            subject = f"the score of {of_class}" if model.classifies else model.output
            plain = model.scale == "probability"
            word = "chance" if calibrated else "probability"
            chance = _chance(model, target, row, word)
            one_class = of_class if len(model.classes) > 2 and model._position is not None else None
            return cls(target, subject, f"the {model.output}", short, plain, chance, word, one_class)

        # An ordering, or a function that is scored against two classes, is not in the target's units.
        if not target or model._source.orders_by or (y is not None and y.nunique() <= 2):
            return cls(target, model.output, f"the units of {model.output}", "output", True, None)
        subject = f"predicted {target}" if model.output == "the model's output" else model.output
        return cls(target, subject, f"the units of {target}", target, True, None)

    def amount(self, value: float, digits: int = 2) -> str:
        """With the target's name where that is a plural, as in "25 rentals"."""
        figure = number(float(f"{value:.{digits}g}"), digits)
        return f"{figure} {self.short}" if _PLURAL.fullmatch(self.short) else figure


def _chance(model: Predictor, target: str | None, row: pd.DataFrame, word: str) -> str | None:
    if model.scale != "log-odds" or not model.has_probabilities or len(model.classes) != 2:
        return None
    label = model.classes[int(model.chosen(row)[0])]
    return f"{word} that {target} is {label}" if target else f"{word} of class {label}"


def as_chance(share: float) -> str:
    """A prediction is never worded as certain."""
    if share < 0.01:
        return "under 1%"
    if share > 0.99:
        return "over 99%"
    return percent(share)
