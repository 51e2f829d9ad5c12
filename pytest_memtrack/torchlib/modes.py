"""Restarting a tracker in the middle of other people's `with` blocks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .private import active_modes, push_mode, remove_mode


def ordinary_modes() -> list[object]:
    # torch keeps its own modes, such as the fake tensors', below all others, and removes them by key.
    return [mode for mode in active_modes() if not mode.is_infra_mode()]


@contextmanager
def below_modes_since(earlier: Sequence[object]) -> Iterator[None]:
    """What is entered in this block goes below the newer modes, each of which pops the top on leaving."""
    newer = [mode for mode in ordinary_modes() if not any(mode is other for other in earlier)]
    for mode in newer:
        remove_mode(mode)
    try:
        yield
    finally:
        for mode in newer:
            push_mode(mode)
