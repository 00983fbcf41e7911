"""Answers a task that asks for its run's outcomes under the name of a Variable. No Variable is stored."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..record import RUN_VARIABLE


def get_variable(original: Callable[..., Any], backend: Any, key: str, *args: Any, **kwargs: Any) -> Any:
    if not key.startswith(RUN_VARIABLE):
        return original(backend, key, *args, **kwargs)
    from msgspec import json

    from ..compat import metadata
    from ..record import tables
    from ..record.outcomes import StoredOutcomes

    dag_id, run_id = json.decode(bytes.fromhex(key.removeprefix(RUN_VARIABLE)))
    found = StoredOutcomes(dag_id, metadata.fetch, tables=tables.exist()).of_run(run_id)
    # Workers that are not upgraded yet refuse a longer list.
    return json.encode([one[: one._fields.index("series_end")] for one in found]).decode()
