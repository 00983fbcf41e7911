from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..core.rules.cron_syntax import parse_cron
from .base import BaseTimetable
from .definition import ZONE, Options, define

if TYPE_CHECKING:
    from typing_extensions import Unpack


class CronTimetable(BaseTimetable):
    """Runs on one cron expression or several, so that calendars and blackouts apply to cron."""

    def __init__(self, cron: str | Iterable[str], **options: Unpack[Options]) -> None:
        rule, phrase = parse_cron(cron)
        self.definition = define(rule, f"{phrase} ({ZONE})", options, missed="latest")
