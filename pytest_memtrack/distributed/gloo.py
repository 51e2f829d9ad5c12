"""Makes gloo let go of a collective's buffers at a repeatable moment.

Gloo's worker thread wakes the caller first and drops its references afterwards. Whether the caller's next
allocation comes before or after is a race, and it decides the peak.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import torch.distributed as dist

from ..torchlib import c10d
from .calls import Call

__tracebackhide__ = True  # A collective's error is the user's, and pytest should show their line.
# An asynchronous collective may need this rank to get on with something else first, so it is not waited
# for to the end.
ASYNC_SECONDS = 1.0
_RELEASE_SECONDS = 2.0


def finish(call: Call, run: Callable[[], Any]) -> Any:
    """Run a collective until gloo holds none of its tensors. If it cannot be, return the op's own result."""
    before = [c10d.holders(tensor) for tensor in call.tensors]
    result = run()
    if not _completes(call, result[-1] if isinstance(result, tuple) else result):
        return result
    del result

    def released() -> bool:
        return all(c10d.holders(t) <= count for t, count in zip(call.tensors, before, strict=True))

    _wait_until(released, _RELEASE_SECONDS)
    return None


def _completes(call: Call, boxed: Any) -> bool:
    work = dist.Work.unbox(boxed)
    if not call.arguments.get("async_op", True):
        work.wait()
        return True
    # Gloo's reduce-scatter sends a copy of its input, and does its last step only when it is waited for.
    if call.kind == "reduce_scatter" or not _wait_until(work.is_completed, ASYNC_SECONDS):
        return False
    try:
        work.wait()
    except RuntimeError:  # The caller meets it when it waits.
        return False
    return True


def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline, pause = time.monotonic() + seconds, 1e-5
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
        pause = min(2 * pause, 1e-3)
    return True
