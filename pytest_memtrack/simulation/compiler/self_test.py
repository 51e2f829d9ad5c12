"""Proves that compiled code can be simulated with this release of torch."""

from __future__ import annotations

import _thread
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ...patches import Patches
from ..state import Current, Run


def run(patches: Patches, simulated: Callable[[], AbstractContextManager[Any]]) -> None:
    """On a GPU and a thread of its own, clear of the test's memory, trackers, autocast and hooks."""
    patches.set(Current, "run", Run(Current.run.card))
    patches.set(torch.nn.parallel.DistributedDataParallel, "_active_ddp_module", None)
    patches.set(torch._dynamo.eval_frame, "_stance", torch._dynamo.eval_frame.DynamoStance())
    patches.set(torch.UntypedStorage, "resize_", torch._C.StorageBase.resize_)  # type: ignore[attr-defined]
    outcome: Future[None] = Future()

    def check() -> None:
        try:
            with simulated():
                _check("cpu" if Current.run.card is None else "cuda")
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)

    _thread.start_new_thread(check, ())  # A tracker follows those that `threading` starts.
    outcome.result()


class _Buffers(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.count = 0

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        self.count += isinstance(result, torch.Tensor) and result.numel() == 4096 and not func.is_view
        return result


def chain(x: torch.Tensor, step: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return x.sin().cos().sin(), step + 1


def _check(device: str) -> None:
    """Each of these can go wrong in silence, with eager figures or made-up values."""
    x = torch.empty(4096, dtype=torch.float32, device=device)
    step = torch.full((), 41, device=device)
    plain: dict[str, Any] = {"triton.cudagraphs": False, "wrap_inductor_compiled_regions": False}
    with _Buffers() as buffers:
        y, step = torch.compile(chain, dynamic=False, options=plain)(x, step)
    checks = {"fusion": buffers.count == 1, "device": y.device == x.device, "values": step.item() == 42}
    if wrong := [name for name, passed in checks.items() if not passed]:
        raise AssertionError(f"wrong result for {', '.join(wrong)}")
