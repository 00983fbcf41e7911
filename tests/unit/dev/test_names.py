"""One name stands for one thing in the package."""

import ast
from collections import Counter

from tests.support.paths import ROOT


def test_no_two_public_classes_share_a_name():
    modules = (ROOT / "airflow_provider_timetables").rglob("*.py")
    statements = (one for path in modules for one in ast.parse(path.read_text()).body)
    names = Counter(one.name for one in statements if isinstance(one, ast.ClassDef))
    assert names["Timeline"] == 1
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
