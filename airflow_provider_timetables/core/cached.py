"""Before Python 3.12, `functools.cached_property` takes one lock for all instances of a class.

With it, a thread that builds one DAG's large schedule holds up every other DAG's, and each first use is slow.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value
