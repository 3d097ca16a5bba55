"""Forward selection of pairs, at one level for the whole table.

An additive model is fitted, and each pair's products get a score test against its residuals. Of the pairs
that pass, the one that explains most joins the model. A real pair that is left out is noise for the others,
and passes for those that resemble it, so they are then tested again. While the model has every real pair, the
chance that any other passes is at most the level (Bonferroni).
"""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from relate.stats.additive import AdditiveModel, Pair
from relate.stats.pair_screen import screen_pairs
from relate.stats.projection import Projection
from relate.stats.score_tests import ScoreTest, ScoreTester

#: The chance that a table with no interaction has a pair confirmed. More finds weaker pairs, and false ones.
LEVEL = 0.05
#: The products that a pair is tested on. More see finer patterns, and take time and some power.
TESTED_PRODUCTS = 16
#: A confirmed pair is fitted with a product for so much of its gain, up to a limit. Time grows with the cube.
GAIN_PER_PRODUCT = 1
MOST_PRODUCTS = 600
#: A round tests the screen's best few pairs. In the end so many are tested, and the others only screened.
SHORTLIST = 20
MOST_TESTED = 300
#: The search stops at so many pairs. A large real table has many more, all of them tiny.
MOST_CONFIRMED = 40
#: A pair that is tested again goes in if it keeps this share of the next pair's earlier gain. Nearer to 1 is
#: closer to the best order, and takes more tests.
ENOUGH_OF_NEXT = 0.9


class PairSearch:
    """Adds to a model the pairs that its rows confirm.

    Parameters
    ----------
    model : AdditiveModel
    candidates : ndarray
        ``[variables, variables]`` booleans: the pairs that may be tested. They share the level.
    units : ndarray or None
        A number from 0 for each row, which the rows that depend on each other share.
    most_confirmed, most_products : int
        Lower limits make a quicker search, for a rougher model.

    Attributes
    ----------
    confirmed : dict
        The test with which each pair went in, in their order.
    tests : dict
        The latest test of each pair that has had one.
    screened : ndarray
        The screen's latest score of every pair.
    """

    def __init__(
        self,
        model: AdditiveModel,
        candidates: np.ndarray,
        units: np.ndarray | None,
        *,
        most_confirmed: int = MOST_CONFIRMED,
        most_products: int = MOST_PRODUCTS,
    ) -> None:
        self.model, self.units = model, units
        self._most_confirmed, self._most_products = most_confirmed, most_products
        varies = np.array([margin.varies for margin in model.margins])
        self.candidates = np.triu(candidates, 1) & varies & varies[:, None]
        self.threshold = LEVEL / max(int(self.candidates.sum()), 1)
        self.confirmed: dict[Pair, ScoreTest] = {}
        self.tests: dict[Pair, ScoreTest] = {}
        self.screened = np.zeros(self.candidates.shape)
        self._state = _State(model, units)

    @property
    def projection(self) -> Projection:
        return self._state.projection

    @property
    def is_full(self) -> bool:
        return len(self.confirmed) >= self._most_confirmed

    def passes(self, pair: Pair) -> bool:
        return pair in self.tests and self.tests[pair].p_value <= self.threshold

    def confirm_likeliest(self) -> None:
        """Rounds on the screen's shortlist, until one confirms no pair."""
        while not self.is_full and self._confirm_among(self._likeliest(SHORTLIST)):
            pass

    def confirm_all(self, wanted: Iterable[Pair] = ()) -> None:
        """Also test as many of the other pairs as can be afforded, and those that are ``wanted``."""
        self.confirm_likeliest()
        asked = [pair for pair in wanted if self.candidates[pair] and pair not in self.confirmed]
        if self._confirm_among(list(dict.fromkeys([*self._likeliest(MOST_TESTED), *asked]))):
            self.confirm_likeliest()

    def test(self, pair: Pair) -> ScoreTest:
        """Against the model as it is now. For a confirmed pair, that tests what its term has left over."""
        self.tests[pair] = self._state.test(pair)
        return self.tests[pair]

    def _likeliest(self, count: int) -> list[Pair]:
        self.screened = self._state.screened
        pairs = np.argwhere(self.candidates)
        order = np.argsort(-self.screened[self.candidates], kind="stable")[: count + len(self.confirmed)]
        ranked = [(first, second) for first, second in pairs[order].tolist()]
        return [pair for pair in ranked if pair not in self.confirmed][:count]

    def _confirm_among(self, pairs: Sequence[Pair]) -> bool:
        """Add those that pass, the largest first, and say whether any did.

        A gain seldom rises when another pair goes in, so only the leader is tested again (Minoux, 1978).
        """
        before = len(self.confirmed)
        waiting = [pair for pair in pairs if self.test(pair).p_value <= self.threshold]
        while waiting and not self.is_full:
            waiting.sort(key=lambda pair: self.tests[pair].gain)
            leader = waiting.pop()
            earlier, test = self.tests[leader], self.test(leader)
            if not self.passes(leader):
                continue
            if test is not earlier and waiting and test.gain < ENOUGH_OF_NEXT * self.tests[waiting[-1]].gain:
                waiting.append(leader)
                continue
            self._add(leader, test)

        if len(self.confirmed) == before:
            return False
        self.model.fit.solve()
        self._state = _State(self.model, self.units)
        return True

    def _add(self, pair: Pair, test: ScoreTest) -> None:
        self.confirmed[pair] = test
        products = int(np.clip(test.gain / GAIN_PER_PRODUCT, TESTED_PRODUCTS, self._most_products))
        self.model.add_pair(pair, products)
        self._state = _State(self.model, self.units)


class _State:
    """What is known of the model as it stands. Each part is worked out once, when it is first needed."""

    def __init__(self, model: AdditiveModel, units: np.ndarray | None) -> None:
        self._model = model
        self._tester = ScoreTester(model.fit, units)
        self._tests: dict[Pair, ScoreTest] = {}

    @functools.cached_property
    def projection(self) -> Projection:
        return Projection(self._model)

    @functools.cached_property
    def screened(self) -> np.ndarray:
        return screen_pairs(self._model, self.projection.cleared_residuals(self._model.fit.residuals))

    def test(self, pair: Pair) -> ScoreTest:
        if pair not in self._tests:
            products = self._model.products(pair, TESTED_PRODUCTS)
            table = products.table()
            cleared = self.projection.cleared(lambda rows: table.take(products.cells[rows], axis=0))
            self._tests[pair] = self._tester.test(cleared)
        return self._tests[pair]
