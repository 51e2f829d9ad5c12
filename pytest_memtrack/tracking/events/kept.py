"""Explains a broken `net` budget at the moment that it breaks, while the holder is still there."""

from __future__ import annotations

from collections.abc import Mapping

from ...ledger.device import bytes_by_origin
from ...ledger.records import Allocation
from ...torchlib.private import no_torch_function
from .gc import unreachable
from .holders.search import find_chain, find_cycle
from .holders.words import describe_chain, describe_cycle


def who_holds(kept: list[tuple[Allocation, int]], fixtures: Mapping[str, object]) -> tuple[str, ...]:
    """Sentences on what holds the largest storage of the line that kept the most, if that can be found."""
    by_origin = bytes_by_origin(kept)
    largest = max(by_origin, key=by_origin.__getitem__, default=None)
    made = [each for each, category in kept if (category, each.module_node, each.site) == largest]
    size = max((each.nbytes for each in made), default=0)
    storages = [each() for each in made if each.nbytes == size]
    targets = {id(storage): storage for storage in storages if storage is not None}
    if not targets:
        return ()
    with no_torch_function():
        if chain := find_chain(targets, fixtures):
            return describe_chain(chain)
        cycle = find_cycle(unreachable(), targets)
        return describe_cycle(cycle) if cycle else ()
