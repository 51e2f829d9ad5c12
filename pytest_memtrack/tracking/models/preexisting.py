"""What a tracker was told to count, remembered without keeping any of it alive."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from torch import Tensor, nn

from ...ledger.records import OTHER, PARAMETER, Claim
from ...torchlib.private import no_torch_function
from ...torchlib.storages import Part, parts


class Preexisting:
    def __init__(self, objects: Iterable[Any] = ()) -> None:
        self.owners: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        # A tensor is remembered by its storage: `swap_tensors` refuses one that has a weak reference.
        self._storages: weakref.WeakKeyDictionary[Any, tuple[str, Claim]] = weakref.WeakKeyDictionary()
        for value in objects:
            if isinstance(value, Tensor):
                claim = Claim(PARAMETER if isinstance(value, nn.Parameter) else OTHER)
                with no_torch_function():
                    found = [part for part in parts(value) if part.holder is not part.tensor]
                self._storages.update({part.holder: (part.device, claim) for part in found})
            else:
                self.owners[id(value)] = value

    def extend(self, other: Preexisting) -> None:
        self.owners.update(other.owners)
        self._storages.update(other._storages)

    def storages(self) -> Iterator[tuple[Part, Claim]]:
        for storage, (device, claim) in list(self._storages.items()):
            yield Part.of_storage(storage, device), claim
