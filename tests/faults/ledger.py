"""What was really done, and what should have come of it. It shares no code with the provider.

An edit takes a moment to count, and longer during an outage. Where it may or may not have counted, a run is
neither owed nor forbidden. Nothing excuses a second run, an early one, or a conf that its row never had.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from tests.faults.script import DISPLACING, RECURRING, kind_of

IN_TIME = timedelta(seconds=5)
# A calm of this length leaves no edit unread and no due run undecided.
SETTLED = timedelta(seconds=15)
# A removed holiday or blackout holds for so long.
HELD = timedelta(seconds=15)
# A recurring time that is this far past when it is inserted must not run.
LONG_PAST = timedelta(minutes=5)
DAY = timedelta(days=1)
VERDICTS = ("lost", "doubled", "early", "forbidden", "wrong conf", "never asked for")


class Run(NamedTuple):
    dag_id: str
    date: datetime
    created: datetime
    conf: dict


@dataclass
class Edition:
    """What a row said from one edit to the next."""

    row: int
    dag_id: str
    moment: datetime
    conf: dict
    since: datetime
    until: datetime | None = None
    is_first: bool = True

    @property
    def occurrence(self):
        """A recurring row has one a day, whatever its time. Rows with no conf share that of their moment."""
        if kind_of(self.dag_id) in RECURRING:
            return self.dag_id, self.row, None
        return self.dag_id, self.conf.get("row"), self.moment


@dataclass
class Restriction:
    dag_id: str
    starts: datetime
    ends: datetime
    since: datetime
    until: datetime | None = None

    def covers(self, moment):
        return self.starts <= moment < self.ends


@dataclass
class Ledger:
    editions: list = field(default_factory=list)
    restrictions: list = field(default_factory=list)
    outages: list = field(default_factory=list)
    """From when to when the watcher or the schedule database was away, while runs could be created."""
    halts: list = field(default_factory=list)
    """From when to when Airflow was down or had an import error. Afterwards it must read before it runs."""

    def record(self, row, dag_id, moment, conf, committed_at):
        earlier = [one for one in self.editions if one.row == row]
        for one in earlier:
            one.until = one.until or committed_at
        if moment:
            self.editions.append(Edition(row, dag_id, moment, conf or {}, committed_at, is_first=not earlier))

    def _calm_between(self, first, last, length):
        for start, end in sorted([*self.outages, *self.halts]):
            if min(start, last) - first >= length:
                return True
            first = max(first, end)
        return last - first >= length

    def _seen(self, edited, by):
        """Whether Airflow has surely read an edit by then."""
        length = min(by - edited, SETTLED)
        return length >= IN_TIME and self._calm_between(edited, by, length)

    def _counts(self, edited, created):
        """Whether a run that is created then must respect an edit."""
        if edited is None or created - edited < IN_TIME:
            return False
        return self._seen(edited, created) or not any(a < created and edited < b for a, b in self.outages)

    def _around(self, dag_id, moment):
        return [one for one in self.restrictions if one.dag_id == dag_id and one.covers(moment)]

    def _may_exclude(self, restriction, edition):
        due = max(edition.moment, edition.since)
        if kind_of(edition.dag_id) == "blackouts":
            return not (restriction.until and self._seen(restriction.until, edition.moment))
        if restriction.until and self._seen(restriction.until, due):
            return False
        # A run that waits for an earlier holiday's removal to count can meet this one.
        return not self._calm_between(due + HELD, restriction.since, SETTLED)

    def _may_replace(self, edition):
        """A new rule is the same rule as one of equal conf that has just gone, whatever their ids."""
        last = {one.row: one for one in self.editions if one.dag_id == edition.dag_id}
        first = next(one.since for one in self.editions if one.row == edition.row)
        return [
            one
            for one in last.values()
            if one.until and one.row != edition.row and one.conf == edition.conf
            if not self._calm_between(one.until, first, HELD + IN_TIME)
            and not self._calm_between(first, one.until, IN_TIME)
        ]

    def _is_owed(self, edition):
        if edition.until:
            return False
        if kind_of(edition.dag_id) in RECURRING:
            # If the rule that it replaces has run, it has had the day's run.
            return self._seen(edition.since, edition.moment) and all(
                self._seen(old.until, old.moment) for old in self._may_replace(edition)
            )
        return kind_of(edition.dag_id) in DISPLACING or not any(
            self._may_exclude(one, edition) for one in self._around(edition.dag_id, edition.moment)
        )

    def _restricts(self, restriction, edition, run):
        if restriction.until is None or run.created <= restriction.until:
            return self._counts(restriction.since, run.created)
        if not self._seen(restriction.since, restriction.until):
            return False
        if run.created < restriction.until + HELD - IN_TIME:
            return True
        # What it excluded stays excluded.
        if kind_of(run.dag_id) in ("blackouts", "deferring"):
            return run.date < restriction.until
        due = max(edition.moment, edition.since, restriction.since + IN_TIME)
        return (
            kind_of(run.dag_id) == "holidays"
            and self._seen(restriction.since, due)
            and self._calm_between(due, restriction.until, SETTLED)
        )

    def _is_forbidden(self, edition, run):
        if (
            kind_of(run.dag_id) in RECURRING
            and edition.is_first
            and edition.moment < edition.since - LONG_PAST
            # If the rule that it replaces has not run, it owes the day's run.
            and all(self._calm_between(old.moment, old.until, SETTLED) for old in self._may_replace(edition))
        ):
            return True
        return self._counts(edition.until, run.created) or any(
            self._restricts(one, edition, run) for one in self._around(run.dag_id, run.date)
        )

    def _could_run_at(self, edition, run):
        kind, moment = kind_of(run.dag_id), edition.moment
        moved = any(one.since <= run.created for one in self._around(run.dag_id, moment))
        return run.date == moment or (
            moved and {"deferring": run.date > moment, "rolling": run.date == moment - DAY}.get(kind, False)
        )

    @property
    def owed(self):
        return {one.occurrence for one in self.editions if self._is_owed(one)}

    @property
    def ruled_out(self):
        """The occurrences that a run at their moment would be faulted for: what the play put to the test."""
        allowed = defaultdict(bool)
        for one in self.editions:
            run = Run(one.dag_id, one.moment, max(one.moment, one.since), one.conf)
            allowed[one.occurrence] |= not self._is_forbidden(one, run)
        return {occurrence for occurrence, may_run in allowed.items() if not may_run}

    def judge(self, runs):
        """Every list in the answer should be empty."""
        verdict, counts, by_dag = {name: [] for name in VERDICTS}, Counter(), defaultdict(list)
        for one in self.editions:
            by_dag[one.dag_id].append(one)
        for run in runs:
            # Runs that share a moment lie a microsecond apart. The script's moments are whole milliseconds.
            run = run._replace(date=run.date.replace(microsecond=run.date.microsecond // 1000 * 1000))
            timely = [one for one in by_dag[run.dag_id] if self._could_run_at(one, run)]
            own = [one for one in timely if one.conf.get("row") == run.conf.get("row")]
            matching = [one for one in own if one.conf == run.conf]
            counts.update(one.occurrence for one in own[:1])
            if run.created < run.date:
                verdict["early"].append(run)
            if not matching:
                verdict["wrong conf" if timely else "never asked for"].append(run)
            elif all(self._is_forbidden(one, run) for one in matching):
                outdated = not all(self._is_forbidden(one, run) for one in own)
                verdict["wrong conf" if outdated else "forbidden"].append(run)
        verdict["lost"] = sorted(self.owed - counts.keys(), key=str)
        verdict["doubled"] = [occurrence for occurrence, count in counts.items() if count > 1]
        return verdict
