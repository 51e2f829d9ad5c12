"""Streams, events and generators that need no driver. No kernel runs, so there is nothing to wait for."""

from __future__ import annotations

import itertools
import struct
import time
from typing import Any

import torch

from ..state import Current, Progress
from ..values import values
from ..values.lazy import for_real
from .native import CUDA
from .sixteen_gpus import reach

_Stream: Any = torch.Stream
_Generator: Any = torch.Generator
_STATE = struct.Struct("<Qq")  # A GPU generator's seed and offset.
OFFSETS: dict[int, int] = {}  # By the C++ generator, since an op is given a new Python object for it.
STREAMS_PER_PRIORITY = 32  # torch hands out streams from a pool of this size, in turn.


class _StandsForBase(type):
    """Objects that torch's C++ code makes still count as instances."""

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, cls.__mro__[1])


class Event:
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._time = 0.0
        self._progress: Progress = []
        self._stream = 0

    def record(self, stream: Any = None) -> None:
        self._time = time.perf_counter()
        self._progress = Current.run.progress()
        self._stream = (torch.cuda.current_stream() if stream is None else stream).stream_id

    def wait(self, stream: object = None) -> None:
        pass

    def synchronize(self) -> None:
        Current.run.wait_for(self._progress, self._stream)

    def query(self) -> bool:
        self.synchronize()  # The answer says that the GPU has got this far.
        return True

    def elapsed_time(self, end_event: Event) -> float:
        """The simulation's own time. Not zero, because people divide by it."""
        return (end_event._time - self._time) * 1000


class Stream(_Stream, metaclass=_StandsForBase):  # type: ignore[misc]
    """The current stream lives in the device guard, where autograd restores it for each backward op."""

    turns = itertools.count()
    priority = 0

    def __new__(cls, device: Any = None, priority: int = 0, **identity: int) -> Any:
        if isinstance(device, str | torch.device) and torch.device(device).type == "cpu":
            return _Stream(device)
        identity = identity or {
            "stream_id": 1 + next(cls.turns) % STREAMS_PER_PRIORITY + STREAMS_PER_PRIORITY * abs(priority),
            "device_index": torch.cuda._get_device_index(device, optional=True),  # type: ignore[attr-defined]
            "device_type": CUDA,
        }
        reach(identity["device_index"])
        stream = super().__new__(cls, **identity)
        stream.priority = priority
        return stream

    @property
    def cuda_stream(self) -> int:
        return int(self.stream_id)

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: object) -> None:
        pass

    def wait_stream(self, stream: object) -> None:
        pass

    def synchronize(self) -> None:
        Current.run.wait_for(stream=self.stream_id)

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False


class _GeneratorType(_StandsForBase, type(_Generator)):  # type: ignore[misc]
    pass


class Generator(_Generator, metaclass=_GeneratorType):  # type: ignore[misc]
    """One for a GPU is a CPU generator that reports that GPU."""

    def __new__(cls, device: Any = "cpu") -> Any:
        if torch.device(device).type != "cuda":
            return _Generator(device)
        generator = super().__new__(cls)
        generator._device = torch.device(device)
        return generator

    @property
    def device(self) -> Any:
        return self._device

    def manual_seed(self, seed: int) -> Generator:
        super().manual_seed(seed)
        return self.set_offset(0)

    def get_state(self) -> torch.Tensor:
        state = bytearray(_STATE.pack(self.initial_seed(), self.get_offset()))
        with for_real():
            return torch.tensor(state, dtype=torch.uint8, device="cpu")

    def set_state(self, state: torch.Tensor) -> Generator:
        """A state whose values are unknown is ignored, since any state gives valid draws."""
        with for_real():  # The compiler clones a state while its own fake mode is on.
            if state.numel() == _STATE.size and values.is_known(state):
                seed, offset = _STATE.unpack(bytes(values.stand_in(state).tolist()))
                self.manual_seed(seed).set_offset(offset)
        return self

    def clone_state(self) -> Any:
        return Generator(self._device).set_state(self.get_state())

    def graphsafe_get_state(self) -> Generator:
        return self

    def graphsafe_set_state(self, state: Generator) -> Generator:
        return self

    def get_offset(self) -> int:
        return OFFSETS.get(self._cdata, 0)

    def set_offset(self, offset: int) -> Generator:
        OFFSETS[self._cdata] = offset
        return self
