"""Follows a script that handles OutOfMemoryError by shrinking its batch.

A simulated card does not raise, so that a run can tell by how much it is over. If it overflows inside a `try`
that would catch the error, the job is run a second time with a card that does raise. That run counts
only if every error led to a smaller batch: a script that drops the batch instead has not done its work.
"""

from __future__ import annotations

import ast
import builtins
import functools
import linecache
import sys
from collections.abc import Callable, MutableMapping
from types import FrameType
from typing import Any

import torch
from torch import nn

from ..simulation.gpu.allocator import CachingAllocator
from ..simulation.gpu.blocks import Block
from ..simulation.state import Run
from ..sizes import format_size
from ..torchlib.private import by_identity
from . import stack

_DEPTH = 3  # As far as `trainer.datamodule.hparams["batch_size"]`.
_MOST_ITEMS = 256
_Shapes = list[torch.Size]
_Integers = dict[tuple[object, ...], int]


def would_be_caught() -> bool:
    """Whether a handler on the stack might take an OutOfMemoryError. It only saves a needless second run."""
    return any(frame.f_lineno in _guarded_lines(frame.f_code.co_filename) for frame in stack.frames())


@functools.cache
def _guarded_lines(file: str) -> set[int]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:
        return set()
    lines: set[int] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Try) and any(map(_may_recover, node.handlers)):
            lines.update(range(node.lineno, node.handlers[0].lineno))
    return lines


def _may_recover(handler: ast.ExceptHandler) -> bool:
    leaves_early = any(isinstance(node, ast.Continue | ast.Break | ast.Return) for node in ast.walk(handler))
    if isinstance(handler.body[-1], ast.Raise) and not leaves_early:
        return False
    for name in handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]:
        kind = getattr(builtins, name.id, None) if isinstance(name, ast.Name) else None
        if not isinstance(kind, type) or issubclass(RuntimeError, kind):
            return True
    return False


class OutOfMemoryError(torch.OutOfMemoryError):
    """Python drops it at the end of the `except` block, which is when the handler has done its work."""

    on_dropped: Callable[[], None]

    def __del__(self) -> None:
        self.on_dropped()


class Shrinking:
    """Makes the card raise, and sees what the script does about it."""

    def __init__(self, run: Run, give_up: Callable[[], object]) -> None:
        self.errors = 0
        self.batches: tuple[_Shapes, _Shapes] | None = None  # The first that failed, and the latest try.
        self.is_working = False  # The script has got work done since the last error.
        self._run, self._give_up = run, give_up
        self._latest: MutableMapping[nn.Module, _Shapes] = by_identity()
        self._changes: list[tuple[int, int]] | None = None  # To integers, by the handler of the last error.

    @property
    def has_settled(self) -> bool:
        return self.is_working and self._changes is None

    def around_allocate(self, allocate: Callable[[int, int], Block]) -> Callable[[int, int], Block]:
        @functools.wraps(allocate)
        def raising(index: int, size: int) -> Block:
            allocator = self._run.allocator(index)
            undo = _undoing(allocator)
            block = allocate(index, size)
            if self._run.overflows.pop(index, None) is None:
                return block
            allocator.free(block)
            allocator.empty_cache()
            undo()
            raise self._error(size)

        return raising

    def _error(self, size: int) -> OutOfMemoryError:
        if self._changes == []:  # The last error changed nothing, and no call came of it.
            self._give_up()
        before = _integers()
        self.errors, self.is_working, self._changes = self.errors + 1, False, []
        changes = self._changes

        def compare() -> None:
            after = _integers()
            changes.extend((old, after[key]) for key, old in before.items() if after.get(key, old) != old)

        error = OutOfMemoryError(f"CUDA out of memory. Tried to allocate {format_size(size)}.")
        error.on_dropped = compare
        return error

    def before_call(self, module: nn.Module, shapes: _Shapes) -> bool:
        """Whether this is the first call since an error."""
        failed, changes = self._latest.get(module), self._changes
        self._latest[module], self._changes = shapes, None
        if changes is None:
            return False
        if failed is None:  # The error came before any call.
            shrank = any(new < old for old, new in changes)
        else:
            sizes = [pair for both in zip(failed, shapes, strict=False) for pair in zip(*both, strict=False)]
            smaller = [(old, new) for old, new in sizes if new < old]
            in_handler = isinstance(sys.exc_info()[1], OutOfMemoryError)
            shrank = any(in_handler or any(_explains(c, pair) for c in changes) for pair in smaller)
            self.batches = (self.batches[0] if self.batches else failed, shapes)
        if not shrank:
            self._changes = changes
            self._give_up()
        return True

    def describe(self) -> str:
        times = "once" if self.errors == 1 else f"{self.errors} times"
        changed = [pair for pair in zip(*self.batches or ((), ()), strict=False) if pair[0] != pair[1]]
        first, last = max(changed, key=lambda pair: pair[0].numel(), default=((), ()))
        change = f", from inputs of shape {tuple(first)} to {tuple(last)}" if changed else ""
        return (
            f"The script ran out of memory {times} and shrank its batch{change}. "
            "The verdict is for the batch that it settled on."
        )


def _explains(change: tuple[int, int], sizes: tuple[int, int]) -> bool:
    """Whether an integer's change, as of a batch size or a number of chunks, accounts for a smaller size."""
    (old, new), (failed, tried) = change, sizes
    if new < old:
        return new > 0 and (failed * new == tried * old or (failed == old and tried <= new))
    return old > 0 and failed * old == tried * new


def _undoing(allocator: CachingAllocator) -> Callable[[], None]:
    """A request that fails must leave no mark on the peaks."""
    worst = allocator.headroom, allocator.need_at_worst, allocator.allocated_at_worst
    peaks = [(stat, stat.peak) for pools in allocator.stats.values() for stat in pools.values()]

    def undo() -> None:
        allocator.headroom, allocator.need_at_worst, allocator.allocated_at_worst = worst
        for stat, peak in peaks:
            stat.peak = peak

    return undo


def _integers() -> _Integers:
    """The integers that the frames on the stack can reach in a few steps."""
    found: _Integers = {}
    seen: set[int] = set()
    level: list[tuple[object, dict[Any, Any]]] = []
    for frame in stack.frames():
        level += [(_identity(frame), stack.variables(frame))]
        if frame.f_globals.get("__name__") == "__main__":
            level += [("globals", frame.f_globals)]
    for _ in range(_DEPTH + 1):
        below: list[tuple[object, dict[Any, Any]]] = []
        for owner, names in level:
            for name, value in list(names.items()):
                kind = type(value)
                if kind is int:
                    found[owner, name] = value
                elif id(value) not in seen and not issubclass(kind, type | type(sys) | torch.Tensor):
                    seen.add(id(value))
                    inner = value if issubclass(kind, dict) else _attributes(value)
                    below += [(id(value), inner)] if 0 < len(inner) <= _MOST_ITEMS else []
        level = below
    return found


def _identity(frame: FrameType) -> object:
    return id(frame), frame.f_code


def _attributes(value: object) -> dict[str, Any]:
    return object.__getattribute__(value, "__dict__") if type(value).__dictoffset__ else {}
