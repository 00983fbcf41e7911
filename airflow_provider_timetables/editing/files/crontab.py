"""Crontab files. A line's command only becomes its label."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...core.rules.cron_syntax import is_cron
from ..inputs import Problems
from .grids import Grid

_SETTING = re.compile(r"(\w+)\s*=\s*(.*)")
_FIELD = (
    r"(?:[\d*?,/#~-]|\b(?:sun|mon|tue|wed|thu|fri|sat|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)|[lw])+"
)
# A further field belongs to the expression, whose refusal then says what to write.
_LINE = re.compile(rf"(@\w+|{_FIELD}(?:\s+{_FIELD}(?=\s|$)){{4,6}})(?:\s+(.*))?", re.I)
# What follows is the next cell of a list without a header.
_NO_COMMAND = re.compile(r"[,;|{]|(UTC|[A-Z]\w+/[A-Z][\w/+-]+)(\s|$)")
_SECRET = re.compile(
    r"((?:pass\w*|pwd|secret|token|key)[\w-]*[=: ]\s*|Bearer |://[^\s/:@]+:(?=\S*@)|\s-p(?=\S)|\s-u\s*[^\s:]+:)"
    r"(?:'[^']*'|\"[^\"]*\"|[^\s@'\"]+)",
    re.I,
)


def is_crontab(text: str) -> bool:
    first = next((line for _, line in _lines(text) if not _SETTING.fullmatch(line)), "")
    match = _LINE.fullmatch(first)
    return bool(match and not match[1].endswith(",") and not _NO_COMMAND.match(match[2] or ""))


def read_crontab(text: str, problems: Problems) -> Grid:
    rows, zone = [], None
    for number, line in _lines(text):
        if setting := _SETTING.fullmatch(line):
            if setting[1] == "CRON_TZ":
                zone = setting[2].strip("'\"")
            elif setting[1] == "TZ" and "CRON_TZ" not in text:
                problems.add(
                    number,
                    "Only some crons take TZ as the zone of the times. Write CRON_TZ, or delete the line.",
                )
        elif not (match := _LINE.fullmatch(line)):
            problems.add(
                number, "The line does not start with five fields of cron. Correct it, or put # in front."
            )
        elif _needs_both_days(match[1]):
            problems.add(
                number,
                f"In a crontab, {match[1]!r} runs where both the day and the weekday match, and here "
                "where either does. Write * for one of them, and put a calendar or a blackout in its place.",
            )
        else:
            # A label is shown to all who may see the DAG.
            rows.append((number, [match[1], zone or "", _SECRET.sub(r"\1***", match[2] or "")]))
    # Without a zone or a command, a rule that is there already keeps its own.
    headings = [
        "cron",
        *(name * any(row[at] for _, row in rows) for at, name in ((1, "timezone"), (2, "label"))),
    ]
    return Grid(headings, rows)


def _lines(text: str) -> Iterator[tuple[int, str]]:
    stripped = enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1)
    return ((number, line) for number, line in stripped if line and not line.startswith("#"))


def _needs_both_days(cron: str) -> bool:
    days = cron.split()[2::2]
    return len(days) == 2 and "*" not in days and any(one.startswith("*") for one in days) and is_cron(cron)
