"""The related pairs as binned counts."""

from collections.abc import Sequence
from typing import Any

from relate.reporting.analysis.pair_counts import FEWEST_ROWS, CountedColumn, count_rows
from relate.reporting.analysis.pipeline import Analysis, DataAnalysis
from relate.reporting.analysis.verdicts import is_true
from relate.reporting.wording.sentences import ends_of
from relate.reporting.wording.values import count_labels

#: Each adds about 300 bytes to the file.
MOST_PAIRS = 1000


def related(analysis: DataAnalysis, named: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """The pairs that the findings name, and the most closely related."""
    pairs = analysis.pairs
    found = pairs[is_true(pairs["dependent"]) | pairs["strong"]]
    found = found.sort_values(["association", "dependence"], ascending=False, kind="stable")
    chosen = {frozenset(ends): ends for ends in [*ends_of(found.head(MOST_PAIRS)), *named]}
    return counted(analysis, list(chosen.values()))


def counted(analysis: DataAnalysis, pairs: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """Each column's bins, once, and each pair's counts. A column of vectors has neither."""
    table = analysis.inputs.reference_table
    if isinstance(analysis, Analysis) and analysis.concepts is not None:
        table = analysis.concepts.readings.with_axes(analysis.inputs.table)
    names = dict.fromkeys(name for ends in pairs for name in ends)
    columns = {name: column for name in names if (column := CountedColumn.of(table, name)) is not None}
    return {
        "rows": len(table),
        "fewest": FEWEST_ROWS,
        "axes": [{"name": name, "labels": count_labels(column)} for name, column in columns.items()],
        "pairs": [
            {"source": source, "target": target, "counts": count_rows(columns[source], columns[target])}
            for source, target in pairs
            if source in columns and target in columns
        ],
    }
