"""The bindings beneath `torch.cuda.memory._record_memory_history`, `_snapshot` and `memory_snapshot`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..gpu.history import Recording
from ..state import Current


def _record(
    enabled: str | None,
    context: str | None,
    stacks: str,
    max_entries: int,
    clear_history: bool,
    compile_context: bool = False,
    annotations: bool = False,
    skip_actions: Sequence[str] = (),
    pinned: bool = False,
    cuda: bool = True,
) -> None:
    for name, value, choices in (
        ("enabled", enabled, (None, "state", "all")),
        ("context", context, (None, "state", "alloc", "all")),
        ("stacks", stacks, ("python", "all")),
    ):
        if value not in choices:
            raise RuntimeError(f"expected {name} to be one of {choices}, not {value!r}")
    run = Current.run
    with run.lock:
        Current.recording = None
        if enabled is not None and pinned:
            run.notes["history"] = "A simulated memory snapshot leaves out pinned host memory."
        if enabled is not None and cuda:
            frames = (context is not None, context in ("alloc", "all"))
            Current.recording = Recording(enabled == "all", *frames, max_entries, frozenset(skip_actions))
        for history in run.histories.values():
            history.record(Current.recording, clear=clear_history)


def _record_legacy(
    enabled: bool, context: bool, max_entries: int, event_context: bool, cpp: bool, *others: Any
) -> None:
    detail = None if not context else "alloc" if event_context else "state"
    _record("all" if enabled else None, detail, "python", max_entries, *others)


def _snapshot(request: tuple[Any, ...] | None = None) -> dict[str, Any]:
    """`request` is a private pool's id, or (0, 0) for every pool, and then whether traces are wanted."""
    run, pool_id = Current.run, tuple(request[:2]) if request else (0, 0)
    with_traces = not request or all(request[2:])
    with run.lock:
        histories = run.histories
        segments = [segment for index in sorted(histories) for segment in histories[index].segments()]
        return {
            "segments": [s for s in segments if pool_id in ((0, 0), s["segment_pool_id"])],
            "device_traces": [
                list(histories[index].events) if with_traces and index in histories else []
                for index in range(max(histories, default=0) + 1)
            ],
            "allocator_settings": {"expandable_segments": any(s["is_expandable"] for s in segments)},
            "external_annotations": [],
        }


def _set_metadata(text: str) -> None:
    run = Current.run
    with run.lock:
        run.allocator(torch.cuda.current_device()).apply_frees()
        run.histories[torch.cuda.current_device()].metadata = text


def _metadata() -> str:
    history = Current.run.histories.get(torch.cuda.current_device())
    return history.metadata if history else ""


BINDINGS: dict[str, Callable[..., Any]] = {
    "_cuda_record_memory_history": _record,
    "_cuda_record_memory_history_legacy": _record_legacy,
    "_cuda_memorySnapshot": _snapshot,
    "_cuda_memoryMetadataSupported": lambda: True,
    "_cuda_setMemoryMetadata": _set_metadata,
    "_cuda_getMemoryMetadata": _metadata,
}
