"""Every difference between Airflow's versions. Nothing outside this package asks which one is installed."""

from airflow import __version__

AIRFLOW = tuple(int(number) for number in __version__.split(".")[:2])
