"""What has to change for a table to hold the wanted rows. Rows at one moment are told apart by their conf."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from operator import itemgetter

from ..core.sequences import grouped
from ..core.time.english import counted
from ..errors import InvalidValue
from .editable import EditableTable, TableRow
from .inputs import Feedback, Problems, Value
from .second_rules import note_second_rules
from .storage import RowWrite

# A row's owner, whether it skips or moves, and its time. Then what such a row names.
_Key = tuple[Value, ...]


def writes_for(
    table: EditableTable,
    wanted: Iterable[TableRow],
    present: Iterable[TableRow],
    feedback: Feedback,
    *,
    replace_conf: bool,
) -> list[RowWrite]:
    problems, beside_others = Problems(), 0
    changes: list[RowWrite] = []
    known = list(present)
    if table.has_ids:
        changes, wanted, present = _by_name(list(wanted), known, problems, replace_conf)
        by_id, wanted, present = _by_id(wanted, present, problems, replace_conf)
        changes += by_id
    stored, groups = _by_time(table, present if table.has_ids else known), _by_time(table, wanted)
    # Rows that skip or move keep the order of their file, because the newest counts.
    for key in sorted(groups, key=itemgetter(0, 1, 2)):
        rows = groups[key]
        if len(rows) > 1:
            rows = list({tuple(row.details.items()): row for row in rows}.values())
        if not (others := stored.get(key)):
            for row in rows:
                changes.append(RowWrite("add", row))
            continue
        try:
            found = _at_one_time(rows, others, replace_conf)
        except InvalidValue as error:
            when = table.written(rows[0].when)
            problems.add(None, f"{rows[0].owner!r} has several rows at {when}, {error}")
            continue
        confs = _by_conf(others)
        beside_others += sum(
            action == "add" and conf_text(row.details) not in confs and not row.is_replacing
            for action, row, _ in found
        )
        changes += found
    for action, row, _ in changes:
        if action == "update" and row.details.get("enabled"):
            with problems.at(None):
                table.check(row)
    problems.raise_any()
    if table.has_ids:
        # New rules get their ids in the order of their file.
        places = {id(row): at for at, row in enumerate(wanted)}
        changes.sort(key=lambda change: places.get(id(change.row), -1))
        note_second_rules(changes, known, feedback, "To change a rule instead, give its name or its id.")
    elif beside_others and not replace_conf:
        feedback.note(
            f"At the same time as a row with another conf: {counted(beside_others, 'new event')}. "
            "Each conf gets a run of its own. To change a row's conf instead, use --replace-conf."
        )
    return changes


def conf_text(details: Mapping[str, Value]) -> str:
    return str(details.get("conf") or "{}")


def _by_name(
    wanted: Sequence[TableRow], present: Sequence[TableRow], problems: Problems, replace_conf: bool
) -> tuple[list[RowWrite], list[TableRow], list[TableRow]]:
    """Settles the rows whose name the table has, and gives those that are left on each side."""
    stored, named = (
        {(one.owner, one.details["name"]): one for one in rows if one.details.get("name")}
        for rows in (present, wanted)
    )
    for row in wanted:
        if named.get((row.owner, name := row.details.get("name")), row) != row:
            problems.add(
                None,
                f"Several rules of {row.owner!r} have the name {name!r}. Give each its own, "
                "or pass --column label=name if the column holds labels.",
            )
    changes = [
        _edited(stored[key], row, problems, replace_conf) for key, row in named.items() if key in stored
    ]
    taken = {one.row.id for one in changes}
    others = [row for row in wanted if (row.owner, row.details.get("name")) not in stored]
    return changes, others, [one for one in present if one.id not in taken]


def _edited(old: TableRow, row: TableRow, problems: Problems, replace_conf: bool) -> RowWrite:
    _, new, was = _update(old, row)
    was = {**({"cron": old.when} if old.when != row.when else {}), **was}
    if "conf" in was and not replace_conf:
        problems.add(
            None,
            f"Rule {old.details['name'] or old.id!r} of {row.owner!r} has another conf. "
            "Pass --replace-conf to overwrite it, or leave out its id and its name to add a rule.",
        )
    return RowWrite("update" if was else "unchanged", new._replace(when=row.when), was)


def _by_id(
    wanted: Sequence[TableRow], present: Sequence[TableRow], problems: Problems, replace_conf: bool
) -> tuple[list[RowWrite], list[TableRow], list[TableRow]]:
    """Settles the rows that have an id, and gives those that are left on each side.

    A file may come from another database, so a row with the same values counts before one with the same id.
    """
    free = {(one.owner, one.id): one for one in present}
    alike = grouped(present, lambda one: (one.owner, one.when, conf_text(one.details)))
    settled: dict[int, RowWrite] = {}
    numbered = [(at, row) for at, row in enumerate(wanted) if row.id is not None]
    for by_id in (True, False):
        for at, row in numbered:
            same = [row] if by_id else alike.get((row.owner, row.when, conf_text(row.details)), [])
            for row_id in (one.id for one in same):
                old = free.get((row.owner, row_id))
                if at not in settled and old and old.when == row.when and _holds(old, row):
                    settled[at] = RowWrite("unchanged", free.pop((row.owner, row_id)))
    for at, row in numbered:
        if at not in settled and (old := free.pop((row.owner, row.id), None)):
            settled[at] = _edited(old, row, problems, replace_conf)
    others = [row._replace(id=None) for at, row in enumerate(wanted) if at not in settled]
    return [settled[at] for at in sorted(settled)], others, list(free.values())


def _at_one_time(rows: Sequence[TableRow], others: Sequence[TableRow], replace_conf: bool) -> list[RowWrite]:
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


def _match(rows: Sequence[TableRow], others: Sequence[TableRow]) -> Iterator[RowWrite]:
    for row in rows:
        if same := next((one for one in others if _holds(one, row)), None):
            yield RowWrite("unchanged", same)
        elif len(rows) == len(others) == 1:
            yield _update(others[0], row)
        else:
            # Where several rows share a time and a conf, nothing says which of them this one would replace.
            yield RowWrite("add", row)


def _update(stored: TableRow, wanted: TableRow) -> RowWrite:
    old = stored.details
    new = {name: value for name, value in wanted.details.items() if not _same(name, value, old[name])}
    return RowWrite("update", stored._replace(details={**old, **new}), {name: old[name] for name in new})


def _holds(stored: TableRow, wanted: TableRow) -> bool:
    return all(_same(name, value, stored.details[name]) for name, value in wanted.details.items())


def _same(column: str, one: Value, other: Value) -> bool:
    return one == other or (column == "conf" and {one, other} == {None, "{}"})


def _by_conf(rows: Iterable[TableRow]) -> dict[str, list[TableRow]]:
    return grouped(rows, lambda row: conf_text(row.details))


def _by_time(table: EditableTable, rows: Iterable[TableRow]) -> dict[_Key, list[TableRow]]:
    identity = cache(table.identity)

    def key(row: TableRow) -> _Key:
        owner, when, details, _ = row
        if row.is_replacing:
            # It is known by what it names, which its conf narrows.
            return identity(owner), True, 0, details["replaces"], details["rule_id"], conf_text(details)
        return identity(owner), False, when

    return grouped(rows, key)
