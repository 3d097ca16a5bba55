"""A generalised additive model, to which pairs can be added: link(mean) = Σ f_j(x_j) + Σ f_jk(x_j, x_k)."""

import functools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import chdtrc

from relate.stats.bases import Basis, Variable
from relate.stats.designs import AdditiveDesign, ProductDesign, Term
from relate.stats.families import Response
from relate.stats.margins import Margin, cells_of, product_design
from relate.stats.penalised import JITTER, Block, PenalisedFit

Pair = tuple[int, int]

#: All the numbers share a function for so many rows, within a range, and all the categories share a fixed
#: number. More functions fit more values by themselves, and time grows with their square.
ROWS_PER_FUNCTION = 6
NUMBER_FUNCTIONS = (1000, 2000)
CATEGORY_FUNCTIONS = 1500
#: In a wide table a variable may still have this many, which is a line and a bend, as long as all together
#: stay within the limit. Past that it has one.
FEWEST_FUNCTIONS = 3
MOST_FUNCTIONS = 3000
#: Those of them whose residuals show a finer pattern, at this level, then get so many functions, and at most
#: so many variables do. What a coarse curve leaves over would pass for a pair of the columns related to it.
REFINING_LEVEL = 1e-3
REFINED_FUNCTIONS = 24
MOST_REFINED = 40
#: In a pair's prior, an effect counts half when its variance is that of so many degrees of freedom of noise.
NOISE_FREEDOMS = 10
#: Newton steps after a pair is added, with the other pairs held. They need only take up most of it: a full
#: `solve` follows.
STEPS_FOR_A_PAIR = 2


class AdditiveModel:
    """It is fitted when it is made. Each variable is given as a `Variable` once, and kept as its levels.

    ``number_functions`` lowers the most functions of a number, for a quicker and coarser fit.
    """

    def __init__(
        self, variables: Sequence[Variable], response: Response, number_functions: int | None = None
    ) -> None:
        self.response = response
        self.bases: list[Basis] = []
        self.levels: list[np.ndarray] = []
        most_functions = _function_limits(variables, len(response))
        refined_functions = {True: REFINED_FUNCTIONS, False: REFINED_FUNCTIONS}
        if number_functions is not None:
            for limits in (most_functions, refined_functions):
                limits[True] = min(limits[True], number_functions)
        for variable in variables:
            basis = Basis.of(variable, most_functions[variable.ordered])
            self.bases.append(basis)
            self.levels.append(basis.levels(variable.values))

        self._fit_main_effects()
        finer = {
            j: Basis.of(variable, refined_functions[variable.ordered])
            for j, variable in enumerate(variables)
            if most_functions[variable.ordered] < refined_functions[variable.ordered]
        }
        if self._refine(variables, finer):
            self._fit_main_effects()
        if self._add_steps():
            self._fit_main_effects()
        #: The coefficients as they were before any pair was added.
        self._without_pairs = self.main.coefficients
        self.pairs: dict[Pair, Block] = {}

    @functools.cached_property
    def margins(self) -> list[Margin]:
        noise = NOISE_FREEDOMS * self.fit.dispersion / self.fit.curvatures.sum()
        margins = []
        for basis, span in zip(self.bases, self.design.spans, strict=False):
            effect = basis.table @ self._without_pairs[span]
            variance = np.average(np.square(effect).sum(axis=1), weights=basis.counts)
            margins.append(Margin.of(basis, effect / np.sqrt(variance + noise)))
        return margins

    def products(self, pair: Pair, most: int, *, scaled: bool = False) -> ProductDesign:
        """A pair's likeliest products, on the fitted rows."""
        first, second = self.margins[pair[0]], self.margins[pair[1]]
        return product_design(first, second, self._cells(pair, self.levels), most, scaled=scaled)

    def add_pair(self, pair: Pair, functions: int) -> None:
        block = self.fit.add(self.products(pair, functions, scaled=True))
        self.pairs[pair] = block
        self.fit.solve(move=[self.main, block], tune=[block], steps=STEPS_FOR_A_PAIR)

    def pair_term(self, pair: Pair) -> Term:
        """The pair's fitted effect, as a term with one function for each output."""
        block = self.pairs[pair]
        assert isinstance(block.design, ProductDesign)
        effect = block.design.by_cell(block.coefficients).astype(np.float32, order="C")
        return Term(block.design.cells, effect, np.zeros(effect.shape[1], int))

    def predict(self, variables: Sequence[Variable]) -> tuple[np.ndarray, np.ndarray]:
        """The linear predictor of other rows, less any offset: as it was without pairs, and as it is."""
        levels = [
            basis.levels(variable.values) for basis, variable in zip(self.bases, variables, strict=True)
        ]
        design = self._design(levels)
        without_pairs = self.fit.start + design.times(self._without_pairs)
        with_pairs = self.fit.start + design.times(self.main.coefficients)
        for pair in self.pairs:
            with_pairs += self.pair_term(pair).table[self._cells(pair, levels)]
        return without_pairs, with_pairs

    def _fit_main_effects(self) -> None:
        self.design = self._design(self.levels)
        self.fit = PenalisedFit(self.response)
        self.main = self.fit.add(self.design)
        self.fit.solve()

    def _refine(self, variables: Sequence[Variable], finer: Mapping[int, Basis]) -> bool:
        """Take those of the finer bases that clearly explain some residuals, and say whether any did."""
        residuals, p_values = _Residuals(self.fit), {}
        for j, basis in finer.items():
            if len(basis.components) > len(self.bases[j].components):
                p_values[j] = residuals.p_value(basis, basis.levels(variables[j].values))
        clear = [j for j in p_values if p_values[j] < REFINING_LEVEL]
        for j in sorted(clear, key=lambda j: p_values[j])[:MOST_REFINED]:
            self.bases[j], self.levels[j] = finer[j], finer[j].levels(variables[j].values)
        return bool(clear)

    def _add_steps(self) -> bool:
        """Give the bases a step wherever the residuals jump, and say whether any did."""
        residuals, before = _Residuals(self.fit), list(self.bases)
        for j, (basis, levels) in enumerate(zip(before, self.levels, strict=True)):
            for sums, variances in residuals.by_level(basis, levels):
                self.bases[j] = self.bases[j].with_steps(sums, variances)
        return any(now is not was for now, was in zip(self.bases, before, strict=True))

    def _design(self, levels: Sequence[np.ndarray]) -> AdditiveDesign:
        terms = [
            Term(own, basis.table, basis.components) for basis, own in zip(self.bases, levels, strict=True)
        ]
        intercept = Term(np.zeros(len(levels[0]), np.uint8), np.ones((1, 1), np.float32), np.array([-1]))
        return AdditiveDesign([*terms, intercept])

    def _cells(self, pair: Pair, levels: Sequence[np.ndarray]) -> np.ndarray:
        first, second = pair
        return cells_of(self.margins[first], self.margins[second], levels[first], levels[second])


class _Residuals:
    """What a fit has left over, set against one variable at a time."""

    def __init__(self, fit: PenalisedFit) -> None:
        self._values = fit.residuals
        # Uneven noise must not pass for a pattern, so the squared residuals count where they are larger.
        self._variances = np.maximum(np.square(self._values), fit.dispersion * fit.variances)

    def by_level(self, basis: Basis, levels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each output, the sum of each level's residuals, and its variance."""
        size = len(basis.counts)
        for values, variances in zip(self._values.T, self._variances.T, strict=True):
            yield np.bincount(levels, values, size), np.bincount(levels, variances, size)

    def p_value(self, basis: Basis, levels: np.ndarray) -> float:
        """Of a rough chi-squared test that the basis explains none of them. The outputs share its level."""
        p_values = []
        for sums, variances in self.by_level(basis, levels):
            score, covariance = sums @ basis.table, basis.table.T * variances @ basis.table
            solution, _, freedom, _ = np.linalg.lstsq(covariance, score, rcond=JITTER)
            p_values.append(chdtrc(max(freedom, 1), max(score @ solution, 0)))
        return len(p_values) * float(min(p_values))


def _function_limits(variables: Sequence[Variable], rows: int) -> dict[bool, int]:
    """The most functions of a variable that is ordered, and of one that is not."""
    numbers = sum(variable.ordered for variable in variables)
    categories = len(variables) - numbers
    for_numbers = int(np.clip(rows // ROWS_PER_FUNCTION, *NUMBER_FUNCTIONS))
    fewest = FEWEST_FUNCTIONS if FEWEST_FUNCTIONS * len(variables) <= MOST_FUNCTIONS else 1
    return {
        True: max(for_numbers // max(numbers, 1), fewest),
        False: max(CATEGORY_FUNCTIONS // max(categories, 1), fewest),
    }
