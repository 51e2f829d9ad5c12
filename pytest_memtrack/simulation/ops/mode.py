"""The dispatch mode: gives each op fake results, and charges them to the simulated GPU."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from operator import attrgetter
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch._functorch import config as functorch_config
from torch._ops import HigherOrderOperator, OpOverload
from torch._subclasses import fake_tensor
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.nn import Parameter

from ...errors import MemtrackError, Refusal
from ...runtime.adapter import Adapters
from ...runtime.frames import quote_callers
from ...torchlib.fakes import fake_device, is_fake, is_plain_simulated, is_simulated, wraps_tensors
from ...torchlib.ops import (
    IN_PLACE_SUM,
    Args,
    Kwargs,
    Op,
    describe,
    map_tensors,
    may_overwrite_first,
    tensors_in,
)
from ...torchlib.shortcuts import SHORTCUTS
from ..cuda import scratch, sixteen_gpus
from ..real_classes import as_fake_tensors, fake_alias
from ..state import Current
from ..tensor import META
from ..values import values
from ..values.backing import Certainty, backing, backward_step, resized
from ..values.lazy import Lazy
from ..values.placeholders import left_over, needs_data
from . import (
    any_size,
    collective_values,
    data_shapes,
    foreach,
    host_kernels,
    host_random,
    known_values,
    missing_shapes,
)
from .shape_cache import Constant, New, ResultPlan, Several, new_parts, plan_of, signature

__tracebackhide__ = True  # pytest then shows an op's error as coming from the op.
MAX_PLANS = 20_000
MAX_TRIAL_BYTES = 2**28
# Outside `aten`, the ops whose results have shapes that follow from their arguments alone.
_PLAIN_NAMESPACES = ("fsdp::", "_c10d_functional::all_gather_into", "_c10d_functional::reduce_scatter")
_BY_BACKEND = re.compile("conv|attention|batch_norm|rnn|lstm|cudnn|mkldnn|_scaled_|_grouped_|fft|linalg")
_PLAIN_VIEWS = {"slice", "select", "view", "unsqueeze", "squeeze", "transpose", "t", "permute", "expand"}
_DEPENDS_ON_DATA = (fake_tensor.DynamicOutputShapeException, fake_tensor.DataDependentOutputException)
_DEVICE = torch.ops.prim.device.default
_FAKE = torch._C._TorchDispatchModeKey.FAKE
_PLAIN_TYPES = ((Tensor,), (Parameter,), (Tensor, Parameter), (Parameter, Tensor))
_count_modes, _get_mode = torch._C._len_torch_dispatch_stack, torch._C._get_dispatch_mode
_set_mode, _unset_mode = torch._C._set_dispatch_mode, torch._C._unset_dispatch_mode


class _ThreadState(threading.local):
    in_kernel = False
    unseen = False

    def __init__(self) -> None:
        self.displaced: list[Any] = []


class SimulationMode(FakeTensorMode):
    """Unlike its base, it can be active in several threads at once."""

    supports_higher_order_operators = True
    adapters: Adapters[Any]  # Those of the simulation in progress.

    def __init__(self) -> None:
        self.thread = _ThreadState()
        super().__init__(allow_non_fake_inputs=True, allow_fallback_kernels=False)
        self.cache_enabled = False  # `plans` comes first, so torch's own cache would nearly always miss.
        self.plans: dict[Any, tuple[ResultPlan, bool]] = {}
        self._simple: dict[object, tuple[torch.dtype, torch.device]] = {}  # By what `any_size` says.
        self._backend_choices: list[Any] = []  # Keys of `plans`.
        self.on_real_input: Callable[[Tensor], None] = lambda tensor: None
        SHORTCUTS.update(dict.fromkeys(_PLAIN_TYPES, self._run_if_next))

    def _set_in_kernel(self, value: bool) -> None:
        self.thread.in_kernel = value

    in_kernel_invocation = property(attrgetter("thread.in_kernel"), _set_in_kernel)

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # The guard costs time on every op. `adapters/compile.py` keeps Dynamo out instead.

    def __enter__(self) -> Any:
        self.thread.displaced.append(torch._C._unset_dispatch_mode(_FAKE))
        torch._C._set_dispatch_mode(self)
        return self

    def __exit__(self, *exception: object) -> None:
        torch._C._unset_dispatch_mode(_FAKE)
        if (displaced := self.thread.displaced.pop()) is not None:
            torch._C._set_dispatch_mode(displaced)

    def __deepcopy__(self, memo: object) -> SimulationMode:
        return self

    def forget_backend_choices(self) -> None:
        """The other plans hold for every simulation, but these can depend on the card or on torch's flags."""
        while self._backend_choices:
            self.plans.pop(self._backend_choices.pop(), None)

    @contextmanager
    def unseen(self) -> Iterator[None]:
        """Ops meanwhile only work out shapes: the real program does not run them."""
        before, self.thread.unseen = self.thread.unseen, True
        try:
            yield
        finally:
            self.thread.unseen = before

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is _DEVICE and is_fake(args[0]):
            return META if self.thread.in_kernel else fake_device(args[0])
        kwargs = kwargs or {}
        if type(func) is not OpOverload and isinstance(func, HigherOrderOperator):
            return self._run_higher_order(func, args, kwargs)
        if self.thread.unseen:
            return self.dispatch(func, types, args, kwargs)
        if not Current.active:
            if any(map(is_fake, tensors_in([args, list(kwargs.values())]))):
                raise left_over()
            return func(*args, **kwargs)  # A thread that began in a simulation has outlived it.
        for kind in types:
            if kind is not Tensor and wraps_tensors(kind):
                return NotImplemented  # A wrapper such as DTensor comes back with its local tensors.
        op = describe(func)
        if (result := self.adapters.handle(op.name, op, args, kwargs)) is not NotImplemented:
            return result
        if op.composite_on and _device_type(args) in op.composite_on:
            with self:  # Under inference_mode a composite op arrives whole, but its parts allocate.
                return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if op.view and not is_fake(args[0]):
            return func(*args, **kwargs)
        return self.run(op, args, kwargs)

    def dispatch(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not isinstance(func, OpOverload):
            return super().dispatch(func, types, args, kwargs)
        kwargs, op = kwargs or {}, describe(func)
        tensors = tensors_in([args, list(kwargs.values())])
        # An op may give its results another shape or storage, and a collective holds on to its very tensors.
        themselves = op.written(args, kwargs) if op.reshapes_argument or op.outs else []
        with as_fake_tensors(self, tensors if "c10d" in func.namespace else themselves):
            aliases = {id(tensor): fake_alias(self, tensor) for tensor in tensors if is_simulated(tensor)}
            if not aliases:
                return super().dispatch(func, types, args, kwargs)
            originals = {id(aliases[id(tensor)]): tensor for tensor in tensors if id(tensor) in aliases}
            args, kwargs = map_tensors(lambda tensor: aliases.get(id(tensor), tensor), (args, kwargs))
            result = super().dispatch(func, types, args, kwargs)
            return map_tensors(lambda tensor: originals.get(id(tensor), tensor), result)

    def _run_if_next(self, func: Any, run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """What torch's dispatcher would do if this is the only mode left, but converting no argument."""
        if _count_modes() != 1 or _get_mode(_FAKE) is not self:
            return run(*args, **kwargs)
        _unset_mode(_FAKE)
        try:
            return self.__torch_dispatch__(func, (), args, kwargs)
        finally:
            _set_mode(self)

    def run(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        run = Current.run
        run.ops += 1
        inputs: list[Tensor] = []
        key: Any = (op, torch.get_default_dtype(), signature(args, inputs, op.floats_matter))
        pinned = False
        if kwargs:
            if (device := kwargs.get("device")) is not None and device.type == "cuda":
                kwargs["device"] = _gpu(device)
            pinned = kwargs.pop("pin_memory", False)
            key += (tuple(kwargs), signature(kwargs.values(), inputs, op.floats_matter))
        for tensor in inputs:
            if is_fake(tensor):
                backing(tensor)  # It may be left over from an earlier run.
            else:
                self.on_real_input(tensor)
        try:
            entry = self.plans.get(key)
        except TypeError:
            entry = key = None
        if entry is None:
            if host_kernels.can_run(op, args, kwargs, inputs):  # On meta tensors, a decoder would crash.
                return data_shapes.on_values(op, args, kwargs, inputs)
            try:
                entry = self._learn(op, args, kwargs, inputs, key)
            except _DEPENDS_ON_DATA:
                return data_shapes.run(self, op, args, kwargs, inputs)
            except host_kernels.NoShapes as error:
                raise host_kernels.refusal(op, error) from None
        plan, allocates = entry
        charge = scratch.begin(op, args, kwargs) if op.name in scratch.RULES else None
        if op.accumulates and isinstance(plan, New) and _in_place_for_real(op, args):
            result = plan.build(inputs, replaces=inputs[0])
        else:
            result = plan.build(inputs)
        if allocates or op.writes or (not op.aten and collective_values.kind_of(op)):
            known_values.follow(op, args, kwargs, inputs, result)
        if op.cublas and (place := result.device).type == "cuda" and result.numel():
            run.use_cublas(place.index)
        if charge:
            charge.finish()
        if pinned:
            backing(result).pin()
        return result

    def fake(self, real: Tensor, level: Certainty = Certainty.EXACT, device: Any = None) -> Tensor:
        """A simulated copy of a real tensor."""
        stride = torch.empty_like(real, device=META).stride()
        tensor = New(real.shape, stride, real.dtype, device or real.device).build(())
        if real.is_meta or (real.numel() > values.MAX_PLAIN_ARRAY and not any(real.stride())):
            return tensor  # It is an array of placeholders, back from NumPy.
        if not values.is_small(real) and real.stride() == stride and not real.storage_offset():
            values.borrow(tensor, Lazy.of(real.detach()))
        else:
            values.assign(tensor, values.later(lambda same: same, [real]), level, any_size=True)
        return tensor

    def _learn(
        self, op: Op, args: Args, kwargs: Kwargs, inputs: list[Tensor], key: Any
    ) -> tuple[ResultPlan, bool]:
        """Have torch work out the result."""
        if (entry := _learn_view(op, args, kwargs) or self._learn_distinct(op, args, kwargs)) is not None:
            self._remember(op, key, entry)
            return entry
        simple = None if key is None else any_size.guess(op, args, kwargs, inputs)
        if simple is not None and simple[0] in self._simple:
            entry = (New(*simple[1:], *self._simple[simple[0]]), True)
            self._remember(op, key, entry)
            return entry
        twins = {id(t): t if is_fake(t) else self._twin(t) for t in inputs}
        before = signature(inputs, [], False) if op.writes else None
        args, kwargs = map_tensors(lambda tensor: twins[id(tensor)], (args, kwargs))
        inputs = [twins[id(tensor)] for tensor in inputs]
        with self.unseen():
            result = self._infer(op, args, kwargs, inputs)
        if any(tensor.layout is not torch.strided for tensor in tensors_in(result)):
            raise needs_data(
                f"the size of the sparse tensor that {op.name} makes depends on it", assumable=False
            )
        written = op.written(args, kwargs)
        plan = plan_of(result, inputs, written, has_out=bool(op.outs))
        missing_shapes.adjust(op, args, new_parts(plan))
        entry = (plan, bool(new_parts(plan)))
        if op.reshapes_argument or (op.writes and before != signature(inputs, [], False)):
            for tensor in written:
                backing(tensor)
                resized(tensor.untyped_storage())
        elif op.name != "_conj":  # `_conj` flips a flag that the cache's key leaves out.
            self._remember(op, key, entry)
        if simple is not None and isinstance(plan, New) and plan == New(*simple[1:], plan.dtype, plan.device):
            self._simple[simple[0]] = (plan.dtype, plan.device)
        return entry

    def _learn_distinct(self, op: Op, args: Args, kwargs: Kwargs) -> tuple[ResultPlan, bool] | None:
        """For a foreach op, ask about each kind of position once."""
        call = foreach.distinct(op.func, args, lambda element: signature([element], [], op.floats_matter))
        if call is None:
            return None
        inputs = tensors_in([call.args, list(kwargs.values())])
        plan, allocates = self._learn(op, call.args, kwargs, inputs, None)
        if isinstance(plan, Several) and all(isinstance(part, New) for part in plan.parts):
            return Several(plan.kind, [plan.parts[kind] for kind in call.kinds]), allocates
        return (plan, allocates) if isinstance(plan, Constant) else None

    def _remember(self, op: Op, key: Any, entry: tuple[ResultPlan, bool]) -> None:
        if key is not None and (op.aten or op.name.startswith(_PLAIN_NAMESPACES)):
            if len(self.plans) >= MAX_PLANS:
                self.plans.clear()
                self._simple.clear()
                self._backend_choices.clear()
            self.plans[key] = entry
            if _BY_BACKEND.search(op.name):
                self._backend_choices.append(key)

    def _run_higher_order(self, func: Any, args: Args, kwargs: Kwargs) -> Any:
        result = self.adapters.handle(func.name(), func, args, kwargs) if Current.active else NotImplemented
        if result is NotImplemented:
            raise Refusal(f"{func.name()} cannot be simulated:\n  {quote_callers()}")
        return result

    def create_symbolic_nested_int(self, *, nt_tensor_id: int | None = None) -> NoReturn:
        raise needs_data("the shape of a jagged tensor depends on it", assumable=False)

    def _twin(self, real: Tensor) -> Tensor:
        meta = torch.empty_strided(real.shape, real.stride(), dtype=real.dtype, device=META)
        return FakeTensor(self, meta, real.device)

    def _infer(self, op: Op, args: Args, kwargs: Kwargs, inputs: list[Tensor]) -> Any:
        if (shapes := missing_shapes.SHAPES.get(op.name)) is not None:
            with self:
                return shapes(*args, **kwargs)
        try:
            if _may_mix_devices(op) and len({tensor.device.type for tensor in inputs}) > 1:
                with functorch_config.patch(fake_tensor_prefer_device_type="cuda"):
                    return self.dispatch(op.func, (), args, kwargs)
            return self.dispatch(op.func, (), args, kwargs)
        except fake_tensor.UnsupportedOperatorException:
            if op.writes and not op.func._schema.returns:
                return None
            if op.func._overloadname == "out" and "out" in kwargs and kwargs["out"].numel():
                return kwargs["out"]  # As compiled code calls `_scaled_mm`.
            if op.aten and not op.writes and sum(tensor.nbytes for tensor in inputs) <= MAX_TRIAL_BYTES:
                try:
                    trial = _trial(op, args, kwargs)
                except RuntimeError:
                    pass
                else:
                    device = kwargs.get("device") or (inputs[0].device if inputs else values.CPU)
                    return map_tensors(
                        lambda t: FakeTensor(self, torch.empty_like(t, device=META), device), trial
                    )
            raise host_kernels.NoShapes from None
        except RuntimeError as error:
            if isinstance(error, NotImplementedError) and "quantized" in op.name:
                raise host_kernels.NoShapes from None
            if isinstance(error, (MemtrackError, *_DEPENDS_ON_DATA)) or not host_kernels.lacks_shapes(op):
                raise
            raise host_kernels.NoShapes(error) from None


def _learn_view(op: Op, args: Args, kwargs: Kwargs) -> tuple[ResultPlan, bool] | None:
    """torch's own kernel on a meta tensor, which is fifty times quicker than a fake tensor's formula."""
    if op.name not in _PLAIN_VIEWS or not is_plain_simulated(base := args[0]):
        return None
    if base.is_conj() or base.is_neg():
        return None
    with torch._C._DisableTorchDispatch():
        meta = torch.empty(0, dtype=base.dtype, device=META)
        meta.set_(meta.untyped_storage(), int(base.storage_offset()), base.shape, base.stride())
        return plan_of(op.func(meta, *args[1:], **kwargs), [meta], (), has_out=False), False


def _may_mix_devices(op: Op) -> bool:
    """Fake tensors must share a device. On a GPU, only most of torch's own kernels check that."""
    return not op.aten or op.name.startswith(
        ("_foreach_copy", "_foreach_addc", "_fused_", "bernoulli", "resize_as")
    )


def _trial(op: Op, args: Args, kwargs: Kwargs) -> Any:
    """Run an op on placeholders, leaving its generator as it was."""
    generator = host_random.generator_of(args, kwargs)
    state = generator.get_state()
    try:
        return values.evaluate(op, args, kwargs, lambda tensor: values.stand_in(tensor).clone())
    finally:
        generator.set_state(state)


def _in_place_for_real(op: Op, args: Args) -> bool:
    step, is_sum = backward_step(), op.name == IN_PLACE_SUM
    if step is None or not is_fake(args[0]) or not may_overwrite_first(args, is_sum=is_sum):
        return False
    # A sum within one step's formula is out of place for real too. A sum of two steps' gradients is not.
    return not is_sum or backing(args[0]).node != step


def _device_type(args: Args) -> str:
    return next((tensor.device.type for tensor in tensors_in(args)), "cpu")


def _gpu(device: torch.device) -> torch.device:
    if Current.run.card is None:
        raise MemtrackError(
            f"This simulates a CPU, but uses a GPU:\n  {quote_callers()}\n"
            'To simulate one, use mem_simulate("cuda").'
        )
    if device.index is None:
        return torch.device("cuda", torch.cuda.current_device())
    sixteen_gpus.reach(device.index)
    return device


# One for the process: a tensor that outlives its run stays tied to the mode that made it.
the_mode: Callable[[], SimulationMode] = cache(SimulationMode)
