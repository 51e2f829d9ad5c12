"""Makes simulated tensors, and gives them the methods that would read a real one's data."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor

from ..errors import Refusal
from ..torchlib.fakes import is_simulated, wraps_tensors
from .state import Current
from .values.backing import Certainty, Origin, backing
from .values.caveats import Basis, Caveats
from .values.lazy import for_real
from .values.placeholders import (
    PlaceholderInt,
    is_being_formatted,
    is_integer,
    needs_data,
    read,
    scalar_for_torch,
    to_python,
)
from .values.values import EXPORTED, MAX_PLAIN_ARRAY, await_data, certainty, is_float, is_known, share

META = torch.device("meta")
MAP_LOCATION: ContextVar[Any] = ContextVar("map_location", default=None)  # Of the torch.load in progress.
_MAX_PICKLED, _MAX_PICKLED_WEIGHTS = 2**20, 2**14  # A simulated checkpoint stays small.
_make_subclass: Any = torch._C.TensorBase._make_subclass
_data: Any = torch._C.TensorBase.data
set_class: Callable[[Tensor, type], None] = vars(object)["__class__"].__set__  # Past any `__setattr__`.


class SimulatedTensor(FakeTensor):
    """The methods of simulated tensors. `real_classes.py` says how those get them without this class."""

    def item(self) -> Any:
        return to_python(self, "item")

    def tolist(self) -> Any:
        return to_python(self, "tolist")

    def numpy(self, *, force: bool = False) -> Any:
        if not force and self.device.type != "cpu":
            raise TypeError(
                f"can't convert {self.device} device type tensor to numpy. Use Tensor.cpu() first."
            )
        if backing(self).blank and self.device.type == "cpu":
            await_data(self)
        values, made_up = read(self)
        if made_up:
            Caveats.current.exported(integers=not is_float(self))
        # A real array keeps its tensor's host memory alive, as in `kept.append(x.cpu().numpy())`.
        counted = self.detach().cpu() if force and Current.active else self
        if backing(self).contents is None and self.numel() > MAX_PLAIN_ARRAY:
            from .values.arrays import placeholder_array  # torch can be installed without NumPy.

            with for_real():
                return placeholder_array(self.shape, values[(0,) * self.dim()].numpy(), counted)
        with for_real():
            array: Any = (values.clone() if made_up or self.device.type != "cpu" else share(self)).numpy()
        array.base.simulated = counted
        EXPORTED[array.ctypes.data] = array.base
        return array

    def type(self, dtype: Any = None, non_blocking: bool = False, **options: Any) -> Any:
        """torch would start CUDA to look up a name such as "torch.cuda.LongTensor"."""
        name = f"{dtype.__module__}.{dtype.__name__}" if hasattr(dtype, "is_cuda") else dtype
        if not isinstance(name, str) or not re.fullmatch(r"torch\.cuda\.\w+Tensor", name):
            return Tensor.type(self, dtype, non_blocking, **options)
        kind = getattr(torch, name.rpartition(".")[2])
        return self.to(self.device if self.is_cuda else "cuda", kind.dtype, non_blocking, **options)

    def __bool__(self) -> bool:
        if self.is_meta:
            return bool(self.item())  # Raises torch's own error.
        if backing(self).origin is Origin.TAKEN and backing(self).basis is not Basis.EVEN:
            raise needs_data("this branch asks where it was routed, so a guess could skip every expert")
        values, made_up = read(self)
        if made_up:
            Caveats.current.guessed(backing(self).basis)
        with for_real():
            return bool(values)

    def __float__(self) -> float:
        Caveats.current.decisions += not is_known(self)  # The result must be a plain float.
        return float(scalar_for_torch(self) if is_float(self) else self.item())

    def __int__(self) -> int:
        is_count = backing(self).origin is Origin.HITS and not is_known(
            self
        )  # For an accuracy, hardly a size.
        if is_count:
            Caveats.current.guessed(Basis.EVEN)
        if is_count or is_being_formatted():
            number = read(self)[0]
            with for_real():
                return int(number)
        if is_float(self) and not is_known(self):
            Caveats.current.guessed()
        return int(scalar_for_torch(self))

    def __index__(self) -> int:
        """torch's own would read no data inside `torch.tensor([scalar, ...])`."""
        if is_float(self) or self.numel() != 1:
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(scalar_for_torch(self, probed=True))

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if self.dim() == 0 else object.__format__(self, spec)

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"simulated tensor(size={tuple(self.shape)}, dtype={self.dtype}, device='{self.device}')"

    def __getitem__(self, index: Any) -> Any:
        index = tuple(map(_any_position, index)) if type(index) is tuple else _any_position(index)
        return Tensor.__getitem__(self, index)

    def tensor_split(self, *args: Any, **kwargs: Any) -> Any:
        return torch.tensor_split(self, *args, **kwargs)

    def __reduce_ex__(self, protocol: Any) -> Any:
        may_be_weights = is_float(self) and certainty(self) is Certainty.SAMPLED
        most = _MAX_PICKLED_WEIGHTS if may_be_weights else _MAX_PICKLED
        known = self.tolist() if self.numel() <= most and is_known(self) else None
        return unpickle, (tuple(self.shape), self.dtype, str(self.device), known, self.requires_grad)

    def record_stream(self, s: Any) -> None:
        """FSDP calls this with dispatch modes off."""
        if (record := backing(self)).gpu is not None:
            Current.run.record_stream(record.gpu, record.block, s.stream_id)

    def share_memory_(self) -> Any:
        return self

    def data_ptr(self) -> int:
        """Not a real address. Libraries compare it to find tied weights."""
        return address(self.untyped_storage()) + int(self.storage_offset()) * self.element_size()

    def as_subclass(self, cls: Any) -> Any:
        return retype(self.view_as(self), cls)

    def __deepcopy__(self, memo: dict[Any, Any]) -> Any:
        if not self.is_leaf:
            raise RuntimeError("Only Tensors created explicitly by the user support the deepcopy protocol")
        twin = memo[id(self)] = self.detach().clone().requires_grad_(self.requires_grad)
        set_class(twin, type(self))
        twin.grad = copy.deepcopy(self.grad, memo)
        twin.__dict__.update(copy.deepcopy(vars(self), memo))
        return twin


def _any_position(index: Any) -> Any:
    """Which element a single unknown integer picks makes no difference to the shape."""
    scalar = is_simulated(index) and index.dim() == 0 and is_integer(index)
    if isinstance(index, PlaceholderInt) or (scalar and certainty(index) <= Certainty.GUESSED):
        return 0
    return index


def mapped_device(saved: str) -> Any:
    """Where the torch.load in progress puts what was saved on that device."""
    location = MAP_LOCATION.get()
    if callable(location):
        moved = location(torch.empty(0, device="cpu"), saved)  # A tensor moves as a storage does.
        return saved if moved is None else moved.device
    return location.get(saved, saved) if isinstance(location, dict) else location or saved


def unpickle(shape: Any, dtype: torch.dtype, device: str, known: Any, requires_grad: bool) -> Any:
    if not Current.active:
        raise Refusal("This tensor was saved in a simulation, so it has no data to load.")
    device = mapped_device(device)
    if known is None:
        tensor = torch.empty(shape, dtype=dtype, device=device)
        backing(tensor).forget()
    else:
        tensor = torch.tensor(known, dtype=dtype, device=device).view(shape)
    return tensor.requires_grad_(requires_grad)


def address(storage: torch.UntypedStorage) -> int:
    return storage._cdata << 16 if storage.nbytes() else 0


def wrap(meta: Tensor, device: torch.device) -> Tensor:
    """The storage of `meta` must have its `Backing`, which is where the tensor finds its device."""
    tensor: Tensor = _make_subclass(
        SimulatedTensor, meta, False, dispatch_device=True, device_for_backend_keys=device
    )
    # A kernel that asks for the data then raises, where it would have followed a null pointer.
    torch._C._set_throw_on_mutable_data_ptr(tensor)
    tensor.__class__ = Tensor  # Its ops still go to Python.
    return tensor


def retype(tensor: Tensor, cls: type[Tensor]) -> Any:
    """Make a simulated tensor an instance of a subclass of Tensor or Parameter."""
    if issubclass(cls, torch.nn.Parameter) and is_float(tensor):
        backing(tensor).become_weights()
    set_class(tensor, _without_dispatch(cls) if wraps_tensors(cls) else cls)
    return tensor


@cache
def _without_dispatch(cls: Any) -> Any:
    """Its own `__torch_dispatch__` would run kernels on the data."""
    members = {"__module__": cls.__module__, "__torch_dispatch__": vars(Tensor)["__torch_dispatch__"]}
    return type(cls)(cls.__name__, (cls,), members)


def set_data(tensor: Tensor, source: Tensor) -> None:
    _data.__set__(tensor, source)
    if isinstance(tensor, torch.nn.Parameter) and is_float(source):
        backing(source).become_weights()
