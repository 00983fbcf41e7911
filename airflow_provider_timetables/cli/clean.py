"""`clean`."""

from __future__ import annotations

from argparse import Namespace

import sqlalchemy as sa

from ..clock import now
from ..compat import metadata
from ..compat.dags import default_zone
from ..core.time.english import counted
from ..record import cleaning, schema
from ..reports.dag import DagReport
from .reporting import needs_metadata, parse_when
from .terminal import Terminal

_KEPT = f"A DAG keeps its newest {cleaning.ALWAYS_KEPT} outcomes, and those of the last two days."


@needs_metadata()
def clean(args: Namespace, terminal: Terminal) -> None:
    clock, counts = now(), {}
    before, _ = parse_when(args.before, default_zone(), clock)
    for dag_id in _on_record(args.dag_id):
        with metadata.transaction() as session:
            if count := cleaning.clean(session, dag_id, before, clock):
                counts[dag_id] = count
            if args.dry_run:
                session.rollback()
    terminal.rows([{"dag_id": dag_id, "outcomes": count} for dag_id, count in counts.items()])
    total = counted(sum(counts.values()), "outcome")
    terminal.say(f"{'Would delete' if args.dry_run else 'Deleted'} {total}. {_KEPT}")


def _on_record(dag_id: str | None) -> list[str]:
    """A DAG that has been deleted, or has another timetable now, may still have outcomes."""
    query = sa.select(schema.outcomes.c.dag_id).distinct()
    found = sorted(name for (name,) in metadata.fetch(query)) if schema.exist() else []
    if dag_id is None:
        return found
    if dag_id in found:
        return [dag_id]
    # For its error, if the id is mistyped.
    DagReport.load(dag_id)
    return []
