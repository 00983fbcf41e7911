"""What a benchmark reports, and the table that shows it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import NamedTuple


class WrongAnswer(Exception):
    """A figure is worth nothing unless the work was done right."""


class Result(NamedTuple):
    work: str
    ours: str
    beside: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


def require_same(work: str, ours: Sequence[object], theirs: Sequence[object]) -> None:
    if not any(ours):
        raise WrongAnswer(f"{work}: there is no answer to compare.")
    for number, (our, their) in enumerate(zip_longest(ours, theirs), 1):
        if our != their:
            raise WrongAnswer(f"{work}: answer {number} is {our}, and on the other side {their}.")


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{figure(seconds * scale)} {unit}"


def megabytes(count: float) -> str:
    return f"{figure(round(count / 1e6, 1))} MB"


def gain(
    work: str,
    ours: float,
    peer: str,
    theirs: float,
    target: float | None = None,
    *,
    word: str = "faster",
    show: Callable[[float], str] = duration,
) -> Result:
    """Ours should take at most one `target`th of theirs."""
    ratio = theirs / ours
    result = Result(work, show(ours), f"{peer}: {show(theirs)}", f"{figure(ratio)}x {word}")
    return result._replace(target=f"{target:,}x", met=ratio >= target) if target else result


def cost(work: str, ours: float, peer: str, theirs: float, target: float | None = None) -> Result:
    """Ours should take at most `target` times as long as theirs."""
    ratio = ours / theirs
    result = Result(work, duration(ours), f"{peer}: {duration(theirs)}", f"{figure(ratio)}x the time")
    return result._replace(target=f"at most {target}x", met=ratio <= target) if target else result


def markdown(results: Sequence[Result]) -> str:
    verdicts = {True: "yes", False: "**no**", None: ""}
    rows = [
        ["Work", "Ours", "Beside", "Ratio", "Target", "Met"],
        ["---"] * len(Result._fields),
        *([*result[:-1], verdicts[result.met]] for result in results),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
