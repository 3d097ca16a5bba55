import pytest
import torch

from relate.concepts.encoder.beliefs import Reader
from relate.concepts.heads.linear_start import LinearFit, LinearStart
from relate.concepts.heads.tabular import schema_of
from relate.concepts.heads.task_gain import task_helps
from relate.concepts.spec import Concepts
from relate.data.rows import Rows
from relate.data.target import ClassTarget
from relate.model.network import Network
from relate.training.finish import finish_task
from relate.training.history import History
from relate.training.steps import Schedule
from relate_plugins import MLP, Fixed

SCHEDULE = Schedule(max_steps=500, learning_rate=0.02)


def trained(concepts, count, product):
    """A network that has learned its fitting rows with no early stop, and those rows."""
    torch.manual_seed(0)
    reader = Reader(Concepts([f"c{j}" for j in range(concepts)]), "logits")
    c, schema = 3 * torch.randn(count, concepts), schema_of(reader, ClassTarget("y", (0, 1)))
    rows = Rows(schema, reader(c), (product * c[:, 0].sign() * c[:, 1].sign()).sigmoid().bernoulli().long())
    network = Network(schema, Fixed([]), MLP(hidden=32, layers=1))
    network.task = LinearStart(network)
    LinearFit(rows, rows).write_to(network.task)
    with History(False) as history:
        finish_task(network, rows, rows, SCHEDULE, history)
    return network, rows


@pytest.mark.parametrize(("concepts", "count", "product"), [(3, 1500, 1.5), (20, 150, 0)])
def test_few_validation_rows_neither_hide_a_real_gain_nor_back_a_memorised_one(concepts, count, product):
    network, rows = trained(concepts, count, product)
    with torch.no_grad():
        whole = network.task_losses(network.eval()(rows.batch().features), rows.target)
    assert whole.mean() < 0.6  # against log 2, which no linear head can beat by much
    # One row that favours the task gives no standard error.
    assert task_helps(network, rows, rows.subset(whole.argmin()[None]), SCHEDULE) == bool(product)
