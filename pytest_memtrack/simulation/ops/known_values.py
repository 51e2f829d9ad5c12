"""The rule for values: what an op computes from known values is known.

A result may have `values.most_elements` elements, or as many as the data that it comes from.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from ...torchlib.fakes import is_fake
from ...torchlib.ops import Args, Kwargs, Op
from ..values import assumptions, guesses, values
from ..values.backing import Certainty, backing
from ..values.caveats import Caveats
from ..values.deferred import Deferred, outputs_of, read_by
from . import collective_values, gpu_random, host_random

_FEW_FLOATS, _DEEP = 2**12, 128  # Each op adds 2 to the depth.
_UNINITIALIZED = frozenset(
    {"empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"}
)
_COPIES = frozenset({"_to_copy", "clone", "_pin_memory"})


def follow(op: Op, args: Args, kwargs: Kwargs, inputs: Sequence[Tensor], result: Any) -> None:
    """Bring values up to date after an op that is not a view."""
    if op.name in _COPIES or op.name == "copy_":
        source = args[op.name == "copy_"]
        if is_fake(source) and is_fake(result) and (fingerprint := backing(source).fingerprint) is not None:
            backing(result).fingerprint = fingerprint
    if op.name in _COPIES and _is_blank(args[0]):
        backing(result).blank = True
        return
    floats = op.computes and type(result) is Tensor and result.dtype.is_floating_point
    if floats and inputs and not (values.certainty(inputs[0]) or Caveats.current.assume):
        return  # Nearly every op of a model: floats from unknown data are unknown.
    if op.reshapes_argument or (not op.aten and collective_values.follow(op, args, kwargs, result)):
        return
    outputs = outputs_of(op, args, kwargs, result)
    if op.name == "_amp_foreach_non_finite_check_and_unscale_":
        outputs = list(args[0])  # No gradient overflows, so `found_inf` stays as it is.
    elif not outputs:
        return
    elif not is_fake(outputs[0]):
        # A real tensor belongs to a wider-scoped fixture and stays as it is, unless the simulation made it.
        if "writable" in vars(outputs[0].untyped_storage()):
            values.evaluate(op, args, kwargs)
        return
    elif op.name in _UNINITIALIZED:
        backing(outputs[0]).blank = True
        return
    elif op.aten and _follow(op, args, kwargs, read_by(op, args, kwargs, inputs), outputs):
        return
    if op.writes:
        for tensor in outputs:
            if is_fake(tensor) and tensor.numel():
                backing(tensor).forget()


def _is_blank(tensor: Tensor) -> bool:
    return is_fake(tensor) and backing(tensor).blank


def _follow(op: Op, args: Args, kwargs: Kwargs, reads: Sequence[Tensor], outputs: list[Tensor]) -> bool:
    level = Certainty.EXACT
    for tensor in reads:
        if not (level := min(level, values.certainty(tensor))):
            break
    on_host = op.random and host_random.is_draw(op, outputs[0])
    if on_host:
        host_random.follow(op, args, kwargs, reads, outputs, level)
        if level > Certainty.GUESSED:
            return True
    elif op.random and level > Certainty.GUESSED and gpu_random.is_draw(op, outputs[0]):
        return gpu_random.follow(op, args, kwargs, reads, outputs, level)
    if level <= Certainty.GUESSED or op.random:
        if Caveats.current.assume and assumptions.follow(op, args, kwargs, reads, outputs):
            return True
        return guesses.follow(op, args, kwargs, reads, outputs, level)
    if not all(is_fake(tensor) for tensor in outputs):
        return False
    if not all(map(values.is_small, outputs)) and outputs[0].numel() > max(
        _stored(reads), values.most_elements(outputs[0])
    ):
        return False
    if level is Certainty.SAMPLED and _is_activation(reads, outputs[0]):
        return False
    if _multiplications(op, reads, outputs[0]) > values.MAX_ELEMENTS:
        return False
    results, rests_on = values.later(Deferred(op, args, kwargs, reads), reads), values.grounds(reads)
    for part, tensor in enumerate(outputs):
        values.assign(tensor, results, level, rests_on, part, any_size=True)
    return True


def _is_activation(reads: Sequence[Tensor], output: Tensor) -> bool:
    """Many floats on a GPU, far from the random numbers that they began as. They would only cost time."""
    if output.numel() <= _FEW_FLOATS or not (output.is_cuda and values.is_float(output)):
        return False
    recipes = (backing(tensor).contents for tensor in reads if is_fake(tensor))
    return any(recipe is not None and recipe.depth > _DEEP for recipe in recipes)


def _stored(reads: Sequence[Tensor]) -> int:
    """How many elements they really hold. A result that is no larger costs no more than the data does."""
    return sum(min(t.numel(), t.untyped_storage().nbytes() // t.element_size()) for t in reads)


def _multiplications(op: Op, reads: Sequence[Tensor], output: Tensor) -> int:
    """A product's size is its number of terms. Otherwise one read could cost hours."""
    if op.cublas:
        return output.numel() * reads[-2].size(-1) if reads[-2].dim() else 0
    if "convolution" in op.name:
        weight = reads[2 if op.name.endswith("backward") else 1]
        return max(output.numel(), reads[0].numel()) * weight.numel() // max(len(weight), 1)
    if "attention" in op.name:
        return reads[0].numel() * reads[1].size(-2)
    return 0
