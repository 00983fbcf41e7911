"""Random edits, pauses, outages and slow runs against the pure decision, judged by a plain ledger."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from airflow_provider_timetables.compat.metadata import StoredDag
from airflow_provider_timetables.core.calendars.days import Days, pack_days
from airflow_provider_timetables.core.calendars.specs import AmendedSpec, BlackoutSpec, OwnDays, WeekSpec
from airflow_provider_timetables.core.calendars.windows import pack_windows
from airflow_provider_timetables.core.outcomes.decision import decide
from airflow_provider_timetables.core.outcomes.edits import LOOSEN_AFTER
from airflow_provider_timetables.core.outcomes.history import History
from airflow_provider_timetables.core.outcomes.keys import outcome_for
from airflow_provider_timetables.core.outcomes.record import PastRun, Progress, Status
from airflow_provider_timetables.core.planning.schedule import Bounds
from airflow_provider_timetables.core.planning.spec import PartSpec
from airflow_provider_timetables.core.rules.conf import RowDetail
from airflow_provider_timetables.core.rules.daily import DailyRule, DailyTimes, TimeRows
from airflow_provider_timetables.core.rules.listed import Event, EventRows, ListedRule, Stamps
from airflow_provider_timetables.core.time.instants import DAY, HOUR, LAST_DAY, MINUTE, SECOND, Span
from airflow_provider_timetables.core.time.stamps import Stamp
from airflow_provider_timetables.record.tracking import Tracking, follow
from airflow_provider_timetables.snapshots.snapshot import Snapshot
from tests.support.planning import instant

START, GRACE = instant("2027-03-01"), HOUR
CONFS = st.sampled_from(["", '{"plant":1}', '{"plant":2}'])
QUARTERS = st.integers(-8, 40).map(lambda count: count * 15 * MINUTE)


class RecordInMemory:
    def __init__(self):
        self.by_key = {}

    def _with_runs(self):
        found = (one for one in self.by_key.values() if one.span)
        return [PastRun(o.run_id, o.span.start, o.span, True, o.state, o.at, o.conf_key) for o in found]

    def outcomes(self, keys):
        return [one for one in self.by_key.values() if one.key in keys or one.alias in keys]

    def written_span(self):
        times = [one.written for one in self.by_key.values()]
        return Span(min(times), max(times)) if times else None

    def runs(self, dated, due):
        return [run for run in self._with_runs() if due.start <= run.due <= due.end]

    def run_beside(self, conf_key, due, direction):
        runs = (
            run for run in self._with_runs() if run.conf_key == conf_key and (run.due - due) * direction > 0
        )
        return min(runs, key=lambda run: run.due * direction, default=None)

    def logical_dates(self, first, last):
        return [run.logical_date for run in self._with_runs() if first <= run.logical_date <= last]


class EditedSchedule(RuleBasedStateMachine):
    @initialize(
        roll=st.sampled_from(["skip", "following", "preceding"]),
        defers=st.booleans(),
        interval=st.sampled_from([0, "since_previous"]),
        most=st.sampled_from([1, 16]),
        times=st.dictionaries(st.integers(1, 3), st.tuples(st.integers(0, 23), CONFS), min_size=1),
    )
    def deploy(self, roll, defers, interval, most, times):
        self.roll, self.defers, self.interval, self.most = roll, defers, interval, most
        self.times = {row: (hour * HOUR, conf) for row, (hour, conf) in times.items()}
        self.events, self.holidays, self.blackouts = {}, set(), set()
        self.now, self.active, self.edits = START, 0, 0
        self.record, self.tracking, self.progress = RecordInMemory(), Tracking(), Progress(START, START - 1)
        self.decided, self.dates, self.just_lifted = {}, [], []
        self.owed = set()
        """The occurrences that were free to run at a time when the scheduler looked."""
        self.seen_at, self.counts_from = dict.fromkeys(self.times, START), dict.fromkeys(self.times, START)
        self.ever, self.caught_up = set(self.times.values()), START
        self._edited()

    # What people do

    @rule(ahead=QUARTERS, conf=CONFS)
    def add_event(self, ahead, conf):
        self.events[100 + self.edits] = (self.now - self.now % (15 * MINUTE) + ahead, conf)
        self._edited()

    @precondition(lambda self: self.events)
    @rule(data=st.data(), conf=st.none() | CONFS)
    def delete_event_or_edit_its_conf(self, data, conf):
        row = data.draw(st.sampled_from(sorted(self.events)))
        at, _ = self.events.pop(row)
        self.events |= {} if conf is None else {row: (at, conf)}
        self.owed.discard((row, at))
        self._edited()

    @rule(row=st.integers(1, 3), hour=st.integers(0, 23), conf=CONFS)
    def set_time(self, row, hour, conf):
        # It takes over what a time that it replaces still owed, and a time that is there already is not new.
        is_new = (hour * HOUR, conf) not in self.ever
        self.counts_from[row] = self.caught_up if is_new else START
        self.ever.add((hour * HOUR, conf))
        self.times[row], self.seen_at[row] = (hour * HOUR, conf), self.now
        self.owed = {one for one in self.owed if one[0] != row}
        self._edited()

    @rule(ahead=st.integers(-2, 2))
    def toggle_holiday(self, ahead):
        day = self.now // DAY + ahead
        if day in self.holidays:
            self.just_lifted.append((day * DAY, (day + 1) * DAY, self.now))
        self.holidays ^= {day}
        self._restricted()

    @rule(ahead=QUARTERS, hours=st.integers(1, 6))
    def add_blackout(self, ahead, hours):
        start = self.now - self.now % MINUTE + ahead
        self.blackouts.add((start, start + hours * HOUR))
        self._restricted()

    @precondition(lambda self: self.blackouts)
    @rule(reloaded=st.booleans())
    def empty_the_blackouts(self, reloaded):
        kept, self.blackouts = self.blackouts, set()
        self.just_lifted += [(*span, self.now) for span in kept]
        self._restricted()
        if reloaded:
            self.scheduler_runs(10 * SECOND, slow=False)
            self.blackouts = kept
            self._restricted()

    # What Airflow does

    @rule(length=st.sampled_from([SECOND, 20 * SECOND, 20 * MINUTE, 3 * HOUR, 14 * HOUR]), slow=st.booleans())
    def scheduler_runs(self, length, slow):
        end = self.now + length
        while True:
            self.active = self.active if slow else 0
            decision = self._turn()
            again = self.now if decision.blocked and not slow else decision.wake_at
            if again > end:
                break
            self.now = max(again, self.now)
        self.now = end
        self._turn()
        if not slow:
            lost = {one for one in self.owed if self.decided.get(one) not in ("queued", "covered")}
            assert not lost

    @rule(length=st.sampled_from([10 * MINUTE, 2 * HOUR, 30 * HOUR]))
    def scheduler_is_down(self, length):
        self.now += length

    @invariant()
    def logical_dates_are_unique(self):
        assert max(Counter(self.dates).values(), default=1) == 1

    def _restricted(self):
        # What is still waiting may now be forbidden, or fall due at another time.
        self.owed &= self.decided.keys()
        self._edited()

    def _edited(self):
        self.edits += 1
        calendar = AmendedSpec(WeekSpec(0), (OwnDays("closures", source="holidays"),), LAST_DAY)
        options = (
            GRACE,
            "all",
            "UTC",
            calendar,
            self.roll,
            (BlackoutSpec("freeze", self.defers, source="blackouts"),),
        )
        events = [
            Event(Stamp("exact", at), RowDetail(row, None, conf)) for row, (at, conf) in self.events.items()
        ]
        stamps = (
            Stamps.of(one.stamp for one in events if bool(one.row.conf) is has) for has in (False, True)
        )
        times = (DailyTimes((at,), row=RowDetail(row, None, conf)) for row, (at, conf) in self.times.items())
        rows = {
            "events": EventRows.of(*stamps, events),
            "times": TimeRows(tuple(times)),
            "holidays": Days(**pack_days(dict.fromkeys(self.holidays, ""))),
            "blackouts": pack_windows([[Stamp("exact", at) for at in span] for span in self.blackouts]),
        }
        parts = PartSpec(DailyRule(source="times"), *options), PartSpec(ListedRule(source="events"), *options)
        self.snapshot = Snapshot(parts, self.interval, {}, rows, "", "")
        stored = StoredDag("demo", str(self.edits), None, self, Bounds(catchup=False), None)
        self.tracking, self.progress = follow(self.tracking, self.progress, stored, {}, self.now)
        self._turn()

    def _turn(self):
        schedule = self.tracking.in_force(self.snapshot, self.now).schedule
        history = History(
            schedule, Bounds(catchup=False), self.record, self.progress, self.tracking.edits, self.now
        )
        decision = decide(history, self.most - self.active)
        self.progress, self.active = decision.progress, self.active + len(decision.runs)
        assert self.active <= self.most
        self.caught_up = self.caught_up if decision.blocked or decision.wake_at <= self.now else self.now
        outcomes = list(decision.outcomes)
        for run in decision.runs:
            self._judge(run)
            self.dates.append(run.logical_date)
            outcomes += [
                outcome_for(one, Status("queued", "", run.due, "run"), run.span) for one in run.occurrences
            ]
        for outcome in outcomes:
            name = self._name(outcome.row_id, outcome.written)
            assert name not in self.decided, "a second outcome"
            self.decided[name], self.record.by_key[outcome.key] = outcome.state, outcome
        self._note_what_is_owed()
        return decision

    def _judge(self, run):
        assert run.due <= self.now, "early"
        assert not self._is_forbidden(run.due), "forbidden"
        for one in run.occurrences:
            at, conf = {**self.times, **self.events}[one.row.id]
            assert run.conf == conf, "another row's conf"
            assert at in (one.written, one.written % DAY), "nobody asked for it"
            assert run.due >= self.counts_from.get(one.row.id, run.due), "an edit acted on the past"

    def _note_what_is_owed(self):
        today = self.now // DAY * DAY
        rows = [(row, at, conf) for row, (at, conf) in self.events.items()]
        rows += [
            (row, today + at, conf)
            for row, (at, conf) in self.times.items()
            if today + at >= self.seen_at[row]
        ]
        for row, at, conf in rows:
            name = self._name(row, at)
            # Rows of equal conf share a run, and an interval can hold an earlier moment.
            shared = self.interval or sum(other[1:] == (at, conf) for other in rows) > 1
            untouched = not any(start <= at < end for start, end, _ in self.just_lifted)
            is_free = self.now - GRACE <= at <= self.now and not self._is_forbidden(at) and untouched
            if is_free and not shared and name not in self.decided:
                self.owed.add(name)

    def _is_forbidden(self, at):
        held = [(start, end) for start, end, lifted in self.just_lifted if self.now < lifted + LOOSEN_AFTER]
        held = [span for span in held if at >= self.now - GRACE]
        return at // DAY in self.holidays or any(start <= at < end for start, end in (*self.blackouts, *held))

    def _name(self, row, written):
        return row, written // DAY if row < 100 else written


TestEditedSchedule = EditedSchedule.TestCase
TestEditedSchedule.settings = settings(max_examples=120, stateful_step_count=25)
