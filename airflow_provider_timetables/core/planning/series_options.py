"""What makes rows one series, and what a due run waits for. These options are for the whole DAG."""

from __future__ import annotations

from typing import Literal

from ..frozen import Frozen, digest
from ..rules.conf import Conf, SeriesId, series_id, series_key
from ..time.instants import SECOND

Overlap = Literal["allow", "wait", "skip"]


class UpstreamSpec(Frozen):
    dag_id: str
    all: bool = False


class Spread(Frozen):
    longest: int
    dag_id: str = ""
    """Empty until the DAG is known."""


class SeriesOptions(Frozen):
    key: str | None = None
    overlap: Overlap = "allow"
    depends_on_past: bool = False
    after: tuple[UpstreamSpec, ...] = ()
    spread: Spread | None = None

    @property
    def has_conditions(self) -> bool:
        return bool(self.overlap != "allow" or self.depends_on_past or self.after or self.spread)

    def series_id(self, conf: Conf) -> SeriesId:
        return series_id(conf, self.key) if self.key else conf

    def series_key(self, conf: Conf) -> str:
        return series_key(self.series_id(conf))

    def delay(self, series: SeriesId) -> int:
        """In whole seconds, so that people can read it."""
        if self.spread is None:
            return 0
        return int(digest([self.spread.dag_id, series]), 16) % (self.spread.longest // SECOND + 1) * SECOND


NO_OPTIONS = SeriesOptions()
