"""Opening the file that --model names: relate's own, a library's, or a pickle."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

import relate
from relate.errors import RelateError
from relate.explaining.libraries import conformer, first_line, open_model_file, spelt_columns, take_apart
from relate.storage.container import is_container


@dataclass(frozen=True)
class SavedModel:
    model: Any
    #: Gives a table's columns the categories that the model knows.
    conform: Callable[[pd.DataFrame], pd.DataFrame] = lambda table: table

    @property
    def is_ours(self) -> bool:
        return isinstance(self.model, relate.RelateClassifier | relate.RelateRegressor)

    def known_columns(self, header: list[str]) -> list[str]:
        """The columns that it was fitted on, if it remembers their names."""
        parts, _ = take_apart(self.model, header)
        return list(parts[0].facts.names or ())

    def verbatim(self, header: list[str]) -> list[str]:
        """Those of the model's columns that `conform` needs as text, exactly as a file has them."""
        return spelt_columns(self.model, header)


def open_model(path: Path, *, run_pickled_code: bool) -> SavedModel:
    if is_container(path):
        return SavedModel(relate.load(path))
    if (opened := open_model_file(path)) is not None:
        return SavedModel(*opened)
    if not run_pickled_code:
        raise RelateError(
            f"{path} is not a model file of relate, or of a library that 'relate plugins' lists. If it is a "
            "pickle or a joblib file, opening it runs whatever code it holds: pass --run-pickled-code, "
            "but only if you trust where it came from."
        )
    try:
        model = joblib.load(path)
    except Exception as error:  # a pickle may raise anything
        raise RelateError(f"Cannot open {path} as a pickle ({first_line(error)}).") from error
    return SavedModel(model, conformer(model))
