"""A report's content: the one structure that is saved as JSON, and that the page is made from."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import pandas as pd

from relate.reporting.analysis import verdicts
from relate.reporting.analysis.pipeline import Analysis, DataAnalysis
from relate.reporting.html.room import WHOLE_PAGE, Room
from relate.reporting.html.sections import draw_sections, draw_sections_without_model
from relate.reporting.html.sections.pair_table import first_pairs
from relate.reporting.wording import overview
from relate.reporting.wording.findings import findings, findings_without_model
from relate.reporting.wording.model import cautions
from relate.reporting.wording.pairs import with_remarks
from relate.reporting.wording.units import Unit

_FORMAT = {"format": "relate-report", "version": 1}


def content_of(analysis: Analysis, title: str | None, notices: Sequence[str], room: Room) -> dict[str, Any]:
    """``title`` and ``notices`` are the user's."""
    model, table, scale = analysis.model, analysis.inputs.table, analysis.scale
    unit = Unit.of(model, table.target, table.frame[:1], calibrated=analysis.standing.is_calibrated)
    found = list(findings(analysis, unit))
    sections, failed_sections = draw_sections(analysis, unit, found, room)
    return {
        **_FORMAT,
        "title": str(title or overview.title(unit)),
        "facts": overview.facts(analysis, unit),
        "output": model.output,
        "unit": asdict(unit),
        "rows": {"given": len(table), "scored": len(table), "graph": analysis.graphs.rows},
        "warnings": [caution._asdict() for caution in cautions(analysis, unit)],
        "findings": [finding._asdict() for finding in found],
        "notices": _each_once([*notices, *overview.notices(analysis), *failed_sections, *model.notes]),
        "rule": _rule(analysis) | {"spread": scale.spread, "rounding": scale.rounding},
        **_columns_and_pairs(analysis, room),
        "sections": sections,
    }


def content_without_model(
    analysis: DataAnalysis, title: str | None, notices: Sequence[str]
) -> dict[str, Any]:
    found, room = list(findings_without_model(analysis)), WHOLE_PAGE
    return {
        **_FORMAT,
        "title": str(title or overview.TITLE_WITHOUT_MODEL),
        "facts": overview.facts_without_model(analysis),
        "output": None,
        "unit": None,
        "rows": {"given": len(analysis.inputs.table), "scored": 0, "graph": analysis.graphs.rows},
        "warnings": [],
        "findings": [finding._asdict() for finding in found],
        "notices": _each_once([*notices, *overview.notices(analysis)]),
        "rule": _rule(analysis) | {"spread": None, "rounding": None},
        **_columns_and_pairs(analysis, room),
        "sections": draw_sections_without_model(analysis, found, room),
    }


def _rule(analysis: DataAnalysis) -> dict[str, Any]:
    """The sizes from which a pair counts. A graph with no figures has no such size."""
    has_figures = not verdicts.by_kept_edges(analysis.graphs.used)
    return {
        "dependence": verdicts.LEAST_DEPENDENCE if has_figures else None,
        "interaction": verdicts.LEAST_INTERACTION,
    }


def _columns_and_pairs(analysis: DataAnalysis, room: Room) -> dict[str, Any]:
    pairs = analysis.pairs
    shown = with_remarks(first_pairs(pairs, room))
    verdict_counts = pairs["verdict"].value_counts()
    return {
        "verdicts": {verdict: verdict_counts.get(verdict, 0) for verdict in verdicts.VERDICTS},
        "counts": _counts(pairs),
        "columns": list(analysis.inputs.frame.columns),
        "column_table": analysis.columns,
        "untested": {answer: _untested(analysis, answer) for answer in ("interacting", "dependent")},
        "ring": analysis.ring,
        "pairs": {"columns": list(shown.columns), "data": shown.to_numpy(dtype=object)},
    }


def _untested(analysis: DataAnalysis, answer: str) -> list[int]:
    """For each column, how many of its pairs lack that answer."""
    lacking = analysis.pairs[analysis.pairs[answer].isna()]
    counts = pd.concat([lacking["source"], lacking["target"]]).value_counts()
    return counts.reindex(analysis.inputs.frame.columns, fill_value=0).tolist()


def _counts(pairs: pd.DataFrame) -> dict[str, Any]:
    any_was_tested = pairs["backed"].notna().any()
    return {
        "interacting": pairs["interacting"].sum(),
        "dependent": pairs["dependent"].sum(),
        "backed": pairs["backed"].sum() if any_was_tested else None,
    }


def _each_once(notices: Iterable[Any]) -> list[str]:
    return list(dict.fromkeys(map(str, notices)))
