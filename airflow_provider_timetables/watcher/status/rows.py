"""Making status rows, and the waits that the writer's parts share."""

from __future__ import annotations

import hashlib

from ...core import reasons
from ...core.outcomes.outcome import Status
from ...core.time.instants import MINUTE, SECOND, Instant, Span
from ...reports.status_table import StatusRow, deployment, source_key
from ...sources.table import TableSource

OVERDUE_REVIEW = 10 * SECOND
# Covers a transaction that commits late, and hosts whose clocks differ.
RUN_OVERLAP = 2 * MINUTE
OF_UNKNOWN_DAG = Status("unknown_dag", reasons.UNKNOWN_DAG)


class StatusRows:
    """An `identity` is the same from one reading to the next, for as long as it is the same row."""

    def __init__(self, dag_id: str, storable: Span, *, has_codes: bool) -> None:
        self._has_codes = has_codes
        self._dag_id, self._storable, self._me = dag_id, storable, deployment()

    def key(self, source: TableSource, identity: str, number: int = 0) -> str:
        """`number` counts the parts that read the row's table."""
        return self._key(self._me, source, identity, number)

    def own(
        self,
        source: TableSource,
        identity: str,
        row_id: object,
        at: Instant | None,
        status: Status,
        number: int = 0,
    ) -> StatusRow:
        return self._row(self.key(source, identity, number), self._me, source, row_id, at, status)

    def unknown(self, source: TableSource, identity: str, row_id: object, at: Instant | None) -> StatusRow:
        return self._row(self._key(None, source, identity, 0), None, source, row_id, at, OF_UNKNOWN_DAG)

    def _key(self, deployment: str | None, source: TableSource, identity: str, number: int) -> str:
        # Under `a | b`, one DAG may read the rows of several dag_id= from one table.
        owner = deployment and source.dag_id
        text = repr((deployment, source_key(source), self._dag_id, owner, identity))
        return hashlib.blake2b(f"{text}{number or ''}".encode(), digest_size=12).hexdigest()

    def _row(
        self,
        key: str,
        deployment: str | None,
        source: TableSource,
        row_id: object,
        at: Instant | None,
        status: Status,
    ) -> StatusRow:
        first, last = self._storable
        run_at, due = (one if one is not None and first <= one <= last else None for one in (at, status.due))
        number = row_id if type(row_id) is int else None
        whose = key, source_key(source), deployment, self._dag_id, source.name[:250], number
        reason, code = str(status.reason), status.reason.code if self._has_codes else None
        return StatusRow(*whose, run_at, status.state, reason or None, due, status.run_id, code or None)
