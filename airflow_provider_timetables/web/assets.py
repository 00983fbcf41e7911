"""The assets that start a DAG besides its timetable."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa
from airflow.models.dag import DagModel

from ..compat.metadata import fetch


def assets_of(dag_id: str) -> str:
    """As in "orders and (prices or rates)". Empty if there are none."""
    rows = fetch(sa.select(DagModel.asset_expression).where(DagModel.dag_id == dag_id))
    return _in_words(rows[0][0], nested=False) if rows and rows[0][0] else ""


def _in_words(expression: dict[str, Any], *, nested: bool) -> str:
    kind, value = next(iter(expression.items()))
    if kind not in ("any", "all"):
        return value.get("name") or value.get("uri", "")
    members = [_in_words(one, nested=nested or len(value) > 1) for one in value]
    text = (" or " if kind == "any" else " and ").join(members)
    return f"({text})" if nested and len(members) > 1 else text
