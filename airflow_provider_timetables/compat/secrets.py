"""Looking up Connections and Variables in any kind of process."""

from __future__ import annotations

import sys
import warnings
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
    # Airflow 3.3 warns about its own code here, which users can do nothing about.
    warnings.filterwarnings("ignore", "ProvidersManager.hooks is deprecated")
    hook = connection.get_hook()
    # Hooks look their Connection up again, and on Airflow 3 find no stored one outside a parse or a task.
    hook.get_connection = lambda conn_id: connection
    return hook


def get_variable(key: str, team: str | None = None) -> Any:
    """None if it is not set. Like `get_connection`, call it on a thread of its own."""
    from airflow.configuration import get_custom_secret_backend

    if is_supervised():
        from airflow.sdk import Variable as SupervisedVariable

        value = SupervisedVariable.get(key, default=None)
    else:
        from airflow.models import Variable

        value = Variable.get_variable_from_secrets(key, **({"team_name": team} if team else {}))
    # Airflow reports a secrets backend that is down as a Variable that is not set. Asked directly, it raises.
    if value is None and (backend := get_custom_secret_backend()):
        return backend.get_variable(key=key)
    return value
