"""Stands between torch's in-place collectives and their backends, for as long as anyone needs it to."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import torch
import torch.distributed as dist

from ..patches import Patches, SharedPatches
from ..torchlib import c10d
from ..torchlib.fakes import fake_device, is_fake
from . import fake_group, gloo
from .calls import IN_PLACE, Call

__tracebackhide__ = True  # A collective's error is the user's, and pytest should show their line.
Listener = Callable[[Call], None]


def _install(patches: Patches) -> None:
    patches.within(
        torch.ops.c10d, "kernels", lambda: c10d.kernels("c10d", dict.fromkeys(IN_PLACE, _intercept))
    )
    patches.wrap(dist.Work, "result", _or_value_of_future)
    patches.wrap(dist.Work, "wait", _then_release)
    fake_group.patch(patches)


# An op has room for one kernel, so the marker and any number of trackers share these.
_shared = SharedPatches(_install)


def intercepting(listener: Listener | None = None) -> AbstractContextManager[None]:
    """Make the fake group and gloo repeatable, and tell `listener` of each collective before it runs."""
    return _shared.used_by(listener or (lambda call: None))


class _Result(list[torch.Tensor]):
    """A finished collective's outputs. Like a backend's own Work, it holds the inputs too.

    Gloo holds them for as long as the handle lives. NCCL holds them until `wait()`.
    """

    def __init__(self, call: Call) -> None:
        super().__init__(call.outputs)
        self.held = call.scratch  # Shared with the listeners, which may keep it for longer than the handle.
        self.held += call.inputs
        if any(map(_is_on_gpu, call.tensors)):
            _unwaited[id(self)] = self
            if not call.arguments.get("async_op", True):
                self.held.clear()


_unwaited: weakref.WeakValueDictionary[int, _Result] = weakref.WeakValueDictionary()


def _is_on_gpu(tensor: torch.Tensor) -> bool:
    return (fake_device(tensor) if is_fake(tensor) else tensor.device).type == "cuda"


def _then_release(wait: Callable[..., bool]) -> Callable[..., bool]:
    def wait_and_release(work: Any, *args: Any, **kwargs: Any) -> bool:
        finished = wait(work, *args, **kwargs)
        if _unwaited:
            with suppress(RuntimeError):  # Some of a real backend's handles have no future.
                if (result := _unwaited.pop(id(work.get_future().value()), None)) is not None:
                    result.held.clear()
        return finished

    return wait_and_release


def _intercept(op: Any, run: Callable[[], Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    call = Call.of(op, args, kwargs)
    for listener in _shared.users:
        listener(call)
    if not all(map(c10d.has_values, call.tensors)):
        pass  # Nothing to send, whatever the backend.
    elif not call.tensors or any(tensor.layout != torch.strided for tensor in call.tensors):
        return run()
    elif (backend := c10d.backend_name(call.group, call.tensors[0].device)) == "fake":
        run()  # For its checks of the arguments.
        fake_group.fill_outputs(call)
    elif backend != "gloo" or call.kind in ("send", "recv"):
        return run()
    elif (unfinished := gloo.finish(call, run)) is not None:
        return unfinished
    # The fake group's own Work has an empty future, which DDP cannot use.
    work = c10d.finished_work(_Result(call))
    return (args[0], work) if c10d.returns_tensors_too(op) else work


def _or_value_of_future(result: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def result_of_work(work: Any) -> Any:
        try:
            return result(work)
        except RuntimeError as error:
            if "FutureWrappingWork" not in str(error):
                raise
            return list(work.get_future().value())

    return result_of_work
