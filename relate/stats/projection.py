"""Clearing a function of all that a fitted model can already express."""

from collections.abc import Callable, Iterator

import numpy as np

from relate.stats.additive import AdditiveModel, Pair
from relate.stats.designs import CHUNK_ROWS, chunks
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
        self._design = model.design.written_out or model.design
        self._pair_terms = [model.pair_term(pair) for pair in model.pairs]
        self._known = known = len(model.main.penalties)
        outputs = model.response.outputs
        starts = range(known, known + outputs * len(model.pairs), outputs)
        self._spans = {
            pair: slice(start, start + outputs) for pair, start in zip(model.pairs, starts, strict=True)
        }

        size = known + outputs * len(model.pairs)
        gram = np.zeros((size, size))
        gram[:known, :known] = model.main.gram
        if model.pairs:
            # In double precision, since the effects on several classes add up to zero.
            gram[:, known:] = self._moments(lambda rows: self._pair_effects(rows).astype(float))
            gram[known:] = gram[:, known:].T.copy()
        penalties = np.full(size, LEAST_PENALTY)
        penalties[:known] = UNDERSMOOTHING * model.main.penalties
        self._root = inverse_root(gram, penalties)

    def cleared(self, functions: Functions) -> Iterator[tuple[slice, np.ndarray]]:
        """Each chunk of rows, with the functions less their projection."""
        if self._design.count <= CHUNK_ROWS:
            functions = functions(slice(0, self._design.count)).__getitem__
        for rows, projected in self._times(self._solve(self._moments(functions))):
            yield rows, functions(rows) - projected

    def cleared_residuals(self, residuals: np.ndarray) -> np.ndarray:
        """Their product with any function is that of the residuals with the cleared function."""
        coefficients = self._solve(self._transposed_times(lambda rows: residuals[rows]))
        projected = np.vstack([part for _, part in self._times(coefficients)])
        return residuals - self.weights[:, None] * projected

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
        """``[rows, pairs * outputs]``."""
        effects = [term.table.T.take(term.codes[rows], axis=1) for term in self._pair_terms]
        return np.vstack([np.zeros((0, rows.stop - rows.start), np.float32), *effects]).T

    def _times(self, coefficients: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """X β, a chunk of rows at a time."""
        by_code = self._design.by_code(coefficients[: self._known])
        of_pairs = coefficients[self._known :].astype(np.float32)
        for rows in chunks(self._design.count):
            products = self._design.one_hot(rows) @ by_code
            if self._pair_terms:
                products += self._pair_effects(rows) @ of_pairs
            yield rows, products

    def _transposed_times(self, values: Functions) -> np.ndarray:
        """Xᵀ V, in V's precision."""
        by_code = by_pair = np.zeros((), np.float32)
        for rows in chunks(self._design.count):
            part = np.ascontiguousarray(values(rows))
            by_code = by_code + self._design.one_hot(rows).T @ part
            by_pair = by_pair + self._pair_effects(rows).T @ part
        return np.vstack([self._design.by_function(by_code), by_pair])

    def _moments(self, functions: Functions) -> np.ndarray:
        """Xᵀ W Z."""

        def weighted(rows: slice) -> np.ndarray:
            values = functions(rows)
            return np.multiply(values, self.weights[rows, None], dtype=values.dtype)

        return self._transposed_times(weighted)

    def _solve(self, moments: np.ndarray) -> np.ndarray:
        return self._root.T @ (self._root @ moments)
