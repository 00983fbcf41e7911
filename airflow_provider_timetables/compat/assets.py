"""Assets, which Airflow 2 calls datasets, and the schedule that joins them to a timetable."""

from __future__ import annotations

from typing import Any

from . import AIRFLOW

if AIRFLOW >= (3, 0):
    from airflow.sdk.definitions.asset import Asset, BaseAsset
else:
    from airflow.datasets import BaseDataset as BaseAsset
    from airflow.datasets import Dataset as Asset

__all__ = ["Asset", "BaseAsset", "asset_or_time_schedule"]


def asset_or_time_schedule(assets: Any, timetable: Any) -> Any:
    if AIRFLOW >= (3, 2):
        from airflow.sdk import AssetOrTimeSchedule
    elif AIRFLOW >= (3, 0):
        from airflow.timetables.assets import AssetOrTimeSchedule
    else:
        from airflow.timetables.datasets import DatasetOrTimeSchedule

        return DatasetOrTimeSchedule(datasets=assets, timetable=timetable)
    return AssetOrTimeSchedule(assets=assets, timetable=timetable)
