"""Correcting concepts: by name, or in a policy's order while the score is watched."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from relate.concepts.corrections.inference import Corrections, Inference
from relate.concepts.corrections.policies import Policy
from relate.concepts.corrections.spreading import Spreading
from relate.concepts.encoder.beliefs import Reading
from relate.concepts.heads.tabular import ConceptEncoding, outputs_of
from relate.concepts.spec import Concepts
from relate.errors import RelateError
from relate.model.network import Network
from relate.results.graph import Graph

CURVE_POINTS = 9
TRIED_AT_ONCE = 4096
#: Whether corrections inform the other concepts; or "target", for those and the target too.
Spread = bool | Literal["target"]


@dataclass(frozen=True)
class Corrector:
    """A fitted head, and what is known of how its concepts go together."""

    network: Network
    encoding: ConceptEncoding
    graph: Graph
    spreading: Inference | Spreading | None
    unexplained: Tensor  # [concepts]: the share of a continuous concept's variance that the encoder misses

    @torch.no_grad()
    def outputs(self, reading: Reading) -> Tensor:
        return outputs_of(self.network, self.encoding, reading)

    def predictions(self, outputs: Tensor) -> np.ndarray:
        """Class probabilities, or values in the user's units."""
        outputs, encoding = outputs.double(), self.encoding
        if encoding.schema.classifies:
            return outputs.softmax(1).numpy()
        return outputs[:, 0].numpy() * encoding.target_scale + encoding.target_center

    @torch.no_grad()
    def corrected(
        self, reading: Reading, truth: Tensor, chosen: Tensor, spread: Spread
    ) -> tuple[Reading, Tensor]:
        """The rows and the head's outputs after the ``chosen`` cells are set to the ``truth``."""
        if spread and self.spreading is None:
            raise RelateError("This model was saved with no means to spread corrections; fit it again.")
        beliefs, outputs = truth.where(chosen[..., None], reading.beliefs), None
        if spread and chosen.any() and isinstance(self.spreading, Spreading):
            beliefs = self.spreading(self.network, self.encoding, reading.beliefs, truth, chosen)
        elif spread and chosen.any() and isinstance(self.spreading, Inference):
            given = Corrections(reading.beliefs, self.outputs(reading), truth, chosen)
            head = (lambda other: self.outputs(reading.believing(other))) if spread == "target" else None
            beliefs, outputs = self.spreading(self.encoding.reader, given, head)
        after = reading.believing(beliefs)
        return after, self.outputs(after) if outputs is None else outputs


class CorrectionState:
    """Some rows after the corrections so far, as ``Policy.priorities`` describes them."""

    def __init__(
        self,
        corrector: Corrector,
        reading: Reading,
        truth: Tensor,
        chosen: Tensor,
        spread: Spread,
        rng: np.random.Generator,
    ) -> None:
        if isinstance(spread, str) and spread != "target":
            raise RelateError(f"spread must be False, True or 'target', not {spread!r}.")
        concepts = corrector.encoding.concepts
        self.names, self.groups, self.graph = concepts.names, concepts.groups, corrector.graph
        self.corrected, self.rng = chosen.numpy().copy(), rng
        self._corrector, self._before, self._truth = corrector, reading, truth
        self._chosen, self._spread = chosen, spread

    def table(self) -> pd.DataFrame:
        return self._corrector.encoding.flat_table(self._after)

    def uncertainty(self) -> np.ndarray:
        """Each cell's entropy over the most that it could be.

        An encoder says nothing of its doubt in a continuous concept, so that is the share of the
        variance that it left unexplained on the validation rows.
        """
        widths = self._corrector.encoding.reader.used.sum(1)
        entropy = torch.special.entr(self._after.beliefs[..., :-1].clamp(0, 1)).sum(2)
        return (
            (entropy / widths.log()).where(widths > 1, self._corrector.unexplained) * ~self._chosen
        ).numpy()

    @torch.no_grad()
    def gain(self) -> np.ndarray:
        """The larger of what a concept tells through the head, and as evidence about the target."""
        corrector, before = self._corrector, self._before
        size = max(1, TRIED_AT_ONCE // int(corrector.encoding.reader.used.sum()))
        parts = torch.arange(len(self._chosen)).split(size)
        gain = torch.cat(
            [_head_gain(corrector, self._after.take(rows), ~self._chosen[rows]) for rows in parts]
        )
        if self._spread and isinstance(inference := corrector.spreading, Inference):
            given = Corrections(before.beliefs, corrector.outputs(before), self._truth, self._chosen)
            gain = gain.maximum(inference.information(corrector.encoding.reader, given))
        return (gain * ~self._chosen).numpy()

    @functools.cached_property
    def _result(self) -> tuple[Reading, Tensor]:
        return self._corrector.corrected(self._before, self._truth, self._chosen, self._spread)

    @property
    def _after(self) -> Reading:
        return self._result[0]

    @property
    def _predictions(self) -> np.ndarray:
        return self._corrector.predictions(self._result[1])

    def _with(self, chosen: Tensor) -> "CorrectionState":
        return CorrectionState(self._corrector, self._before, self._truth, chosen, self._spread, self.rng)


def _head_gain(corrector: Corrector, reading: Reading, open_cells: Tensor) -> Tensor:
    """The mutual information between a concept and the head's output, by trying each of its values."""
    reader, beliefs = corrector.encoding.reader, reading.beliefs
    if not open_cells.any():
        return torch.zeros(open_cells.shape)
    # A continuous concept is tried one error below its value, and one above.
    used = torch.nn.functional.pad(reader.used, (0, 1))
    used[:, 1] = True
    row, j, value = (open_cells[..., None] & used).nonzero().T
    discrete, cells = reader.discrete[j], torch.eye(beliefs.shape[2])[value]
    moved = beliefs[row, j]
    moved[:, 0] += (2 * value - 1) * corrector.unexplained[j].sqrt()
    tried = beliefs[row].index_put_((torch.arange(len(row)), j), cells.where(discrete[:, None], moved))
    outputs = corrector.outputs(Reading(tried, reading.extras[row]))
    chance, cell = beliefs[row, j, value].where(discrete, 0.5)[:, None], row * beliefs.shape[1] + j

    def mean(values: Tensor) -> Tensor:
        return values.new_zeros(open_cells.numel(), values.shape[1]).index_add_(0, cell, chance * values)

    if corrector.encoding.schema.classifies:
        logs = outputs.log_softmax(1).clamp(min=-50)
        chances = logs.exp()
        mixed = mean(chances)
        gain = mean((chances * logs).sum(1, keepdim=True))[:, 0] - (mixed * mixed.clamp(min=1e-30).log()).sum(
            1
        )
    else:
        between = mean((outputs - mean(outputs)[cell]).square())[:, 0]
        gain = (between / corrector.network.log_variance.exp()).log1p() / 2
    return gain.clamp(min=0).view(open_cells.shape)


def read_corrections(concepts: Concepts, corrections: Any, rows: Any, count: int) -> Tensor:
    """Labels ``[count, columns]``, which are NaN wherever nothing is to be set."""
    if not isinstance(corrections, Mapping | pd.DataFrame):
        raise RelateError("corrections must map concept names to values, as in {'wings': 1}.")
    try:
        positions = np.atleast_1d(np.arange(count)[slice(None) if rows is None else np.asarray(rows)])
    except IndexError:
        raise RelateError(f"rows must be positions below {count:,}, or a mask of that length.") from None
    labels = torch.full((count, len(concepts.columns)), torch.nan)
    for name, values in corrections.items():
        j = concepts.position(name)
        values = values.tolist() if hasattr(values, "tolist") else values
        values = list(values) if pd.api.types.is_list_like(values) else [values] * len(positions)
        if len(values) != len(positions):
            raise RelateError(
                f"The correction of {name!r} has {len(values):,} values for {len(positions):,} rows; "
                "give one value, or one for each row."
            )
        column = pd.Series(values, dtype=object)
        labels[positions, concepts.spans[j]] = concepts.read_column(concepts.names[j], column)
    return labels


def ranked_groups(policy: Policy, state: CorrectionState, open_cells: Tensor) -> tuple[Tensor, Tensor]:
    """Each cell's group's rank and priority. Groups with no open cell come last."""
    given = policy.priorities(state)
    priority = torch.tensor(np.asarray(given.detach() if isinstance(given, Tensor) else given, dtype=float))
    if priority.shape not in (open_cells.shape, open_cells.shape[1:]) or not priority.isfinite().all():
        raise RelateError(
            f"The policy {policy.name!r} must give a finite number for each row and concept, "
            f"{list(open_cells.shape)}; its priorities have shape {list(priority.shape)}."
        )
    group = torch.zeros(len(state.names), dtype=torch.long)
    for position, members in enumerate(state.groups.values()):
        group[members] = position
    member = torch.nn.functional.one_hot(group).double()
    worth = ((priority * open_cells) @ member).masked_fill(open_cells.double() @ member == 0, -torch.inf)
    return worth.argsort(dim=1, descending=True, stable=True).argsort(1)[:, group], worth[:, group]


def correction_steps(
    policy: Policy, state: CorrectionState, known: Tensor, counts: Sequence[int] | None
) -> Iterator[tuple[int, CorrectionState]]:
    """Each count of groups, with the state once so many are corrected. Only ``known`` cells can be."""
    groups = len(state.groups)
    if counts is None:
        counts = np.unique(np.linspace(0, groups, CURVE_POINTS).round().astype(int)).tolist()
    elif not pd.api.types.is_list_like(counts) or any(count not in range(groups + 1) for count in counts):
        raise RelateError(f"counts must list whole numbers from 0 to {groups}, not {counts!r}.")
    start = state
    if policy.adaptive:
        rank = torch.full(known.shape, groups - 1)
        for turn in range(max((int(count) for count in counts if count < groups), default=0)):
            open_cells = known & ~state._chosen
            picked = (ranked_groups(policy, state, open_cells)[0] == 0) & open_cells
            rank[picked] = turn
            state = state._with(state._chosen | picked)
    else:
        rank = ranked_groups(policy, state, known)[0]
    for count in counts:
        yield count, start._with((rank < count) & known)
