"""What one simulation keeps: its GPUs' memory, and what it has to tell the user."""

from __future__ import annotations

import os
import re
import sys
import threading
import traceback
from dataclasses import dataclass, replace

import torch

from ..errors import Refusal
from ..measurement import MathAttention
from ..runtime.frames import Line, calling_lines
from ..sizes import format_size
from ..torchlib import features
from .gpu.allocator import CachingAllocator
from .gpu.blocks import Block, PoolId, Successor
from .gpu.cards import UNLIMITED, Card
from .gpu.history import Frames, History, Recording
from .gpu.host import HostMemory
from .gpu.nccl import Buffers, Communicator
from .gpu.request_log import RequestLog
from .gpu.settings import MiB, Settings

NOMINAL_MEMORY = 80 * 2**30  # Reported where no card is named.
Progress = list[tuple[CachingAllocator, int]]  # Each allocator, with its count of late frees.
OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_get_stream = torch._C._accelerator_getStream


@dataclass
class Overflow:
    """A device's worst moment above its capacity."""

    device: str
    card: str
    capacity: int  # What the allocator may reserve.
    first: Line | None  # Where the real run would have raised.
    where: str
    reserved: int

    def __str__(self) -> str:
        where = f"It runs out {self.where}."
        if self.first is not None and not self.where.endswith(str(self.first)):
            where = f"It first runs out at {self.first}, and needs most {self.where}."
        shortfall = format_size(self.reserved - self.capacity)
        return f"The run would not fit the {self.card}, by {shortfall}. {where}"


class Run:
    def __init__(self, card: Card | None) -> None:
        self.card = card  # None simulates a CPU.
        self.ops = 0
        self.cuda_started = False
        self.floats_read: dict[object, int] = {}  # The sizes of large tensors from safetensors files.
        self.notes: dict[str, str] = {}  # By topic, so that each is said once.
        self.importing_at_refusal: set[str] = set()  # The packages whose real import asked for a GPU.
        self.overflows: dict[int, Overflow] = {}
        self.allocators: dict[int, CachingAllocator] = {}
        self.lock = threading.RLock()
        self.fractions: dict[int, float] = {}  # From `set_per_process_memory_fraction`.
        self.process_group = False
        self.nccl: dict[int, Buffers] = {}
        self.logs: dict[int, RequestLog] = {}
        self.histories: dict[int, History] = {}
        self.math_attention: dict[tuple[str, Line], MathAttention] = {}  # By device and line.
        self.host = HostMemory()
        self.cublas_workspace: int | None = None  # From `torch.backends.cuda.cublas_workspace_size`.
        self.cublaslt_workspace: int | None = None
        self._settings: Settings | None = None
        self._workspaces: dict[tuple[int, object, int], Block] = {}

    @property
    def gpu(self) -> Card:
        return self.card or UNLIMITED

    def allocator(self, index: int) -> CachingAllocator:
        if index not in self.allocators:
            allocator = CachingAllocator(
                self._settings or Settings(), self._capacity(index), lambda: self._overflow(index)
            )
            self.logs[index] = RequestLog(allocator, _users_line)
            allocator.listeners.append(self.logs[index])
            self.histories[index] = History(allocator, index, _stack)
            self.histories[index].record(Current.recording)
            self.allocators[index] = allocator
            allocator.limited = self._is_limited(index)
        return self.allocators[index]

    @property
    def total(self) -> int:
        """The card's memory, as torch would report it."""
        return self.gpu.memory or NOMINAL_MEMORY

    def allowance(self, index: int) -> int:
        """What lies outside the allocator."""
        return (self.gpu.context or 0) + self._nccl_allowance(index)

    def _nccl_allowance(self, index: int) -> int:
        if self.gpu.nccl == "auto":
            return self.nccl[index].size if index in self.nccl else 0
        return self.gpu.flat_nccl if self.process_group else 0

    def fraction(self, index: int) -> float:
        return self.fractions.get(index, self._settings.fraction if self._settings else 1.0)

    def _is_limited(self, index: int) -> bool:
        """Whether a memory fraction allows less than the card has free."""
        if self.gpu.memory is None:
            return index in self.fractions or self.fraction(index) < 1
        return self.fraction(index) * self.gpu.memory < self.gpu.memory - self.allowance(index)

    def _capacity(self, index: int) -> int | None:
        if self._is_limited(index):
            return int(self.fraction(index) * self.total)
        return None if self.gpu.memory is None else self.gpu.memory - self.allowance(index)

    def update_capacities(self, *, all_along: bool = False) -> None:
        with self.lock:
            for index, allocator in self.allocators.items():
                allocator.limited = self._is_limited(index)
                if (capacity := self._capacity(index)) is not None:
                    allocator.set_capacity(capacity, all_along=all_along)

    def notice_process_group(self) -> None:
        """A card's flat allowance for NCCL applies from then on, even after the group has been destroyed."""
        if not self.process_group and torch.distributed.is_available() and torch.distributed.is_initialized():
            self.process_group = True
            self.update_capacities()

    def use_nccl(
        self, index: int, communicator: Communicator, kind: str, local_peers: list[int], *, remote: bool
    ) -> None:
        """New buffers count against earlier peaks too, since a job's next step would repeat those."""
        with self.lock:
            allocator = self.allocator(index)
            buffers = self.nccl.setdefault(index, Buffers(self.gpu.links))
            buffers.use(communicator, kind, local_peers, remote=remote)
            self.update_capacities(all_along=True)
            if (allocator.headroom or 0) < 0:
                known = self.overflows.get(index)
                at_peak = allocator.need >= allocator.need_at_worst
                where = f"at {calling_lines()[-1]}" if at_peak else "at an earlier peak"
                overflow = self._describe_overflow(index, known.where if known else where)
                self.overflows[index] = replace(overflow, first=known.first if known else None)

    def begin_pool(self, index: int, pool_id: PoolId) -> None:
        """As torch's `beginAllocateToPool`: until `end_pool`, every stream allocates in this private pool."""
        with self.lock:
            self.allocator(index).begin_pool(pool_id)

    def end_pool(self, index: int, pool_id: PoolId) -> None:
        with self.lock:
            self.allocator(index).end_pool(pool_id)

    def release_pool(self, index: int, pool_id: PoolId) -> None:
        """Once for each `begin_pool`. After the last, the pool's free segments can be given back."""
        self.allocator(index).release_pool(pool_id)

    def allocate(self, index: int, size: int) -> Block:
        with self.lock:
            if self._settings is None:
                self.settings()
            if not self.process_group:
                self.notice_process_group()
            allocator = self.allocators.get(index) or self.allocator(index)
            return allocator.allocate(size, _get_stream(index).stream_id)

    def settings(self) -> Settings:
        """Read at the first allocation, so that a fixture can set them."""
        if self._settings is None:
            text = os.environ.get("PYTORCH_CUDA_ALLOC_CONF", os.environ.get("PYTORCH_ALLOC_CONF", ""))
            self._apply_settings(Settings(), text)
            self.update_capacities()
        assert self._settings is not None
        return self._settings

    @staticmethod
    def stream(index: int) -> int:
        return _get_stream(index).stream_id

    def record_stream(self, index: int, block: Block | Successor | None, stream: int) -> None:
        with self.lock:
            allocator = self.allocator(index)
            allocator.apply_frees()
            block = block.block if isinstance(block, Successor) else block
            if block is not None and block.pool.stream != stream:
                allocator.late.mark(block, stream, calling_lines()[-1])

    def progress(self) -> Progress:
        """How far the host has got, for `wait_for`."""
        with self.lock:
            recorded = [each for each in self.allocators.values() if each.late.marked or each.late.waiting]
            for allocator in recorded:
                allocator.apply_frees()
            return [(allocator, allocator.late.count) for allocator in recorded]

    def wait_for(self, progress: Progress | None = None, stream: int = 0) -> None:
        """The host waits until `stream` has got that far, or else until it has caught up."""
        with self.lock:
            for allocator, count in self.progress() if progress is None else progress:
                allocator.wait_for(count, stream)

    def succeed(self, index: int, original: Block | Successor) -> Successor:
        with self.lock:
            return self.allocators[index].succeed(original, self.stream(index))

    def configure(self, text: str) -> None:
        """Change the settings while the program runs. torch reads the memory fraction only at its start."""
        before = self.settings()
        self._apply_settings(before, text)
        self._settings = replace(self.settings(), fraction=before.fraction)

    def _apply_settings(self, before: Settings, text: str) -> None:
        try:
            settings = before.updated(text)
        except ValueError as error:
            raise Refusal(f"torch would refuse the allocator settings {text!r}: {error}.") from None
        if settings.backend != "native":
            raise Refusal(
                f"The allocator setting backend:{settings.backend} cannot be simulated, since the driver "
                "then manages the memory. The nearest that can is expandable_segments:True."
            )
        self._settings = settings
        for allocator in self.allocators.values():
            allocator.settings = settings
        if settings.collects:
            self.notes["settings"] = (
                "The simulated allocator ignores garbage_collection_threshold, so reserved can read high."
            )

    def use_cublas(self, index: int) -> None:
        """cuBLAS keeps a workspace for each thread and stream. On a GPU, backward has a thread of its own."""
        key = (index, "backward" if in_backward() else threading.get_ident(), self.stream(index))
        if key in self._workspaces or not (size := self.workspace_size()):
            return
        if os.environ.get("TORCH_CUBLASLT_UNIFIED_WORKSPACE") == "0":
            size += self.lt_workspace_size()
        block = self.allocate(index, size)
        if features.cublas_keeps_workspace():
            self._workspaces[key] = block
        else:
            self.allocators[index].free(block)

    def workspace_size(self) -> int:
        """As `parseChosenWorkspaceSize` in `ATen/cuda/CublasHandlePool.cpp`."""
        if self.cublas_workspace is not None:
            return self.cublas_workspace
        if chunks := re.findall(r":(\d+):(\d+)", os.environ.get("CUBLAS_WORKSPACE_CONFIG", "")):
            return sum(int(kib) * 1024 * int(count) for kib, count in chunks)
        return 32 * MiB if self.gpu.capability[0] in (9, 10, 11, 12) else (4096 * 2 + 16 * 8) * 1024

    def lt_workspace_size(self) -> int:
        """cuBLASLt's workspace, which by default lies within cuBLAS's."""
        if self.cublaslt_workspace is not None:
            return self.cublaslt_workspace
        kib = os.environ.get("CUBLASLT_WORKSPACE_SIZE", "")
        return int(kib) * 1024 if kib.isdecimal() else MiB

    def clear_workspaces(self) -> None:
        for (index, _, _), block in self._workspaces.items():
            self.allocators[index].free(block)
        self._workspaces.clear()

    def _overflow(self, index: int) -> None:
        line, known = calling_lines()[-1], self.overflows.get(index)
        where = f"{'in the backward pass started ' if in_backward() else ''}at {line}"
        overflow = self._describe_overflow(index, where)
        self.overflows[index] = replace(overflow, first=known.first if known else line)

    def _describe_overflow(self, index: int, where: str) -> Overflow:
        allocator = self.allocators[index]
        assert allocator.capacity is not None and allocator.headroom is not None
        return Overflow(
            device=f"cuda:{index}",
            card=self.gpu.name,
            capacity=allocator.capacity,
            first=None,
            where=where,
            reserved=allocator.capacity - allocator.headroom,
        )

    def overheads(self, index: int) -> dict[str, int]:
        """What the allocator could not have of the card at its worst moment, by name."""
        allocator = self.allocators[index]
        rest = self.total - allocator.need_at_worst - (allocator.headroom or 0)
        context = min(self.gpu.context or 0, rest)
        nccl = min(self._nccl_allowance(index), rest - context)
        parts = {
            "the CUDA context": context,
            "NCCL's buffers": nccl,
            "what the memory fraction withholds": rest - context - nccl,
        }
        return {name: size for name, size in parts.items() if size}


def _users_line() -> tuple[str, int]:
    line = calling_lines()[-1]
    return line.file, line.number


def _stack() -> Frames:
    """Innermost first, without the simulation's and the tracker's own frames."""
    return [
        {"filename": frame.f_code.co_filename, "line": line, "name": frame.f_code.co_name}
        for frame, line in traceback.walk_stack(sys._getframe())
        if not frame.f_code.co_filename.startswith(OWN_FOLDER)
    ]


def in_backward() -> bool:
    return torch._C._current_graph_task_id() >= 0


def simulating() -> bool:
    """False in a real import, a wider-scoped fixture or an older thread, even while a simulation runs."""
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None


class Current:
    """The run in progress, or else the latest: tensors can outlive theirs."""

    run = Run(None)
    active = False
    recording: Recording | None = None  # As in torch, it lasts until it is turned off.
