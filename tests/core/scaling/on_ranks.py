"""What test_ranks.py runs under torchrun. It runs ``gradients`` in one process too, to compare."""

import os
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import torch
from safetensors.torch import save_file
from torch import nn

import relate
from relate.model.network import Network
from relate.runtime import ranks
from relate.runtime.seeds import seeded
from relate.training import resuming, steps
from relate.training.history import History
from relate_plugins import DGAP, GAT
from tests.samples import mixed_rows, mixed_schema, scrambled

STRUCTURES = {"shared": DGAP(), "per class": DGAP(per_class=True, target_node=True)}
# Of two ranks, the second gets every other row: in the first batch no row of class 2, in the last no row.
BATCHES = {"a class missing": [2, 0, 5, 1, 3, 4, 6], "one row": [1]}


def gradients():
    found = {}
    for name, structure in STRUCTURES.items():
        for case, positions in BATCHES.items():
            for mode in ("weights", "gates"):
                with seeded(0):
                    batch = mixed_rows().batch(torch.tensor(positions))
                    found[f"{name}, {case}, {mode}"] = step(structure, batch, mode)
    with seeded(0):
        encoder = nn.Linear(3, 3)
        model = relate.ConceptModel(
            encoder, concepts=list("abc"), mode="joint", structure="full", task=GAT(dropout=0), epochs=1,
            max_steps=5, random_state=0,
        )  # fmt: skip
        take = steps.Descent.step
        with mock.patch.object(steps.Descent, "step", lambda descent: keep(encoder, found) or take(descent)):
            model.fit(*concept_data())
    return found


def keep(encoder, found):
    if encoder.weight.grad is not None:
        found.setdefault("encoder", encoder.weight.grad.clone())


def step(structure, batch, mode):
    network = scrambled(Network(mixed_schema(), structure, GAT(dropout=0))).train(mode == "weights")
    descent = steps.Descent(
        network.weights() if mode == "weights" else network.structure.gate_parameters(), 0.1
    )
    found = []
    descent.step = lambda: found.extend(p.grad.flatten() for p in descent.parameters)

    def losses():
        edges = network.structure.sample()
        return steps.own_losses(lambda rows: network.losses(rows, edges), batch)

    meter = steps.Meter()
    meter.add(steps.learn(network, losses, descent))
    return torch.cat([*found, torch.tensor(list(meter.read().values()))])


def concept_data():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((61, 3)).astype(np.float32)
    labels = pd.DataFrame(inputs > 0, columns=list("abc"), dtype=float).mask(rng.random((61, 3)) < 0.3)
    return inputs, labels, (inputs.sum(1) > 0).astype(int)


class PowerCut(BaseException):
    pass


def fits(folder, rank):
    table, found = pd.read_csv(folder / "table.csv"), {}
    model = relate.fit(table, "y", task="pairwise", max_steps=60, batch_size=63, stability=3)
    model.save(folder / f"model-{rank}.relate")
    found["probabilities"] = torch.tensor(model.predict_proba(table))
    found["seed"], found["refits"] = torch.tensor(model.seed_), torch.tensor(model.graph_.refits)
    found["history"] = torch.tensor(model.history_.drop(columns="phase").fillna(0).to_numpy())
    found["strength"] = torch.tensor(model.graph_.stability().strength.to_numpy())

    def dropping_out(**settings):
        return torch.tensor(
            relate.fit(table, "y", max_steps=30, random_state=0, **settings).predict_proba(table)
        )

    def advance(history):
        history.step += 1
        if history.step == 9:
            raise PowerCut

    found["whole"], usual, History.advance, resuming.SECONDS_APART = (
        dropping_out(),
        History.advance,
        advance,
        0,
    )
    try:
        dropping_out(checkpoint=folder / "run")
    except PowerCut:
        History.advance = usual
        found["resumed"] = dropping_out(checkpoint=folder / "run")

    torch.manual_seed(rank)
    encoder = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 3))
    concepts = relate.ConceptModel(encoder, concepts=list("abc"), mode="joint", epochs=3, max_steps=20)
    found["concepts"] = torch.tensor(concepts.fit(*concept_data()).predict_proba(concept_data()[0]))
    try:
        relate.fit(table[rank::2], "y")
    except relate.RelateError as error:
        (folder / f"refusal-{rank}.txt").write_text(str(error))
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore", relate.RelateWarning)
    folder, rank = Path(sys.argv[1]), int(os.environ["RANK"])
    with ranks.together():
        save_file(gradients(), folder / f"gradients-{rank}")
    save_file(
        {name: value.contiguous() for name, value in fits(folder, rank).items()}, folder / f"fits-{rank}"
    )
