"""A time limit kept on the client, because a frozen server keeps none."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

from ..errors import SourceUnavailable, SourceUnreachable

Result = TypeVar("Result")

# Finding a Connection and importing its driver is Airflow's work, not the database's, and the first time in
# a busy DAG processor it can take many seconds. This still leaves a parse, which gets 50 s, time to go on.
LOOK_UP_SECONDS = 30


class NoAnswer(SourceUnavailable):
    pass


class NoConnection(NoAnswer, SourceUnreachable):
    pass


def within(seconds: float, work: Callable[[], Result]) -> Result:
    """Runs `work` on a thread of its own, which also keeps it out of the caller's Airflow session."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    # A daemon, unlike an executor's thread, lets the process exit while the work still hangs.
    Thread(target=run, name="timetables-read", daemon=True).start()
    if not wait([future], seconds).done:
        raise NoAnswer(f"no answer within {seconds:g} s. Check that it is up, or raise timeout=.")
    return future.result()


def look_up(open_source: Callable[[], Result]) -> Result:
    try:
        return within(LOOK_UP_SECONDS, open_source)
    except NoAnswer:
        raise NoConnection(
            f"Airflow did not find the Connection within {LOOK_UP_SECONDS} s. Check its secrets backend."
        ) from None
