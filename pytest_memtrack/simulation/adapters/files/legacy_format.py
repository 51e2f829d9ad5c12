"""Finds the data in torch's format from before 1.6, which is also how a plain pickle holds each tensor.

A file has some pickles, the last of which lists the storages' keys. Then comes each storage in that order:
a count, and its bytes. Under a fake mode, torch stops before those, and forgets the storages' devices.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ...values import file_data
from ...values.lazy import Lazy

_COUNT_BYTES = 8


@dataclass
class _Data:
    """A storage's bytes are found only after its tensors have been made."""

    read: Callable[[], Tensor | None] = lambda: None


def starts_with_a_pickle(file: Any) -> bool:
    """torch's very first format was a tar file."""
    start = file.tell()
    first = file.read(1)
    file.seek(start)
    return bool(first == pickle.PROTO)


class LegacyLoad:
    """Stands for the `pickle_module` of one call of torch's `_legacy_load`."""

    def __init__(self, pickle_module: Any) -> None:
        self._pickle_module = pickle_module
        self._storages: dict[str, Any] = {}  # By key.
        self._data: dict[str, _Data] = {}
        self._last_pickle: Any = None
        note = self._note

        class Unpickler(pickle_module.Unpickler):  # type: ignore[misc]
            def load(self) -> Any:
                make: Any = self.persistent_load  # type: ignore[has-type]
                self.persistent_load = lambda saved_id: note(saved_id, make)
                return super().load()

        self.Unpickler = Unpickler

    def load(self, file: Any, **options: Any) -> Any:
        self._last_pickle = self._pickle_module.load(file, **options)
        return self._last_pickle

    def _note(self, saved_id: Any, make: Callable[[Any], Any]) -> Any:
        if saved_id[0] not in ("storage", b"storage"):
            return make(saved_id)
        key, location = saved_id[2:4]
        if key not in self._storages:  # torch would give an empty storage to a second tensor that shares it.
            self._storages[key] = make(saved_id)
            storage, data = self._storages[key]._untyped_storage, self._data.setdefault(key, _Data())
            storage._fake_device = torch.serialization._maybe_decode_ascii(location)
            storage.saved_bytes = Lazy(lambda: data.read())
        return self._storages[key]

    def find_data(self, file: Any, most_bytes_read: int) -> None:
        """Call it once torch has returned. It leaves the file after the last storage, as a real load does."""
        for key in self._last_pickle if self._storages else ():
            size = self._storages.pop(key)._untyped_storage.nbytes()
            start = file.seek(_COUNT_BYTES, io.SEEK_CUR)
            later = file_data.reader(file, start, size) if size > most_bytes_read else None
            self._data.pop(key).read = later or Lazy.of(file_data.read_now(file, size)).get
            file.seek(start + size)
