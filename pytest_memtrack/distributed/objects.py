"""Collectives of Python objects on the fake group."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch.distributed as dist

from ..errors import MemtrackError
from ..patches import Patches
from ..torchlib import c10d
from ..torchlib.private import uncompiled, unset_fake_temporarily

Answer = Callable[[Callable[[], Any], dict[str, Any]], Any]


def patch(patches: Patches) -> None:
    answers: dict[str, Answer] = {
        "all_gather_object": _with_real_bytes,
        "gather_object": _with_real_bytes,
        "send_object_list": _with_real_bytes,
        "broadcast_object_list": _keep,
        "scatter_object_list": _scatter,
        "recv_object_list": _receive,
    }
    for name, answer in answers.items():
        c10d.wrap_under_all_names(patches, getattr(dist, name), partial(_on_fake_group, answer))


def _on_fake_group(answer: Answer, collective: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(inspect.unwrap(collective))

    def object_collective(*args: Any, **kwargs: Any) -> Any:
        arguments = signature.bind(*args, **kwargs).arguments
        run = partial(collective, *args, **kwargs)
        return answer(run, arguments) if c10d.is_fake_group(arguments.get("group")) else run()

    return uncompiled(object_collective)


def _with_real_bytes(run: Callable[[], Any], arguments: dict[str, Any]) -> Any:
    """An object travels as a tensor of its pickled bytes, which a simulation must not drop."""
    with unset_fake_temporarily():
        return run()


def _keep(run: Callable[[], Any], arguments: dict[str, Any]) -> None:
    """As with tensors, the source is taken to hold what this rank does."""


def _scatter(run: Callable[[], Any], arguments: dict[str, Any]) -> None:
    if not (objects := arguments.get("scatter_object_input_list")):
        raise _only_the_sender_knows("scatter_object_list")
    arguments["scatter_object_output_list"][0] = objects[dist.get_rank(arguments.get("group"))]


def _receive(run: Callable[[], Any], arguments: dict[str, Any]) -> None:
    raise _only_the_sender_knows("recv_object_list")


def _only_the_sender_knows(name: str) -> MemtrackError:
    return MemtrackError(
        f"{name} waits for an object from another rank, and on the fake backend no other rank runs. "
        'Play the rank that sends it, with mem_distributed(..., rank=N), or choose backend="gloo".'
    )
