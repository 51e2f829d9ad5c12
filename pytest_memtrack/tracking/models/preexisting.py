"""What a tracker was told to count, remembered without keeping any of it alive."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any

from torch import Tensor, nn
from torch.optim import Optimizer

from ...ledger.records import BUFFER, GRADIENT, OTHER, PARAMETER, Claim
from ...torchlib.private import no_torch_function
from ...torchlib.storages import Part, find, parts
from .holdings import holdings


class Preexisting:
    def __init__(self, objects: object = ()) -> None:
        # A module inside some other object is counted now, and named only if it is called.
        self.owners = weakref.WeakValueDictionary[int, Any](
            {id(value): value for value in find(objects, (nn.Module, Optimizer))}
        )
        # A tensor is remembered by its storage: `swap_tensors` refuses one that has a weak reference.
        self._storages: weakref.WeakKeyDictionary[Any, tuple[str, Claim]] = weakref.WeakKeyDictionary()
        with no_torch_function():
            for value in holdings(objects):
                if isinstance(value, Optimizer):
                    self.owners[id(value)] = value
                elif isinstance(value, nn.Module):
                    for buffer in find(vars(value).get("_buffers")):
                        self._remember(buffer, BUFFER)
                else:
                    is_parameter = isinstance(value, nn.Parameter)
                    self._remember(value, PARAMETER if is_parameter else OTHER)
                    # Asking a view whether it is a leaf can rebuild its node, or raise.
                    if (is_parameter or value._base is None) and value.is_leaf and value.grad is not None:
                        self._remember(value.grad, GRADIENT if is_parameter else OTHER)

    def extend(self, other: Preexisting) -> None:
        self.owners.update(other.owners)
        self._storages.update(other._storages)

    def storages(self) -> Iterator[tuple[Part, Claim]]:
        for storage, (device, claim) in list(self._storages.items()):
            yield Part.of_storage(storage, device), claim

    def _remember(self, tensor: Tensor, category: int) -> None:
        for part in parts(tensor):
            if part.holder is not part.tensor and (category != OTHER or part.holder not in self._storages):
                self._storages[part.holder] = (part.device, Claim(category))
