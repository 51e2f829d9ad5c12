"""What collectives deliver, if every rank holds what this one does."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...distributed import broadcasts
from ...distributed.calls import IN_PLACE, functional_kind
from ...distributed.delivery import ONE_BUFFER, Rule, whole
from ...errors import Refusal
from ...runtime.frames import quote_callers
from ...torchlib import c10d
from ...torchlib.fakes import is_fake
from ...torchlib.ops import Args, Kwargs, Op, tensors_in
from ..values import values
from ..values.backing import Certainty, Origin, backing
from ..values.caveats import Caveats
from ..values.lazy import Guess, Lazy, for_real

_REAL_OUTPUT = (
    "A collective cannot write to a tensor from outside the simulation, such as a module's global:\n"
    "  {where}\nGive it a clone."
)


def kind_of(op: Op) -> str | None:
    return (
        IN_PLACE.get(op.name[len("c10d::") :]) if op.name.startswith("c10d::") else functional_kind(op.name)
    )


def follow(op: Op, args: Args, kwargs: Kwargs, result: Any) -> bool:
    """False if the op is no collective."""
    if (kind := kind_of(op)) is None:
        return False
    named = c10d.bound_arguments(op.func, args, kwargs)
    if "process_group" in named:
        outputs = tensors_in(args[0])
        inputs = outputs if kind in ONE_BUFFER else tensors_in(args[1])
    else:
        outputs, inputs = tensors_in(result), tensors_in(args[0])
    if kind == "broadcast":
        for output, source in zip(outputs, inputs, strict=True):
            _broadcast(_group(named), named.get("root_rank", named.get("src", 0)), source, output)
        return True
    if kind == "send" or not all(map(_can_receive, outputs)):
        return True
    if kind == "recv" or not inputs or "gather_dim" in named or not all(map(values.certainty, inputs)):
        for tensor in outputs:
            backing(tensor).forget()
        return True
    rule = Rule.of(kind, _group(named), named)
    for output, source, part in rule.sources(op.name, outputs, inputs):
        _deliver(rule, output, source, part)
    return True


def _broadcast(group: Any, root: int, source: Tensor, output: Tensor) -> None:
    """The sender is played only if the program reads what it sent."""
    if output is not source:
        values.transfer(source, output)
    if broadcasts.is_between_replicas():
        return

    def read() -> tuple[Tensor, bool]:
        with for_real():
            return values.stand_in(source).contiguous(), values.is_known(source)

    fetch = broadcasts.share_tensor(group, root, source, read)
    if group.rank() == root or not _can_receive(output):
        return
    record = backing(output)
    # What this rank has computed from unknown data, the sender has too: weights, a loss, the next token.
    computed = record.certainty <= Certainty.GUESSED and not (is_fake(source) and backing(source).blank)
    if computed and (values.is_float(output) or record.origin is not Origin.OTHER):
        record.blank = False
    elif fetch is None:
        record.forget()
    else:
        values.assign(output, Lazy(partial(_fetched, fetch)), Certainty.SAMPLED)


def _can_receive(tensor: Tensor) -> bool:
    """False for a real tensor of the simulation's own, such as DDP's map of unused parameters."""
    if not is_fake(tensor) and "writable" not in vars(tensor.untyped_storage()):
        raise Refusal(_REAL_OUTPUT.format(where=quote_callers()))
    return is_fake(tensor)


def _fetched(fetch: Callable[[], tuple[Tensor, bool]]) -> Tensor | Guess:
    sent, known = fetch()
    return sent if known else Guess(sent)


def _group(named: dict[str, Any]) -> Any:
    if "process_group" in named:
        return c10d.unbox_group(named["process_group"])
    name: Any = named["group_name"]
    if isinstance(name, torch.ScriptObject):
        return c10d.unbox_group(name)
    return c10d.undeclared.distributed_c10d._resolve_process_group(name) if isinstance(name, str) else name


def _deliver(rule: Rule, output: Tensor, source: Tensor, part: Callable[[Tensor], Tensor]) -> None:
    if rule.reduction == "other":
        return backing(output).forget()
    shape, dtype = output.shape, output.dtype
    # Counts of routed tokens: in the worst case, every rank sends this one the largest share.
    counts = rule.kind == "all_to_all" and not rule.splits and part is not whole
    counts = counts and not values.is_float(source) and values.certainty(source) is Certainty.ASSUMED
    largest = counts and Caveats.current.assume == "worst"

    def delivered(real: Tensor) -> Tensor | None:
        piece = max(rule.shares(real), key=lambda share: int(share.sum())) if largest else part(real)
        if shape.numel() % max(piece.numel(), 1) or not piece.numel():
            return None  # The other ranks must hold something else, so the result is unknown.
        return rule.fill(torch.empty(shape, dtype=dtype, device=values.CPU), piece)

    return values.derive(output, delivered, source)
