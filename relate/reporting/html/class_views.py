"""One class's view of a report: the parts of its content that differ from the report's own."""

from collections.abc import Mapping
from typing import Any


def view_of(label: Any, own: Mapping[str, Any], whole: Mapping[str, Any]) -> dict[str, Any]:
    """``own`` is the content of the class's report, and ``whole`` that of the report on all classes."""
    sections = {section["id"]: section for section in whole["sections"]}
    changed = {one["id"]: _difference(one, sections.get(one["id"], {})) for one in own["sections"]}
    return {"label": str(label), **_difference(own, whole), "sections": changed}


def content_in_view(view: Mapping[str, Any], whole: Mapping[str, Any]) -> dict[str, Any]:
    """The class's content again. ``useView`` in ``assets/content.js`` does the same."""
    sections = [section | view["sections"].get(section["id"], {}) for section in whole["sections"]]
    return {**whole, **view, "sections": sections}


def _difference(own: Mapping[str, Any], whole: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in own.items() if key not in whole or value != whole[key]}
