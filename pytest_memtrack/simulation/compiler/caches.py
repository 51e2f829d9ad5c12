"""Keeps what a simulation compiles apart from what was really compiled, in memory and on disk."""

from __future__ import annotations

import weakref
from collections import Counter
from dataclasses import dataclass
from functools import partial
from types import CodeType, SimpleNamespace
from typing import Any

import torch
from torch._C._dynamo import eval_frame
from torch._dynamo import convert_frame, guards, pgo

from ...patches import Patches

# Dynamo counts an entry towards the limit of recompilations unless it was made for other modules.
_FOR_OTHER_MODULES = {"<simulation>": weakref.ref(Patches)}


@dataclass(frozen=True)
class Backend:
    """Dynamo reuses compiled code only for an equal backend, and this equals none outside its simulation."""

    cache: FrameCache
    backend: object

    __hash__ = object.__hash__


class FrameCache:
    """Dynamo hangs what it compiles on Python's code objects, which outlive a simulation."""

    def __init__(self, patches: Patches) -> None:
        self._patches = patches
        self._shared: dict[int, bool] = {}
        # The sizes that it has seen decide which it makes dynamic.
        self._sizes = dict.fromkeys(("_CODE_STATE", "_INIT_CODE_STATE"))
        self._compilations: Counter[Any] = Counter()

    def adopt(self, code: CodeType) -> bool:
        """Call this before compiling `code`. It tells whether that has really been compiled too."""
        if id(code) not in self._shared:
            real = eval_frame._debug_get_cache_entry_list(code)
            self._shared[id(code)] = bool(real)
            for entry in real:
                self._patches.set(entry.guard_manager, "id_matched_objs", _FOR_OTHER_MODULES)
            self._patches.callback(partial(self._drop if real else eval_frame.reset_code, code))
        return self._shared[id(code)]

    def while_compiling(self, patches: Patches) -> None:
        patches.update(pgo, **self._sizes)
        patches.callback(lambda: self._sizes.update({name: getattr(pgo, name) for name in self._sizes}))
        patches.set(convert_frame, "FRAME_COMPILE_COUNTER", self._compilations)
        configure(
            patches,
            torch._dynamo.config,
            automatic_dynamic_local_pgo=False,
            automatic_dynamic_remote_pgo=False,
            caching_precompile=False,
        )
        configure(
            patches, torch._functorch.config, enable_autograd_cache=False, enable_remote_autograd_cache=False
        )

    def _drop(self, code: CodeType) -> None:
        """An entry cannot be removed by itself, only emptied."""
        for entry in eval_frame._debug_get_cache_entry_list(code):
            if isinstance(entry.backend, Backend) and entry.backend.cache is self:
                checks: Any = SimpleNamespace(guard_manager=entry.guard_manager)
                guards.CheckFunctionManager.invalidate(checks, "a simulation")
                checks.guard_manager.id_matched_objs = _FOR_OTHER_MODULES


def configure(patches: Patches, config: Any, **settings: object) -> None:
    patches.within(config, ", ".join(settings), lambda: config.patch(settings))
