"""Shows what an edit did, or would do."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from datetime import timezone
from typing import Any

from ..core.time.english import counted
from ..core.time.instants import MINUTE, SECOND, to_date
from ..editing.changes import Change
from ..editing.kinds import Events, Kind
from .terminal import Terminal, local_and_utc

_ROWS_SHOWN = 100
_DONE = {"add": "added", "update": "updated", "remove": "removed"}


def show_changes(changes: Sequence[Change], kind: Kind, terminal: Terminal) -> None:
    cut = terminal.for_people and len(changes) > _ROWS_SHOWN
    shown = [change for change in changes if change.action in _DONE][:_ROWS_SHOWN] if cut else changes
    terminal.rows([_columns(change, kind) for change in shown])
    if cut and shown:
        terminal.say(f"{len(shown)} of {len(changes):,} rows are shown. -o plain lists them all.")


def show_summary(changes: Sequence[Change], kind: Kind, terminal: Terminal, *, dry_run: bool) -> None:
    counts = Counter(change.action for change in changes)
    phrases = [
        f"{counted(count, kind.noun)} {'would be ' if dry_run and action in _DONE else ''}"
        + _DONE.get(action, action)
        for action, count in sorted(counts.items())
    ]
    terminal.say(f"{', '.join(phrases) or f'No {kind.noun}s were found'}.{' Nothing was changed.' * dry_run}")
    recently = time.time() * SECOND - MINUTE
    past = sum(action == "add" and row.when < recently for action, row, _ in changes)
    if past and isinstance(kind, Events):
        terminal.note(f"In the past: {counted(past, 'new event')}. `status` shows which of them still run.")


def _columns(change: Change, kind: Kind) -> dict[str, Any]:
    action, row, _ = change
    when: dict[str, Any]
    if isinstance(kind, Events):
        when = local_and_utc(row.when, kind.clocks.zone_to_show(row.owner or "") or timezone.utc)
    else:
        when = {"day": to_date(row.when)}
    # A conf may hold a secret, and this output often ends up in a log.
    details = {name: row.details.get(name, kind.defaults[name]) for name in kind.defaults if name != "conf"}
    return {"action": action, kind.owner_column: row.owner, **when, **details}
