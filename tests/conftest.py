"""Keeps the tests away from the developer's own Airflow, and makes property tests repeatable."""

import atexit
import os
import shutil
import tempfile

from hypothesis import HealthCheck, settings

# Before anything imports Airflow, which reads these once.
for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
    del os.environ[name]
os.environ["AIRFLOW_HOME"] = tempfile.mkdtemp(prefix="timetables-home-")
atexit.register(shutil.rmtree, os.environ["AIRFLOW_HOME"], ignore_errors=True)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
