"""Keeps exported text from acting as a formula, in a way that an import undoes exactly."""

from __future__ import annotations


def guard(text: str) -> str:
    return f"'{text}" if _needs_guard(text) else text


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()


def _needs_guard(text: str) -> bool:
    # Space can hide a formula, and an import drops it from the ends of a cell that has no guard.
    body = text.lstrip("'")
    return body != body.strip() or body.startswith(("=", "+", "-", "@"))
