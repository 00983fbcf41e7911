"""Holidays from a function of the DAG's author, such as a client of a company's calendar service."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from inspect import isfunction, signature
from itertools import islice

from ..core.calendars.days import DayFields, Days
from ..core.time.instants import to_date
from ..errors import InvalidValue, SourceError, SourceUnavailable
from ..sources.source import Fetched, Source, source_options
from ..sources.table import MAX_ROWS, RawRow, check_size
from .from_table import condense_days, days_of_row
from .holidays_objects import days_of_given, is_holidays_object
from .library import year_end


class HolidayCallable(Source, tag="callable"):
    rows_type = Days

    name: str
    origin: str
    years: tuple[int, int] | None
    shared: bool

    @property
    def function(self) -> Callable[..., object] | None:
        """None outside the DAG file: a serialized timetable holds no code."""
        return vars(self).get("function")

    def __deepcopy__(self, memo: object) -> HolidayCallable:
        # A copy would have the fields alone, and lose the function.
        return self

    @classmethod
    def define(
        cls,
        function: Callable[..., object],
        name: str | None,
        years: Iterable[int] | None,
        options: Mapping[str, object],
    ) -> HolidayCallable:
        if not callable(function):
            raise InvalidValue(
                f"fn is a {type(function).__name__}. Give the function itself, without calling it."
            )
        span = None if years is None else _span(years)
        _check_signature(function, by_year=span is not None)
        named = function.func if isinstance(function, partial) else function
        named = named if hasattr(named, "__qualname__") else type(named)
        origin = f"{named.__module__}.{named.__qualname__}"
        if isfunction(named) and named.__name__ == "<lambda>":
            origin += f":{named.__code__.co_firstlineno}"
        # Closures, partials and methods of one name can give different days, so they share no rows.
        shared = name is not None or (isfunction(function) and "<" not in origin and not function.__closure__)
        source = cls(
            name or named.__name__, origin, span, shared, **source_options({"watch": False, **options})
        )
        vars(source)["function"] = function
        return source

    @property
    def label(self) -> str:
        return f"the holidays from {self.name}"

    def fetch(self, dag_id: str | None, team: str | None) -> Fetched:
        if self.function is None:
            raise SourceUnavailable("only a parse of the DAG file can call that function.")
        years = self.years
        calls = [()] if years is None else [(year,) for year in range(years[0], years[1] + 1)]
        try:
            answers = [self.function(*arguments) for arguments in calls]
            records = [list(islice(_records(answer), MAX_ROWS + 1)) for answer in answers]
        except _NoDays:
            raise SourceError(
                "it did not return a collection. Return dates, or a dict of dates to names."
            ) from None
        except Exception as error:
            # The error's text is left out, because clients put URLs and tokens in it.
            raise SourceUnavailable(
                f"it raised {type(error).__name__}. Call it yourself to see why."
            ) from None
        check_size(sum(map(len, records)))
        fields = _condense(record for answer in records for record in answer)
        days = (
            Days(**fields, first=year_end(years[0] - 1) + 1, last=year_end(years[1]))
            if years
            else Days(**fields)
        )
        return Fetched(days) if self.shared else Fetched(Days(), {dag_id or "": days}, complete=False)

    def note(self, rows: Days) -> str | None:
        return None if rows.off else f"no holidays from {self.name}"


class _NoDays(Exception):
    pass


def _records(answer: object) -> Iterator[RawRow]:
    if is_holidays_object(answer) and not answer:
        # It has not been asked about any year yet.
        known = days_of_given(answer)
        answer = {to_date(day): name for day, name in known.holidays.items() if day <= known.last}
    if isinstance(answer, Mapping):
        return ({"day": day, "label": label} for day, label in answer.items())
    if isinstance(answer, str | bytes) or not isinstance(answer, Iterable):
        raise _NoDays
    return (
        {str(k).lower(): v for k, v in one.items()} if isinstance(one, Mapping) else {"day": one}
        for one in answer
    )


def _condense(records: Iterable[RawRow]) -> DayFields:
    days = []
    try:
        for record in records:
            if "day" not in record:
                raise InvalidValue(f"It has the keys {sorted(record)}. Give its date under 'day'.")
            days += days_of_row(record)
    except InvalidValue as error:
        raise SourceError(
            f"a holiday is unreadable, and going on without it could start a run on a day off. {error}"
        ) from None
    return condense_days(days)


def _span(years: Iterable[int]) -> tuple[int, int]:
    given = list(islice(years, 201)) if isinstance(years, Iterable) else [years]
    if given and all(type(year) is int and 1901 <= year <= 2200 for year in given):
        first, last = min(given), max(given)
        if len(set(given)) == last - first + 1:
            return first, last
    raise InvalidValue(f"years={years!r} is not valid. Give years in a row, as in range(2026, 2031).")


def _check_signature(function: Callable[..., object], by_year: bool) -> None:
    try:
        signature(function).bind(*[0] * by_year)
    except TypeError:
        remedy = (
            "take the year, or leave years= out"
            if by_year
            else "take none, or give years= to pass it each year"
        )
        raise InvalidValue(f"fn does not take the arguments that it would get. Let it {remedy}.") from None
    except ValueError:
        pass  # Some built-in callables have no signature.
