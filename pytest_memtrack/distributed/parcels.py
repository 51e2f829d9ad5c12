"""Pickles objects for a collective. A pickle holds a tensor's data, but a simulated one has none."""

from __future__ import annotations

import io
import pickle
from typing import Any, NamedTuple

import torch
import torch.distributed as dist

from ..torchlib.fakes import is_fake
from ..torchlib.private import unset_fake_temporarily


class Parcel(NamedTuple):
    content: bytes  # The object, with numbers in place of its simulated tensors.
    tensors: bytes
    missing: int  # The size of their data.

    @classmethod
    def of(cls, value: object) -> Parcel:
        pickler = _Pickler(file := io.BytesIO())
        pickler.tensors = {}
        with unset_fake_temporarily():
            pickler.dump(value)
        storages = [tensor.untyped_storage() for tensor in pickler.tensors.values()]
        missing = sum({id(storage): storage.nbytes() for storage in storages}.values())
        return cls(file.getvalue(), pickle.dumps(pickler.tensors), missing)

    def open(self) -> Any:
        """A simulated tensor is allocated on the device that it was sent from, as torch does it."""
        unpickler = _Unpickler(io.BytesIO(self.content))
        unpickler.tensors = pickle.loads(self.tensors)
        with unset_fake_temporarily():  # Real tensors keep their data.
            return unpickler.load()

    def buffer(self, group: Any, copies: int = 1) -> torch.Tensor | None:
        """The memory that its tensors' data takes on the way. NCCL carries it on the GPU."""
        if not self.missing:
            return None
        on_gpu = torch.cuda.is_available() and "gloo" not in dist.get_backend(group)
        return torch.empty(self.missing * copies, dtype=torch.uint8, device="cuda" if on_gpu else "cpu")


class _Pickler(pickle.Pickler):
    tensors: dict[int, torch.Tensor]

    def persistent_id(self, obj: Any) -> int | None:
        return id(self.tensors.setdefault(id(obj), obj)) if is_fake(obj) else None


class _Unpickler(pickle.Unpickler):
    tensors: dict[int, torch.Tensor]

    def persistent_load(self, pid: Any) -> torch.Tensor:
        return self.tensors[pid]
