"""Lets a simulated tensor have the class of a real one, so that `type(weight) is nn.Parameter` holds.

During a simulation, `Tensor` has a switch for each method of `SimulatedTensor`. Real tensors still get
torch's own method.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial, wraps
from multiprocessing.reduction import ForkingPickler
from pickle import DEFAULT_PROTOCOL
from threading import RLock
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch._subclasses import fake_tensor
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

from ..patches import Patches
from ..torchlib.fakes import fake_device, is_simulated, wraps_tensors
from ..torchlib.private import uncompiled
from .tensor import META, SimulatedTensor, set_class
from .values.backing import Backing

_DEVICE = torch.ops.prim.device.default
_FAKE = torch._C._TorchDispatchModeKey.FAKE
_TRACED = ("device", "type", "tensor_split", "__getitem__")
_LASTING = ("__repr__", "tolist", "numpy")
# torch's own fail on a simulated tensor, and programs call them unbound, or keep them and wrap them.
_ALSO_UNBOUND = (*_LASTING, "as_subclass", "data_ptr", "share_memory_", "__deepcopy__", "__reduce_ex__")
_permanent = Patches()  # Never closed.
_lock = RLock()  # Two threads must not change the class of one tensor at once.
_make_subclass: Any = torch._C.TensorBase._make_subclass


class Switch:
    """A member of `Tensor` that is another for a simulated tensor."""

    def __init__(self, name: str, simulated: Callable[[Tensor], Any], on_class: object) -> None:
        self.real = next(vars(base)[name] for base in Tensor.__mro__ if name in vars(base))
        self._on_class, self._simulated = on_class, simulated
        self._bind_real = getattr(self.real, "__get__", lambda *owner: self.real)

    @uncompiled
    def __get__(self, tensor: Any, kind: Any = None) -> Any:
        if tensor is None:
            return self._on_class
        if tensor._python_dispatch and (kind is Tensor or is_simulated(tensor)):
            return self._simulated(tensor)
        return self._bind_real(tensor, kind)


class _ReadOnlySwitch(Switch):
    def __set__(self, tensor: Tensor, value: object) -> None:
        self.real.__set__(tensor, value)


def install(patches: Patches, mode: FakeTensorMode) -> None:
    install_for_good(mode)
    for name, member in vars(SimulatedTensor).items():
        if isinstance(member, FunctionType) and name not in _LASTING:
            patches.wrap(Tensor, name, partial(_switch, name))
    patches.wrap(Tensor, "device", partial(_ReadOnlySwitch, "device", fake_device))
    patches.set(Tensor, "__init_subclass__", classmethod(_init_subclass))
    _keep_from_sequences(Tensor)


def hide_from_compiler(patches: Patches) -> None:
    """Dynamo looks past descriptors, and cannot trace a switch. For these, torch's own will do meanwhile."""
    patches.callback(_keep_from_sequences, Tensor)
    for name in _TRACED:
        if isinstance(switch := vars(Tensor).get(name), Switch):
            patches.set(Tensor, name, switch.real)


@cache
def install_for_good(mode: FakeTensorMode) -> None:
    """What a simulated tensor that outlives its simulation needs, to print and to say that it has no data."""
    dispatch = _dispatching_to(mode)
    for name in _LASTING:
        _permanent.wrap(Tensor, name, partial(_switch, name))
    _permanent.wrap(
        Tensor, "__torch_dispatch__", partial(Switch, "__torch_dispatch__", lambda tensor: dispatch)
    )
    # The compiler's fake mode is asked for the device of a simulated tensor too.
    handlers = fake_tensor._DISPATCH_META_HANDLERS
    handlers[_DEVICE] = _or_simulated_device(handlers[_DEVICE])
    reducers = ForkingPickler._extra_reducers  # type: ignore[attr-defined]
    for kind in (Tensor, nn.Parameter):
        reducers[kind] = _unless_simulated(reducers[kind])


def _switch(name: str, method: Callable[..., Any]) -> Switch:
    if name not in _ALSO_UNBOUND:  # A `__torch_function__` may compare it with torch's own.
        return Switch(name, _bound(name), method)

    @wraps(method)
    @uncompiled
    def unbound(tensor: Tensor, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        return switch.__get__(tensor, type(tensor))(*args, **kwargs)

    switch = Switch(name, _bound(name), unbound)
    return switch


def _bound(name: str) -> Callable[[Tensor], Any]:
    members = vars(SimulatedTensor)  # Looked up each time, since a simulation may wrap the method.
    return lambda tensor: members[name].__get__(tensor)


def _dispatching_to(mode: FakeTensorMode) -> Callable[..., Any]:
    @uncompiled
    def __torch_dispatch__(func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """For an op on a simulated tensor where the mode is off, as in another thread."""
        __tracebackhide__ = True
        if func is _DEVICE:
            return fake_device(args[0])
        if any(map(wraps_tensors, types)) or torch._C._get_dispatch_mode(_FAKE) is not None:
            return NotImplemented
        with mode:
            return func(*args, **kwargs or {})

    return __torch_dispatch__


def _or_simulated_device(of_fake: Any) -> Any:
    return lambda args: fake_device(args[0]) if is_simulated(args[0]) else of_fake(args)


def _unless_simulated(share: Any) -> Any:
    """Between processes, torch hands over a tensor's memory, and a simulated one has none."""
    return lambda tensor: tensor.__reduce_ex__(DEFAULT_PROTOCOL) if is_simulated(tensor) else share(tensor)


def _init_subclass(cls: type[Tensor], /, **options: Any) -> None:
    super(Tensor, cls).__init_subclass__(**options)
    _keep_from_sequences(cls)


def _keep_from_sequences(cls: type[Tensor]) -> None:
    """A `__getitem__` in Python makes a class a sequence to C code, which a real tensor is not.

    `torch.tensor([scalar, ...])` would then ask each scalar for its length. Python cannot undo it.
    """
    owner = next(base for base in cls.__mro__ if "__getitem__" in vars(base))
    if owner is Tensor or owner is SimulatedTensor:
        word = ctypes.sizeof(ctypes.c_void_p)
        tp_as_sequence = ctypes.c_size_t.from_address(id(cls) + object.__basicsize__ + 11 * word).value
        ctypes.c_void_p.from_address(tp_as_sequence + 3 * word).value = None  # sq_item.
    for subclass in type.__subclasses__(cls):
        _keep_from_sequences(subclass)


def fake_alias(mode: FakeTensorMode, tensor: Tensor) -> Tensor:
    """A `FakeTensor` on the same storage. torch needs those to work out the shapes of results."""
    device = fake_device(tensor)
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        alias: Tensor = _make_subclass(
            SimulatedTensor,
            tensor,
            tensor.requires_grad,
            dispatch_device=True,
            device_for_backend_keys=device,
        )
    vars(alias).update(_fake_attributes(mode, device))
    return alias


@contextmanager
def as_fake_tensors(mode: FakeTensorMode, tensors: Iterable[Tensor]) -> Iterator[None]:
    """Meanwhile the simulated ones are `FakeTensor`s themselves, for an op that an alias would not serve."""
    with _lock:
        changed = []
        try:
            for tensor in filter(is_simulated, tensors):
                kind, attributes = type(tensor), _fake_attributes(mode, fake_device(tensor))
                vars(tensor).update(attributes)
                changed.append((tensor, kind, attributes))
                set_class(tensor, SimulatedTensor)
            yield
        finally:
            for tensor, kind, attributes in changed:
                storage: Any = tensor.untyped_storage()
                if "simulated" not in vars(storage):  # The op gave it another.
                    storage.simulated = Backing(fake_device(tensor))
                set_class(tensor, kind)
                for name in attributes:
                    del vars(tensor)[name]


@cache
def _fake_attributes(mode: FakeTensorMode, device: torch.device) -> dict[str, Any]:
    """What FakeTensor's constructor sets."""
    with torch._C._DisableTorchDispatch():
        return dict(vars(FakeTensor(mode, torch.empty(0, device=META), device)))
