"""Sources that are installed libraries. Their output travels as rows, so no scheduler imports them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date
from difflib import get_close_matches
from importlib import metadata
from typing import Any, ClassVar, TypeVar

from msgspec import convert

from .. import __version__, settings
from ..core.calendars.days import LibraryDays, pack_days
from ..core.time.instants import Day, from_date, weekday
from ..core.time.packed import pack
from ..errors import InvalidValue
from ..sources.cache import Cache
from ..sources.source import Fetched, Source, digest, source_options

Self = TypeVar("Self", bound="LibrarySource")

# Importing pandas on a busy machine can take far longer than a query.
_TIMEOUT_SECONDS = 120


class LibrarySource(Source):
    rows_type: ClassVar[type[LibraryDays]] = LibraryDays
    distribution: ClassVar[str]
    requirement: ClassVar[str]
    """What to install to get it."""

    @classmethod
    def define(cls: type[Self], **what: Any) -> Self:
        return cls(**what, **source_options({"timeout": _TIMEOUT_SECONDS, "watch": False}))

    def compute(self) -> LibraryDays:
        """Asks the library. Raises `InvalidValue` for a name that it does not know."""
        raise NotImplementedError

    def rows(self) -> LibraryDays:
        """Kept on disk for as long as the same release is installed, so most parses import nothing."""
        try:
            release = metadata.version(self.distribution)
        except metadata.PackageNotFoundError:
            raise InvalidValue(
                f"{self.distribution} is not installed, and {self.label} needs it. "
                f"Run `pip install '{self.requirement}'`."
            ) from None
        cache, name = Cache(settings.cache_dir()), f"{digest([self.identity, release, __version__])}.library"
        if (found := cache.load(name)) is not None:
            return convert(found, self.rows_type)
        cache.store(name, rows := self.compute())
        return rows

    def fetch(self, dag_id: str | None, team: str | None) -> Fetched:
        return Fetched(self.rows())


def year_end(year: int) -> Day:
    return from_date(date(year, 12, 31))


def published_rows(
    days: Sequence[Day], last: Day, holidays: Mapping[Day, str], works: Callable[[Day], bool]
) -> dict[str, Any]:
    """The fields of `LibraryDays`, as the latest weekend and the exceptions to it."""
    working = {day for day in days if works(day)}
    worked = Counter(weekday(day) for day in days[-364:] if day in working)
    weekend = {number for number in range(7) if worked[number] < 26}
    off = {day: name for day, name in holidays.items() if day in days and day not in working}
    rest = (day for day in days if weekday(day) not in weekend and day not in working and day not in off)
    return pack_days(off, (day for day in working if weekday(day) in weekend)) | {
        "first": days[0],
        "last": last,
        "limit": days[-1],
        "weekend": sum(1 << number for number in weekend),
        "rest": pack(rest),
    }


def not_known(
    name: str, value: str, choices: Collection[str], hints: Mapping[str, str] | None = None
) -> InvalidValue:
    """`hints` maps other spellings, in upper case, to the choice that they stand for."""
    spellings = {**(hints or {}), **{choice.upper(): choice for choice in choices}}
    close = dict.fromkeys(spellings[match] for match in get_close_matches(value.upper(), spellings))
    guess = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
    return InvalidValue(f"{name}={value!r} is not known.{guess} Choose from {', '.join(sorted(choices))}.")
