import numpy as np
import pytest
import torch
from scipy.special import expit
from torch import nn

import relate
from relate.concepts.encoder.beliefs import Reader, Reading
from relate.concepts.leakage import measure_leakage
from relate.concepts.spec import Concepts

NAMES = list("abcd")


def measured(concepts, logits, labels, y, extras=None):
    reader = Reader(Concepts(concepts), "logits")
    reading = Reading.of(reader(torch.tensor(logits).float()))
    if extras is not None:
        reading = reading._replace(extras=torch.tensor(extras).float())
    return measure_leakage(reader, reading, reader.truth(reader.concepts.read_labels(labels)), y).table


def honest(seed, rows=800):
    """The target and the encoder's errors both follow a product of three concepts, which no pair shows."""
    rng = np.random.default_rng(seed)
    signs = rng.choice([-1.0, 1.0], (rows, 4))
    product = signs[:, :3].prod(1)
    y = (rng.random(rows) < expit(1.5 * product + signs[:, 3])).astype(int)
    return signs + product[:, None] + rng.normal(size=signs.shape), signs > 0, y


def test_honest_doubt_is_no_leak():
    assert sum(measured(NAMES, *honest(seed))["leaks"].any() for seed in range(10)) <= 2


@pytest.mark.parametrize("route", ["shift", "sureness", "embedding"])
def test_the_one_concept_that_leaks_is_flagged(route):
    logits, labels, y = honest(0)
    extras = np.random.default_rng(1).normal(size=(len(y), 4, 3))
    if route == "shift":
        logits[:, 1] += y
    elif route == "sureness":
        logits[:, 1] += y * (2 * labels[:, 1] - 1)
    else:
        extras[:, 1, 2] += y
    assert measured(NAMES, logits, labels, y, extras)["leaks"].tolist() == [False, True, False, False]


def test_the_figure_is_the_conditional_mutual_information():
    """The error of mass has a correlation of 0.3 with the target's noise, which gives -log(1 - 0.3²) / 2."""
    rng = np.random.default_rng(0)
    mass, colour, noise = rng.normal(size=4000), rng.integers(3, size=4000), rng.normal(size=4000)
    error = 0.3 * noise + 0.91**0.5 * rng.normal(size=4000)
    logits = np.column_stack([mass + error, 2 * np.eye(3)[colour] + rng.normal(size=(4000, 3))])
    kinds = {"mass": "continuous", "colour": ["red", "green", "blue"]}
    table = measured(kinds, logits, np.column_stack([mass, colour]), mass**2 + colour + noise)
    assert (np.abs(table["leakage"] - [-np.log(0.91) / 2, 0]) < 3 * table["stderr"]).all()
    assert table["leaks"].tolist() == [True, False] and table["stderr"].max() < 0.01


def test_what_the_figures_do_not_cover_is_said():
    logits, labels, y = honest(0, 200)
    settings = {"structure": "fixed", "head": nn.Linear(4, 2), "passes": "logits", "random_state": 0}
    model = relate.ConceptModel(nn.Identity(), NAMES, **settings).fit(logits, labels, y)
    with pytest.warns(relate.RelateWarning, match="true concepts fix the target"):
        table = model.concept_leakage(logits, labels[:, 0].astype(int), labels)
    assert table.columns.tolist() == ["concept", "leakage", "stderr", "leaks"] and not table["leaks"].any()

    gaps = labels.astype(float)
    gaps[:30, 0], gaps[30:40, 1] = np.nan, 0.7
    with pytest.warns(relate.RelateWarning, match="on 160 rows; the other 40"):
        model.concept_leakage(logits, y, gaps)
    with pytest.raises(relate.RelateError, match=r"at least 50 rows .* there are 20"):
        model.concept_leakage(logits[:60], y[:60], gaps[:60])
