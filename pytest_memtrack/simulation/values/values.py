"""What is known of a simulated tensor's values.

A known storage holds a recipe for its bytes, which runs on the CPU only if the program reads them.
`ops/known_values.py` decides what each op makes known.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...torchlib.fakes import is_fake
from ...torchlib.ops import Args, Kwargs, Op, map_tensors
from .backing import Certainty, Origin, backing
from .caveats import NO_GROUNDS, Basis, Grounds
from .lazy import Lazy, for_real

MAX_ELEMENTS = 2**24
_MAX_HOST_INTEGERS = 2**28
MAX_PLAIN_ARRAY = 2**16  # NumPy gets more placeholders than this as one, repeated.
CPU = torch.device("cpu")
EXPORTED = weakref.WeakValueDictionary[int, Tensor]()  # What `numpy()` has handed out, by its address.
_NO_BYTES = Lazy.of(())


class Layout(NamedTuple):
    """How a tensor reads its storage."""

    dtype: torch.dtype
    shape: Sequence[int]
    stride: Sequence[int]
    offset: int
    conjugate: bool
    negative: bool

    @classmethod
    def of(cls, tensor: Tensor) -> Layout:
        return cls(
            tensor.dtype,
            tensor.shape,
            tensor.stride(),
            int(tensor.storage_offset()),
            tensor.is_conj(),
            tensor.is_neg(),
        )

    def view(self, data: Tensor) -> Tensor:
        view = torch.empty(0, dtype=self.dtype, device=CPU)
        view.set_(data.untyped_storage(), self.offset, self.shape, self.stride)
        view = torch._neg_view(view) if self.negative else view
        return view.conj() if self.conjugate else view


def is_float(tensor: Tensor) -> bool:
    return tensor.dtype.is_floating_point or tensor.dtype.is_complex


def most_elements(tensor: Tensor) -> int:
    """Of a known tensor that derives from no data. Integers on the host are tokens, or a data set's order."""
    return MAX_ELEMENTS if is_float(tensor) or tensor.device.type != "cpu" else _MAX_HOST_INTEGERS


def is_small(tensor: Tensor) -> bool:
    fake = is_fake(tensor)
    count = tensor.untyped_storage().nbytes() // tensor.element_size() if fake else tensor.numel()
    return count <= MAX_ELEMENTS and tensor.device.type != "meta"


def is_placeholder_array(data: Any) -> bool:
    """Whether it is a large NumPy array that repeats one element, as `arrays.py` makes."""
    array: Any = getattr(sys.modules.get("numpy"), "ndarray", ())
    return isinstance(data, array) and data.size > MAX_PLAIN_ARRAY and not any(data.strides)


def certainty(tensor: Tensor) -> Certainty:
    """It computes nothing, so a value that the CPU will fail to work out still counts as known."""
    if is_fake(tensor):
        return backing(tensor).certainty if tensor.numel() else Certainty.EXACT
    if tensor.is_meta:
        return Certainty.UNKNOWN
    return Certainty.EXACT if tensor.numel() <= MAX_ELEMENTS else Certainty.SAMPLED


def is_known(tensor: Tensor) -> bool:
    """Whether `stand_in` gives more than a guess. This computes the values."""
    if certainty(tensor) > Certainty.GUESSED:
        with for_real():
            stand_in(tensor)
    return certainty(tensor) > Certainty.GUESSED


def grounds(tensors: Iterable[Tensor]) -> Grounds:
    found = NO_GROUNDS
    for tensor in tensors:
        if is_fake(tensor) and not (own := backing(tensor).grounds) <= found:
            found |= own
    return found


def basis(tensors: Iterable[Tensor]) -> Basis:
    """The weakest among those that are not known."""
    guessed = (t for t in tensors if certainty(t) <= Certainty.GUESSED)
    each = (backing(t).basis if is_fake(t) else Basis.PLACEHOLDER for t in guessed)
    return min(each, default=Basis.HEALTH)


def placeholder(tensor: Tensor) -> Any:
    """What each element of an unknown tensor reads as."""
    record = backing(tensor)
    if record.fill is not None:
        return record.fill
    return record.placeholder if is_float(tensor) else tensor.dtype is not torch.bool


def uniform(fill: Any, dtype: torch.dtype, shape: Sequence[int]) -> Tensor:
    return torch.full((), fill, dtype=dtype, device=CPU).expand(shape)


def stand_in(tensor: Tensor) -> Tensor:
    """A real tensor with its values, or else with the placeholder. It must not be written to."""
    if not is_fake(tensor):
        return tensor.detach()
    record = backing(tensor)
    if record.contents is not None:
        if (data := record.contents.get()) is not None:
            if record.contents.guessed:
                record.doubt()
            return Layout.of(tensor).view(data)
        record.forget()
    return uniform(placeholder(tensor), tensor.dtype, tensor.shape)


def snapshot(tensor: Tensor) -> tuple[Lazy, Callable[[Any], Tensor]]:
    """A tensor's present values, for later: what to compute, and how to make a real tensor of that."""
    if not is_fake(tensor):
        storage = tensor.untyped_storage()
        # A simulation leaves real tensors as they are, but NumPy and C++ code write to those that they share.
        changes = not storage.resizable() or "writable" in vars(storage)
        with for_real():
            return Lazy.of(
                tensor.clone() if changes and is_small(tensor) else tensor.detach()
            ), lambda real: real
    record = backing(tensor)
    if record.contents is None:
        guess = (placeholder(tensor), tensor.dtype, tensor.shape)
        return _NO_BYTES, lambda _: uniform(*guess)
    if record.shared and tensor.numel() <= MAX_ELEMENTS:
        with for_real():
            return Lazy.of(stand_in(tensor).clone()), lambda real: real
    return record.contents, Layout.of(tensor).view


def later(function: Callable[..., Any], sources: Sequence[Tensor], *first: Lazy) -> Lazy:
    """`function(*results of first, *real tensors with the present values of sources)`."""
    snapshots = [snapshot(source) for source in sources]
    views = [view for _, view in snapshots]

    def run(*results: Any) -> Any:
        tensors = (view(result) for view, result in zip(views, results[len(first) :], strict=True))
        return function(*results[: len(first)], *tensors)

    return Lazy(run, [*first, *(lazy for lazy, _ in snapshots)])


def assign(
    tensor: Tensor,
    values: Lazy,
    level: Certainty,
    rests_on: Grounds = NO_GROUNDS,
    part: int | None = None,
    *,
    any_size: bool = False,
) -> None:
    """Give a fake tensor the values that `values` will compute or, if that is a list, one part of them."""
    record, size = backing(tensor), tensor.untyped_storage().nbytes()
    if not tensor.numel():
        return None
    before = None
    if not covers_storage(tensor) and not record.blank:
        before, level, rests_on = record.contents, min(level, record.certainty), rests_on | record.grounds
        if before is None:
            return record.forget()
    if not is_small(tensor):
        may_be_large = before is not None or (any_size and covers_storage(tensor))
        level = min(level, Certainty.SAMPLED if may_be_large else Certainty.UNKNOWN)
    if not level or (record.weights and level is Certainty.SAMPLED):
        return record.forget()
    layout = Layout.of(tensor)
    if record.shared and record.contents is not None:
        if (result := values.get()) is None:
            return record.forget()
        with for_real():
            layout.view(record.contents.get()).copy_(result if part is None else result[part])
    else:

        def place(result: Any, data: Tensor | None = None) -> Tensor:
            if before is None or data is None:
                # Not UntypedStorage(size), which a tracker would count.
                data = torch.zeros(size, dtype=torch.uint8, device=CPU)
            elif before.waiting > 1:
                data = data.clone()
            source = result if part is None else result[part]
            layout.view(data).copy_(source if before is None else source.clone())
            return data

        record.contents = Lazy(place, (values,) if before is None else (values, before))
    record.certainty, record.grounds, record.fill, record.blank = level, rests_on, None, False
    record.origin, record.basis = Origin.OTHER, Basis.PLACEHOLDER


def covers_storage(tensor: Tensor) -> bool:
    return tensor.numel() * tensor.element_size() == tensor.untyped_storage().nbytes()


def derive(target: Tensor, function: Callable[..., Tensor | None], *sources: Tensor) -> None:
    """Let `target` hold `function(*sources)`, which is given real tensors, if those are known."""
    level = min(map(certainty, sources), default=Certainty.EXACT)
    if level and is_small(target) and all(source.numel() <= MAX_ELEMENTS for source in sources):
        rests_on = basis(sources if covers_storage(target) else (*sources, target))
        assign(target, later(function, sources), level, grounds(sources))
        backing(target).basis = rests_on
    else:
        backing(target).forget()


def transfer(source: Tensor, target: Tensor) -> None:
    """Give `target` whatever is known of `source`, which has the same shape."""
    fake = is_fake(source)
    origin = backing(source).origin if fake else None
    if fake and (fill := backing(source).fill) is not None and covers_storage(target):
        backing(target).guess(fill)
        backing(target).basis = backing(source).basis
    else:
        derive(target, lambda real: real, source)
    if origin is not None:
        backing(target).origin = origin


def remember(tensor: Tensor, values: Tensor, level: Certainty) -> None:
    """Give a fake tensor a copy of real values."""
    with for_real():
        assign(tensor, Lazy.of(values.clone()), level)


def borrow(tensor: Tensor, data: Lazy) -> None:
    """Let a new tensor of any size read its bytes from a real tensor's storage, which is never written to.

    A parameter forgets them, since weights are not worth computing with.
    """
    record = backing(tensor)
    record.forget()
    data.waiting += 1  # So a write takes a copy first.
    record.contents, record.certainty = data, Certainty.SAMPLED


def adopt(tensor: Tensor, real: Tensor) -> None:
    """Let a new tensor stay one with a real tensor of the same layout, as `from_numpy` promises.

    Each op copies what is shared, so large data is not. Nor is our own export, which would count twice.
    """
    if 0 < real.numel() <= MAX_PLAIN_ARRAY and real.data_ptr() not in EXPORTED:
        record = backing(tensor)
        record.contents, record.shared = Lazy.of(real), True


def await_data(tensor: Tensor) -> None:
    """The program may fill an empty tensor through NumPy. So many floats would be weights or results."""
    record = backing(tensor)
    if is_small(tensor) or not is_float(tensor):
        import numpy as np  # Its zeros take no memory until they are written to.

        with for_real():
            record.contents = Lazy.of(torch.from_numpy(np.zeros(record.size, np.uint8)))
        record.certainty, record.blank, record.shared = Certainty.EXACT, False, True


def share(tensor: Tensor) -> Tensor:
    """A real tensor that stays one with a known tensor: a write to either shows in both.

    Large data is not copied for that, so only a write to the real tensor shows.
    """
    record = backing(tensor)
    with for_real():
        if not record.shared and record.contents is not None and is_small(tensor):
            record.contents, record.shared = Lazy.of(record.contents.get().clone()), True
        return stand_in(tensor)


def evaluate(op: Op, args: Args, kwargs: Kwargs, convert: Any = stand_in) -> Any:
    """Run an op now, on the CPU."""
    if "device" in kwargs:
        kwargs = {**kwargs, "device": CPU}
    return op.func(*map_tensors(convert, args), **map_tensors(convert, kwargs))
