"""Sequences and texts as tables with one column for each position."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from relate.data.limits import MOST_NODES
from relate.errors import RelateError, check_number, warn

#: Texts in one call of the encoder. More are faster, and take more memory.
_BATCH_SIZE = 256


def split_sequences(strings: Iterable[str]) -> pd.DataFrame:
    """One categorical column for each position of equal-length strings, such as DNA.

    The columns are named "1", "2", ... A Series keeps its index. Letter case is kept.

    Examples
    --------
    >>> split_sequences(["ACG", "ATG"])["2"].tolist()
    ['C', 'T']
    """
    texts = _texts(strings, "sequence")
    length = Counter(map(len, texts)).most_common(1)[0][0]
    if (odd := next((i for i, text in enumerate(texts) if len(text) != length), None)) is not None:
        raise RelateError(
            f"Sequence {odd + 1} has {len(texts[odd])} letters but most have {length}; "
            "trim, pad or align them to one length."
        )
    if not 0 < length <= MOST_NODES:
        raise RelateError(f"The sequences have {length:,} letters; they must have from 1 to {MOST_NODES:,}.")
    letters = np.array(texts, dtype=f"U{length}").view("U1").reshape(len(texts), length)
    columns = {str(j + 1): pd.Categorical(letters[:, j]) for j in range(length)}
    return pd.DataFrame(columns, index=strings.index if isinstance(strings, pd.Series) else None)


def embed_text(
    texts: Iterable[str], *, model: Any = "sentence-transformers/all-MiniLM-L6-v2", length: int = 64
) -> np.ndarray:
    """Each text's token vectors, as a ``[rows, length, dim]`` array that the estimators accept.

    Positions after a text's end are NaN, which counts as missing. Position 0 is the model's start
    token, where it has one. Needs the ``text`` extra.

    Parameters
    ----------
    model : str or SentenceTransformer
        A loaded model, a folder, or a name, which sentence-transformers downloads on first use.
    length : int
        Positions to keep. Use the same for fitting and prediction. Longer texts are cut, with a warning.
    """
    items = _texts(texts, "text")
    check_number("The length", length, whole=True, least=1, most=MOST_NODES)
    encoder = _load_encoder(model) if isinstance(model, str) else model
    model_limit = getattr(encoder, "max_seq_length", None) or np.inf
    vectors, cut = np.empty(0), 0
    for start in range(0, len(items), _BATCH_SIZE):
        batch = encoder.encode(
            items[start : start + _BATCH_SIZE], output_value="token_embeddings", show_progress_bar=False
        )
        if not start:
            vectors = np.full((len(items), length, batch[0].shape[1]), np.nan, dtype=np.float32)
        for row, tokens in enumerate(batch, start):
            vectors[row, : len(tokens)] = tokens[:length].float().cpu().numpy()
            cut += len(tokens) > length or len(tokens) >= model_limit
    if cut:
        remedy = "raise length to keep more" if length < model_limit else "the model reads no further"
        warn(f"{cut:,} of {len(items):,} texts are cut to {min(length, model_limit)} tokens; {remedy}.")
    return vectors


def _load_encoder(name: str) -> Any:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise RelateError(
            "Embedding text needs the text extra; in relate's folder, run: pip install '.[text]'"
        ) from error
    try:
        return SentenceTransformer(name)
    except OSError as error:
        raise RelateError(
            f"Cannot load the text model {name!r}; check its name and your connection."
        ) from error


def _texts(strings: Iterable[str], noun: str) -> list[str]:
    if isinstance(strings, str | pd.DataFrame):
        raise RelateError(f"Pass a list or a column of strings, with one {noun} for each row.")
    texts = list(strings)
    if not texts:
        raise RelateError(f"There is no {noun}; pass at least one.")
    for i, text in enumerate(texts, 1):
        if not isinstance(text, str):
            raise RelateError(f"{noun.title()} {i} is {text!r}, not a string; leave that row out.")
    return texts
