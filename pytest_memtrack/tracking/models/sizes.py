"""Adds up each module's `parameters` and `buffers`, counting shared storage once."""

from __future__ import annotations

from torch import Tensor

from ...ledger.records import Claim, ModuleNode
from ...torchlib.storages import Part, parts, rounded


class Visit:
    """A module at one position of a walk. A shared module is visited once under each of its parents."""

    __slots__ = ("held", "module_node", "parent")

    def __init__(self, module_node: ModuleNode, parent: Visit | None) -> None:
        self.module_node = module_node
        self.parent = parent
        self.held: dict[tuple[str, int], int] = {}

    def within(self, module_node: ModuleNode) -> bool:
        visit: Visit | None = self
        while visit is not None and visit.module_node is not module_node:
            visit = visit.parent
        return visit is not None


def add_up(visits: list[Visit], tensors: list[tuple[Tensor, Claim, Visit]], *, keep_highest: bool) -> None:
    """`visits` lists parents before their children. The sums go into each one's node."""
    first_users: dict[tuple[int, int], tuple[Visit, Part]] = {}  # By storage and category.
    shared: dict[tuple[int, int], list[tuple[Visit, Part]]] = {}
    for tensor, claim, visit in tensors:
        for part in parts(tensor):
            storage, user = (id(part[0]), claim[0]), (visit, part)
            if (first := first_users.setdefault(storage, user)) is not user:
                shared.setdefault(storage, [first]).append(user)
    for storage, (visit, part) in first_users.items():
        if not shared or storage not in shared:
            key = (part[2], storage[1])
            visit.held[key] = visit.held.get(key, 0) + part[1]
    for visit in reversed(visits):
        if visit.parent is not None:
            above = visit.parent.held
            for key, size in visit.held.items():
                above[key] = above.get(key, 0) + size
    for (_, category), users in shared.items():
        _add_shared(category, users)
    for visit in visits:
        before, now = visit.module_node.held, visit.held
        if keep_highest and before != now:
            now = {key: max(before.get(key, 0), now.get(key, 0)) for key in before | now}
        visit.module_node.held = now


def _add_shared(category: int, users: list[tuple[Visit, Part]]) -> None:
    """A module that has every view of a storage holds all of it; one that has some holds their extent."""
    extents: dict[Visit, set[tuple[int, int]]] = {}
    every = set()
    for user, (_, _, _, tensor) in users:
        extent = (int(tensor.storage_offset()), tensor.numel() * tensor.element_size())
        every.add(extent)
        visit: Visit | None = user
        while visit is not None:
            extents.setdefault(visit, set()).add(extent)
            visit = visit.parent
    _, nbytes, device, _ = users[0][1]
    for visit, own in extents.items():
        size = nbytes if own == every else min(nbytes, rounded(sum(length for _, length in own), device))
        visit.held[device, category] = visit.held.get((device, category), 0) + size
