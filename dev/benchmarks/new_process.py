"""Runs one of the probes."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from time import perf_counter
from typing import Any


def run_probe(name: str, *arguments: str, environment: Mapping[str, str]) -> dict[str, Any]:
    """What the probe found, and as `process_seconds` how long its whole process took."""
    command = [sys.executable, "-m", f"{__package__}.probes.{name}", *arguments]
    began = perf_counter()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)
    seconds = perf_counter() - began
    if done.returncode:
        raise RuntimeError(f"{command} exited {done.returncode}:\n{done.stdout[-2000:]}\n{done.stderr}")
    return {**json.loads(done.stdout.splitlines()[-1]), "process_seconds": seconds}
