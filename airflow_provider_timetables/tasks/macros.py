"""The template macro `macros.timetables.current_event()`."""

from __future__ import annotations

from typing import Any

from jinja2 import pass_context


@pass_context
def current_event(context: Any) -> list[dict[str, Any]]:
    from .current import current_event

    return current_event(context)
