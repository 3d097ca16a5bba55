"""The rows as plain numbers, for the methods that take a matrix."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch

from relate import RelateError, Rows

#: With fewer complete rows, any graph would be chance.
FEWEST_ROWS = 10
#: Rows at a time, which bounds the memory.
BATCH = 4096


@dataclass(frozen=True)
class Table:
    """The complete rows of the columns that vary in them, and what the user must be told."""

    method: str
    names: list[str]
    values: np.ndarray  # [rows, columns]: numbers in the user's units, or category codes from 0
    categorical: np.ndarray  # [columns]
    notices: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, rows: Rows, method: str) -> Self:
        nodes = rows.schema.nodes
        if vectors := [node.name for node in nodes if node.kind == "vector"]:
            raise RelateError(f"{method} cannot take columns of vectors ({quoted(vectors)}); use dgap.")
        names, notices = np.array(rows.schema.names, dtype=object), []
        categorical = np.array([node.kind == "categorical" for node in nodes])
        # The channel that is on gives a category's code, and the last one marks a gap.
        parts = [(b.features.argmax(-1), b.features[..., -1] > 0) for b in rows.batches(BATCH)]
        codes, missing = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
        complete = ~missing.any(1)
        if not complete.all():
            # Filling the gaps instead would hide part of a column, and so join its neighbours.
            gaps = quoted(names[np.argsort(-missing.sum(0), kind="stable")[: missing.any(0).sum()]])
            if complete.sum() < FEWEST_ROWS:
                raise RelateError(
                    f"{method} needs {FEWEST_ROWS} rows with no missing cell and has {complete.sum()}; "
                    f"drop the columns with the most gaps ({gaps}), or use dgap."
                )
            notices.append(
                f"{method} cannot take missing cells, so its graph leaves out the {(~complete).sum():,} "
                f"of {len(rows):,} rows that have any (in {gaps})."
            )
        frame = rows.frame()[complete]
        columns = [
            np.unique(codes[complete, j], return_inverse=True)[1] if categorical[j] else frame[name]
            for j, name in enumerate(names)
        ]
        values = np.column_stack([np.asarray(column, dtype=float) for column in columns])
        varies = (values != values[0]).any(0)
        if not varies.all():
            notices.append(f"{method} gives no edges to {quoted(names[~varies])}: constant in the rows used.")
        return cls(method, list(names[varies]), values[:, varies], categorical[varies], notices)

    def named(self, columns: np.ndarray) -> str:
        return quoted(name for name, chosen in zip(self.names, columns, strict=True) if chosen)

    def design(self, *, standardize: bool = True) -> "Design":
        """Centred numbers, with k - 1 uncorrelated contrasts of unit variance for k categories."""
        if self.categorical.any():
            self.notices.append(
                f"{self.method} is made for numbers, so it took the categories of "
                f"{self.named(self.categorical)} as indicators; its graph is approximate there."
            )
        blocks = []
        for column, categorical in zip(self.values.T, self.categorical, strict=True):
            if categorical:
                indicators = column[:, None] == np.arange(column.max())
                blocks.append(np.linalg.qr(indicators - indicators.mean(0))[0] * len(column) ** 0.5)
            elif standardize:
                bounded = column / np.abs(column).max()  # its square cannot overflow
                blocks.append(((bounded - bounded.mean()) / bounded.std())[:, None])
            else:
                blocks.append((column - column.mean())[:, None])
        owner = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        return Design(np.hstack(blocks), owner)


@dataclass(frozen=True)
class Design:
    """A matrix of centred variables, of which a categorical column may own several."""

    values: np.ndarray  # [rows, variables]
    owner: np.ndarray  # [variables]: the column of each, ascending

    def covariance(self) -> np.ndarray:
        return self.values.T @ self.values / len(self.values)

    def membership(self) -> np.ndarray:
        """``[variables, columns]``, with a 1 for each variable's column."""
        return np.eye(self.owner[-1] + 1)[self.owner]

    def apart(self) -> np.ndarray:
        """``[variables, variables]``: whether two variables are of different columns."""
        return self.owner[:, None] != self.owner

    def largest(self, weights: np.ndarray) -> np.ndarray:
        """From weights between variables to the largest in size between each two columns."""
        starts = np.unique(self.owner, return_index=True)[1]
        return np.maximum.reduceat(np.maximum.reduceat(np.abs(weights) * self.apart(), starts), starts, 1)


def quoted(names: Iterable[str], most: int = 5) -> str:
    listed = [repr(name) for name in names]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")
