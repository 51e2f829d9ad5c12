"""Follows NumPy arrays in a loop that hands tensors to NumPy. A copy there is no tensor's storage."""

from __future__ import annotations

import functools
import inspect
import math
import weakref
from collections import Counter
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ....ledger.lifetimes import Lifetime, Lifetimes, Link
from ....ledger.records import NOWHERE, Site
from ....patches import Patches
from ....torchlib.fakes import is_fake
from ....torchlib.private import uncompiled
from ..holders.search import user_locals
from . import heap
from .weak import WeakLifetimes, present_site

_EARLY_SEARCHES = 16  # After these, the searches grow rarer.


class Arrays:
    def __init__(self, patches: Patches, lifetimes: Lifetimes, on_export: Callable[[Tensor], None]) -> None:
        self._lifetimes = lifetimes
        self._weak = WeakLifetimes(lifetimes)
        self._on_export = on_export
        # Since the last search, by line and by how many trailing dimensions a reduction might take off.
        self._exported: Counter[tuple[Site, int]] = Counter()
        self._site = NOWHERE  # An array does not say which line made it, so all are put down to one export.
        self._known: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._freed: list[Lifetime] = []  # Since the last search.
        self._searches = self._next_search = 0
        patches.wrap(Tensor, "numpy", self._around_numpy)

    def _around_numpy(self, method: Callable[..., Any]) -> Callable[..., Any]:
        member = inspect.getattr_static(Tensor, "numpy")  # It may give a simulated tensor another method.

        @functools.wraps(method)
        @uncompiled
        def numpy(tensor: Tensor, /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            array = member.__get__(tensor, type(tensor))(*args, **kwargs)
            if not is_dynamo_compiling() and not is_fake(tensor):
                site = present_site()
                for reduced in range(max(array.ndim, 1)):
                    self._exported[site, reduced] += math.prod(array.shape[: array.ndim - reduced])
                self._on_export(tensor)
            return array

        return numpy

    def end_iteration(self, time: int, program_objects: Callable[[], list[Any]]) -> None:
        self._freed += self._weak.end_iteration(time)
        if not self._exported or time < self._next_search:
            return
        if self._searches < 2:  # The first iteration may have exported other things, once.
            self._site = self._exported.most_common(1)[0][0][0]
        grew = False
        # The collector does not see into a running frame. Read first: its list would pin the frames' locals.
        variables = user_locals()
        objects = program_objects()
        objects.append(variables)
        for array in heap.arrays_among(objects):
            if id(array) not in self._known and array.size:
                self._known[id(array)] = array
                if self._searches:  # What the first search finds may be of any age.
                    grew |= self._add(array, time)
        self._searches += 1
        self._next_search = 0 if grew or self._searches < _EARLY_SEARCHES else time + time // 8
        self._exported.clear()
        self._freed.clear()

    def _add(self, array: Any, time: int) -> bool:
        """Whether the array took the place of one that was shorter by just what was exported, or its rows."""
        sizes_before = {array.size - added for added in self._exported.values() if added}
        links = (each.link for each in self._freed if each.link and each.link.elements in sizes_before)
        earlier = max(links, key=lambda link: link.earlier is not None, default=None)
        if earlier is not None and earlier.earlier is None:
            self._lifetimes.roots[earlier.site].append(earlier.born)
        link = Link(time, array.size, array.itemsize, self._site, earlier)
        self._weak.add(Lifetime("arrays", "cpu", self._site, array.nbytes, time, link=link), array)
        return earlier is not None
