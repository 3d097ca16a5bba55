"""How a result is shown: its tables in a notebook, and the lengths of its bars."""

import html
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

#: Rows of each table that a notebook shows.
MOST_ROWS = 10
#: A full bar is at least this share above the uniform score. Less makes nearly even weights look uneven.
LEAST_FULL_BAR = 0.5


def bar_lengths(sizes: ArrayLike, uniform: float) -> np.ndarray:
    """From 0 to 1, on one scale. Bars start at the ``uniform`` score, so an edge like any other has none."""
    excess = np.nan_to_num(np.asarray(sizes, dtype=float) - uniform).clip(min=0)
    full = max(excess.max(initial=0), LEAST_FULL_BAR * uniform)
    return excess / (full or 1)


def as_html(title: str, tables: Mapping[str, pd.DataFrame], notes: Iterable[str] = ()) -> str:
    """A title, the first rows of each table under its caption, and notes. Users' names stay text."""
    parts = [f"<p><b>{html.escape(title)}</b></p>"]
    for caption, table in tables.items():
        if not table.empty:
            cut = f", the first {MOST_ROWS} of {len(table):,}" if len(table) > MOST_ROWS else ""
            shown = table.dropna(axis=1, how="all").head(MOST_ROWS)
            named = not isinstance(table.index, pd.RangeIndex)
            parts.append(f"<p>{html.escape(caption)}{cut}</p>")
            parts.append(shown.to_html(index=named, border=0, na_rep="–", float_format="{:z.3g}".format))
    parts += [f"<p><small>{html.escape(note)}</small></p>" for note in notes]
    # Without these classes Jupyter would typeset a name between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
