"""Runs the chosen benchmarks and prints the table. Fails if any of them got a wrong answer."""

from __future__ import annotations

import argparse
import os
import platform
import signal
import sys
import tempfile
import traceback
from importlib import import_module
from importlib.metadata import version

from dev import environment

from . import options
from .results import Result, markdown


def main() -> int:
    cli = argparse.ArgumentParser()
    environment.add_arguments(cli)
    options.add_arguments(cli)
    arguments = cli.parse_args()
    # So that servers are stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # On this process's path only: an Airflow that it starts must not load the peer's plugin.
    if peers := os.environ.get("TIMETABLES_PEERS"):
        sys.path.append(peers)

    results: list[Result] = []
    failed = []
    with tempfile.TemporaryDirectory(prefix="timetables-bench-") as home:
        _keep_away_from_own_airflow(home)
        for name in options.chosen(arguments):
            print(f"Measuring {name} ...", file=sys.stderr, flush=True)
            try:
                for result in import_module(f".{name.replace('-', '_')}", __package__).measure(arguments):
                    results.append(result)
                    print(f"  {result.work}: {result.ours}", file=sys.stderr, flush=True)
            except Exception:
                # The other benchmarks, and what this one has measured so far, are still worth having.
                traceback.print_exc()
                failed.append(name)
    print(f"{_machine()}\n\n{markdown(results)}")
    if failed:
        print(f"\nFailed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def _keep_away_from_own_airflow(home: str) -> None:
    """Before anything imports Airflow, which reads these once."""
    for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
        del os.environ[name]
    os.environ.update(AIRFLOW_HOME=home, AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR")


def _machine() -> str:
    return (
        f"Airflow {version('apache-airflow')}, Python {platform.python_version()}, "
        f"{platform.system()} on {platform.machine()}, {os.cpu_count()} cores"
    )


if __name__ == "__main__":
    sys.exit(main())
