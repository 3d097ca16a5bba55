import sys

import numpy as np
import pandas as pd
import pytest
import torch

from relate import RelateError, RelateWarning, embed_text, split_sequences
from relate.data.encoding import choose_columns


def test_each_position_becomes_a_categorical_column():
    table = split_sequences(pd.Series(["AC1", "TG0"], index=[5, 9]))
    assert table.loc[9].to_dict() == {"1": "T", "2": "G", "3": "0"}
    assert set(choose_columns(table)[0].values()) == {"categorical"}


def test_a_column_of_sequences_is_pointed_to_the_function():
    dna = ["".join(letters) for letters in np.random.default_rng(0).choice(list("ACGT"), (30, 12))]
    assert "split_sequences" in choose_columns(pd.DataFrame({"dna": dna, "x": np.arange(30) / 7}))[1][0]


@pytest.mark.parametrize(
    "strings, message",
    [
        (["AC", "A", "GT"], "Sequence 2 has 1"),
        (["AC", None], "not a string"),
        ("ACGT", "list"),
        ([], "no seq"),
    ],
)
def test_unusable_sequences(strings, message):
    with pytest.raises(RelateError, match=message):
        split_sequences(strings)


class WordLengths:
    """An encoder with the interface of a SentenceTransformer."""

    def encode(self, texts, **_):
        return [torch.tensor([[len(word), 1.0] for word in text.split()]) for text in texts]


def test_token_vectors_are_padded_and_cutting_is_reported():
    with pytest.warns(RelateWarning, match="1 of 301 texts are cut to 2 tokens"):
        vectors = embed_text(["one"] * 300 + ["a bb ccc"], model=WordLengths(), length=2)
    np.testing.assert_array_equal(vectors[-2:], [[[3, 1], [np.nan, np.nan]], [[1, 1], [2, 1]]])


def test_without_the_extra_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(RelateError, match=r"pip install '\.\[text\]'"):
        embed_text(["a"])
