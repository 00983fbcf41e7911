"""What was really done, and what should have come of it. It shares no code with the provider."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

IN_TIME = timedelta(seconds=5)
# An outage that begins later than this after a withdrawal is no excuse for running the row.
SETTLED = timedelta(seconds=15)


@dataclass
class Ledger:
    rows: dict = field(default_factory=dict)
    """The DAG and moment of each row that is in force."""
    withdrawn: dict = field(default_factory=dict)
    """When each DAG and moment was last given up by a row."""
    outages: list = field(default_factory=list)
    """From when to when the watcher, the DAG processor or the schedule database was away."""
    inserted: int = 0

    def record(self, row, dag_id, moment, committed_at):
        if row in self.rows:
            self.withdrawn[self.rows.pop(row)] = committed_at
        else:
            self.inserted += 1
        if moment:
            self.rows[row] = dag_id, moment

    @property
    def owed(self):
        return set(self.rows.values())

    @property
    def forbidden(self):
        """Moments that were withdrawn in time, while Airflow was up."""
        owed = self.owed
        return {
            (dag_id, moment)
            for (dag_id, moment), at in self.withdrawn.items()
            if (dag_id, moment) not in owed
            and moment - at >= IN_TIME
            and not any(start < min(moment, at + SETTLED) and at < end for start, end in self.outages)
        }

    def judge(self, runs):
        """`runs` are (dag_id, moment, created_at). Every list in the answer should be empty."""
        counts = Counter((dag_id, moment) for dag_id, moment, _ in runs)
        return {
            "lost": sorted(self.owed - counts.keys()),
            "doubled": sorted(key for key, count in counts.items() if count > 1),
            "early": sorted((dag_id, moment) for dag_id, moment, created in runs if created < moment),
            "withdrawn in time but ran": sorted(self.forbidden & counts.keys()),
            "never asked for": sorted(counts.keys() - self.owed - self.withdrawn.keys()),
        }
