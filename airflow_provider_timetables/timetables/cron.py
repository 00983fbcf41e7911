from __future__ import annotations

from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING

from ..core.rules.cron_english import describe_cron
from ..core.rules.cron_syntax import parse_cron
from .base import BaseTimetable
from .definition import ZONE, Options, define

if TYPE_CHECKING:
    from typing_extensions import Unpack


class CronTimetable(BaseTimetable):
    """Runs on one cron expression or several, so that calendars and blackouts apply to cron.

    :param every: as in "2 weeks": only the matches in every second week, counted from `valid_from`.
    :param valid_from: no match before this counts.
    :param valid_until: no match after this counts. A date alone includes that day.
    """

    def __init__(
        self,
        cron: str | Iterable[str],
        *,
        every: str | None = None,
        valid_from: str | date | None = None,
        valid_until: str | date | None = None,
        **options: Unpack[Options],
    ) -> None:
        rule = parse_cron(cron, every, valid_from, valid_until)
        self.definition = define(rule, f"{describe_cron(rule)} ({ZONE})", options, missed="latest")
