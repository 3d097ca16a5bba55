"""The sections that plugins add."""

from typing import Any

import pandas as pd

from relate.errors import RelateError
from relate.explaining.predictor import Predictor
from relate.interfaces import registry
from relate.reporting.analysis.measuring import failure
from relate.reporting.wording.overview import section_left_out

#: Of one table that a plugin gives. More make the file larger.
MOST_ROWS = 1000


def draw(model: Predictor, data: pd.DataFrame, pairs: pd.DataFrame) -> tuple[list[dict[str, Any]], list[str]]:
    """Each section's id, title and data, and a line for each one that failed."""
    drawn, failed = [], []
    for name in sorted(registry.default_registry().providers("section")):
        try:
            section = registry.resolve("section", name)
            content = section.content(model.replace(), data.copy(), pairs.copy())
            if isinstance(content, str | pd.DataFrame):
                content = [content]
            if blocks := [_block(part) for part in content or ()]:
                drawn.append({"id": f"plugin-{name}", "name": str(section.title or name), "blocks": blocks})
        except (Exception, SystemExit) as error:
            failed.append(section_left_out(name, failure(error)))
    return drawn, failed


def _block(part: Any) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": part}
    if not isinstance(part, pd.DataFrame):
        raise RelateError(f"it gave a {type(part).__name__}, where text or a DataFrame is needed.")
    table = part.head(MOST_ROWS)
    if any(table.index.names) or not pd.api.types.is_integer_dtype(table.index):
        table = table.reset_index(allow_duplicates=True)
    rows = table.to_numpy(dtype=object)
    return {"columns": list(map(str, table.columns)), "rows": rows, "total": len(part)}
