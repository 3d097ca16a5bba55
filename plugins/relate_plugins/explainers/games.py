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


@dataclass(frozen=True)
class Game:
    """One part of a model on mixed rows, never evaluated on more than ``batch_size`` rows at once."""

    mixer: Mixer
    part: Part
    batch_size: int
    #: Told how many rows each call evaluated.
    report: Callable[[int], Any]

    @property
    def players(self) -> int:
        return self.part.size

    def values(self, row: np.ndarray, other: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
        """Each coalition's value for each couple of a row and a background row: ``[couples, coalitions]``."""
        values = np.empty((len(row), len(coalitions)))
        for masks in chunks(len(coalitions), self.batch_size // min(LEAST_BATCH_COUPLES, len(row))):
            for couples in chunks(len(row), self.batch_size // (masks.stop - masks.start)):
                values[couples, masks] = self._call(row[couples], other[couples], coalitions[None, masks])
        return values

    def differences(
        self, row: np.ndarray, other: np.ndarray, starts: np.ndarray, singles: np.ndarray, pairs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """First and second differences at one coalition for each couple of a row and a background row.

        ``starts`` is ``[couples, players]``, and ``singles`` the sorted players to flip alone, among
        them both ends of each pair. Gives ``[couples, singles]`` and ``[couples, pairs]``.
        """
        nobody = self.players  # a spare column, so that every flip has two ends
        flips = np.vstack(
            [[nobody, nobody], np.column_stack([singles, np.full_like(singles, nobody)]), pairs]
        )
        outputs = np.empty((len(row), len(flips)))
        for masks in chunks(len(flips), self.batch_size):
            flipped = np.zeros((masks.stop - masks.start, nobody + 1), dtype=bool)
            np.put_along_axis(flipped, flips[masks], True, axis=1)
            for couples in chunks(len(row), self.batch_size // len(flipped)):
                present = starts[couples, None] ^ flipped[:, :nobody]
                outputs[couples, masks] = self._call(row[couples], other[couples], present)
        start, alone, both = np.split(outputs, [1, 1 + len(singles)], axis=1)
        sign = np.where(starts[:, singles], -1.0, 1.0)
        i, j = np.searchsorted(singles, pairs).T
        # In this order a column that the model ignores gives exactly zero.
        second = (both - alone[:, i]) - (alone[:, j] - start)
        return (alone - start) * sign, second * sign[:, i] * sign[:, j]

    def walks(self, row: np.ndarray, other: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        """What each player adds when they join in the order of ``ranks``, which is ``[couples, players]``."""
        outputs = np.empty((len(row), self.players + 1))
        for steps in chunks(self.players + 1, self.batch_size):
            joined = np.arange(steps.start, steps.stop)[:, None]
            for couples in chunks(len(row), self.batch_size // len(joined)):
                outputs[couples, steps] = self._call(
                    row[couples], other[couples], ranks[couples, None] < joined
                )
        return np.take_along_axis(np.diff(outputs), ranks, axis=1)

    def _call(self, row: np.ndarray, other: np.ndarray, present: np.ndarray) -> np.ndarray:
        grouped = self.players < len(self.part.scope)
        outputs = self.mixer(row, other, present[..., self.part.of_scope] if grouped else present)
        self.report(outputs.size)
        return outputs


def mixers(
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
