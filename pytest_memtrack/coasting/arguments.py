"""A call of a model, as it is about to be made: what must match for an earlier call to stand for it."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from ..simulation.values import values
from ..simulation.values.backing import Backing, backing
from ..simulation.values.lazy import Lazy, for_real
from ..torchlib.fakes import is_plain_simulated
from .model_state import ModelState, torch_settings
from .nesting import Parts, Unskippable
from .sizes import Sizes


class Call:
    def __init__(self, module: nn.Module, parts: Parts) -> None:
        self.parts = parts
        if not all(map(is_plain_simulated, parts.tensors)):
            raise Unskippable
        self.roots = [module, *parts.opaque]
        self.state = ModelState(self.roots)
        self.sizes: Sizes = tuple([size for tensor in parts.tensors for size in tensor.shape])
        self.volume = sum([tensor.numel() for tensor in parts.tensors])
        forms = [(t.dtype, t.device, t.dim(), t.requires_grad, t.is_contiguous()) for t in parts.tensors]
        self.kind = (parts.pattern, tuple(forms))

    @property
    def sources(self) -> list[Tensor]:
        """The tensors whose values the call could read."""
        return self.parts.tensors + list(filter(is_plain_simulated, self.state.tensors))

    def key(self, read: set[int], lacking: list[bool]) -> tuple[object, ...]:
        """`read` holds the `sources` whose values such calls have read. A mask's count joins `sizes`.

        `lacking` says which parameters have no gradient.
        """
        sources, facts = self.sources, []
        for position in sorted(read):
            fact, count = _values(sources[position]) if position < len(sources) else (None, None)
            facts.append((position, fact))
            self.sizes += () if count is None else (count,)
        return (
            self.kind,
            self.state.digest,
            hash((self.state.weights(), *lacking)),
            torch_settings(),
            tuple(facts),
        )


def _values(tensor: Tensor) -> tuple[object, int | None]:
    """Any values must be equal, except that masks need only agree on whether they hide anything."""
    if not values.certainty(tensor) or not tensor.numel():
        return None, None
    with for_real():
        real = values.stand_in(tensor)
        if real.numel() > 1 and not values.is_float(real):
            low, high = map(int, torch.aminmax(real))
            if low >= 0 and high <= 1:
                return (low, high), int(real.sum())
        return hash(tuple(real.flatten().tolist())), None


class Reads:
    """Which known values a call read, and whether it wrote to any."""

    def __init__(self, sources: Sequence[Tensor]) -> None:
        self.read: set[int] = set()
        self.wrote = False
        records = [(at, backing(tensor)) for at, tensor in enumerate(sources)]
        # A Backing holds its storage's memory, so each is looked up again afterwards.
        self._storages = [(at, weakref.ref(record)) for at, record in records if record.contents is not None]

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Values are computed only when they are read, so a step in that computation tells of a read."""
        placed = [(at, reference, self._place(at, reference())) for at, reference in self._storages]
        try:
            yield
        finally:
            for _, reference, (original, spy) in reversed(placed):
                if (record := reference()) is None:
                    continue
                if record.contents is spy:
                    record.contents = original
                else:
                    self.wrote = True

    def _place(self, position: int, record: Backing | None) -> tuple[Lazy | None, Lazy | None]:
        assert record is not None and record.contents is not None
        original = record.contents

        def tell(data: Tensor) -> Tensor:
            self.read.add(position)
            return data.clone()

        if record.shared:  # NumPy has the contents, and reads them unseen.
            self.read.add(position)
        else:
            record.contents = Lazy(tell, (original,))
        return original, record.contents
