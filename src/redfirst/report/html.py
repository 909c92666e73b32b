"""The report: one HTML file. Its data is JSON, which the page's script shows only ever as text."""

import base64
import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files

import jinja2

from redfirst.report import layout

SCRIPTS = ("parts", "address", "table", "graph", "cause", "timeline", "hierarchy", "tests", "test", "summary", "main")


def render(project: str, content: Mapping[str, object]) -> str:
    script = "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
    sizes = {
        "width": layout.NODE_WIDTH,
        "height": layout.NODE_HEIGHT,
        "rowGap": layout.ROW_GAP,
        "columnGap": layout.COLUMN_GAP,
        "arrowHead": layout.ARROW_HEAD,
    }
    template = jinja2.Environment(autoescape=True).from_string(_asset("page.html"))
    return template.render(
        project=project,
        style=_asset("style.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps({**content, "box": sizes}, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text("utf-8")
