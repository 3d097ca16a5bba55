"""The groups of redundant columns, and how predictable each column is."""

from typing import Any

from relate.reporting.analysis.redundant_groups import Redundancy
from relate.reporting.wording import redundancy as words
from relate.results.graph import Graph


def groups(redundancy: Redundancy, graph: Graph | None) -> dict[str, Any]:
    measured = redundancy.table.dropna(subset="predictability")
    measured = measured.sort_values("predictability", ascending=False, kind="stable")
    columns = measured[["column", "predictability", "predicted_by"]]
    return {
        "groups": [
            {"columns": group.columns, "sentences": words.group_sentences(group)}
            for group in redundancy.groups
        ],
        "others": [words.sentence(relation) for relation in redundancy.others],
        "columns": columns.assign(redundant=measured["group"].notna()),
        "notes": [words.note(redundancy, graph)],
    }
