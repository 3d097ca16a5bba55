"""A result as a notebook shows it."""

import html
from collections.abc import Iterable, Mapping

import pandas as pd

#: Rows of each table that a notebook shows.
MOST_ROWS = 10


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
