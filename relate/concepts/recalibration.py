"""The steps of ``GraphHead.calibrate``: a new graph, the task carried over to it, and what that cost."""

import copy
import math

from torch import Tensor

from relate.concepts.corrections.posterior import Inference
from relate.concepts.corrections.posterior_fit import fit_inference
from relate.concepts.corrections.target_evidence import Labelled
from relate.concepts.encoder.beliefs import Reading
from relate.concepts.heads.linear_start import LinearStart, is_linear
from relate.concepts.heads.losses import mean_exceeds, row_outputs
from relate.concepts.heads.tabular import ConceptEncoding, outputs_of
from relate.concepts.heads.task_gain import shrink_task
from relate.data.rows import Rows
from relate.data.splitting import split_rows
from relate.errors import warn
from relate.inference.dependence.survey import Survey
from relate.model.network import Network
from relate.training.history import History
from relate.training.phases import settle_graph
from relate.training.steps import Schedule

#: The share of the rows on which corrections are simulated: steadier weights against steadier counts.
SIMULATED_SHARE = 0.35
#: A warning needs the error to rise by this share of itself, and by so many standard errors more.
#: Lower values warn of smaller losses, and more often by chance.
TOLERATED_RISE = 0.05
WARNING_STANDARD_ERRORS = 3


def search_graph(
    trained: Network, rows: Rows, searched: Tensor, measured: Tensor, schedule: Schedule, history: History
) -> tuple[Network, Survey]:
    """A network with a copy of the trained task, and a graph found anew on the ``searched`` positions."""
    network = Network(rows.schema, trained.structure_plugin, trained.task_plugin).to(rows.device)
    network.task = copy.deepcopy(trained.task)
    survey = Survey(rows)
    fitting, validation = rows.subset(searched), rows.subset(measured)
    settle_graph(network, fitting, validation, schedule, history, spare_task=True, survey=survey)
    return network, survey


def calibrate_outputs(network: Network, rows: Rows) -> Tensor:
    """Shrink any task on a linear start, and record a regression's variance. Returns ``row_errors``."""
    if isinstance(network.task, LinearStart):
        shrink_task(network, rows)
    if is_linear(network):
        warn(
            "The head is linear: its task did no better than the linear start on these rows. "
            "The graph carries corrections, and takes no part in predicting."
        )
    errors = row_errors(network, rows)
    if rows.schema.classifies:
        network.log_variance.data.zero_()
    else:
        network.log_variance.data.fill_(math.log(max(float(errors.mean()), 1e-12)))
    return errors


def fit_corrections(
    network: Network, encoding: ConceptEncoding, beliefs: Tensor, truth: Tensor | None, y: Tensor, seed: int
) -> Inference:
    """Learn how corrections spread, on the CPU. ``truth`` is None if there are no concept labels."""
    beliefs, y = beliefs.cpu(), y.cpu()
    rows = Labelled(beliefs, beliefs if truth is None else truth, y)
    strata = y if encoding.schema.classifies else None
    fitting, held_out = map(rows.take, split_rows(len(y), SIMULATED_SHARE, labels=strata, seed=seed))
    network = copy.deepcopy(network).cpu()

    def head(beliefs: Tensor, _positions: Tensor) -> Tensor:
        return outputs_of(network, encoding, Reading.of(beliefs))

    has_labels = truth is not None
    return fit_inference(encoding.reader, fitting, held_out, head, network.adjacency, has_labels=has_labels)


def row_errors(network: Network, rows: Rows) -> Tensor:
    """For each row, whether its class is missed, or its squared error."""
    outputs = row_outputs(network, rows)
    target = rows.target
    assert target is not None
    if rows.schema.classifies:
        return (outputs.argmax(1) != target).float()
    return (outputs[:, 0] - target).square()


def warn_if_worse(before: Tensor, after: Tensor, classifies: bool) -> None:
    """A paired test of the ``row_errors`` before and after calibration."""
    tolerated = TOLERATED_RISE * float(before.mean())
    if mean_exceeds(after - before, tolerated, standard_errors=WARNING_STANDARD_ERRORS):
        measure = "error rate" if classifies else "squared error"
        warn(
            f"Calibration raised the {measure} on its rows from {before.mean():.3g} to {after.mean():.3g}; "
            "more rows would support more of the edges that the head used."
        )
