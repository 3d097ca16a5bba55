"""How well a sum of one function of each of some columns predicts another, in rows that were set aside."""

from collections.abc import Sequence

import numpy as np

from relate.inference.relations.copies import is_present
from relate.inference.variables import Variables
from relate.stats.bases import LINE, Basis
from relate.stats.penalised import inverse_root

#: The functions of a number, and of a category. More follow finer detail, and cost their square in time.
NUMBER_FUNCTIONS = 10
CATEGORY_FUNCTIONS = 250
#: Predictors after so many functions in all are left out.
MOST_FUNCTIONS = 600
#: Ridge penalties, in rows: on lines and categories, and those that are tried on a number's bends.
PENALTY = 0.01
BEND_PENALTIES = (0.3, 100.0)
#: The predictors that are named end with the one that brings it to this share of the predictability.
ENOUGH = 0.95
MOST_NAMED = 5


class Predictability:
    """``variables`` are standardised, and ``folds`` holds the positions of each fold's rows."""

    def __init__(self, variables: Variables, folds: Sequence[np.ndarray]) -> None:
        self._variables, self._folds = variables, folds
        self._bases = [
            Basis.of(variable, NUMBER_FUNCTIONS if variable.ordered else CATEGORY_FUNCTIONS)
            for variable in variables.each
        ]
        self._levels = [
            basis.levels(values) for basis, (values, _) in zip(self._bases, variables.each, strict=True)
        ]

    def of(self, column: int, others: Sequence[int]) -> tuple[float, list[int]]:
        """The cross-validated R² (of a category, its indicators'), and the first others, which give most."""
        outputs = self._owned_by(column)
        widths = [sum(self._bases[v].table.shape[1] for v in self._owned_by(k)) for k in others]
        ends = np.cumsum(widths, dtype=int)
        ends = ends[ends <= MOST_FUNCTIONS]
        if not outputs or not ends.any():
            return 0.0, []
        inputs = [v for k in others[: len(ends)] for v in self._owned_by(k)]

        present = is_present(self._variables.each[outputs[0]])
        folds = [rows for fold in self._folds if len(rows := fold[present[fold]])]
        if len(folds) < 2:
            return 0.0, []
        held = np.array([self._gram(inputs, outputs, rows) for rows in folds], float)

        bases = [self._bases[v] for v in inputs]
        is_bend = np.concatenate([basis.ordered & (basis.components != LINE) for basis in bases])
        curves = []
        for bend_penalty in BEND_PENALTIES if is_bend.any() else BEND_PENALTIES[:1]:
            penalties = np.append(0, np.where(is_bend, bend_penalty, PENALTY))
            errors = _held_out_errors(held, penalties)
            curves.append(1 - errors[ends] / errors[0] if errors[0] > 1e-6 else np.zeros(len(ends)))
        curve = np.max(curves, axis=0)
        if curve.max() <= 0:
            return 0.0, []
        named = int(np.argmax(curve >= ENOUGH * curve.max())) + 1
        return min(float(curve.max()), 1.0), list(others[: min(named, MOST_NAMED)])

    def _owned_by(self, column: int) -> list[int]:
        return np.flatnonzero(self._variables.owners == column).tolist()

    def _gram(self, inputs: Sequence[int], outputs: Sequence[int], rows: np.ndarray) -> np.ndarray:
        """Of a constant, the inputs' functions, and then the outputs."""
        parts = [np.ones((len(rows), 1), np.float32), *(self._functions(v, rows) for v in inputs)]
        for v in outputs:
            variable = self._variables.each[v]
            parts.append(variable.values[rows, None] if variable.ordered else self._functions(v, rows))
        matrix = np.hstack(parts, dtype=np.float32)
        return matrix.T @ matrix

    def _functions(self, variable: int, rows: np.ndarray) -> np.ndarray:
        return self._bases[variable].table.take(self._levels[variable][rows], axis=0)


def _held_out_errors(held: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """The squared error of a ridge fit on the first 1, 2, ... inputs, from each fold's Gram matrix."""
    inputs, outputs = slice(len(penalties)), slice(len(penalties), None)
    whole = held.sum(axis=0)
    products = gains = np.zeros(())
    for own in held:
        fitted = whole - own
        # In a basis that is orthonormal on the fitted rows, a further input changes no earlier slope.
        basis = inverse_root(fitted[inputs, inputs], penalties)
        slopes, truth = basis @ fitted[inputs, outputs], basis @ own[inputs, outputs]
        products = products + basis @ own[inputs, inputs] @ basis.T * (slopes @ slopes.T)
        gains = gains + 2 * (slopes * truth).sum(axis=1)
    squares = products.cumsum(axis=0).cumsum(axis=1).diagonal()
    return np.trace(whole[outputs, outputs]) - gains.cumsum() + squares
