"""A model as a sum of games, in which a coalition is the columns that keep their own values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from relate import Decomposes, Predictor
from relate_plugins.explainers.players import Players
from relate_plugins.explainers.sampling import chunks

Mixer = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
#: Many couples with few coalitions are quicker to mix than the other way round, so a batch has so many.
LEAST_BATCH_COUPLES = 32
#: The cells in one call of a term. Small batches stay in the processor's cache, but each has an overhead.
TERM_BATCH_CELLS = 2**14
#: The code of a cell that is never taken to equal another: a vector, or one of the kinds of missing cell.
UNKNOWN = -1


@dataclass(frozen=True)
class Part:
    """The whole model, or one term of it, and the pairs to measure there."""

    #: The columns that it sees, in the order that the term takes them.
    scope: list[int]
    #: Their players, in the same order, and each column's position among those.
    players: np.ndarray
    of_scope: np.ndarray
    #: ``[pairs, 2]`` positions in ``players``, the lower first.
    pairs: np.ndarray
    is_term: bool
    #: What one evaluation costs, as a share of one of the whole model.
    share: float

    @property
    def size(self) -> int:
        return len(self.players)


def all_pairs(players: int) -> np.ndarray:
    return np.column_stack(np.triu_indices(players, 1))


def whole(players: Players, wanted: np.ndarray | None) -> Part:
    scope, size = list(range(len(players.of_column))), len(players.names)
    pairs = all_pairs(size) if wanted is None else wanted
    return Part(scope, np.arange(size), players.of_column, pairs, is_term=False, share=1)


def terms(model: Predictor, players: Players, wanted: np.ndarray | None) -> list[Part] | None:
    """The terms that add up to the explained output, or None if it is not known to be a sum."""
    task = None if model.network is None else model.network.task
    if model.network is None or model.scale == "probability" or not isinstance(task, Decomposes):
        return None
    asked = np.full((len(players.names),) * 2, wanted is None)
    if wanted is not None:
        asked[wanted[:, 0], wanted[:, 1]] = asked[wanted[:, 1], wanted[:, 0]] = True
    parts = []
    for scope in map(list, task.scopes(model.network.edges)):
        if scope:
            of_scope, inside = pd.factorize(players.of_column[scope])
            pairs = np.argwhere(np.triu(asked[np.ix_(inside, inside)], 1))
            parts.append(Part(scope, inside, of_scope, pairs, True, len(scope) / len(model.names)))
    return parts


def least_cost(model: Predictor, players: Players, evaluations: Callable[[int], float]) -> float:
    """The cost of the whole model or of its terms, if a game of so many players takes ``evaluations``."""
    at_once, parts = evaluations(len(players.names)), terms(model, players, None)
    return (
        at_once if parts is None else min(at_once, sum(evaluations(part.size) * part.share for part in parts))
    )


def pair_slots(
    parts: Sequence[Part], wanted: np.ndarray | None, size: int
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The table's pairs that get a value, and where each part's pairs are among them."""
    codes = [np.sort(part.players[part.pairs], axis=1) @ [size, 1] for part in parts]
    listed = np.unique(np.concatenate([np.zeros(0, int), *codes] if wanted is None else [wanted @ [size, 1]]))
    return np.column_stack(np.divmod(listed, size)), [np.searchsorted(listed, code) for code in codes]


@dataclass
class Game:
    """One part of a model on mixed rows, never evaluated on more than ``batch_size`` rows at once.

    ``row`` and ``other`` below are ``[couples]``: positions among the rows, and among the background rows.
    A player whose cells are the same in both changes nothing, so the model is not asked about that.
    """

    mixer: Mixer
    part: Part
    #: ``[rows, scope]`` and ``[background rows, scope]``; see `_cell_codes`.
    row_codes: np.ndarray
    other_codes: np.ndarray
    batch_size: int
    #: Told how many mixed rows each step settled, whether or not it had to evaluate them.
    report: Callable[[int], Any]
    #: So far, in evaluations of the whole model.
    evaluations: float = 0

    @property
    def players(self) -> int:
        return self.part.size

    def values(self, row: np.ndarray, other: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
        """Each coalition's value for each couple: ``[couples, coalitions]``."""
        values = np.empty((len(row), len(coalitions)))
        for masks in chunks(len(coalitions), self.batch_size // min(LEAST_BATCH_COUPLES, len(row))):
            for couples in chunks(len(row), self.batch_size // (masks.stop - masks.start)):
                values[couples, masks] = self._call(row[couples], other[couples], coalitions[None, masks])
        return values

    def shuffled_values(
        self, row: np.ndarray, other: np.ndarray, coalitions: np.ndarray, places: np.ndarray
    ) -> np.ndarray:
        """As `values`, but a couple's player j stands at ``places[couple, j]`` in the coalitions."""

        def shuffled(couple: np.ndarray, step: np.ndarray) -> np.ndarray:
            return coalitions[step[:, None], places[couple]]

        return self._values_where(np.ones((len(row), len(coalitions)), bool), row, other, shuffled)

    def second_differences(self, row: np.ndarray, other: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """v(S + i + j) - v(S + i) - v(S + j) + v(S) for each of the part's pairs: ``[couples, pairs]``.

        S is the couple's coalition in ``starts``, ``[couples, players]``, without i and j.
        """
        pairs, singles = self.part.pairs, np.unique(self.part.pairs)
        # The first flip changes nobody; then come the players alone, and then the pairs.
        flips = np.vstack([[0, 0], np.column_stack([singles, singles]), pairs])
        differs = self.differs(row, other)
        needed = differs[:, flips[:, 0]] & differs[:, flips[:, 1]]
        needed[:, 0] = True

        def coalitions(couple: np.ndarray, flip: np.ndarray) -> np.ndarray:
            present, flipped = starts[couple], np.flatnonzero(flip)
            ends = flipped[:, None], flips[flip[flipped]]
            present[ends] = ~present[ends]
            return present

        outputs = self._values_where(needed, row, other, coalitions)
        start, alone, both = np.split(outputs, [1, 1 + len(singles)], axis=1)
        i, j = np.searchsorted(singles, pairs).T
        # In this order a column that the model ignores gives exactly zero.
        second = (both - alone[:, i]) - (alone[:, j] - start)
        sign = np.where(starts[:, pairs[:, 0]] == starts[:, pairs[:, 1]], 1.0, -1.0)
        return np.where(needed[:, 1 + len(singles) :], sign * second, 0)

    def walks(self, row: np.ndarray, other: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """What each player adds, on average over an order and its reverse. Both are ``[couples, players]``.

        The players join one by one and then leave in the same order, which is the reverse order backwards.
        """
        ranks = orders.argsort(1)
        changes = np.take_along_axis(self.differs(row, other), orders, axis=1)
        needed = np.hstack([np.ones((len(row), 1), bool), changes, changes])  # [couples, steps]

        def coalitions(couple: np.ndarray, step: np.ndarray) -> np.ndarray:
            rank, joined = ranks[couple], step[:, None]
            return (rank < joined) & (rank >= joined - self.players)

        outputs = self._values_where(needed, row, other, coalitions)
        last_needed = np.maximum.accumulate(needed * np.arange(needed.shape[1]), axis=1)
        on_joining, on_leaving = np.hsplit(np.diff(np.take_along_axis(outputs, last_needed, axis=1)), 2)
        return np.take_along_axis((on_joining - on_leaving) / 2, ranks, axis=1)

    def differs(self, row: np.ndarray, other: np.ndarray) -> np.ndarray:
        """``[couples, players]``: whether any of a player's cells may differ between the two rows."""
        mine = self.row_codes[row]
        by_column = (mine != self.other_codes[other]) | (mine == UNKNOWN)
        if self.players == len(self.part.scope):
            return by_column
        order = np.argsort(self.part.of_scope)
        firsts = np.searchsorted(self.part.of_scope[order], np.arange(self.players))
        return np.logical_or.reduceat(by_column[:, order], firsts, axis=1)

    def _values_where(
        self,
        needed: np.ndarray,
        row: np.ndarray,
        other: np.ndarray,
        coalitions: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """``[couples, steps]``, zero where not ``needed``. ``coalitions`` takes couples and steps."""
        outputs = np.zeros(needed.shape)
        couples, steps = np.nonzero(needed)
        for at in chunks(len(couples), self.batch_size):
            couple, step = couples[at], steps[at]
            present = coalitions(couple, step)[:, None]
            outputs[couple, step] = self._call(row[couple], other[couple], present)[:, 0]
        self.report(needed.size - len(couples))
        return outputs

    def _call(self, row: np.ndarray, other: np.ndarray, present: np.ndarray) -> np.ndarray:
        grouped = self.players < len(self.part.scope)
        outputs = self.mixer(row, other, present[..., self.part.of_scope] if grouped else present)
        self.evaluations += outputs.size * self.part.share
        self.report(outputs.size)
        return outputs


def games_of(
    model: Predictor,
    parts: Sequence[Part],
    rows: pd.DataFrame,
    background: pd.DataFrame,
    batch_size: int,
    report: Callable[[int], Any],
) -> list[Game]:
    """Each part's game between these rows and background rows."""
    codes = np.column_stack([_cell_codes(rows[name], background[name]) for name in model.names])
    row_codes, other_codes = np.vsplit(codes, [len(rows)])
    return [
        Game(mixer, part, row_codes[:, part.scope], other_codes[:, part.scope], batch_size, report)
        for part, mixer in zip(parts, _mixers(model, parts, rows, background), strict=True)
    ]


def _cell_codes(first: pd.Series, second: pd.Series) -> np.ndarray:
    """A number for each cell of both, which equal cells share."""
    try:
        return pd.factorize(np.concatenate([first.to_numpy(object), second.to_numpy(object)]))[0]
    except TypeError:  # vectors
        return np.full(len(first) + len(second), UNKNOWN)


def _mixers(
    model: Predictor, parts: Sequence[Part], rows: pd.DataFrame, background: pd.DataFrame
) -> list[Mixer]:
    """For each part, a function like the one that ``Predictor.mixer`` gives."""
    if model.network is None or not all(part.is_term for part in parts):
        return [model.mixer(rows, background) for _ in parts]
    network, task = model.network, model.network.task
    assert isinstance(task, Decomposes)
    term, edges = task.term, network.edges
    own, borrowed = model.features(rows), model.features(background)
    # The explained output is affine in the network's outputs: [rows, outputs] slopes.
    basis = torch.eye(network.schema.outputs)
    slopes = (model.rescale(basis) - model.rescale(0 * basis)).T[model.chosen(rows)]

    def mixer_of(scope: list[int]) -> Mixer:
        mine, theirs = own[:, scope], borrowed[:, scope]

        @torch.no_grad()
        def mixer(row: np.ndarray, other: np.ndarray, present: np.ndarray) -> np.ndarray:
            keep = torch.as_tensor(present, device=own.device)[..., None]
            features = torch.where(keep, mine[row, None], theirs[other, None]).flatten(0, 1)
            outputs = torch.cat(
                [term(scope, part, edges) for part in features.split(TERM_BATCH_CELLS // len(scope) + 1)]
            )
            outputs = outputs.cpu().double().unflatten(0, (len(row), -1))
            return (outputs @ slopes[row, :, None])[..., 0].numpy()

        return mixer

    return [mixer_of(part.scope) for part in parts]
