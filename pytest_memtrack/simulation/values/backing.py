"""What the simulation knows about one fake storage."""

from __future__ import annotations

from enum import Enum, IntEnum, auto
from functools import cache
from typing import Any, ClassVar

import torch

from ..gpu.blocks import Block, Successor
from ..gpu.host import HostBlock
from ..state import Current, Run
from .caveats import NO_GROUNDS, Basis
from .lazy import Lazy


class Certainty(IntEnum):
    UNKNOWN = 0
    GUESSED = 1  # Computed from placeholders.
    ASSUMED = 2  # Computed from what `assume=` made up.
    SAMPLED = 3  # Computed from random numbers, large host data or a broadcast, which may be weights.
    EXACT = 4


class Origin(Enum):
    """How integers or truth values came from unknown floats."""

    OTHER = auto()
    THRESHOLD = auto()  # `scores > limit`.
    OPPOSITE = auto()  # `~(scores > limit)`.
    CHOICES = auto()  # `scores.topk(k).indices`.
    MATCHES = auto()  # `choices == expert`.
    TAKEN = auto()  # `matches.any()`.
    HITS = auto()  # `predictions == labels`, and a count of those.


class Backing:
    """Kept on the storage's Python object, which torch preserves for as long as the storage lives."""

    latest_placeholder: ClassVar[float] = 1.0  # It falls in a run against early stopping.

    certainty = Certainty.UNKNOWN
    contents: Lazy | None = None  # Its bytes, unless they are unknown.
    fill: bool | int | float | None = None  # If `contents` is unknown, a guess for every element.
    grounds = NO_GROUNDS
    origin = Origin.OTHER
    basis = Basis.PLACEHOLDER  # If it is guessed.
    blank = False  # Nothing has been written to it, so a write to one part loses nothing.
    shared = False  # A NumPy array has its contents.
    weights = False
    fingerprint: object = None  # Of what it was loaded from. Copies keep it, and other data has another.
    size = 0
    pinned = False
    host: HostBlock | None = None
    block: Block | Successor | None = None
    node: int | None = None  # The backward step that made it.

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.placeholder = self.latest_placeholder  # What its unknown floats read as.
        self.gpu, self.on_host = _place(device)
        self.run: Run | None = None
        if self.gpu is not None:
            self.node = backward_step()

    def hold(self, size: int) -> None:
        """Take `size` bytes from this run's allocator. Like a real resize, it allocates before it frees."""
        run = Current.run
        if self.gpu is not None and (
            run is not self.run or size != (self.block.requested if self.block else 0)
        ):
            block = run.allocate(self.gpu, size) if size else None
            if self.block is not None:
                self._release()
            self.block = block
        elif self.on_host and run.card is not None:
            self.host = None
            self.host = HostBlock(run.host, size)
            if self.pinned:
                self.pin()
        self.run = run
        if size != self.size and self.contents is not None:
            self.forget()
        self.size = size

    def pin(self) -> None:
        self.pinned = True
        if self.host is not None:
            self.host.pin(Current.run.settings())

    def forget(self) -> None:
        self.certainty, self.contents, self.fill, self.grounds = Certainty.UNKNOWN, None, None, NO_GROUNDS
        self.blank = self.shared = False
        self.basis, self.placeholder = Basis.PLACEHOLDER, self.latest_placeholder

    def guess(self, fill: bool | int | float) -> None:
        self.forget()
        self.certainty, self.fill = Certainty.GUESSED, fill

    def doubt(self) -> None:
        """Marks the storage's contents as computed from placeholders."""
        self.certainty, self.basis = min(self.certainty, Certainty.GUESSED), Basis.PLACEHOLDER

    def become_weights(self) -> None:
        """Random or loaded weights stand for trained ones, of which nothing is known."""
        self.weights = True
        if self.certainty is Certainty.SAMPLED:
            self.forget()

    def _release(self) -> None:
        if self.block is not None and self.run is not None and self.gpu is not None:
            self.run.allocators[self.gpu].free(self.block)

    __del__ = _release


@cache
def _place(device: torch.device) -> tuple[int | None, bool]:
    return device.index if device.type == "cuda" else None, device.type == "cpu"


def backing(tensor: torch.Tensor) -> Backing:
    """A fake tensor's record. A storage that is new to this run is allocated on its GPU."""
    storage: Any = tensor.untyped_storage()
    record: Backing | None = storage.__dict__.get("simulated")
    if record is None:
        record = storage.simulated = Backing(tensor.device)
    if record.run is not Current.run:
        record.hold(storage.nbytes())
    return record


def backward_step() -> int | None:
    node = torch._C._current_autograd_node()
    return None if node is None else int(node._sequence_nr())


def succeed(tensor: torch.Tensor, original: torch.Tensor) -> None:
    """Let a new tensor have the memory of `original`, provided that is freed at once."""
    storage: Any = tensor.untyped_storage()
    before = backing(original)
    if before.gpu is not None and before.block is not None and before.block.requested == storage.nbytes():
        storage.simulated.run = Current.run
        storage.simulated.block = Current.run.succeed(before.gpu, before.block)


def resized(storage: torch.UntypedStorage) -> None:
    if (record := storage.__dict__.get("simulated")) is not None:
        record.hold(storage.nbytes())
