"""A time limit kept on the client, because a frozen server keeps none."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import TypeVar

from ..errors import SourceUnavailable

Result = TypeVar("Result")


class NoAnswer(SourceUnavailable):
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
