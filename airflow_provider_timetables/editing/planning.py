"""What has to change for a table to hold the wanted rows. Rows at one moment are told apart by their conf."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..core.time.english import counted
from ..errors import InvalidValue
from .inputs import Feedback, Problems
from .storage import Change
from .tables import EditableTable, TableRow


def plan(
    table: EditableTable,
    wanted: Iterable[TableRow],
    present: Iterable[TableRow],
    feedback: Feedback,
    *,
    replace_conf: bool,
) -> list[Change]:
    stored, problems, beside_others = _by_time(table, present), Problems(), 0
    changes: list[Change] = []
    for key, rows in sorted(_by_time(table, wanted).items()):
        if len(rows) > 1:
            rows = list({tuple(row.details.items()): row for row in rows}.values())
        if not (others := stored.get(key)):
            changes += [Change("add", row) for row in rows]
            continue
        try:
            found = _at_one_time(rows, others, replace_conf)
        except InvalidValue as error:
            problems.add(None, f"{rows[0].owner!r} has several rows at {table.written(key[1])}, {error}")
            continue
        confs = _by_conf(others)
        beside_others += sum(
            action == "add" and conf_of(row.details) not in confs for action, row, _ in found
        )
        changes += found
    problems.raise_any()
    if beside_others and not replace_conf:
        feedback.note(
            f"At the moment of a row with another conf: {counted(beside_others, 'new event')}. "
            "Each conf gets a run of its own. To change a row's conf instead, use --replace-conf."
        )
    return changes


def conf_of(details: Mapping[str, Any]) -> str:
    return details.get("conf") or "{}"


def _at_one_time(rows: Sequence[TableRow], others: Sequence[TableRow], replace_conf: bool) -> list[Change]:
    wanted, stored = _by_conf(rows), _by_conf(others)
    if not any("conf" in row.details for row in rows) and "{}" not in stored:
        # Input that says nothing of conf means the rows that are there, and leaves their conf alone.
        changes = list(_match(rows, others))
        all_hold = all(any(_holds(one, row) for row in rows) for one in others)
        if len(stored) > 1 and not (all_hold and all(change.action == "unchanged" for change in changes)):
            raise InvalidValue("each with its own conf. Give the conf of the one that you mean.")
        return changes
    if replace_conf and (new := wanted.keys() - stored) and (old := stored.keys() - wanted):
        if sum(len(wanted[conf]) for conf in new) > 1 or sum(len(stored[conf]) for conf in old) > 1:
            raise InvalidValue(
                "and nothing says whose conf to replace. Use `remove --conf`, and then add the row."
            )
        stored[new.pop()] = stored[old.pop()]
    return [change for conf, group in wanted.items() for change in _match(group, stored.get(conf, []))]


def _match(rows: Sequence[TableRow], others: Sequence[TableRow]) -> Iterator[Change]:
    for row in rows:
        if same := next((one for one in others if _holds(one, row)), None):
            yield Change("unchanged", same)
        elif len(rows) == len(others) == 1:
            old = others[0].details
            new = {name: value for name, value in row.details.items() if not _same(name, value, old[name])}
            yield Change(
                "update", others[0]._replace(details={**old, **new}), {name: old[name] for name in new}
            )
        else:
            # Where several rows share a time and a conf, nothing says which of them this one would replace.
            yield Change("add", row)


def _holds(stored: TableRow, wanted: TableRow) -> bool:
    return all(_same(name, value, stored.details[name]) for name, value in wanted.details.items())


def _same(column: str, one: Any, other: Any) -> bool:
    return one == other or (column == "conf" and {one, other} == {None, "{}"})


def _by_conf(rows: Iterable[TableRow]) -> dict[str, list[TableRow]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[conf_of(row.details)].append(row)
    return grouped


def _by_time(table: EditableTable, rows: Iterable[TableRow]) -> dict[tuple[str, int], list[TableRow]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[table.identity(row.owner), row.when].append(row)
    return grouped
