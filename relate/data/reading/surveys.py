"""Typing a column that comes in blocks, as if it were all there.

A column's type follows from its distinct texts and their counts. Where those are few, a survey keeps them
all. Numbers and dates may all differ, so there it keeps only *witnesses*: the first texts, and those of any
later block that changes how they are read. Each block is then typed together with the witnesses.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from relate.data.dates import find_order
from relate.data.reading.column_types import Conventions, tidy, type_texts, without_codes
from relate.data.reading.numbers import Readings
from relate.errors import RelateError

#: The most distinct texts that are kept of numbers or dates, and of words. More take more memory, and past
#: the second, spellings that differ only in case are no longer merged.
MOST_FIGURES, MOST_WORDS = 2**13, 2**18

Blocks = Callable[[], Iterator[pa.ChunkedArray]]
#: From a block of one column to its typed cells.
Typer = Callable[[pa.ChunkedArray], pd.Series]


@dataclass(frozen=True)
class Tally:
    """Distinct texts in the order in which they first appear, and how often each does."""

    texts: pa.Array
    counts: np.ndarray

    @classmethod
    def of(cls, blocks: Iterable[pa.ChunkedArray], most: float = np.inf) -> Self | None:
        """None if there are more than ``most``."""
        tally = cls(pa.array([], pa.large_string()), np.zeros(0))
        for block in blocks:
            tally, _ = tally.with_block(block)
            if len(tally.texts) > most:
                return None
        return tally

    def with_block(self, block: pa.ChunkedArray) -> tuple[Self, np.ndarray]:
        """The tally with these cells too, and where each of them is among its texts."""
        encoded = pa.concat_arrays([self.texts, *block.chunks]).dictionary_encode()
        codes = encoded.indices.to_numpy()[len(self.texts) :]
        counts = np.bincount(codes, minlength=len(encoded.dictionary)).astype(float)
        counts[: len(self.counts)] += self.counts
        return type(self)(encoded.dictionary, counts), codes


@dataclass(frozen=True)
class Survey:
    """What one pass through a column of text showed."""

    name: str
    blocks: Blocks
    #: All its texts, or witnesses to its numbers or dates; None for many words.
    tally: Tally | None
    is_complete: bool
    #: The decimal marks that are the only way to read some text.
    needs: frozenset[str]

    @classmethod
    def of(cls, name: str, blocks: Blocks, conventions: Conventions) -> Self:
        complete = Tally.of(blocks(), MOST_FIGURES)
        tally = complete or _witnesses(name, blocks, conventions)
        reading = tally and Readings.of(tally.texts)
        return cls(name, blocks, tally, complete is not None, reading.needs if reading else frozenset())

    def typer(self, conventions: Conventions, notes: list[str]) -> Typer:
        """``notes`` gets what is worth saying now, and what later blocks show."""
        if self.tally is not None and not self.is_complete:
            witnesses = self.tally

            def type_with_witnesses(block: pa.ChunkedArray) -> pd.Series:
                tally, codes = witnesses.with_block(block)
                return pd.Series(_typed(self.name, tally, conventions, notes).array.take(codes))

            return type_with_witnesses

        tally = self.tally or Tally.of(self.blocks(), MOST_WORDS)
        if tally is None:
            notes.append(
                f"Column {self.name!r} has over {MOST_WORDS:,} distinct texts, which stay as written."
            )
            return as_written
        texts, values = tally.texts, _typed(self.name, tally, conventions, notes).array
        return lambda block: pd.Series(values.take(pc.index_in(block, texts).to_numpy()))


def as_written(block: pa.ChunkedArray) -> pd.Series:
    """Text, without stray spaces. It has the type of text even in a block where every cell is empty."""
    encoded = block.combine_chunks().dictionary_encode()
    words = pd.Series([tidy(text) or np.nan for text in encoded.dictionary.to_pylist()] + ["text"])
    return pd.Series(words.array.take(encoded.indices.to_numpy()))


def stored_typer(blocks: Blocks, codes: list[str]) -> Typer:
    """For a column that has a type in its file. In pandas that still varies with gaps and categories."""

    def convert(block: pa.ChunkedArray) -> pd.Series:
        return without_codes(block.to_pandas(date_as_object=False), codes)

    first, *others = dict.fromkeys(convert(block).dtype for block in blocks())
    if isinstance(first, pd.CategoricalDtype):
        categories = first.categories.append([other.categories for other in others]).unique()
        return lambda block: convert(block).cat.set_categories(categories)
    common = np.result_type(first, *others) if others else first
    return lambda block: convert(block).astype(common)


def _typed(name: str, tally: Tally, conventions: Conventions, notes: list[str]) -> pd.Series:
    values = type_texts(name, tally.texts, tally.counts, Readings.of(tally.texts), conventions, notes)
    return without_codes(values, conventions.codes)


def _witnesses(name: str, blocks: Blocks, conventions: Conventions) -> Tally | None:
    """Texts that are read as the whole column is; None if that is as words."""
    witnesses, traits = Tally(pa.array([], pa.large_string()), np.zeros(0)), None
    for block in blocks():
        tally, _ = witnesses.with_block(block)
        if len(tally.texts) <= MOST_FIGURES:  # a few texts are read by other rules than many
            witnesses = tally
            continue
        found = _traits(name, tally, conventions)
        if found is None:
            return None
        if found != traits:
            witnesses, traits = tally, found
    return witnesses


def _traits(name: str, tally: Tally, conventions: Conventions) -> list[Any] | None:
    """All that further texts could change in how these are read; None if they are read as words.

    Other columns may yet settle the decimal mark, so numbers are tried with each.
    """
    reading = Readings.of(tally.texts)
    traits: list[Any] = [reading.needs, reading.unit] if reading else []
    for mark in ".," if reading else ".":
        try:
            values = type_texts(
                name, tally.texts, tally.counts, reading, replace(conventions, shown=frozenset(mark)), []
            )
        except RelateError as error:  # a later block may settle it; if none does, it is raised again
            traits.append(str(error))
            continue
        if values.dtype.kind == "O":
            return None
        traits.append(without_codes(values, conventions.codes).dtype)
    if not reading:
        with contextlib.suppress(RelateError):
            traits.append(find_order([tidy(text) for text in tally.texts.to_pylist()], name))
    return traits
