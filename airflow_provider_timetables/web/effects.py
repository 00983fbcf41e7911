"""What an edit does to a DAG's runs, in sentences. They hold no conf."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import tzinfo

from ..core.outcomes.timeline import Verdict
from ..core.rules.conf import row_title
from ..core.time.instants import Instant, to_date
from ..core.time.stamps import is_unset
from ..core.time.zones import local_day
from ..editing.dag_edits import BeforeAndAfter, RunEffect
from ..reports.dag import DagReport
from ..reports.rules import rule_id_of
from .wording import clock, short_date


@dataclass
class Effects:
    dag: DagReport
    zone: tzinfo
    only_times: bool = False
    """For the runs of one rule, whose name and roll its form shows."""

    def of_times(self, times: Iterable[Instant]) -> list[str]:
        found = ["Runs at once." if at <= self.dag.now else f"Runs on {self.when(at)}." for at in times]
        return found or ["It has no runs to come."]

    def of_runs(self, effect: RunEffect) -> list[str]:
        if self.only_times:
            return [*self.of_times(one.occurrence.at for _, one in effect.verdicts if one), *effect.notes]
        found = [self._in_words(pair) for pair in effect.verdicts] or ["No planned run changes."]
        found += ["Later runs may change likewise."] * effect.more
        for one in effect.staying[:1]:
            found.append(f"A run still starts at {self.when(one.at)}, since another time shares it.")
        if twin := effect.twin:
            at = self.when(twin.at)
            found.append(f"There is a run with the same params at {at} already, and {twin.result}.")
        return [*found, *effect.notes]

    def caveats(self, effect: RunEffect) -> list[str]:
        found = [
            f"This row is named {name!r}, so the next `airflow-timetables apply` puts back what its file "
            "says. Change the file too."
            for row in effect.old_rows.values()
            if not is_unset(name := row.get("name"))
        ]
        found += self.if_halted
        if not self.dag.watched or not self.dag.has_watcher:
            found.append(
                "No watcher follows the table, so the edit counts from the next parse of the DAG's file."
            )
        return found

    @property
    def if_halted(self) -> list[str]:
        return [f"Airflow creates no runs for now: {self.dag.halted}."] if self.dag.halted else []

    def when(self, instant: Instant) -> str:
        return f"{short_date(to_date(local_day(instant, self.zone)))} {clock(instant, self.zone)}"

    def _in_words(self, pair: BeforeAndAfter) -> str:
        before, after = pair
        one = next(filter(None, pair)).occurrence
        label, rule_id = one.label, rule_id_of(one)
        name = (
            f", {row_title('rule', rule_id, label)}"
            if rule_id is not None
            else f" ({label})"
            if label
            else ""
        )
        name += "" if one.series.key_value is None else f", {self.dag.key} {one.series.key_value}"
        due = before.status.due if before else None
        was = f" It was to run at {self.when(due)}." if due and due != one.written else ""
        return f"{self.when(one.written)}{name}: {self._fate(after, one.written)}.{was}"

    def _fate(self, verdict: Verdict | None, written: Instant) -> str:
        if verdict is None:
            return "does not run"
        state, reason, due, _ = verdict.status
        if due is None or state not in ("planned", "paused"):
            return f"does not run: {str(reason).rstrip('.')}"
        if due <= self.dag.now:
            return "runs at once"
        return "runs" if due == written else f"runs at {self.when(due)}"
