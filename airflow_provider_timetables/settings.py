"""The `[timetables]` section of Airflow's configuration."""

from __future__ import annotations

from pathlib import Path

from airflow.configuration import AIRFLOW_HOME, conf

from .core.time.values import parse_duration, parse_flag
from .errors import InvalidValue
from .provider_info import OPTIONS, SECTION


def _text(name: str) -> str:
    default = OPTIONS[name]["default"]
    return (conf.get(SECTION, name, fallback=default) or default).strip()


def duration(name: str, given: object = None) -> int:
    """A timetable's own value, or else the site's, in microseconds."""
    if given is not None:
        return parse_duration(name, given)
    text = _text(name)
    try:
        return parse_duration(name, float(text))
    except ValueError:
        raise InvalidValue(f"[{SECTION}] {name} = {text!r} is not a duration. Give it in seconds.") from None


def watcher_enabled() -> bool:
    return parse_flag(_text("watch"))


def allow_edits() -> bool:
    return parse_flag(_text("allow_edits"))


def on_missed() -> str | None:
    return _text("on_missed") or None


def late_after() -> int | None:
    return duration("late_after") if _text("late_after") else None


def deployment() -> str:
    return _text("deployment")


def cache_dir() -> Path:
    return Path(_text("cache_dir") or Path(AIRFLOW_HOME, "timetables-cache")).expanduser()
