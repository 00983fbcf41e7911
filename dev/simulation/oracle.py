"""Holds a scenario's log against the guarantees. It is naive, and imports nothing of the package.

Where an edit came too late or could be read in two ways, each reading is allowed. Nothing excuses a second
run of the same time and conf.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from itertools import chain, combinations, pairwise, zip_longest
from math import inf

from .asked import Calendar, Occurrence
from .conditions import Conditions
from .log import Failure, Log
from .rows import DAY, MINUTE, Event, Member, Rows

REACTION = 5
HOLD = 15
"""For so long a removal does not count, and a reload may take."""
START = 75
"""After a fault, a scheduler may wait a minute for the watcher and then try again."""
CONFS_OF = {"a": ("a", "a2")}
TROUBLE = "down", "paused", "hindered", "unread", "starting"


def judge(calendar: Calendar, log: Log) -> None:
    oracle = _Oracle(calendar, log)
    for name, check in vars(_Oracle).items():
        if name.startswith("check_") and (details := next(check(oracle), None)):
            raise Failure(check.__doc__.rstrip("."), details)


class _Oracle:
    def __init__(self, calendar: Calendar, log: Log) -> None:
        self.dag, self.log, self.calendar, self.versions = calendar.dag, log, calendar, log.versions
        self.numbers = range(len(log.versions))
        self.seen = [self._seen(version.at) if n else version.at for n, version in enumerate(log.versions)]
        self.runs = {run.run_id: run for run in log.runs}
        self.ran = [one for one in log.outcomes if one.state == "run"]
        self.readings, self.by_time = cache(self._readings), cache(self._by_time)
        self.keys, self.first_due = cache(self._keys), cache(self._first_due)
        self.unclear, self.conditions = self._unclear(), Conditions(self.dag, log)
        self.decided: dict[tuple, list[Member]] = defaultdict(list)
        for one in log.outcomes:
            for key in self.keys(one):
                self.decided[key].append(one)
        self._waits_ahead = self.dag.upstream and any(
            one.due and one.due < log.end < one.written + 5 * MINUTE
            for n in self.numbers
            for one in self.readings(n)[0].values()
            if one.due != one.written
        )
        self.last_written: dict[tuple, int] = defaultdict(int)
        for n in self.numbers if self.dag.upstream else ():
            for found in chain.from_iterable(reading.values() for reading in self.readings(n)):
                place = found.conf, found.due
                self.last_written[place] = max(found.written, self.last_written[place])
        self.steady = [found for found in self._steady() if not found[2].is_backfill]

    # The promises

    def check_early(self) -> Iterator:
        """No run starts early, and none that no row asks for."""
        for one in self.ran:
            run = self.runs[one.run_id]
            asked = [found for n in self._in_force(run.created_at) for found in self._named(n, one)]
            is_due = any(found.due and found.due <= run.created_at for found in asked)
            # What was deferred is due once its blackout has gone.
            if run.due > run.created_at or run.conf != one.conf or not (is_due or self._is_unclear(asked)):
                yield one, run, asked

    def check_once(self) -> Iterator:
        """No occurrence runs twice."""
        runs = defaultdict(set)
        for one in self.ran:
            # Two rules of one time and conf may be shifted or moved apart.
            rules = {found.uid for n in self.numbers for found in self.by_time(n).get(one[1:4], ())}
            is_moved = any(found.is_replaced for n in self.numbers for found in self._named(n, one))
            runs[one[1:4], len(rules) > 1 and not one.is_event and (one.at, is_moved)].add(one.run_id)
            is_known = len({key[0] for key in self.keys(one)}) == 1 and not self._is_new_to_all(one)
            for key in self.keys(one) if is_known else ():
                runs[key] |= set() if key[0] in self.unclear else {one.run_id}
        yield from ((key, ids) for key, ids in runs.items() if len(ids) > 1)

    def check_lost(self) -> Iterator:
        """No run is lost silently."""
        for key, since in self._owed().items():
            skips = self.dag.overlap == "skip"
            if not any(
                one.state != "excluded" or skips for one in self.decided[key]
            ) and not self._shares_an_outcome(key):
                yield key, f"asked for since version {since}", self.decided[key]

    def check_excluded(self) -> Iterator:
        """An excluded occurrence stays excluded."""
        for one in self.ran:
            for key in self.keys(one):
                later = [found.get(key) for n in self.numbers for found in self.readings(n)[:1]]
                if any(found and (found.is_replaced or found.written != one.written) for found in later):
                    continue
                # A counted day may exist only while a removed holiday still counts.
                if not any(later) or self._is_unclear([found for found in later if found]):
                    continue
                at = next(found.usual for found in later if found)
                then = [self.readings(n)[0].get(key) for n in self._in_force(at, HOLD + REACTION)]
                was_excluded = then and all(
                    found and found.due is None and found.usual == at for found in then
                )
                if was_excluded and len(self.keys(one)) == 1 and at < self.runs[one.run_id].created_at:
                    yield one, then

    def check_hold(self) -> Iterator:
        """A removed blackout applies for 15 s more."""
        for before, after in pairwise(self.versions):
            for start, end in before.rows.blackouts - after.rows.blackouts:
                added = min(n for n in self.numbers if (start, end) in self.versions[n].rows.blackouts)
                known = self.seen[added] < after.at and all(
                    v.at <= before.at or v.at >= after.at for v in self.versions
                )
                for run in (
                    self.log.runs if known and not self._was_removed_before(start, end, after.at) else ()
                ):
                    if start <= run.due < end and after.at <= run.due <= run.created_at < after.at + HOLD - 1:
                        yield run, (start, end)

    def check_freezes(self) -> Iterator:
        """An asset's run waits for the end of a blackout, and for nothing else."""
        log, frozen = self.log, self.calendar.frozen
        for at in log.released_at:
            known = frozenset.intersection(*(self.versions[n].rows.blackouts for n in self._in_force(at)))
            yield from ((at, span) for span in known | frozen if span[0] <= at < span[1] - 1)
        spans = frozen.union(*(version.rows.blackouts for version in self.versions))
        for event, run in zip_longest(log.asset_events, log.released_at, fillvalue=log.end):
            for at in (event, *(end for _, end in spans if event < end)):
                until = at + START + HOLD
                is_held = any(start < until and end > at for start, end in spans)
                if until < run and not is_held and not self._overlap(at, until, TROUBLE, START):
                    yield event, f"was free at {at}", run

    def check_past(self) -> Iterator:
        """A new rule affects only the future."""
        for one in self.log.outcomes if not self.dag.catchup else ():
            keys = self.keys(one)
            if (
                one.state in ("run", "missed")
                and not (one.is_event or one.is_backfill)
                and self.unclear.isdisjoint(k[0] for k in keys)
            ):
                asked = [(n, found) for n in self.numbers for found in self._named(n, one)]
                added = {uid: self._added(uid) for uid in {found.uid for _, found in asked}}
                latest = [found.usual >= added[found.uid] or found.is_replaced for found in self._all(keys)]
                # An edit carries over what its rule still owed, even if a holiday has moved that.
                latest += [
                    found.usual >= added[found.uid] and found.written <= one.written
                    for version in self.versions[:-1]
                    for found in self.calendar.occurrences(version.rows).values()
                    if not any(latest)
                    and found.uid in added
                    and found.key not in keys
                    and found.key not in self.decided
                ]
                shares = one.run_id and any(
                    o.run_id == one.run_id and o.row_id != one.row_id for o in self.ran
                )
                # A run that waits goes to the rule that has taken its own rule's place in the series.
                rules = {found.uid for n in self.numbers for found in self.by_time(n).get(one[1:4], ())}
                if (
                    asked
                    and not any(latest)
                    and not ((shares or rules - {*added}) and self.dag.has_conditions)
                ):
                    yield one, added

    def check_missed(self) -> Iterator:
        """Only time spent down or paused makes a run missed."""
        for found, known, one in self.steady:
            trouble = self._overlap(found.due, one.decided_at, TROUBLE, START)
            latest = self.dag.missed == "latest" and not found.is_event
            edited = self._is_edited(found.due, one.decided_at)
            allowed = 0 if latest or edited else self.dag.grace - REACTION
            excused = trouble > allowed or known > found.due or (latest and edited) or self._is_behind()
            if one.state == "missed" and not excused:
                yield one, f"after {trouble:.0f} s of trouble"

    def check_late(self) -> Iterator:
        """Time spent down or paused is lateness."""
        for found, _, one in self.steady if not self.dag.catchup else ():
            stopped = self._overlap(
                found.due, one.decided_at, ("down", "paused"), -MINUTE - START, alone=True
            )
            if self.dag.has_conditions:
                # One that has begun to wait is late only for what it fell due in.
                due = found.due + self.log.delays[one.conf]
                stops = (
                    end for start, end in self.log.spans("down", "paused") if start < due - START < due < end
                )
                ends = [min(end, one.decided_at) for end in stops if self.dag.key != "later"]
                stopped = self._overlap(
                    due, max(ends, default=due), ("down", "paused"), -MINUTE - START, alone=True
                )
                stopped *= not self.dag.spread
            if one.state == "run" and stopped > self.dag.grace + HOLD and not self._has_removals():
                yield one, f"after {stopped:.0f} s of {self.dag.grace}"

    def check_prompt(self) -> Iterator:
        """A due run starts within seconds of a free slot."""
        for found, known, one in self.steady:
            # An event that is back-dated by over a day comes with a parse.
            first = max(found.due, known + 2 * MINUTE * (found.due < known - DAY))
            ends = [*(run.ends_at for run in self.log.runs), *self.conditions.changes(one)]
            ends = [at for at in ends if first < at < one.decided_at]
            for at in (first, *ends) if one.state == "run" and not self.dag.catchup else ():
                if any(version.is_reload and abs(version.at - at) < HOLD for version in self.versions):
                    continue
                until = at + REACTION + (HOLD + REACTION) * self._has_removals()
                busy = sum(run.created_at <= until and run.ends_at > at for run in self.log.runs)
                if (
                    until < one.decided_at
                    and busy < self.dag.slots
                    and not self._overlap(at, until, TROUBLE, START)
                    and not self.conditions.may_be_held(one, at, until, self._shared_with(one, at))
                ):
                    yield one, f"a slot was free at {at}"

    def check_fair(self) -> Iterator:
        """A free slot goes to the series that has waited longest."""
        served = [
            (found, known, one)
            for found, known, one in self.steady
            if one.run_id and self.runs[one.run_id].created_at > one.decided_at - 1
        ]
        waited_since: dict[str, float] = {}
        for one in self.log.outcomes:
            if one.run_id:
                waited_since[one.run_id] = min(one.at, waited_since.get(one.run_id, inf))
        for found, known, one in served if not self._has_removals() else ():
            for run in self.log.runs:
                passed = max(found.due, known) + REACTION < run.created_at < one.decided_at - REACTION
                passed = passed and not self.conditions.may_be_held(
                    one, run.created_at - REACTION, run.created_at
                )
                if passed and run.conf != found.conf and waited_since[run.run_id] > found.due:
                    # An event takes the slot that its series has waited for.
                    own = (
                        o
                        for o in self.log.outcomes
                        if o.conf == run.conf and o.decided_at > run.created_at - 1
                    )
                    is_full = sum(r.created_at <= run.created_at + 1 < r.ends_at for r in self.log.runs)
                    excused = any(o.at <= found.due for o in own) or self._is_edited(found.due, inf, run.conf)
                    if is_full >= self.dag.slots and not excused:
                        yield one, "was passed by", run

    def check_covered(self) -> Iterator:
        """What is covered is covered by a run of its series."""
        for one in self.log.outcomes:
            run = self.runs.get(one.run_id)
            if one.state == "covered" and not (
                run and run.conf == one.conf and max(run.due, run.end) >= one.at
            ):
                yield one, run

    def check_dates(self) -> Iterator:
        """Only the logical date is nudged."""
        length = {"exact": 0, "since_previous": None}.get(self.dag.interval, self.dag.interval)
        moved = {row.to for version in self.versions for row in version.rows.replacements}
        for run in self.log.runs:
            nudge = run.logical_date - round(min(run.start, run.due) * 1e6)
            is_true = (moved or run.end == run.due) and (
                length is None or abs(run.end - run.start - length) < 1e-7
            )
            if not (0 <= nudge < 1000 and is_true and run.start >= self.dag.start_date):
                yield (run,)

    def check_tiling(self) -> Iterator:
        """Intervals tile."""
        moved = {
            one.conf
            for n in self.numbers
            for one in self.readings(n)[0].values()
            if one.is_replaced and one.due
        }
        series = self.conditions.series
        moved = (
            {one for conf in moved for one in (*CONFS_OF.get(conf[:1], ()), conf)} if self.dag.key else moved
        )
        # A run that waits keeps its interval, and one that is made up for later takes what is left.
        is_plain = self.dag.key != "later" and not any(one.is_backfill for one in self.ran)
        is_plain &= len(self.versions) == 1 or not (self.dag.upstream or self.dag.spread or self.dag.key)
        for run in self.log.runs if self.dag.interval == "since_previous" and is_plain else ():
            own = [
                one for one in self.log.runs if series(one.conf) == series(run.conf) and one.end != run.end
            ]
            own = (
                own
                if self.dag.key
                else [one for one in self.log.runs if one.conf == run.conf and one is not run]
            )
            overlaps = [one for one in own if one.start < run.end and run.start < one.end]
            if overlaps and run.conf not in moved:
                yield run, "overlaps", overlaps
            known = inf if self.dag.upstream or self.dag.spread else run.created_at
            ends = [one.end for one in own if one.created_at <= known] + [
                one.at
                for one in self.log.outcomes
                if one.state == "missed" and series(one.conf) == series(run.conf) and one.decided_at <= known
            ]
            last = max((end for end in ends if end < run.end), default=None)
            if last and last >= self.dag.start and last != run.start and run.conf not in moved:
                yield run, f"does not start at {last}"

    def check_alerts(self) -> Iterator:
        """Each miss is reported once."""
        missed = {
            (one.at, one.conf)
            for one in self.log.outcomes
            if one.state == "missed" and one.at >= self.dag.start
        }
        told = Counter(kind for kind, *_ in self.log.alerted)
        # A backfill takes a miss off the record.
        told["missed"] = min(told["missed"], len(missed)) if self.log.has_backfill else told["missed"]
        moves = sum(len(version.rows.replacements) for version in self.versions)
        if self.dag.alerts and not told["missed"] - moves <= len(missed) <= told["missed"] + told["more"]:
            yield len(missed), told

    def check_upstream(self) -> Iterator:
        """No run starts before its upstream's has succeeded."""
        for one in self.ran if self.dag.upstream else ():
            own = (o.written for o in self.ran if o.conf == one.conf and o.written < one.written)
            is_known = self.dag.needs_all and len(self.versions) == 1 and self.dag.key != "later"
            since = max(own, default=None) if is_known else None
            asked = [
                o.written
                for o in self.readings(0)[0].values()
                if since and o.due and since < o.written < one.written
            ]
            since = since and max(since, self.dag.start, *asked)
            ready = (
                self.conditions.upstream_ready_at(one, since, has_key=has)
                for has in {True, self.dag.key != "later"}
            )
            if min(ready) > self.runs[one.run_id].created_at:
                yield (one,)

    def check_series(self) -> Iterator:
        """A run waits for its series' active run, and for the success of its previous one."""
        for one in self.ran:
            at = self.runs[one.run_id].created_at
            others = self.conditions.others(one, at - 2 * self.dag.pace - 200)
            active = [
                run for run in others if run.created_at <= at and one.decided_at - 1 < run.ends_at - 1 > at
            ]
            if active and self.dag.overlap != "allow" and self.dag.key != "later":
                yield one, "overlaps", active
            previous = self.conditions.previous_run(one, at) if self.dag.depends_on_past else ()
            is_first = all(o.written >= one.written for o in self.ran if o.run_id == one.run_id)
            if (
                previous
                and is_first
                and any(run.succeeds_at > at for run in previous)
                and self.dag.key != "later"
            ):
                yield one, "follows", previous

    def check_spread(self) -> Iterator:
        """A run starts no sooner than its series' spread."""
        for one in self.ran if self.dag.key != "later" else ():
            delay = self.log.delays[one.conf]
            if delay > self.dag.spread or (one.decided_at < one.at + delay and not one.is_backfill):
                yield one, delay

    def check_backfill(self) -> Iterator:
        """A backfill leaves slots free."""
        for run in (self.runs[one.run_id] for one in self.ran if one.is_backfill and self.dag.slots > 1):
            if sum(one.created_at <= run.created_at < one.ends_at for one in self.log.runs) >= self.dag.slots:
                yield (run,)

    def check_deadlines(self) -> Iterator:
        """Each run that has not succeeded by its deadline is reported, once."""
        told = Counter((at, row) for kind, at, row in self.log.alerted if kind == "unfinished")
        times = {datetime.fromisoformat(at).timestamp() for at, _ in told}
        if len(self.versions) == 1:
            yield from (pair for pair, count in told.items() if count > 1)
        is_whole = (
            self.dag.alerts and self.dag.finish_by and all(kind != "more" for kind, *_ in self.log.alerted)
        )
        for one in self.ran if is_whole else ():
            is_recent = max(self.dag.start, self.log.end - 6 * DAY) < one.at and not one.is_backfill
            if (
                is_recent
                and self.runs[one.run_id].succeeds_at > one.at + self.dag.finish_by + 1
                and one.at not in times
            ):
                yield one, "was not reported"

    # What the rows asked for

    def _readings(self, number: int) -> list[dict[tuple, Occurrence]]:
        """As the rows are, and with each choice of the holidays and blackouts that have been removed."""
        rows, earlier = self.versions[number].rows, [version.rows for version in self.versions[:number]]
        holidays = frozenset().union(*(one.holidays for one in earlier)) - rows.holidays
        blackouts = frozenset().union(*(one.blackouts for one in earlier)) - rows.blackouts
        return [
            self.calendar.occurrences(
                rows._replace(holidays=rows.holidays | days, blackouts=rows.blackouts | spans)
            )
            for days in _subsets(holidays)
            for spans in {frozenset(): None, blackouts: None}
        ]

    def _by_time(self, number: int) -> dict[tuple, list[Occurrence]]:
        found = defaultdict(list)
        for one in chain.from_iterable(reading.values() for reading in self.readings(number)):
            if one.written > self.dag.start - 3 * self.dag.pace - 3 * DAY * (self.dag.pace >= DAY) - 9 * DAY:
                found[one.is_event, one.conf, one.written].append(one)
        return found

    def _named(self, number: int, outcome: Member) -> list[Occurrence]:
        found = self.by_time(number).get((outcome.is_event, outcome.conf, outcome.written), ())
        return [one for one in found if one.id == outcome.row_id]

    def _keys(self, outcome: Member) -> set[tuple]:
        numbers = [n for n in self.numbers if self.versions[n].at <= outcome.decided_at]
        recent = {one.key for n in self._in_force(outcome.decided_at) for one in self._named(n, outcome)}
        return recent or {one.key for n in numbers for one in self._named(n, outcome)}

    def _all(self, keys: set[tuple]) -> Iterator[Occurrence]:
        return (
            found[key] for n in self.numbers for found in self.readings(n) for key in keys if key in found
        )

    def _added(self, uid: int) -> float:
        return next(one.at for one in self.versions if any(rule.uid == uid for rule in one.rows.rules))

    def _owed(self) -> dict[tuple, int]:
        """The occurrences that every reading has asked for since they were known in time, and are due."""
        owed, alive = {}, None
        for number in reversed(self.numbers):
            if self.versions[number].is_reload and self._is_clean(number + 1):
                continue
            readings = self.readings(number)
            keys = readings[0].keys() if alive is None else alive
            alive = {key for key in keys if all(self._is_wanted(found.get(key)) for found in readings)}
            # The next versions may have come before anyone read this one.
            unread = (n for n in self.numbers[number:] if self.versions[n].at <= self.seen[number])
            either = [found for n in unread for found in self.readings(n)]
            for key in alive:
                one = readings[0][key]
                first = min(min(found[key].due or inf, found[key].usual) for found in either if key in found)
                in_time = first > self.seen[number] or (self.dag.catchup and number == 0)
                # An event may be back-dated, by up to a day more than its grace.
                in_time |= one.is_event and first > max(
                    self.seen[number] - DAY, self.dag.start - self.dag.grace
                )
                if in_time and (
                    one.is_event or (one.uid not in self.unclear and not self._is_undone(key, number))
                ):
                    owed[key] = number
        return owed

    def _is_undone(self, key: tuple, number: int) -> bool:
        """Whether it ends up due as it was before that version. It is then owed only if it was before."""
        before, last = (self.readings(n)[0].get(key) for n in (max(number - 1, 0), self.numbers[-1]))
        if number == 0 or last is None:
            return False
        # A new rule's rolled run may have been to come only because it joined another rule's.
        later = [version.rows for version in self.versions[number:]]
        own = {(rule, rows.holidays) for rows in later for rule in rows.rules if rule.uid == last.uid}
        only_joined = not last.is_replaced and len(own) == 1 and last.usual < self._added(last.uid)
        return only_joined or (before is not None and before.due == last.due)

    def _is_wanted(self, one: Occurrence | None) -> bool:
        if not (one and one.due):
            return False
        # A run goes by the last of the occurrences that share it.
        shared = self.last_written.get((one.conf, one.due), 0) if self.dag.upstream else 0
        ready = max(one.due + self.dag.spread, shared)
        # Behind one that still waits, it may wait too.
        in_order = self.dag.upstream and (self.dag.catchup or self.dag.depends_on_past) and self._waits_ahead
        return (
            ready < self.log.end - 3 * MINUTE * bool(self.dag.upstream) - 2 * MINUTE
            and self._is_inside(one)
            and not in_order
        )

    def _is_inside(self, one: Occurrence) -> bool:
        """Whether its interval begins inside the DAG's dates."""
        if one.is_replaced and one.due < self.dag.start_date:
            return False
        if self.dag.interval == "since_previous":
            return self._has_run_before(one)
        length = 0 if self.dag.interval == "exact" else self.dag.interval
        return max(one.usual, one.written if one.is_replaced else 0) >= self.dag.start_date + length

    def _shared_with(self, one: Member, at: float) -> int:
        """The last written time in its run, as the rows were then. An edit may have parted them since."""
        then = chain.from_iterable(self.readings(n)[0].values() for n in self._in_force(at, HOLD))
        return max(
            (found.written for found in then if (found.conf, found.due) == (one.conf, one.at)), default=0
        )

    def _has_run_before(self, one: Occurrence) -> bool:
        """Whether an earlier time of its series lies in the DAG's dates, to open its interval."""
        numbers = (
            n for n in self.numbers if not self.versions[n].is_reload and one.key in self.readings(n)[0]
        )
        return all(self.first_due(n).get(one.conf, inf) < one.usual for n in numbers)

    def _first_due(self, number: int) -> dict[str, float]:
        """By conf: the first time in the DAG's dates, at the latest."""
        found: dict[str, float] = {}
        for reading in self.readings(number):
            first = dict.fromkeys((one.conf for one in reading.values()), inf)
            for one in reading.values():
                if one.due and not one.is_replaced and self.dag.start_date <= one.due < first[one.conf]:
                    first[one.conf] = one.due
            found |= {conf: max(at, found.get(conf, at)) for conf, at in first.items()}
        return found

    def _shares_an_outcome(self, key: tuple) -> bool:
        """Rows of equal time and conf have one run, and an outcome that was final stays so."""
        for one in self._all({key}):
            same = (
                o
                for o in self.log.outcomes
                if (o.is_event, o.conf, o.written) == (one.is_event, one.conf, one.written)
            )
            if any(
                o.state != "excluded" or self._was_excluded(o) or self.dag.overlap == "skip" for o in same
            ):
                return True
            # A reload and an edit of its conf may have come as one.
            if (
                one.is_event
                and one.uid in self.unclear
                and len({other.conf for other in self._all({key})}) > 1
                and any(o.written == one.written for o in self.log.outcomes)
            ):
                return True
        return any(self._was_excluded(one) for one in self.decided[key])

    def _was_excluded(self, outcome: Member) -> bool:
        numbers = [n for n in self.numbers if self.versions[n].at <= outcome.decided_at]
        return any(found.due is None for n in numbers for found in self._named(n, outcome))

    def _steady(self) -> Iterator[tuple[Occurrence, float, Member]]:
        """Outcomes whose rows and due times never changed, each with when it was surely known."""
        for one in self.log.outcomes:
            if len(keys := self.keys(one)) != 1 or (key := min(keys))[0] in self.unclear:
                continue
            numbers = [n for n in self.numbers if self.versions[n].at <= one.decided_at]
            numbers = [n for n in numbers if not self.versions[n].is_reload or not self._is_clean(n + 1)]
            found = [(n, reading.get(key)) for n in numbers for reading in self.readings(n)]
            found = found[next((i for i, (_, first) in enumerate(found) if first), 0) :]
            if len({first and (first.conf, first.written, first.due) for _, first in found}) == 1:
                number, first = found[0]
                if first and first.due == one.at and self._is_inside(first):
                    yield first, self.seen[number], one

    # When edits counted

    def _seen(self, at: float) -> float:
        """By then a watcher has had a few seconds in which nothing kept it from handing the rows over."""
        for start, end in self.log.spans("unread", "hindered"):
            if start <= at + REACTION and end >= at:
                at = end + REACTION
        return at + REACTION

    def _in_force(self, at: float, more: float = 0) -> list[int]:
        """The versions that a run at that time may have gone by. A lock excuses nothing."""
        first = at - REACTION - more
        for start, end in self.log.spans("unread")[::-1]:
            if start <= at and end + REACTION >= first:
                # A parse may have brought older rows back.
                first = min(first, start - REACTION - MINUTE)
                for hindered, until in self.log.spans("hindered")[::-1]:
                    first = min(first, hindered - REACTION) if until + REACTION >= first else first
        oldest = max((n for n in self.numbers if self.versions[n].at <= first), default=0)
        return [n for n in self.numbers if n >= oldest and self.versions[n].at <= at]

    def _is_clean(self, number: int) -> bool:
        """Whether it was read in time, and so ended a reload."""
        return number in self.numbers and self.seen[number] < self.versions[number - 1].at + HOLD

    def _unclear(self) -> set[int]:
        """The rows of edits that may have been read together, when nothing tells which row is which."""
        changes, found = [], set()
        for number, (before, after) in enumerate(pairwise(self.versions), 1):
            changed = {row for table in (0, 1) for row in set(before.rows[table]) ^ set(after.rows[table])}
            uids = {row.uid for row in changed}
            uids |= {row.rule_uid for row in set(before.rows.replacements) ^ set(after.rows.replacements)}
            if uids and before.is_reload and not before.rows.rules and self._is_clean(number) and changes:
                uids |= changes[-1][2]
                changes[-1] = changes[-1][0], self.seen[number], uids
            elif uids:
                changes.append((after.at, self.seen[number], uids))
        for (_, seen, uids), (at, _, more) in combinations(changes, 2):
            # A parse from the cache, or a second watcher, may bring the older rows back for a moment.
            if at < seen + HOLD + REACTION:
                found |= uids | more
        # So do rules that are, or become, the same in every way.
        for version in self.versions:
            for one, other in combinations(version.rows.rules, 2):
                found |= {one.uid, other.uid} if one[2:] == other[2:] else set()
        return found

    def _is_new_to_all(self, outcome: Member) -> bool:
        """An event whose conf was edited after its run, and which then lost its id or its old conf."""
        found = [one for key in self.keys(outcome) for one in self._all({key}) if one.is_event]
        changes = [(old.conf != new.conf, old.id != new.id) for old, new in pairwise(found)]
        events = {
            row for version in self.versions for row in version.rows.events if row.at == outcome.written
        }
        confs = {one.conf for one in found}
        if len(confs) > 1 and any(
            row.uid != found[0].uid and row.conf in confs for row in events if self._came_late(row)
        ):
            return True
        return any(one[0] and later[1] for one, later in combinations(changes, 2))

    def _came_late(self, event: Event) -> bool:
        """Too late to have shared the first run of its time."""
        seen = next(self.seen[n] for n in self.numbers if event in self.versions[n].rows.events)
        return seen > min((one.decided_at for one in self.ran if one.written == event.at), default=inf)

    def _is_unclear(self, asked: list[Occurrence]) -> bool:
        """A move that is read together with a reload names whichever rule has that id by then."""
        named = {
            row.rule_id
            for one in self.versions
            for row in one.rows.replacements
            if row.rule_uid in self.unclear
        }
        return any((one.is_replaced or one.id in named) and one.uid in self.unclear for one in asked)

    def _is_edited(self, first: float, last: float, conf: str | None = None) -> bool:
        def own(rows: Rows) -> object:
            return [[row for row in table if conf in (None, row.conf)] for table in rows[:2]], rows[2:]

        edits = [
            (after, self.seen[n]) for n, (before, after) in enumerate(pairwise(self.versions), 1)
            if own(before.rows) != own(after.rows)
        ]  # fmt: skip
        return any(first <= seen + HOLD and version.at <= last for version, seen in edits)

    def _is_behind(self) -> bool:
        """Under catchup, grace applies to what is added before the last run."""
        return self.dag.catchup and self._is_edited(self.dag.start, inf)

    def _has_removals(self) -> bool:
        pairs = pairwise(version.rows for version in self.versions)
        return any(old.holidays - new.holidays or old.blackouts - new.blackouts for old, new in pairs)

    def _was_removed_before(self, start: int, end: int, at: float) -> bool:
        present = [(start, end) in version.rows.blackouts for version in self.versions if version.at < at]
        return present != sorted(present)

    def _overlap(self, first: float, last: float, kinds: tuple, more: float, *, alone: bool = False) -> float:
        """How much of that stretch those faults took, each made longer by `more`."""
        total, reached = 0.0, first
        for start, end in self.log.spans(*kinds):
            if alone and self._overlap(start, end, ("hindered",), START):
                continue
            end = min(min(end, last) + more if more < 0 else end + more, last)
            total += max(end - max(start, reached), 0)
            reached = max(reached, end)
        return total


def _subsets(some: frozenset) -> list[frozenset]:
    return [frozenset(chosen) for size in range(len(some) + 1) for chosen in combinations(sorted(some), size)]
