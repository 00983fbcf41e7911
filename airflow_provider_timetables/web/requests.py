"""What the page sends to make an edit, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from ..core.time.instants import EARLIEST, LATEST, Instant

RowId = Annotated[int, Meta(gt=-(2**63), le=2**63 - 1)]
RunAction = Literal["add", "remove", "skip", "move", "restore", "block", "unblock", "start_missed"]
RuleAction = Literal["rule_add", "rule_change", "rule_remove", "rule_off", "rule_on"]
HolidayAction = Literal["holiday_add", "holiday_remove"]
_MOST_ROWS = 500


class EditRequest(Struct, forbid_unknown_fields=True):
    action: Literal[RunAction, RuleAction, HolidayAction]
    zone: str
    """That of `time` and `until`, and of the answer."""
    at: Annotated[Instant, Meta(ge=EARLIEST, le=LATEST)] = Instant(0)
    """With `conf_key` it names a run, by the time that it was written for, or for a miss, that it was due."""
    conf_key: str = ""
    rule: RowId | None = None
    rows: Annotated[list[RowId], Meta(max_length=_MOST_ROWS)] = []
    """The run's own event rows, the blackout or the holiday."""
    time: str = ""
    until: str = ""
    label: str = ""
    conf: str = ""
    params: dict[str, str] = {}
    form: dict[str, str] = {}
    """The fields of a rule."""
    opened_as: str | None = None
    """The digest of the rule from which they were filled in."""
    source: str = ""
    """The key of a holiday's calendar."""
    day: str = ""
    working: bool = False
    restored: dict[Literal["name", "enabled", "calendar"], str] = {}
    """The columns of a deleted row that no field has."""
    undoes: Annotated[dict[RowId, str], Meta(max_length=_MOST_ROWS)] | None = None
    """The rows that the edit which this takes back has left."""
    confirms: str | None = None
    """The fingerprint of the effect that was shown. Without it nothing is written."""


JsonRequest = dict[str, str | list[str] | dict[str, str]]


class Answer(NamedTuple):
    summary: str
    effects: list[str]
    fingerprint: str | None
    undo: JsonRequest | None = None
    """The request that takes it back."""
    run_id: str | None = None
    warning: str | None = None
    error: str | None = None
    """Why it cannot be confirmed yet."""


class Person(NamedTuple):
    name: str
    may_read: Callable[[str], bool]
    may_edit: Callable[[str], bool]
    """Each takes a DAG's id."""


def json_request(request: Mapping[str, object]) -> JsonRequest:
    """With numbers as text, since JavaScript would round a large one."""

    def text(value: object) -> str | list[str] | dict[str, str]:
        if isinstance(value, Mapping):
            return {str(name): str(one) for name, one in value.items()}
        return [*map(str, value)] if isinstance(value, list | tuple) else str(value)

    return {name: text(value) for name, value in request.items() if value is not None}
