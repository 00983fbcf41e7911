"""`watch`."""

from __future__ import annotations

from argparse import Namespace

from ..watcher.service import main
from .terminal import Terminal


def watch(args: Namespace, terminal: Terminal) -> None:
    main()
