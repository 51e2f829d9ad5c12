"""Keeps the simulated GPU in step with storages that are resized, pinned or asked for their address."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily

from ....runtime.adapter import handles
from ....torchlib.fakes import is_fake
from ....torchlib.ops import Args, Kwargs, Op, describe
from ...tensor import address
from ...values.backing import backing, resized
from ..base import SimulationAdapter


class Storages(SimulationAdapter):
    library = "torch"

    def patch(self, library: ModuleType) -> None:
        storage = torch.UntypedStorage
        # Under a fake mode it drops the bytes, which is how object collectives carry their pickles.
        self.patches.wrap(storage, "from_buffer", lambda make: staticmethod(unset_fake_temporarily()(make)))
        self.patches.wrap(storage, "resize_", _charging)
        self.patches.wrap(storage, "data_ptr", _with_made_up_address)

    @handles("is_pinned")
    def _is_pinned(self, op: Op, args: Args, kwargs: Kwargs) -> bool:
        if is_fake(args[0]):
            return backing(args[0]).pinned
        return "pinned" in vars(args[0].untyped_storage())

    @handles("_to_copy")
    def _copy(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        device = kwargs.get("device")
        if device is not None and device.type == "cpu" and args[0].is_cuda and kwargs.get("non_blocking"):
            kwargs["pin_memory"] = True  # The copy could not run ahead otherwise, so torch pins it.
        return NotImplemented

    @handles("_pin_memory")
    def _pin(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        if args[0].device.type != "cpu":
            raise RuntimeError(
                f"cannot pin a tensor on {args[0].device}: only dense CPU tensors can be pinned"
            )
        return self.mode.run(describe(torch.ops.aten.clone.default), args[:1], {"pin_memory": True})


def _charging(resize: Any) -> Any:
    def resize_(storage: torch.UntypedStorage, size: int) -> Any:
        result = resize(storage, size)
        resized(storage)
        return result

    return resize_


def _with_made_up_address(data_ptr: Any) -> Any:
    return lambda storage: address(storage) if "simulated" in vars(storage) else data_ptr(storage)
