"""Asking a timetable what the scheduler would ask it, after the trip that it makes to get there."""

import json
from contextlib import nullcontext
from datetime import datetime

import pendulum
import time_machine
from airflow.timetables.base import DataInterval, TimeRestriction

from airflow_provider_timetables.compat import AIRFLOW
from airflow_provider_timetables.core.time.instants import from_datetime
from airflow_provider_timetables.policy import dag_policy

if AIRFLOW >= (3, 2):
    from airflow.serialization.decoders import decode_timetable
    from airflow.serialization.encoders import encode_timetable
else:
    from airflow.serialization.serialized_objects import decode_timetable, encode_timetable
if AIRFLOW >= (3, 0):
    from airflow.sdk import DAG
else:
    from airflow import DAG


def utc(value):
    """Text with no offset means UTC."""
    if value is None:
        return None
    return (pendulum.instance(value) if isinstance(value, datetime) else pendulum.parse(value)).in_tz("UTC")


def instant(text):
    return text and from_datetime(utc(text))


def make_dag(timetable, dag_id="demo", zone="UTC", **options):
    return DAG(dag_id, schedule=timetable, start_date=pendulum.datetime(2020, 1, 1, tz=zone), **options)


def stored(timetable, dag_id="demo", zone="UTC"):
    """The JSON text that Airflow stores after parsing a DAG with this timetable."""
    dag = make_dag(timetable, dag_id, zone)
    dag.validate()
    dag_policy(dag)
    return json.dumps(encode_timetable(dag.timetable), sort_keys=True)


def parsed(timetable, dag_id="demo", zone="UTC"):
    """The timetable as the scheduler gets it."""
    return decode_timetable(json.loads(stored(timetable, dag_id, zone)))


def plan(timetable, count=50, *, start="2020-01-01", end=None, last=None, now=None):
    """The next runs. With `now`, catchup is off and the clock stands there."""
    restriction = TimeRestriction(utc(start), utc(end), catchup=now is None)
    interval = last and DataInterval(*map(utc, last))
    runs = []
    with time_machine.travel(utc(now).timestamp(), tick=False) if now else nullcontext():
        while len(runs) < count:
            info = timetable.next_dagrun_info(last_automated_data_interval=interval, restriction=restriction)
            if info is None:
                break
            runs.append(info)
            interval = info.data_interval
    return runs


def short(moment):
    return utc(moment).naive().isoformat(" ", "auto" if moment.second or moment.microsecond else "minutes")


def run_times(timetable, count=50, *, dag_id="demo", zone="UTC", **options):
    """When a DAG with this timetable runs, in UTC, as text such as "2027-04-05 08:07"."""
    return [short(info.run_after) for info in plan(parsed(timetable, dag_id, zone), count, **options)]


def intervals(timetable, count=50, *, dag_id="demo", zone="UTC", **options):
    infos = plan(parsed(timetable, dag_id, zone), count, **options)
    return [(short(info.data_interval.start), short(info.data_interval.end)) for info in infos]
