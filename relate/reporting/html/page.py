"""From a report's content to one offline HTML page."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

import jinja2

from relate.reporting.wording.formats import fixed, number, percent

#: In the order in which they must run.
_SCRIPTS = (
    *("drawing", "tools", "selection", "ring"),
    *("summary", "drivers", "effects", "related", "rows", "concept_rows", "curves", "scatter", "table"),
    "start",
)


def render(content: dict[str, Any], template: str = "report.html") -> str:
    """The page. Each built-in section is laid out by ``templates/sections/<its id>.html``."""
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
    assets = files("relate.reporting.html") / "assets"
    script = "\n".join((assets / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    return environment.get_template(template).render(
        report=content,
        style=(assets / "report.css").read_text("utf-8"),
        script=script,
        # With this the browser itself refuses every other script, and every request.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
