"""The groups of redundant columns, and how predictable each column is."""

from typing import Any

from relate.reporting.analysis.redundant_groups import Redundancy


def groups(redundancy: Redundancy) -> dict[str, Any]:
    table = redundancy.table.dropna(subset="predictability")
    table = table.sort_values("predictability", ascending=False, kind="stable")
    return {
        "groups": [group._asdict() for group in redundancy.groups],
        "others": redundancy.others,
        "columns": table[["column", "predictability", "predicted_by"]].assign(
            redundant=table["group"].notna()
        ),
        "notes": [redundancy.note],
    }
