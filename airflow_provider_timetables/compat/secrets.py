"""Looking up Connections in any kind of process."""

from __future__ import annotations

import sys
from typing import Any


def is_supervised() -> bool:
    """Whether this is an Airflow 3 parse or task, which asks its supervisor and not the metadata database."""
    return hasattr(sys.modules.get("airflow.sdk.execution_time.task_runner"), "SUPERVISOR_COMMS")


def get_connection(conn_id: str, team: str | None = None) -> Any:
    """Inside one of Airflow's sessions this commits or closes it: call it on a thread of its own."""
    if is_supervised():
        from airflow.sdk import Connection as SupervisedConnection

        return SupervisedConnection.get(conn_id)

    from airflow.models import Connection

    return Connection.get_connection_from_secrets(conn_id, **({"team_name": team} if team else {}))


def get_hook(connection: Any) -> Any:
    hook = connection.get_hook()
    # Hooks look their Connection up again, and on Airflow 3 find no stored one outside a parse or a task.
    hook.get_connection = lambda conn_id: connection
    return hook
