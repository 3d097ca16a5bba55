"""What relate's heads and corrections are compared with: a logistic head, and a realignment network."""

import copy
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

import relate
from benchmarks.concepts_data import Problem, Split
from relate.concepts.encoder.beliefs import Reader
from relate.concepts.spec import Concepts
from relate_plugins import MLP

MOST_STEPS, CHECK_EVERY, PATIENCE = 5000, 100, 8


def trained_encoder(problem: Problem, seed: int) -> nn.Module:
    """Where the heads share its rows, it holds out the ones that they will."""
    torch.manual_seed(seed)
    if not list((encoder := problem.encoder()).parameters()):
        return encoder
    inputs, labels, y = problem.pretrain or problem.train
    unused_head = {"structure": "fixed", "task": MLP(layers=0), "max_steps": 1, "problem": "classification"}
    model = relate.ConceptModel(
        encoder, problem.concepts, random_state=seed, **unused_head, **problem.settings
    )
    model.fit(inputs, labels, np.arange(len(y)) % 2 if problem.pretrain else y, groups=problem.groups)
    return encoder.eval()


def logistic_head(problem: Problem) -> nn.Linear:
    """scikit-learn's logistic regression on the predicted probabilities, as a module."""
    reader = Reader(Concepts(problem.concepts), problem.settings.get("encoder_gives", "logits"))
    probabilities = reader.by_column(reader.in_units(reader(problem.train.inputs))).double().numpy()
    fitted = LogisticRegression(max_iter=300).fit(probabilities, problem.train.y)
    head = nn.Linear(*fitted.coef_.T.shape)
    head.load_state_dict({"weight": torch.tensor(fitted.coef_), "bias": torch.tensor(fitted.intercept_)})
    return head


class Cells:
    """A split's predicted concepts and labels, ``[rows, concepts, width]``, and their order by doubt."""

    def __init__(self, model: relate.ConceptModel, split: Split) -> None:
        self.reader, reading = model._encoding().reader, model._reading(split.inputs)
        self.beliefs, self.truth = reading.beliefs, model._truth(split.labels, reading)
        self.known = self.truth[..., -1] == 0
        doubt = torch.special.entr(self.beliefs).sum(2) / self.reader.used.sum(1).log()
        self.rank = doubt.masked_fill(~self.known, -1).argsort(dim=1, descending=True, stable=True).argsort(1)


class Realignment(nn.Module):
    """After Singhi et al. (ECCV 2024): a network that sees the corrected concepts and gives the others anew.

    It is trained on corrections in the order in which it is tested, and kept where held-out rows do best.
    """

    def __init__(self, model: relate.ConceptModel, train: Split) -> None:
        super().__init__()
        self._model, cells = model, Cells(model, train)
        (count, concepts), columns = cells.known.shape, len(cells.reader.concepts.columns)
        self.layers = nn.Sequential(nn.Linear(columns + concepts, 256), nn.ReLU(), nn.Linear(256, columns))
        nn.init.zeros_(self.layers[2].weight)

        def trial(rows: Tensor) -> tuple[Tensor, Tensor]:
            return rows, cells.rank[rows] < concepts ** torch.rand(len(rows), 1) - 1

        def loss(rows: Tensor, chosen: Tensor) -> Tensor:
            return cells.reader.losses(self(cells, rows, chosen), cells.truth[rows]).mean()

        order, optimizer = torch.randperm(count), torch.optim.Adam(self.parameters(), 0.002, fused=True)
        fitting, held_out = order[count // 7 :], trial(order[: count // 7].repeat(2))
        best: tuple[float, int, Any] = (np.inf, 0, None)
        for step in range(MOST_STEPS + 1):
            if step % CHECK_EVERY == 0 and (score := float(loss(*held_out).detach())) < best[0]:
                best = score, step, copy.deepcopy(self.layers.state_dict())
            if step >= best[1] + PATIENCE * CHECK_EVERY:
                break
            optimizer.zero_grad()
            loss(*trial(fitting[torch.randint(len(fitting), (64,))])).backward()
            optimizer.step()
        self.layers.load_state_dict(best[2])

    def forward(self, cells: Cells, rows: Tensor, chosen: Tensor) -> Tensor:
        reader, truth, chosen = cells.reader, cells.truth[rows], chosen & cells.known[rows]
        given = reader.by_column(truth.where(chosen[..., None], cells.beliefs[rows])[..., :-1])
        shifts = reader.by_concept(self.layers(torch.cat([given, chosen], 1)), logits=True)
        return truth.where(chosen[..., None], reader.of_logits(reader.logits(cells.beliefs[rows]) + shifts))

    @torch.no_grad()
    def accuracies(self, test: Split, counts: list[int]) -> np.ndarray:
        """With so many of each row's most uncertain concepts corrected."""
        cells, rows = Cells(self._model, test), torch.arange(len(test.y))
        tables = (
            cells.reader.by_column(self(cells, rows, cells.rank < count)[..., :-1]).numpy()
            for count in counts
        )
        columns = cells.reader.concepts.columns
        return np.array(
            [np.mean(self._model.predict(pd.DataFrame(t, columns=columns)) == test.y) for t in tables]
        )
