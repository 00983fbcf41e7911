"""What happens when, in seconds from the start. The same seed gives the same script."""

import random
from typing import NamedTuple

DAG_IDS = [f"faults_{number:02}" for number in range(20)]
FAULTS = (
    "kill scheduler",
    "kill second-scheduler",
    "kill dag-processor",
    "kill watcher",
    "restart database",
    "freeze database",
    "wipe cache",
    "corrupt cache",
)


class Edit(NamedTuple):
    at: float
    kind: str
    row: int
    dag_id: str
    moment: float | None
    """The row's run time after the edit. None for a delete or a disable."""


class Fault(NamedTuple):
    at: float
    kind: str
    seconds: float


def edits(seed, rows, seconds):
    rng = random.Random(seed)
    script = []
    for row in range(rows):
        dag_id, at = rng.choice(DAG_IDS), rng.uniform(0, seconds)
        earlier = [edit for edit in script[-40:] if edit.kind == "insert" and edit.moment > edit.at + 8]
        style = rng.choices(["ahead", "neighbour", "twin", "now", "behind"], [55, 15, 3, 15, 12])[0]
        if style in ("neighbour", "twin") and earlier:
            other = rng.choice(earlier)
            dag_id, at = other.dag_id, other.at
            moment = other.moment + (0 if style == "twin" else rng.uniform(0.2, 3))
        else:
            moment = at + {"now": 0, "behind": -rng.uniform(1, 900)}.get(style, rng.uniform(2, 25))
        script.append(Edit(at, "insert", row, dag_id, moment))

        if moment - at > 7 and rng.random() < 0.45:
            # Many of them just in time, and some too late.
            lead = rng.choice([5.5, 5.5, rng.uniform(5.5, moment - at - 0.5), rng.uniform(0, 5)])
            kind = rng.choice(["delete", "disable", "move"])
            moved_to = moment + rng.uniform(-4, 10) if kind == "move" else None
            script.append(Edit(moment - lead, kind, row, dag_id, moved_to))
    return sorted(script)


def faults(seed, rounds, seconds):
    """Each round has every fault once, some overlapping, and then a calm in which withdrawals must hold."""
    rng = random.Random(f"faults {seed}")
    length = seconds / rounds
    return sorted(
        Fault(
            rng.uniform(number * length, (number + 0.45) * length),
            kind,
            rng.uniform(1, 12 if "freeze" in kind else 4),
        )
        for number in range(rounds)
        for kind in FAULTS
    )
