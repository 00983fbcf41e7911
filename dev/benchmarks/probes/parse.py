"""Loads a DAG file and serializes its DAG, as the DAG processor does."""

from __future__ import annotations

import gc
import json
import os
import sys
from time import perf_counter

from airflow.serialization import serialized_objects

if hasattr(serialized_objects, "DagSerialization"):
    from airflow.dag_processing.dagbag import DagBag

    serializer = serialized_objects.DagSerialization
else:
    from airflow.models.dagbag import DagBag

    serializer = serialized_objects.SerializedDAG


def main(path: str) -> None:
    # Airflow 3 does this before it forks a parse, so that no collection there walks Airflow's own objects.
    gc.freeze()
    began = perf_counter()
    bag = DagBag(path)
    if bag.import_errors:
        sys.exit(str(bag.import_errors))
    [dag] = map(serializer.to_dict, bag.dags.values())
    found = {"seconds": perf_counter() - began, "timetable": dag["dag"].get("timetable")}
    print(json.dumps({**found, "packages": sorted({name.partition(".")[0] for name in sys.modules})}))
    # A real parse ends like this too, without taking the interpreter apart.
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
