"""Makes `torch.save`, `torch.load` and pickling work on simulated tensors."""

from __future__ import annotations

import ctypes
import io
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property, partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ....patches import Patches
from ....runtime.adapter import handles
from ....torchlib.fakes import is_fake, is_simulated
from ....torchlib.ops import Args, Kwargs, Op
from ...state import simulating
from ...tensor import MAP_LOCATION, mapped_device, unpickle
from ...values import file_data, values
from ...values.backing import Certainty, backing
from ...values.lazy import Lazy, for_real
from ...values.placeholders import PlaceholderInt
from ..base import SimulationAdapter
from .legacy_format import LegacyLoad, starts_with_a_pickle

MOST_BYTES_KEPT = 2**16  # The values of a larger tensor are read from a file only on demand, and never saved.
STAND_IN_RECORD = "no_weights"  # Marks a file whose records are empty if they were not fetched from the Hub.
# What `weights_only` must let through: simulated tensors, and placeholders such as a saved `loss.item()`.
_LOADERS: list[Any] = [unpickle, float, PlaceholderInt]


class Serialization(SimulationAdapter):
    library = "torch.serialization"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(torch._utils, "_restore_device_fake_mode", _allocate_loaded)
        self.patches.wrap(torch._utils, "_validate_loaded_sparse_tensors", _unless_simulating)
        self.patches.wrap(library, "_legacy_load", _finding_data)
        self.patches.within(library, "safe_globals", lambda: library.safe_globals(_LOADERS))
        self.patches.wrap(library._open_zipfile_reader, "__init__", _noting_source)
        for name in ("_load", "_legacy_load"):
            self.patches.wrap(library, name, _passing_on_location)

    @handles("from_file")
    def _from_file(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        """The file is mapped, so only what the program reads is loaded. Nothing is written back."""
        return self.mode.fake(op.func(args[0], False, *args[2:], **kwargs))

    @handles("set_")
    def _set(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        """Unpickling points a new tensor at a real storage."""
        if not is_fake(args[0]):
            return op.func(*args, **kwargs)
        if len(args) < 2 or not isinstance(storage := args[1], torch.UntypedStorage):
            return NotImplemented
        if storage.device.type != "meta":
            real = torch.empty(0, dtype=torch.uint8, device=values.CPU).set_(storage)
            storage = self.mode.fake(real).untyped_storage()
        with Patches() as patches:
            patches.set(self.mode, "cache_enabled", False)  # torch's cache of shapes would keep the storage.
            return self.mode.run(op, (args[0], storage, *args[2:]), kwargs)


def from_bytes(data: bytes, dtype: torch.dtype) -> Tensor:
    """Not `torch.frombuffer`, which a tracker would count."""
    return torch.tensor(list(data), dtype=torch.uint8, device=values.CPU).view(dtype)


class _Load:
    """One call of torch.load."""

    def __init__(self, file: Any) -> None:
        self.file = file

    @cached_property
    def records(self) -> dict[int, str]:
        """By their offsets in the file. torch's older format has none."""
        names = self.file.get_all_records() if isinstance(self.file, torch._C.PyTorchFileReader) else ()
        return {self.file.get_record_offset(name): name for name in names}

    @cached_property
    def stands_in(self) -> bool:
        return STAND_IN_RECORD in self.records.values()

    def bytes_of(self, storage: torch.UntypedStorage, dtype: torch.dtype) -> Lazy | None:
        offset: Any = getattr(storage, "_checkpoint_offset", None)
        name = self.records.get(offset)
        if name is None or (self.stands_in and not self.file.get_record(name)):
            return None
        read = file_data.reader(source := _SOURCE.get()(), offset, storage.nbytes())
        # A stream may be closed before the values are wanted. Its floats may be weights, too many to keep.
        can_wait = read or isinstance(source, io.BytesIO) or dtype.is_floating_point
        if storage.nbytes() <= MOST_BYTES_KEPT or not can_wait:
            with for_real():
                return Lazy.of(_record(self.file, name))
        return Lazy(read or partial(_record, self.file, name))


def _record(reader: Any, name: str) -> Tensor:
    record = reader.get_record(name)
    data = torch.empty(len(record), dtype=torch.uint8, device=values.CPU)
    ctypes.memmove(data.data_ptr(), record, len(record))
    return data


_SOURCE: ContextVar[Callable[[], Any]] = ContextVar("source", default=lambda: None)  # Of the latest reader.


def _noting_source(initialise: Any) -> Any:
    def open_reader(opener: Any, name_or_buffer: Any) -> None:
        _SOURCE.set(weakref.ref(name_or_buffer) if isinstance(name_or_buffer, io.IOBase) else lambda: None)
        initialise(opener, name_or_buffer)

    return open_reader


_LOAD: ContextVar[_Load | None] = ContextVar("load", default=None)


def _passing_on_location(load: Any) -> Any:
    """torch applies `map_location` to storages, and a simulated tensor is saved without one."""

    def load_to(file: Any, map_location: object, *args: Any, **kwargs: Any) -> Any:
        location, call = MAP_LOCATION.set(map_location), _LOAD.set(_Load(file))
        try:
            return load(file, map_location, *args, **kwargs)
        finally:
            _LOAD.reset(call)
            MAP_LOCATION.reset(location)

    return load_to


def _unless_simulating(validate: Any) -> Any:
    """It would read the indices' memory in C++."""

    def validate_sparse(*args: Any, **kwargs: Any) -> None:
        if simulating():
            torch._utils._sparse_tensors_to_validate.clear()
        validate(*args, **kwargs)

    return validate_sparse


def _finding_data(load: Any) -> Any:
    def legacy_load(file: Any, map_location: object, pickle_module: Any, **options: Any) -> Any:
        if not (simulating() and starts_with_a_pickle(file)):
            return load(file, map_location, pickle_module, **options)
        result = load(file, map_location, legacy := LegacyLoad(pickle_module), **options)
        legacy.find_data(file, MOST_BYTES_KEPT)
        return result

    return legacy_load


def _allocate_loaded(restore_device: Any) -> Any:
    """torch.load makes meta tensors under a fake mode, and only relabels their device."""

    def allocate(tensor: Tensor) -> Tensor:
        storage: Any = tensor.untyped_storage()
        if not is_simulated(tensor) or vars(storage).get("_fake_device") is None:
            return tensor
        if "loaded" not in vars(storage):  # Tensors may share it.
            storage.loaded = _allocate(storage, tensor.dtype)
        view: Tensor = storage.loaded.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        return view.detach().requires_grad_(tensor.requires_grad)

    return allocate


def _allocate(storage: Any, dtype: torch.dtype) -> Tensor:
    size, load = storage.nbytes(), _LOAD.get()
    tensor = torch.empty(size // dtype.itemsize, dtype=dtype, device=mapped_device(storage._fake_device))
    backing(tensor).forget()
    backing(tensor).fingerprint = getattr(storage, "_checkpoint_offset", None)
    if size and (data := vars(storage).get("saved_bytes") or (load and load.bytes_of(storage, dtype))):
        if size <= MOST_BYTES_KEPT:
            values.assign(tensor, Lazy(lambda raw: raw.view(dtype), [data]), Certainty.EXACT)
        else:
            values.borrow(tensor, data)
    return tensor
