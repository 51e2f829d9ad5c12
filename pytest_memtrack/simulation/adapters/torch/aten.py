"""Ops that move values between Python and tensors, or that have no results to simulate."""

from __future__ import annotations

import logging
from types import ModuleType
from typing import Any

from torch._subclasses.fake_tensor import FakeTensor

from ....runtime.adapter import handles
from ....torchlib.fakes import is_fake, is_simulated
from ....torchlib.ops import Args, Kwargs, Op
from ...values import placeholders, values
from ...values.backing import Certainty, backing
from ...values.caveats import Caveats
from ..base import SimulationAdapter


class CoreOps(SimulationAdapter):
    library = "torch"

    def patch(self, library: ModuleType) -> None:
        # FakeTensorMode logs a second traceback for every error that it raises.
        self.patches.set(logging.getLogger(FakeTensor.__module__), "disabled", True)
        self.patches.wrap(library, "tensor_split", _at_listed_positions)

    @handles("lift_fresh", "lift_fresh_copy")
    def _lift(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        if is_fake(args[0]):
            return NotImplemented
        real, level = args[0], Certainty.GUESSED if placeholders.lifted_a_guess() else Certainty.EXACT
        tensor = self.mode.fake(real, level)
        wraps_array = op.name == "lift_fresh" and not real.untyped_storage().resizable()
        if wraps_array and level is Certainty.EXACT and tensor.stride() == real.stride():
            values.adopt(tensor, real)
        return tensor

    @handles("_local_scalar_dense")
    def _scalar(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        return placeholders.scalar_for_torch(args[0]) if is_fake(args[0]) else op.func(*args)

    @handles("equal", "allclose")
    def _compare(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        # transformers ties two weights that it has loaded only if they are equal.
        if op.name == "equal" and not any(map(values.certainty, args)) and all(map(is_fake, args)):
            first, second = (backing(tensor).fingerprint for tensor in args)
            if first is not None and second is not None:
                return first == second and args[0].shape == args[1].shape
        if all(map(values.is_known, args[:2])) or not any(is_fake(tensor) for tensor in args[:2]):
            Caveats.current.rely_on(values.grounds(args[:2]))
            return values.evaluate(op, args, kwargs)
        placeholders.warn()
        Caveats.current.guessed()
        return op.name == "allclose" or args[0].shape == args[1].shape

    @handles("record_stream", "_assert_async")
    def _nothing(self, op: Op, args: Args, kwargs: Kwargs) -> None:
        return None

    @handles("profiler::_record_function_enter_new", "profiler::_record_function_exit")
    def _as_it_is(self, op: Op, args: Args, kwargs: Kwargs) -> Any:
        return op.func(*args, **kwargs)


def _at_listed_positions(split: Any) -> Any:
    """torch's split reads a tensor of positions straight from memory, so give it a list."""

    def tensor_split(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        if args and is_simulated(args[0]):
            args = (args[0].tolist(), *args[1:])
        return split(tensor, *args, **kwargs)

    return tensor_split
