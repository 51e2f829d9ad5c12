"""In a job's fork: stops each way of starting ranks, so that only one rank runs. This imports torch."""

from __future__ import annotations

import functools
import inspect
import multiprocessing
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from multiprocessing import queues
from typing import Any, NoReturn

import torch
import torch.distributed as dist

from ...distributed import torchrun
from ...distributed.calls import Call
from ...distributed.interception import intercepting
from ...importing import when_imported
from ...patches import Patches
from ...sandbox import inside
from ...simulation.gpu.node import Node
from ...torchlib import c10d
from ...torchlib.engine import around_backward
from ...torchlib.private import uncompiled_wrapper
from .. import forks
from ..channel import Channel
from ..job import Job, Target
from .children import VISIBLE_GPUS
from .messages import Observed, Restart
from .startup import sitecustomize

_RANK_ZERO = re.compile(r"(--(local[-_])?rank[=\0])0(?=\0|$)")
_SECONDS_FOR_A_RESULT = 2
_SPAWN = "torch.multiprocessing.spawn"  # As an attribute, this is the function of that name.


class Launchers:
    def __init__(self, job: Job, rank: int, channel: Channel, stop: Callable[[], NoReturn]) -> None:
        """`stop` ends the run with its figures so far."""
        self._job, self._rank, self._channel, self._stop = job, rank, channel, stop
        self._pid, self._address = os.getpid(), os.environ[sitecustomize.ADDRESS]
        self._local_rank = rank % (job.launch.ranks_per_node or torchrun.RANKS_PER_NODE)
        self._started_on_node = 0  # Going by the LOCAL_RANK of the processes that this one has started.
        self._has_spawned = False
        self._files_before_training: str | None = None
        self._peers: dict[tuple[str, int], int] = {}  # By group, and rank within that.
        Node.gpus = job.launch.gpus  # Before the tracker starts, which looks at every card.

    def target(self) -> Target:
        """A launcher's command was taken from rank 0, and may name that rank in an argument."""
        target = self._job.target
        if self._job.launch.spawns or not (self._job.launch.ranks_per_node and target.arguments):
            return target
        words = _RANK_ZERO.sub(
            lambda found: f"{found[1]}{self._local_rank if found[2] else self._rank}",
            "\0".join(target.arguments),
        )
        return replace(target, arguments=tuple(words.split("\0")))

    def patch(self, patches: Patches) -> None:
        self._patches = patches
        Node.counted = False
        os.register_at_fork(after_in_child=lambda: sitecustomize.watch_for_training(self._address, torch))
        patches.wrap(subprocess.Popen, "__init__", self._noting_ranks)
        for module in (torch.multiprocessing, sys.modules[_SPAWN]):
            patches.wrap(module, "start_processes", self._spawning_one)
        if dist.is_available():
            c10d.wrap_under_all_names(patches, dist.init_process_group, self._asking_for_ranks)
        if self._job.ranks:
            patches.enter_context(intercepting(self._note_peer))
            around_backward(patches, self._noting_files)
        when_imported(
            patches,
            {
                "torch.distributed.launcher.api": lambda api: patches.set(api, "launch_agent", self._elastic),
                "accelerate.commands.launch": lambda launch: patches.wrap(
                    launch, "_validate_launch_command", _with_a_gpu_for_each_process
                ),
                "deepspeed.launcher.runner": lambda runner: patches.wrap(runner, "parse_args", _without_ssh),
            },
        )

    def report(self, *, complete: bool) -> None:
        visible = tuple(filter(None, os.environ.get(VISIBLE_GPUS, "").split(",")))
        files = inside.snapshot(lasting=True) if complete and self._job.launch.files else ""
        peers = tuple(sorted(set(self._peers.values()) - {self._rank}))
        self._channel.send(Observed(peers, visible, Node.counted, files, self._files_for_other_ranks()))

    def _files_for_other_ranks(self) -> str:
        """Later files would include checkpoints, from which another rank might resume."""
        if self._files_before_training is None:
            wanted = (
                self._job.ranks and self._rank == min(self._job.rank, default=0) and inside.status().wrote
            )
            self._files_before_training = inside.snapshot(lasting=True) if wanted else ""
        return self._files_before_training

    def _noting_files(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        @uncompiled_wrapper
        def backward(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            self._files_for_other_ranks()
            return run(*args, **kwargs)

        return backward

    def _note_peer(self, call: Call) -> None:
        peer = call.arguments.get("dst", call.arguments.get("src"))
        if peer is not None and (key := (call.group.group_name, peer)) not in self._peers:
            self._peers[key] = dist.get_process_group_ranks(call.group)[peer]

    def _restart(self, ranks: int, ranks_per_node: int | None, cause: str, *, spawns: bool) -> NoReturn:
        self._channel.send(Restart(ranks, ranks_per_node, cause, spawns))
        forks.exit_now(0)

    def _elastic(self, config: Any, entrypoint: Any, args: list[Any], **others: Any) -> dict[int, Any]:
        """In place of torchrun's agent. Rank 0 alone is started, and hands itself over."""
        per_node = config.nproc_per_node
        ranks = config.min_nodes * per_node  # An elastic job must fit when it has the fewest nodes.
        if callable(entrypoint):
            if (self._job.ranks, self._job.launch.ranks_per_node) != (ranks, per_node):
                self._restart(ranks, per_node, "elastic_launch", spawns=True)
            return {0: self._as_worker(lambda: entrypoint(*args))}
        environment = {**os.environ, **torchrun.variables(0, ranks, per_node), sitecustomize.IS_RANK: "1"}
        words = [entrypoint, *(str(word).replace("${local_rank}", "0") for word in args)]
        if code := subprocess.call(words, env=environment):
            sys.exit(code)
        return {}

    def _spawning_one(self, start: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(start)
        def start_processes(
            fn: Any, args: Any = (), nprocs: int = 1, join: bool = True, *rest: Any, **more: Any
        ) -> Any:
            launch = self._job.launch
            # The workers of a launcher's rank, or another number of workers than before, are only watched.
            is_other = launch.ranks_per_node and not (launch.spawns and launch.ranks_per_node == nprocs)
            if is_other or nprocs < 1 or os.getpid() != self._pid:
                return start(fn, args, nprocs, join, *rest, **more)
            if not launch.spawns and (nprocs > 1 or self._job.ranks):
                self._restart(nprocs, nprocs, "torch.multiprocessing.spawn", spawns=True)
            self._has_spawned = True
            self._as_worker(lambda: fn(self._local_rank, *args))
            return None if join else sys.modules[_SPAWN].ProcessContext([], [])

        return start_processes

    def _as_worker(self, work: Callable[[], Any]) -> Any:
        result = None
        try:
            result = work()
        except SystemExit as stop:
            if stop.code:
                raise
        if self._rank:  # What the parent does afterwards happens once, so it is counted with rank 0.
            sys.exit(0)
        for queue in (queues.Queue, queues.SimpleQueue):
            self._patches.wrap(queue, "get", self._unless_left_waiting)
        return result

    def _unless_left_waiting(self, get: Callable[..., Any]) -> Callable[..., Any]:
        """The parent may collect a result from each worker, and only one has run."""

        @functools.wraps(get)
        def get_or_stop(queue: Any, *args: Any, **kwargs: Any) -> Any:
            waits_alone = (
                not (args or kwargs or multiprocessing.active_children()) and os.getpid() == self._pid
            )
            if waits_alone and not queue._reader.poll(_SECONDS_FOR_A_RESULT):
                self._stop()
            return get(queue, *args, **kwargs)

        return get_or_stop

    def _asking_for_ranks(self, initialise: Callable[..., None]) -> Callable[..., None]:
        """Lightning starts the other ranks itself, and then goes on as rank 0."""

        def init_process_group(*args: Any, **kwargs: Any) -> None:
            asked = inspect.signature(dist.init_process_group).bind(*args, **kwargs).arguments
            job, backend, ranks = self._job, asked.get("backend"), asked.get("world_size", -1)
            if ranks in (None, -1):
                ranks = int(os.environ.get("WORLD_SIZE") or 0)
            if os.getpid() != self._pid or backend == "fake":
                pass
            elif job.ranks is None and (ranks > 1 or (ranks == 1 and job.gpu and backend != "gloo")):
                on_node = 1 if self._has_spawned else self._started_on_node or None
                self._restart(ranks, on_node, "init_process_group", spawns=self._has_spawned)
            elif job.launch.spawns and job.ranks == job.launch.ranks_per_node and ranks > (job.ranks or 0):
                self._restart(ranks, job.ranks, "init_process_group", spawns=True)  # Several nodes spawn.
            initialise(*args, **kwargs)

        return init_process_group

    def _noting_ranks(self, initialise: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(initialise)
        def __init__(process: Any, *args: Any, **kwargs: Any) -> None:
            if (environment := kwargs.get("env")) is not None:
                kwargs["env"] = {**environment, sitecustomize.ADDRESS: self._address}
                if (local_rank := str(environment.get("LOCAL_RANK"))).isdecimal():
                    self._started_on_node = max(self._started_on_node, int(local_rank) + 1)
            initialise(process, *args, **kwargs)

        return __init__


def _with_a_gpu_for_each_process(validate: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """On a machine with one GPU, accelerate would quietly start one process for `--num_processes 8`."""

    def validate_launch_command(args: Any) -> Any:
        if (args.num_processes or 0) > 1:
            Node.gpus = max(Node.gpus or 0, args.num_processes)
        return validate(args)

    return validate_launch_command


def _without_ssh(parse: Callable[..., Any]) -> Callable[..., Any]:
    """DeepSpeed still reads its hostfile, but starts only the first node's ranks, and on this machine."""

    def parse_args(*args: Any, **kwargs: Any) -> Any:
        parsed = parse(*args, **kwargs)
        vars(parsed).update(no_ssh=True, node_rank=0, master_addr="127.0.0.1", bind_cores_to_rank=False)
        if parsed.num_gpus > 0:
            Node.gpus = max(Node.gpus or 0, parsed.num_gpus)
        return parsed

    return parse_args
