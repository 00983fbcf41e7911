"""Assets, which Airflow 2 calls datasets, and the schedule that joins them to a timetable."""

from __future__ import annotations

from typing import Any

from . import AIRFLOW

if AIRFLOW >= (3, 0):
    from airflow.sdk.definitions.asset import Asset, BaseAsset
else:
    from airflow.datasets import BaseDataset as BaseAsset
    from airflow.datasets import Dataset as Asset

__all__ = ["Asset", "BaseAsset", "asset_or_time_schedule", "forward_manual_runs"]


def asset_or_time_schedule(assets: Any, timetable: Any) -> Any:
    if AIRFLOW >= (3, 2):
        from airflow.sdk import AssetOrTimeSchedule
    elif AIRFLOW >= (3, 0):
        from airflow.timetables.assets import AssetOrTimeSchedule
    else:
        from airflow.timetables.datasets import DatasetOrTimeSchedule

        return DatasetOrTimeSchedule(datasets=assets, timetable=timetable)
    return AssetOrTimeSchedule(assets=assets, timetable=timetable)


def forward_manual_runs(ours: type) -> None:
    """From 3.2 the scheduler asks the wrapper how a manual run bears on the plan, and it does not ask inside.

    Left so, a manual run that took the next logical date would have that date planned for ever.
    """
    if AIRFLOW < (3, 2):
        return
    from airflow.timetables.assets import AssetOrTimeSchedule

    stock = AssetOrTimeSchedule.run_info_from_dag_run

    def run_info_from_dag_run(self: Any, **run: Any) -> Any:
        inner: Any = self.timetable
        return inner.run_info_from_dag_run(**run) if isinstance(self.timetable, ours) else stock(self, **run)

    AssetOrTimeSchedule.run_info_from_dag_run = run_info_from_dag_run
