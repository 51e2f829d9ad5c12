"""The copy on the host that `torch.distributed.checkpoint.async_save` makes before it returns."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from ....torchlib.fakes import is_fake
from ..base import SimulationAdapter


class Staging(SimulationAdapter):
    library = "torch.distributed.checkpoint._state_dict_stager"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(library.StateDictStager, "_offload_tensor", _through_tensors)


def _through_tensors(offload: Callable[..., Any]) -> Callable[..., Any]:
    """torch copies each storage to a new one, which would be real memory with nothing in it."""

    def offload_tensor(stager: Any, tensor: torch.Tensor, memo: dict[int, Any], *args: Any, **kw: Any) -> Any:
        if not is_fake(tensor):
            return offload(stager, tensor, memo, *args, **kw)
        stager.pin_memory = False  # On closing, the stager would ask the driver to unpin its copies.
        storage, copies = tensor.untyped_storage(), stager._cached_storage_mapping
        whole = tensor.detach().as_strided((storage.nbytes() // tensor.itemsize,), (1,), 0)
        if storage not in copies:
            copies[storage] = torch.empty_like(whole, device="cpu")
        copy = copies[storage].view(tensor.dtype).copy_(whole)
        memo[id(tensor)] = copy.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        return memo[id(tensor)]

    return offload_tensor
