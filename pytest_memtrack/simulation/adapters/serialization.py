"""Makes `torch.save`, `torch.load` and pickling work on simulated tensors."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial, partialmethod
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor

from ...torchlib.adapter import handles
from ...torchlib.ops import Args, Kwargs, Op
from ...torchlib.private import no_modes
from ..checkpoints import MARK, MOST_BYTES_KEPT, Checkpoints
from ..state import simulating
from ..tensors import values
from ..tensors.backing import Certainty, backing
from ..tensors.tensor import MAP_LOCATION, SimulatedTensor, unpickle
from .base import SimulationAdapter
from .files import guarded

_RELEASED_NAME = "pytest_memtrack.simulation.tensor.unpickle"  # In checkpoints that release 0.1.0 saved.
# For the torch.load in progress: the bytes of the storage that starts at an offset in its file.
_READ: ContextVar[Callable[[int], bytes | None]] = ContextVar("read", default=lambda offset: None)


class Serialization(SimulationAdapter):
    library = "torch.serialization"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(torch._utils, "_restore_device_fake_mode", _allocate_loaded)
        self.patches.within(
            library, "safe_globals", lambda: library.safe_globals([unpickle, (unpickle, _RELEASED_NAME)])
        )
        self.patches.wrap(library, "_load", _passing_on_location)
        self.patches.wrap(torch._C.PyTorchFileWriter, "__init__", partial(_guarded_method, _open_marked))
        if script_module := getattr(torch._C, "ScriptModule", None):
            self.patches.wrap(script_module, "save", partial(_guarded_method, _save_script))

    @handles("set_")
    def _set(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        """Unpickling points a new tensor at a real storage."""
        if not isinstance(args[0], FakeTensor):
            return op.func(*args, **kwargs)
        if len(args) < 2 or not isinstance(args[1], torch.UntypedStorage) or args[1].device.type == "meta":
            return NotImplemented
        twin = self.mode.fake(torch.empty(0, dtype=torch.uint8, device=values.CPU).set_(args[1]))
        return self.mode.run(op, (args[0], twin.untyped_storage(), *args[2:]), kwargs)


def from_bytes(data: bytes, dtype: torch.dtype) -> Tensor:
    """Not `torch.frombuffer`, which a tracker would count."""
    return torch.tensor(list(data), dtype=torch.uint8, device=values.CPU).view(dtype)


def _guarded_method(rule: Any, method: Any) -> Any:
    """These open their files in C++."""
    return partialmethod(guarded(method, rule))


def _open_marked(
    checkpoints: Checkpoints, call: Any, writer: Any, file: Any, *args: Any, **kwargs: Any
) -> None:
    """The mark lets a later simulation replace the file."""
    call(writer, checkpoints.to_write(file, weights=True) if isinstance(file, str) else file, *args, **kwargs)
    if simulating():
        writer.write_record(".simulated", MARK, len(MARK))


def _save_script(
    checkpoints: Checkpoints, call: Any, module: Any, file: str, *args: Any, **kwargs: Any
) -> None:
    call(module, checkpoints.to_write(file, weights=True), *args, **kwargs)


def _passing_on_location(load: Any) -> Any:
    """torch applies `map_location` to storages, and a simulated tensor is saved without one."""

    def load_to(file: Any, map_location: object, *args: Any, **kwargs: Any) -> Any:
        names = cache(lambda: {file.get_record_offset(name): name for name in file.get_all_records()})
        location = MAP_LOCATION.set(map_location)
        read = _READ.set(lambda offset: file.get_record(names()[offset]) if offset in names() else None)
        try:
            return load(file, map_location, *args, **kwargs)
        finally:
            _READ.reset(read)
            MAP_LOCATION.reset(location)

    return load_to


def _allocate_loaded(restore_device: Any) -> Any:
    """torch.load makes meta tensors under a fake mode, and only relabels their device."""

    def allocate(tensor: Tensor) -> Tensor:
        stored = vars(tensor.untyped_storage())
        if not isinstance(tensor, SimulatedTensor) or stored.get("_fake_device") is None:
            return restore_device(tensor)  # type: ignore[no-any-return]
        if "loaded" not in stored:
            count = tensor.untyped_storage().nbytes() // tensor.element_size()
            stored["loaded"] = torch.empty(count, dtype=tensor.dtype, device=restore_device(tensor).device)
            backing(stored["loaded"]).forget()
            if 0 < stored["loaded"].nbytes <= MOST_BYTES_KEPT and (
                data := _READ.get()(stored.get("_checkpoint_offset", -1))
            ):
                with no_modes():
                    known = from_bytes(data, tensor.dtype)
                    values.remember(stored["loaded"], known, Certainty.EXACT)
        view: Tensor = stored["loaded"].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        return view.detach().requires_grad_(tensor.requires_grad)

    return allocate
