"""Templates to responses. Whatever a template is given is escaped, and the browser may run only our files."""

from __future__ import annotations

import hashlib
from base64 import b64encode
from importlib.resources import files
from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..core.time import english
from .dates import long_date, short_date
from .tally import BY_URGENCY

_PACKAGE = __name__.rpartition(".")[0]
# Both travel inside the page, so there is no route that could do without a DAG's access check.
_STYLE, _SCRIPT = (
    files(_PACKAGE).joinpath("static").joinpath(name).read_text("utf-8")
    for name in ("schedule.css", "schedule.js")
)


def _hash_source(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src {_hash_source(_STYLE)}; script-src {_hash_source(_SCRIPT)}; "
        "connect-src 'self'; frame-ancestors 'self'; base-uri 'none'; form-action 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_templates = Environment(
    loader=PackageLoader(_PACKAGE),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(style=Markup(_STYLE), script=Markup(_SCRIPT), states=BY_URGENCY)
_templates.filters.update(
    counted=english.counted,
    thousands="{:,}".format,
    long_date=long_date,
    short_date=short_date,
    sentence=lambda text: text[:1].upper() + text[1:],
)


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), status, _HEADERS)
