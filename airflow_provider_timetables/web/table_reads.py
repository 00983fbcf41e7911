"""Which of users' tables a page may ask, and how many at once."""

from __future__ import annotations

from collections import defaultdict
from threading import BoundedSemaphore
from typing import Literal

from ..sources.table import TableSource
from ..sources.table_client import TableClient

Read = Literal["none", "free", "all"]
"""Which tables to ask. "free" leaves out the warehouses that are not watched."""

# A read of a frozen server never ends, and an open tab starts another every half minute.
READS_AT_ONCE = 8

reads_by_connection: dict[str, BoundedSemaphore] = defaultdict(lambda: BoundedSemaphore(READS_AT_ONCE))


def admits(read: Read, source: TableSource, client: TableClient) -> bool:
    """A page must not wear out the API server, or wake a warehouse."""
    if read == "none" or not (read == "all" or source.watch or client.database().free_to_poll):
        return False
    client.calls, client.patience = reads_by_connection[source.conn_id], source.timeout / 2
    return True
