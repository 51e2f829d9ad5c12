"""Loads and saves safetensors files by their headers, without the data of large tensors.

A simulated save has the real format's layout, with `MARK` for each tensor's dtype. The real library then
refuses the file, and quotes those words.
"""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Callable
from functools import cache, partial
from types import ModuleType
from typing import IO, Any, NamedTuple

import torch
from torch import Tensor

from ....sizes import format_size
from ....torchlib.private import no_modes
from ...state import Current, simulating
from ...values import file_data, values
from ...values.backing import Certainty, backing
from ...values.lazy import Lazy
from ..base import SimulationAdapter
from .redirects import Redirects
from .serialization import MOST_BYTES_KEPT, from_bytes

MARK = "saved by a pytest-memtrack simulation, so it holds no weights"
_HEAD_BYTES = 4096
_SAMPLE_BYTES = 64
_MOST_FLOAT_BYTES_READ = 2**28
METADATA = "__metadata__"
LENGTH_BYTES = 8
# The library reads and writes these, though its table in Python lacks them.
_NEWER_DTYPES = {"F8_E8M0": torch.float8_e8m0fnu, "F4": torch.float4_e2m1fn_x2}


class Safetensors(SimulationAdapter):
    library = "safetensors.torch"

    def patch(self, library: ModuleType) -> None:
        _redirects(library).apply(self.patches)


@cache
def _redirects(library: Any) -> Redirects:
    rules: dict[str, Any] = {"safe_open": _safe_open, "load": _load, "save": _save, "save_file": _save_file}
    return Redirects({getattr(library, name): partial(rule, library) for name, rule in rules.items()})


def _safe_open(
    library: Any,
    call: Any,
    filename: Any,
    framework: str,
    device: Any = "cpu",
    **options: Any,
) -> Any:
    if not simulating():
        return call(filename, framework, device, **options)
    with open(filename, "rb") as file:
        is_real = MARK.encode() not in file.read(_HEAD_BYTES)
    if framework not in ("pt", "torch", "pytorch") and (is_real or framework not in ("np", "numpy")):
        return call(filename, framework, device, **options)
    if is_real:
        call(filename, "numpy")  # It checks the header against the file, and reads no data.
    return _File(library, open(filename, "rb"), device, as_arrays=framework in ("np", "numpy"))


def _load(library: Any, call: Any, data: bytes) -> Any:
    if not simulating():
        return call(data)
    if MARK.encode() not in data[: LENGTH_BYTES + int.from_bytes(data[:LENGTH_BYTES], "little")]:
        library.deserialize(data)  # To check it.
    return _File(library, io.BytesIO(data), "cpu").get_tensors()


def _save_file(library: Any, call: Any, tensors: Any, filename: Any, metadata: Any = None) -> None:
    if not simulating():
        call(tensors, filename, metadata)
        return
    contents = _serialize(library, tensors, metadata)
    with open(filename, "wb") as file:
        file.write(contents)


def _save(library: Any, call: Any, tensors: Any, metadata: Any = None) -> Any:
    return _serialize(library, tensors, metadata) if simulating() else call(tensors, metadata)


def _serialize(library: Any, tensors: dict[str, Tensor], metadata: dict[str, str] | None) -> bytes:
    # What the real library refuses is refused here too.
    if shared := [sorted(names) for names in library._find_shared_tensors(tensors) if len(names) > 1]:
        raise RuntimeError(f"Some tensors share memory, so safetensors cannot save them: {shared}")
    if strided := [name for name, tensor in tensors.items() if not tensor.is_contiguous()]:
        raise ValueError(f"safetensors cannot save a non contiguous tensor: {strided}")
    on_host = {name: tensor.cpu() for name, tensor in tensors.items()}  # All at once, as in a real save.
    entries = {name: entry_of(library, tensor, _known_bytes(tensor)) for name, tensor in on_host.items()}
    return without_weights(entries, metadata)


class Entry(NamedTuple):
    """A tensor, as a header describes it."""

    dtype: str
    shape: list[int]
    data: bytes = b""  # Empty if its values are unknown.
    sample: bytes = b""  # Of a large tensor, from `sample_span`.


def sample_span(start: int, end: int) -> tuple[int, int]:
    """Bytes that tell a tensor from another. Not the first, since a padding token's row is often zero."""
    middle = (start + end) // 2
    return middle, min(end, middle + _SAMPLE_BYTES)


def entry_of(library: Any, tensor: Tensor, data: bytes = b"") -> Entry:
    code = next(code for code, dtype in _dtypes(library).items() if dtype == tensor.dtype)
    shape = list(tensor.shape)
    if code == "F4":
        shape[-1] *= 2  # torch packs two to an element.
    return Entry(code, shape, data)


def without_weights(entries: dict[str, Entry], metadata: dict[str, str] | None) -> bytes:
    """A file that only a simulation can load."""
    header: dict[str, Any] = {}
    data = bytearray()
    for name, entry in entries.items():
        offsets = [len(data), len(data) + len(entry.data)]
        data += entry.data
        header[name] = {
            "dtype": MARK,
            "simulated_dtype": entry.dtype,
            "shape": entry.shape,
            "data_offsets": offsets,
            **({"sample": entry.sample.hex()} if entry.sample else {}),
        }
    if metadata is not None:
        header[METADATA] = metadata
    text = json.dumps(header).encode()
    return len(text).to_bytes(LENGTH_BYTES, "little") + text + data


def _dtypes(library: Any) -> dict[str, torch.dtype]:
    return {**library._TYPES, **_NEWER_DTYPES}


def _known_bytes(tensor: Tensor) -> bytes:
    with no_modes():
        if tensor.nbytes > MOST_BYTES_KEPT or not values.is_known(tensor):
            return b""
        return values.stand_in(tensor).flatten().clone().view(torch.uint8).numpy().tobytes()


class _File:
    """Stands in for `safetensors.safe_open`."""

    def __init__(self, library: Any, file: IO[bytes], device: Any, *, as_arrays: bool = False) -> None:
        self._file, self.name, self.as_arrays = file, getattr(file, "name", None), as_arrays
        length = int.from_bytes(self._file.read(LENGTH_BYTES), "little")
        self._entries: dict[str, Any] = json.loads(self._file.read(length))
        self._metadata: dict[str, str] | None = self._entries.pop(METADATA, None)
        self._start, self._library = LENGTH_BYTES + length, library
        self.device = (
            torch.device("cuda", device) if isinstance(device, int) else torch.device(device or "cpu")
        )

    def __enter__(self) -> _File:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    __del__ = __exit__

    def keys(self) -> list[str]:
        return sorted(self._entries)

    def offset_keys(self) -> list[str]:
        return sorted(self._entries, key=lambda name: self._entries[name]["data_offsets"])

    def metadata(self) -> dict[str, str] | None:
        return self._metadata

    def get_slice(self, name: str) -> _Slice:
        if name not in self._entries:
            raise sys.modules["safetensors"].SafetensorError(f"File does not contain tensor {name}")
        entry = self._entries[name]
        return _Slice(self, name, entry, _dtypes(self._library)[entry.get("simulated_dtype", entry["dtype"])])

    def get_tensor(self, name: str) -> Any:
        return self.get_slice(name)[...]

    def get_tensors(self) -> dict[str, Tensor]:
        return {name: self.get_tensor(name) for name in self.offset_keys()}

    def read(self, start: int, end: int) -> bytes:
        self._file.seek(self._start + start)
        return self._file.read(end - start)

    def reader(self, start: int, end: int) -> Callable[[], Tensor | None] | None:
        return file_data.reader(self._file, self._start + start, end - start)


def _within_budget(read: Callable[[], Tensor | None], key: object, size: int) -> Tensor | None:
    """Floats in this format are nearly always weights, all of which a check for NaN would load."""
    sizes = Current.run.floats_read
    if key not in sizes and sum(sizes.values()) >= _MOST_FLOAT_BYTES_READ:
        Current.run.notes["safetensors"] = (
            f"After {format_size(_MOST_FLOAT_BYTES_READ)}, large tensors of floats in safetensors files "
            "were taken for weights, and read as placeholders."
        )
        return None
    sizes[key] = size
    return read()


class _Slice:
    """One tensor of a file, of which any part can be loaded."""

    def __init__(self, file: _File, name: str, entry: dict[str, Any], dtype: torch.dtype) -> None:
        self._file, self._name, self._entry, self._dtype = file, name, entry, dtype

    def get_shape(self) -> list[int]:
        return list(self._entry["shape"])

    def get_dtype(self) -> str:
        return str(self._entry.get("simulated_dtype", self._entry["dtype"]))

    def __getitem__(self, index: Any) -> Any:
        shape, (start, end) = self.get_shape(), self._entry["data_offsets"]
        if self.get_dtype() == "F4":
            shape[-1] //= 2  # torch packs two to an element.
        with no_modes():
            whole = torch.empty(shape, dtype=self._dtype, device="meta")
            part = whole[index]
        tensor = torch.empty(part.shape, dtype=self._dtype, device=values.CPU)
        backing(tensor).forget()
        sample = self._file.read(*sample_span(start, end)).hex() or self._entry.get("sample")
        backing(tensor).fingerprint = sample or self._name
        with no_modes():
            if 0 < end - start <= MOST_BYTES_KEPT:
                known = from_bytes(self._file.read(start, end), self._dtype)
                values.remember(tensor, known.view(shape)[index], Certainty.EXACT)
            elif end > start and (read := self._file.reader(start, end)):
                dtype = self._dtype
                if values.is_float(tensor):
                    read = partial(_within_budget, read, (self._file.name, start), end - start)
                later = Lazy(lambda data: data.view(dtype).view(shape)[index], [Lazy(read)])
                values.assign(tensor, later, Certainty.SAMPLED, any_size=True)
        return tensor.numpy() if self._file.as_arrays else tensor.to(self._file.device)
