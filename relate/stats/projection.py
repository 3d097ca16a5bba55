"""Clearing a function of all that a fitted model can already express."""

from collections.abc import Callable, Iterator

import numpy as np

from relate.stats.additive import AdditiveModel, Pair
from relate.stats.designs import AdditiveDesign, chunks
from relate.stats.penalised import inverse_root

#: The projection has this share of the fit's penalties. With all of them, the part of an effect that they
#: shrink away could pass for a new function's; with none, functions that the fit does not need would cost
#: power.
UNDERSMOOTHING = 0.01
#: Keeps a pair whose fitted effect is nothing from making the system singular.
LEAST_PENALTY = 1e-30

#: From some rows to ``[rows, functions]``.
Functions = Callable[[slice], np.ndarray]


class Projection:
    """Weighted least squares on a model's main-effect functions, and on its pairs' fitted effects.

    A score test of what is left is doubly robust: its bias is the product of the fit's error and the
    projection's, so it holds where either one is small.
    """

    def __init__(self, model: AdditiveModel) -> None:
        #: The rows' weights, for which the main effects' Gram matrix is at hand.
        self.weights = model.main.curvatures
        self._design = AdditiveDesign([*model.design.terms, *map(model.pair_term, model.pairs)])
        self._spans = dict(zip(model.pairs, self._design.spans[len(model.design.terms) :], strict=True))

        known, size = len(model.main.penalties), len(self._design.components)
        gram = np.zeros((size, size))
        gram[:known, :known] = model.main.gram
        if model.pairs:
            gram[:, known:] = self._moments(self._pair_effects)
            gram[known:] = gram[:, known:].T.copy()
        penalties = np.full(size, LEAST_PENALTY)
        penalties[:known] = UNDERSMOOTHING * model.main.penalties
        self._root = inverse_root(gram, penalties)

    def cleared(self, functions: Functions) -> Iterator[tuple[slice, np.ndarray]]:
        """Each chunk of rows, with the functions less their projection."""
        by_code = self._design.by_code(self._solve(self._moments(functions)))
        for rows in chunks(self._design.count):
            yield rows, functions(rows) - self._design.one_hot(rows) @ by_code

    def cleared_residuals(self, residuals: np.ndarray) -> np.ndarray:
        """Their product with any function is that of the residuals with the cleared function."""
        coefficients = self._solve(self._design.transposed_times(residuals))
        return residuals - self.weights[:, None] * self._design.times(coefficients)

    def own_size(self, pair: Pair) -> float:
        """The root mean square of the part of a pair's fitted effect that no other term can express."""
        information = self._information(pair)
        return float(np.sqrt(np.trace(information) / len(information) / self.weights.sum()))

    def shares_in(self, outputs: np.ndarray) -> dict[Pair, float]:
        """How much of that part of each pair some ``[rows, outputs]`` predictions have: 1 is all of it."""
        centred = outputs - np.average(outputs, axis=0, weights=self.weights)
        coefficients = self._solve(self._moments(lambda rows: centred[rows]))
        shares = {}
        for pair, span in self._spans.items():
            information = self._information(pair)
            shares[pair] = float(np.trace(information @ coefficients[span]) / np.trace(information))
        return shares

    def _information(self, pair: Pair) -> np.ndarray:
        """The Gram matrix of a pair's effect, once cleared of all else: the inverse of its block of G⁻¹."""
        columns = self._root[:, self._spans[pair]]
        return np.linalg.inv(columns.T @ columns)

    def _pair_effects(self, rows: slice) -> np.ndarray:
        """In double precision, since the effects on several classes add up to zero."""
        terms = self._design.terms[-len(self._spans) :]
        return np.hstack([term.table.take(term.codes[rows], axis=0) for term in terms], dtype=float)

    def _moments(self, functions: Functions) -> np.ndarray:
        """Xᵀ W Z, in Z's precision."""
        sums = None
        for rows in chunks(self._design.count):
            values = functions(rows)
            weighted = np.multiply(values, self.weights[rows, None], dtype=values.dtype)
            part = self._design.one_hot(rows).T @ weighted
            sums = part if sums is None else sums + part
        assert sums is not None
        return self._design.by_function(sums)

    def _solve(self, moments: np.ndarray) -> np.ndarray:
        return self._root.T @ (self._root @ moments)
