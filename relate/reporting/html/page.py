"""From a report's content to one offline HTML page."""

import base64
import functools
import hashlib
from importlib.resources import files
from typing import Any

import jinja2

from relate.reporting.html.class_views import content_in_view
from relate.reporting.wording.formats import fixed, number, percent

#: The page's scripts, in the order in which they run: what the figures share, the figures, and the start.
_SHARED = ("formats", "content", "drawing", "tooltips", "downloads", "tools", "selection", "ring")
_FIGURES = (
    "summary",
    "drivers",
    "effects",
    "related",
    "counts",
    "rows",
    "global_local",
    "concept_rows",
    "curves",
    "class_scores",
    "calibration",
    "scatter",
    "table",
)
_SCRIPTS = {
    "report.html": (*_SHARED, *_FIGURES, "start"),
    "contrast.html": ("formats", "drawing", "tooltips", "downloads", "contrast"),
}


def render(content: dict[str, Any], template: str) -> str:
    """The page. Each built-in section of a report is laid out by ``templates/sections/<its id>.html``."""
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS[template])
    # With this the browser itself refuses every other script, and every request.
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = _environment().get_template(template)
    views = [content_in_view(view, content) for view in content.get("by_class", [])]
    style = _asset("report.css")
    return page.render(report=content, views=views, style=style, script=script, script_hash=script_hash)


def _asset(name: str) -> str:
    return (files("relate.reporting.html") / "assets" / name).read_text("utf-8")


@functools.cache  # it keeps the compiled templates
def _environment() -> jinja2.Environment:
    """Templates escape every value, fail on a misspelt one, and write numbers as the findings do."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("relate.reporting.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {
        "ensure_ascii": False,
        "allow_nan": False,
        "separators": (",", ":"),
    }
    environment.filters.update(number=number, fixed=fixed, percent=percent, count="{:,}".format)
    return environment
