"""Who answers for the rows of each DAG id in a Connection's tables. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ..reports.status_table import source_key
from ..sources.events import EventTable
from .checksums import Checksums
from .dag_status import StatusInputs
from .readers import EventReader, bare_name

# The width of the status table's column, and of Airflow's.
LONGEST_DAG_ID = 250


def write_briefs(
    tables: Mapping[str, tuple[EventTable, Checksums]],
    readers: Sequence[EventReader],
    own: Mapping[str, Sequence[EventTable]],
    halts: Mapping[str, str | None],
    known: Collection[str],
    listed: Collection[str | None],
) -> dict[str, StatusInputs]:
    """`readers` are all in this Airflow, and `own` gives the tables that they read over this Connection.

    `listed` are the DAG ids in the status table.
    """
    by_id = {reader.dag_id: reader for reader in readers}
    by_owner: dict[str, list[EventReader]] = {}
    for reader in readers:
        for owner in {
            source.owner(reader.dag_id) for sources in reader.tables.values() for source in sources
        }:
            by_owner.setdefault(owner, []).append(reader)
    # A row that several where= let through is reported once, through the whole table, if that is read.
    whole = {bare_name(table) for table, _ in tables.values() if not table.where}
    searched = [pair for pair in tables.values() if not pair[0].where or bare_name(pair[0]) not in whole]

    briefs, in_view = {}, frozenset(tables)
    for name in {*own, *listed, *(owner for _, sums in tables.values() for owner in sums)}:
        if not isinstance(name, str) or len(name) > LONGEST_DAG_ID:
            continue
        read, unread, checksums = [], [], []
        for source in own.get(name, ()):
            if (key := source_key(source)) in tables:
                read.append(source)
                checksums += [tables[key][1].get(owner) for owner in (source.owner(name), None)]
        for table, sums in searched:
            if name in sums and not any(other.may_read(table, name) for other in by_owner.get(name, ())):
                unread.append(table)
                checksums.append(sums[name])
        briefs[name] = StatusInputs(
            by_id.get(name),
            halts.get(name),
            name in known,
            tuple(read),
            tuple(unread),
            tuple(checksums),
            in_view,
        )
    return briefs
