"""Training a user's encoder on the concept labels, with early stopping."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from relate.concepts.encoder.beliefs import Reader, is_known
from relate.concepts.encoder.examples import Examples
from relate.concepts.encoder.loaders import Example
from relate.errors import RelateError, check_number
from relate.runtime import ranks
from relate.training.history import History
from relate.training.steps import Descent, Meter, learn
from relate.training.stopping import EarlyStopper

#: The least fall in the validation loss that counts as progress. Smaller trains longer, for less.
MIN_IMPROVEMENT = 1e-4
#: The epochs without progress after which the learning rate falls. More wait out noise, and take longer.
PLATEAU_EPOCHS = 3

#: The losses of some rows of a batch.
Losses = Callable[[Example, slice], dict[str, Tensor]]


def label_weights(setting: Any, reader: Reader, marginal: Tensor) -> Tensor:
    """The weight of each concept's loss for each of its values, ``[concepts, width]``.

    ``setting`` is a model's ``concept_weights``. "balanced" is scikit-learn's rule,
    1 / (the values that occur * this value's share).
    """
    weights = torch.ones_like(marginal)
    if isinstance(setting, Mapping):
        for name, weight in setting.items():
            check_number(f"The weight of {name!r}", weight)
            weights[reader.concepts.position(name)] = weight
    elif setting == "balanced":
        occurs = marginal > 0
        balanced = 1 / (occurs.sum(1, keepdim=True) * marginal)
        weights = balanced.where(reader.discrete[:, None] & occurs, 1)
    elif setting is not None:
        raise RelateError(f"concept_weights must be 'balanced' or map names to weights, not {setting!r}.")
    return weights


def concept_loss(reader: Reader, beliefs: Tensor, labels: Tensor, part: slice, weights: Tensor) -> Tensor:
    """The weighted mean loss of a labelled cell. ``beliefs`` are of one rank's ``part`` of the batch."""
    whole_truth = reader.truth(labels)
    truth = whole_truth[part]
    # Labels are counted over the whole batch, so that the ranks' losses average to the batch's.
    labelled_cells = is_known(whole_truth).sum().clamp(min=1) * (len(truth) / len(whole_truth))
    cell_weights = (truth * weights).sum(2).where(reader.discrete, weights[:, 0])
    return (reader.losses(beliefs, truth) * cell_weights).sum() / labelled_cells


def train_encoder(
    modules: nn.Module,
    descents: Sequence[Descent],
    losses: Losses,
    fitting: Examples,
    validation: Examples,
    epochs: int,
    history: History,
    adjacency: Tensor,
) -> None:
    """Leave the modules, in evaluation mode, as they were after the best epoch on the validation rows."""

    def own_losses(example: Example) -> dict[str, Tensor]:
        """Under torchrun, those of this rank's part of the batch."""
        if ranks.count() == 1:
            return losses(example, slice(None))
        _, _, y = example
        with ranks.own_part(len(y), adjacency.device) as (part, weight):
            return {name: weight * loss for name, loss in losses(example, part).items()}

    history.begin("encoder", 0)
    stopper = EarlyStopper(modules, descents, MIN_IMPROVEMENT, slow_every=PLATEAU_EPOCHS)
    training = Meter()
    for _ in range(epochs):
        modules.train()
        for example in fitting.batches(True):
            training.add(learn(modules, functools.partial(own_losses, example), *descents))
            history.advance()
        modules.eval()
        held_out = _validate(own_losses, validation)
        history.record(training.read(), held_out, adjacency)
        stopper.keep_if_best(held_out)
        if stopper.stops(held_out):
            break
    stopper.restore_best()


@torch.no_grad()
def _validate(losses: Callable[[Example], dict[str, Tensor]], examples: Examples) -> dict[str, float]:
    """Each loss's mean over the rows, of which the batches may hold unequal numbers."""
    meter = Meter()
    batches = rows = 0
    for example in examples.batches(False):
        _, _, y = example
        meter.add({name: loss * len(y) for name, loss in losses(example).items()})
        batches += 1
        rows += len(y)
    return {name: per_batch * batches / rows for name, per_batch in meter.read().items()}
