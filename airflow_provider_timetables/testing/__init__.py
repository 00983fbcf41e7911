"""For users' own tests of their DAGs. Nothing here needs a database server, a Connection or a scheduler."""

from .runs import PlannedRun, next_runs
from .tables import fake_tables

__all__ = ["PlannedRun", "fake_tables", "next_runs"]
