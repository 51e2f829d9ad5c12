"""Truth values from unknown data, guessed as a healthy run would have them.

An unknown float reads as 1, so it is finite and nothing overflows. Unknown integers equal nothing, so no
generated token ends a sequence and no label is padding. A router's choices are spread evenly, so no expert is
skipped for want of tokens.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ...torchlib.fakes import is_fake
from ...torchlib.ops import Args, Kwargs, Op
from . import values
from .assumptions import routing
from .backing import Certainty, Origin, backing
from .caveats import Basis
from .deferred import Deferred
from .lazy import Lazy, for_real

_MOVES = frozenset({"_to_copy", "clone", "copy_"})
_KEEPS_UNIFORM = _MOVES | {"any", "all", "max", "min", "amax", "amin"}
_ADDS_UP = frozenset({"sum", "count_nonzero"})
_GUESSABLE = _KEEPS_UNIFORM | {"cat", "stack", "isin"}
_CHOOSES = frozenset({"topk", "argmax", "argmin", "max", "min", "sort"})
_ORDERS = frozenset({"lt", "le", "gt", "ge"})
_HEALTH_CHECKS = frozenset({"isnan", "isinf", "isposinf", "isneginf", "isfinite"})
_MATCHES = {"eq": False, "isin": False, "ne": True}


def follow(
    op: Op, args: Args, kwargs: Kwargs, reads: Sequence[Tensor], outputs: list[Tensor], level: Certainty
) -> bool:
    """For an op that reads a guess or unknown data, or is random. False if its results are unknown."""
    output = outputs[-1]
    if not level and values.is_float(output):
        return False
    if not all(is_fake(tensor) for tensor in outputs):
        return False
    if op.random:
        return level <= Certainty.GUESSED and _route(op, args, kwargs, outputs)
    origin = _origin(op, reads, output)
    basis = _basis(op, args, reads, output)
    guessed = _guess(op, args, kwargs, reads, outputs, level)
    if _route(op, args, kwargs, outputs):
        guessed = True
    elif guessed:
        backing(output).basis = basis
    if origin is not Origin.OTHER or backing(output).origin is Origin.HITS:
        backing(output).origin = origin
    return guessed


def _basis(op: Op, args: Args, reads: Sequence[Tensor], output: Tensor) -> Basis:
    if op.name in _HEALTH_CHECKS:
        return Basis.HEALTH
    if op.name in _MATCHES and values.is_float(reads[0]):
        # `isfinite` runs as `(x == x) * (x.abs() != inf)`.
        checks = args[1] is args[0] or (isinstance(args[1], float) and math.isinf(args[1]))
        return Basis.HEALTH if checks else values.basis(reads)
    if op.name in _MATCHES and (not all(map(values.certainty, reads)) or _matches_no_placeholder(args)):
        return Basis.NO_MATCH
    return values.basis(reads if values.covers_storage(output) or backing(output).blank else [*reads, output])


def _matches_no_placeholder(args: Args) -> bool:
    """As in `labels != -100`, where the labels are known integers mixed with placeholders of 0 and 1."""
    tensor, other = args[:2]
    if not is_fake(tensor) or type(other) is not int or other in (0, 1):
        return False
    return backing(tensor).basis is Basis.PLACEHOLDER and backing(tensor).origin is Origin.OTHER


def _route(op: Op, args: Args, kwargs: Kwargs, outputs: list[Tensor]) -> bool:
    if (routed := routing(op, args, kwargs, outputs[-1])) is None:
        return False
    if len(outputs) > 1 and values.certainty(outputs[0]) > Certainty.GUESSED:  # It was given as `out=`.
        backing(outputs[0]).forget()
    choices, for_all = routed
    values.assign(outputs[-1], choices, Certainty.GUESSED)
    backing(outputs[-1]).basis = Basis.EVEN if for_all else Basis.PLACEHOLDER
    return True


def _origin(op: Op, reads: Sequence[Tensor], output: Tensor) -> Origin:
    source = reads[0]
    if values.is_float(source):
        if op.name in _CHOOSES and not values.is_float(output):
            return Origin.CHOICES
        return Origin.THRESHOLD if op.name in _ORDERS else Origin.OTHER
    origins = [backing(tensor).origin for tensor in reads if is_fake(tensor)]
    masks = [origin for origin in origins if origin in (Origin.THRESHOLD, Origin.OPPOSITE)]
    if masks and output.dtype is torch.bool and (op.pointwise or op.name in _MOVES):
        if op.name.startswith(("bitwise_not", "logical_not")):
            return Origin.OPPOSITE if masks[0] is Origin.THRESHOLD else Origin.THRESHOLD
        return masks[0]
    before = backing(source).origin if is_fake(source) else Origin.OTHER
    # A comparison with one choice, or with each in turn, which is how `one_hot` runs here.
    most_dims = int(output.numel() > source.numel())
    if before is Origin.CHOICES and op.name == "eq" and all(other.dim() <= most_dims for other in reads[1:]):
        return Origin.MATCHES
    if op.name == "eq" and _compares_with_labels(reads):
        return Origin.HITS
    if Origin.HITS in origins and op.name in (*_ADDS_UP, "add", "add_"):
        others = (each for each in reads if not is_fake(each) or backing(each).origin is not Origin.HITS)
        return Origin.HITS if all(map(_is_certain, others)) else Origin.OTHER
    if before in (Origin.MATCHES, Origin.TAKEN) and op.name in ("any", "sum") and source.numel() > 1:
        return Origin.TAKEN
    return before if op.name in _MOVES or (before is Origin.TAKEN and op.pointwise) else Origin.OTHER


def _is_certain(tensor: Tensor) -> bool:
    return values.certainty(tensor) > Certainty.ASSUMED


def _compares_with_labels(reads: Sequence[Tensor]) -> bool:
    """Not a router's choices with one expert's number, in each row."""
    if len(reads) != 2 or reads[0].shape != reads[1].shape or not reads[0].dim():
        return False
    choices, labels = sorted(reads, key=values.certainty)
    if not (_is_certain(labels) and values.is_known(labels)):
        return False
    with for_real():
        return values.basis([choices]) is not Basis.EVEN or len(values.stand_in(labels).unique()) > 1


def _guess(
    op: Op, args: Args, kwargs: Kwargs, reads: Sequence[Tensor], outputs: list[Tensor], level: Certainty
) -> bool:
    output = outputs[0]
    if not level and (output.dtype is not torch.bool or not (op.pointwise or op.name in _GUESSABLE)):
        return False
    if op.cublas or "convolution" in op.name or "attention" in op.name:
        return False
    alone = len(outputs) == 1 and output.numel() and values.covers_storage(output)
    if alone and op.name in _MATCHES and _equals_nothing(op, reads, output):
        backing(output).guess(_MATCHES[op.name])
        return True
    small = all(map(values.is_small, outputs)) and all(t.numel() <= values.MAX_ELEMENTS for t in reads)
    # Where every element is the same, one stands for all, at any size.
    same = all(t.numel() == 1 or (t.numel() and _is_uniform(t)) for t in reads)
    same = same and (not small or all(map(_is_uniform, reads)))
    if alone and same and (op.pointwise or op.name in _KEEPS_UNIFORM or op.name in _ADDS_UP):
        return _guess_one(op, args, kwargs, reads, output)
    if not small:
        return False
    results, rests_on = values.later(Deferred(op, args, kwargs, reads), reads), values.grounds(reads)
    for part, tensor in enumerate(outputs):
        values.assign(tensor, results, Certainty.GUESSED, rests_on, part)
    return True


def _equals_nothing(op: Op, reads: Sequence[Tensor], output: Tensor) -> bool:
    if any(not values.is_float(t) and not values.certainty(t) for t in reads):
        return True
    # Predictions against their labels, which may well be spread evenly too. A perfect score could stop a run.
    by_row = op.name != "isin" and len(reads) > 1 and all(t.numel() > 1 for t in reads)
    return by_row and any(
        is_fake(t) and backing(t).origin is Origin.CHOICES and t.numel() == output.numel() for t in reads
    )


def _is_uniform(tensor: Tensor) -> bool:
    return is_fake(tensor) and backing(tensor).contents is None


def _guess_one(op: Op, args: Args, kwargs: Kwargs, reads: Sequence[Tensor], output: Tensor) -> bool:
    if op.name in _HEALTH_CHECKS and _is_uniform(reads[0]) and backing(reads[0]).fill is None:
        backing(output).guess(op.name == "isfinite")  # Of a placeholder. Trainers ask at every step.
        return True
    if op.name == "copy_":
        fill = values.later(lambda real: real[(0,) * real.dim()], reads).get()
    else:
        call = Deferred(op, args, kwargs, reads)
        fill = values.later(lambda *reals: call(*(t[(slice(1),) * t.dim()] for t in reals))[0], reads).get()
    if fill is None or fill.numel() != 1:
        return False
    number = Lazy(lambda: fill.to(output.dtype).item()).get()
    backing(output).guess(number * (reads[0].numel() // output.numel()) if op.name in _ADDS_UP else number)
    return True
