"""Entries in Airflow's audit log for what people do to a schedule. None may hold a conf."""

from __future__ import annotations

import json
from collections.abc import Mapping

from airflow.models.log import Log
from sqlalchemy.orm import Session

# What TEXT holds on MySQL.
_MOST_BYTES = 60_000


def add_entry(
    session: Session,
    event: str,
    person: str,
    dag_id: str,
    summary: str,
    details: Mapping[str, object] = {},
    run_id: str | None = None,
) -> None:
    given = {name: value for name, value in details.items() if value}
    extra = json.dumps({"edit": summary, **given}, ensure_ascii=False)
    if len(extra.encode()) >= _MOST_BYTES:
        extra = json.dumps({"edit": summary})
    session.add(Log(event, owner=person, dag_id=dag_id, run_id=run_id, extra=extra))
