"""Fixture values that a test obtains by name, with `request.getfixturevalue`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import pytest

from ...patches import Patches


def watch_requests(item: pytest.Item, patches: Patches, on_value: Callable[[object], None]) -> None:
    """Report what the test and its function-scoped fixtures ask for. No hook is told of a cached value.

    What a wider fixture asks for is left out: only the test that happens to build it would see that.
    """

    def watching(get: Callable[[pytest.FixtureRequest, str], Any]) -> object:
        @functools.wraps(get)
        def getfixturevalue(self: pytest.FixtureRequest, argname: str) -> Any:
            __tracebackhide__ = True
            value = get(self, argname)
            if (
                self.scope == "function"
                and self.node is item
                and argname not in getattr(item, "funcargs", ())
            ):
                on_value(value)
            return value

        return getfixturevalue

    patches.wrap(pytest.FixtureRequest, "getfixturevalue", watching)
