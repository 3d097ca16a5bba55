"""Concept models as researchers write them. Nothing here knows of relate."""

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy, cross_entropy
from torch.utils.data import Dataset

NAMES = ["beak", "wings", "fur", "tail"]
MIXING = torch.randn(4, 10, generator=torch.Generator().manual_seed(0))


def draw(count, seed):
    """Inputs, four concepts, and a class from 0 to 2: how many of the first two are present."""
    generator = torch.Generator().manual_seed(seed)
    c = (torch.rand(count, 4, generator=generator) < 0.5).float()
    return (2 * c - 1) @ MIXING + 2 * torch.randn(count, 10, generator=generator), c, c[:, :2].sum(1).long()


class Birds(Dataset):
    """The class comes before the concepts, which are a list, as in Koh et al.'s loader."""

    def __init__(self, x, c, y):
        self.x, self.c, self.y = x, c, y

    def __len__(self):
        return len(self.x)

    def __getitem__(self, row):
        return self.x[row], int(self.y[row]), self.c[row].long().tolist()


class ListOfHeads(nn.Module):
    """Gives [class logits, first concept's logit, second concept's logit, ...]."""

    def __init__(self, sigmoid=False):
        super().__init__()
        self.sigmoid, self.trunk = sigmoid, nn.Linear(10, 16)
        self.all_fc = nn.ModuleList(nn.Linear(16, 1) for _ in NAMES)
        self.sec_model = nn.Linear(len(NAMES), 3)

    def forward(self, x):
        hidden = self.trunk(x).relu()
        concepts = [fc(hidden) for fc in self.all_fc]
        joined = torch.cat(concepts, 1)
        return [self.sec_model(joined.sigmoid() if self.sigmoid else joined), *concepts]

    def loss(self, x, c, y):
        logits, *concepts = self(x)
        return cross_entropy(logits, y) + 3 * binary_cross_entropy(torch.cat(concepts, 1).sigmoid(), c)


class EmbeddingModel(nn.Module):
    """A Concept Embedding Model (Espinosa Zarlenga et al. 2022), with one scorer for all concepts."""

    def __init__(self, size=3):
        super().__init__()
        self.contexts = nn.ModuleList(nn.Sequential(nn.Linear(10, 2 * size), nn.LeakyReLU()) for _ in NAMES)
        self.scorer = nn.Linear(2 * size, 1)
        self.c2y = nn.Linear(len(NAMES) * size, 3)

    def forward(self, x, known=None):
        chances, mixed = [], []
        for j, generator in enumerate(self.contexts):
            context = generator(x)
            chances.append(p := self.scorer(context).sigmoid())
            if known is not None:
                p = p.where(known[:, j, None].isnan(), known[:, j, None])
            present, absent = context.chunk(2, 1)
            mixed.append(p * present + (1 - p) * absent)
        return torch.cat(chances, 1), torch.stack(mixed, 1), self.c2y(torch.cat(mixed, 1))

    def loss(self, x, c, y):
        chances, _, logits = self(x, c.masked_fill(torch.rand(c.shape) > 0.25, torch.nan))
        return cross_entropy(logits, y) + 3 * binary_cross_entropy(chances, c)


def trained(kind, **settings):
    torch.manual_seed(0)
    model, rows = kind(**settings), draw(500, 0)
    optimizer = torch.optim.Adam(model.parameters(), 0.04)
    for _ in range(70):
        optimizer.zero_grad()
        model.loss(*rows).backward()
        optimizer.step()
    return model
