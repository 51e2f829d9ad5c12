"""Watches `DistributedDataParallel`, whose buckets are made and sent in C++."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import ModuleType
from typing import Any, cast

import torch
from torch import nn
from torch._dynamo.backends.distributed import DDPOptimizer
from torch.nn.parallel import DistributedDataParallel

from ...distributed.calls import Call
from ...torchlib.c10d import undeclared
from ...torchlib.private import current_node, no_modes, uncompiled
from .collectives import Collectives
from .probe import Probe
from .watcher import Watcher


class DDPWatcher(Watcher):
    library = "torch.nn.parallel.distributed"

    def __init__(self, probe: Probe, collectives: Collectives) -> None:
        super().__init__(probe, collectives)
        self._by_parameter = weakref.WeakValueDictionary[int, DistributedDataParallel]()
        self._by_reducer = weakref.WeakValueDictionary[int, DistributedDataParallel]()

    def patch(self, library: ModuleType) -> None:
        self.around(DistributedDataParallel, "_ddp_init_helper", self._making_buckets)
        self.around(undeclared.Reducer, "_rebuild_buckets", self._rebuilding_buckets)
        self.patches.wrap(undeclared.GradBucket, "buffer", self._claiming_buffer)
        # The compiler sets dispatch modes aside while it works, except on its path for DDP.
        self.around(DDPOptimizer, "compile_fn", lambda *_: no_modes())
        self.collectives.recognise = self._recognise

    @contextmanager
    def _making_buckets(self, ddp: DistributedDataParallel, *_: object) -> Iterator[None]:
        with self.collectives.on_behalf_of(ddp.module):
            yield
        self._meet(ddp)

    def parameters(self, module: nn.Module) -> None:
        if isinstance(module, DistributedDataParallel) and hasattr(module, "reducer"):
            self._meet(module)

    def _meet(self, ddp: DistributedDataParallel) -> None:
        if self._by_reducer.get(id(ddp.reducer)) is not ddp:
            self._by_reducer[id(ddp.reducer)] = ddp
            self._by_parameter.update((id(parameter), ddp) for parameter in ddp.module.parameters())

    def _rebuilding_buckets(self, reducer: Any) -> AbstractContextManager[None]:
        ddp = self._by_reducer.get(id(reducer))
        return nullcontext() if ddp is None else self._making_buckets(ddp)

    def _reducing(self) -> DistributedDataParallel | None:
        """DDP sends a bucket as soon as the last gradient in it has been accumulated."""
        node = current_node()
        return self._by_parameter.get(id(getattr(node, "variable", None)))

    def _claim_bucket(self, bucket: torch.Tensor) -> nn.Module | None:
        # Nothing gives access to buckets that are older than tracking, until they are sent.
        ddp = self._reducing()
        if ddp is None:
            return None
        self.probe.claim(bucket, "gradient" if ddp.gradient_as_bucket_view else "communication", ddp.module)
        return cast(nn.Module, ddp.module)

    def _recognise(self, call: Call) -> nn.Module | None:
        dense = call.kind == "all_reduce" and call.outputs[0].layout == torch.strided
        return self._claim_bucket(call.outputs[0]) if dense else None

    def _claiming_buffer(self, buffer: Callable[[Any], torch.Tensor]) -> Callable[[Any], torch.Tensor]:
        """A comm hook may send a compressed copy, and never the bucket itself."""

        def claimed_buffer(bucket: Any) -> torch.Tensor:
            tensor = buffer(bucket)
            self._claim_bucket(tensor)
            return tensor

        return uncompiled(claimed_buffer)
