"""In the client: answers the child processes of one fork, and makes a job of each that hands itself over."""

from __future__ import annotations

import json
import os
import secrets
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ...distributed import torchrun
from ...errors import MemtrackError
from ...plain import from_plain
from ..job import Job, Launch, Target, Tasks
from ..target import why_not_a_script
from .children import VISIBLE_GPUS
from .cluster import slurm
from .messages import Listening
from .startup.sitecustomize import ADDRESS

_SECONDS_TO_ASK = 30
_LAUNCHERS = ("torchrun", "torch.distributed.run", "torch.distributed.launch", "accelerate", "deepspeed")
_DEEDS = {"backward": "ran a backward pass", "group": "joined a process group", "gpu": "used the GPU"}
_UNMEASURABLE = (
    "A child process {deed}, and it cannot be measured, since its parent may feed it data.\n"
    "Start workers with torch.multiprocessing.spawn or torchrun, or give memtrack what one of them runs.\n"
    "If it does not read its standard input, start it with < /dev/null."
)


@dataclass(frozen=True)
class Command:
    """What a child process was started with."""

    kind: str
    name: str
    arguments: tuple[str, ...]
    environment: dict[str, str]
    folder: str
    python: str
    prefix: str  # Of that Python's environment.
    files: str

    @property
    def is_launcher(self) -> bool:
        """For these, WORLD_SIZE and RANK count nodes, as Kubeflow sets them."""
        return os.path.basename(self.name) in _LAUNCHERS


class Child:
    """A process that waits for the client."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def tell(self, kind: str | int, value: object = None) -> None:
        with suppress(OSError):
            self._connection.sendall(json.dumps([kind, value]).encode() + b"\n")

    def write(self, text: str, is_error: bool) -> None:
        self.tell(2 if is_error else 1, text)


class Handovers:
    """`run` is called on a thread of its own for each job. It answers the child, or leaves it waiting."""

    def __init__(self, job: Job, rank: int, run: Callable[[Job, Child], None]) -> None:
        self._job, self._rank, self._run = job, rank, run
        self._server: socket.socket | None = None
        self._waiting: list[tuple[threading.Thread, socket.socket]] = []
        self.failure: Exception | None = None  # It ends the whole command.

    def open(self, listening: Listening, descriptor: int) -> None:
        self._listening, self._server = listening, socket.socket(fileno=descriptor)
        self._server.setblocking(False)

    def accept(self) -> None:
        with suppress(BlockingIOError):
            while self._server:
                connection = self._server.accept()[0]
                thread = threading.Thread(target=self._answer, args=(connection,), daemon=True)
                self._waiting.append((thread, connection))
                thread.start()

    @property
    def is_busy(self) -> bool:
        return any(thread.is_alive() for thread, _ in self._waiting)

    def close(self) -> None:
        for thread, connection in self._waiting:
            with connection:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
                thread.join()
        if self._server:
            self._server.close()

    def _answer(self, connection: socket.socket) -> None:
        try:
            connection.settimeout(_SECONDS_TO_ASK)
            with connection.makefile("rb") as lines:
                password, request = json.loads(lines.readline())
            if not secrets.compare_digest(password, self._listening.password):
                return
            connection.settimeout(None)
        except (OSError, ValueError, TypeError):  # The child was killed as it asked.
            return
        try:
            self._decide(request, Child(connection))
        except Exception as error:
            self.failure = self.failure or error

    def _decide(self, request: dict[str, Any], child: Child) -> None:
        if deed := request.get("deed"):
            if deed == "gpu" and not self._job.gpu:  # torch's own compile workers do that.
                return child.tell("continue")
            raise Unmeasurable(_UNMEASURABLE.format(deed=_DEEDS[deed]))
        command = from_plain(Command, request)
        if not command.is_launcher and self._is_later_rank(command.environment):
            return child.tell("exit", 0)
        self._run(self._job_of(command), child)

    def _own_variables(self) -> dict[str, str]:
        job = self._job
        return torchrun.variables(self._rank, job.ranks, job.launch.ranks_per_node) if job.ranks else {}

    def _is_later_rank(self, environment: dict[str, str]) -> bool:
        """Of the ranks that a launcher starts, the first stands for all. A rank's helper is no new rank."""
        own = self._own_variables() or self._listening.environment
        name = "LOCAL_RANK" if "LOCAL_RANK" in environment else "RANK"
        return "WORLD_SIZE" in environment and environment.get(name, "0") not in ("0", own.get(name))

    def _job_of(self, command: Command) -> Job:
        job, before, after = self._job, self._listening.environment, command.environment
        target = _target_of(command)
        if job.place.python == sys.executable and not os.path.samefile(command.prefix, sys.prefix):
            raise Unmeasurable(
                f"{target.name} is run by {command.python}, and memtrack by {sys.executable}. "
                "Install pytest-memtrack in the job's environment, and run it from there."
            )
        changes = {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}
        changes.pop(ADDRESS, None)
        launch = Launch(
            changes, command.folder, command.files, gpus=job.launch.gpus, card_each=job.launch.card_each
        )
        if job.gpu:  # A simulation hides the real GPUs, and takes only their number.
            typed = job.place.environment.get(VISIBLE_GPUS) if job.target.kind == "program" else None
            if visible := changes.pop(VISIBLE_GPUS, None) or typed:
                launch = replace(launch, gpus=len(visible.split(",")))

        def has_a_card_each(per_node: int) -> bool:
            """The first of them is shown one card of several, so the others are taken to get the rest."""
            is_narrowed = (
                launch.gpus == 1
                and job.launch.gpus != 1
                and after.get(VISIBLE_GPUS) != after.get(slurm.VISIBLE, before.get(VISIBLE_GPUS))
            )
            return is_narrowed and 1 < per_node <= int(after.get("SLURM_GPUS_ON_NODE", per_node))

        ranks, tasks = job.ranks, replace(job.launch.tasks, is_this_job=False)
        if step := changes.pop(slurm.STEP, None):
            count, per_node, is_bound = map(int, step.split())
            tasks = Tasks(
                count, per_node, bool(is_bound) or has_a_card_each(per_node), not command.is_launcher
            )
        launch = replace(launch, tasks=tasks)
        if tasks.is_this_job and ranks == tasks.count:
            launch = replace(launch, ranks_per_node=tasks.per_node)
        if changes.get("WORLD_SIZE") and changes.keys() & {"RANK", "LOCAL_RANK"} and not command.is_launcher:
            ranks = _count(after, "WORLD_SIZE")
            # DeepSpeed sets only the second, and so leaves the first as this process has it.
            counted = next((each for each in ("LOCAL_SIZE", "LOCAL_WORLD_SIZE") if each in after), None)
            per_node = _count(after, counted) if counted else launch.usual_per_node(ranks)
            card_each = launch.card_each or has_a_card_each(per_node)
            launch = replace(launch, ranks_per_node=per_node, card_each=card_each)
        if ranks:  # Each rank that is played gets its own.
            for name in torchrun.variables(0, 1):
                changes.pop(name, None)
        # torch reads these as it is imported, so they need a warm parent of their own.
        early = {name: value for name, value in changes.items() if value and _is_read_early(name)}
        place = replace(job.place, environment=job.place.environment | early)
        return replace(job, target=target, place=place, ranks=ranks, launch=launch)


class Mistake(MemtrackError):
    """The command names no script, or does not agree with the options."""


class Unmeasurable(MemtrackError):
    """The job cannot be followed into one of its processes."""


def _target_of(command: Command) -> Target:
    if command.kind == "code":
        return Target("code", "python -c", command.name, command.arguments)
    if command.kind == "module":
        return Target("module", command.name, command.name, command.arguments)
    path = os.path.join(command.folder, command.name)
    with suppress(OSError):  # The file is one that the run has written.
        if problem := why_not_a_script(path, command.name):
            raise Mistake(problem)
    # A report's name for the job should be the same on every machine.
    inside = path.startswith(os.path.join(command.folder, "")) and not path.startswith(command.prefix)
    name = os.path.relpath(path, command.folder) if inside else os.path.basename(path)
    return Target("script", name, os.path.normpath(path), command.arguments)


def _count(environment: dict[str, str], name: str) -> int:
    if not environment[name].isdecimal() or not 1 <= int(environment[name]) <= torchrun.MOST_RANKS:
        raise Unmeasurable(f"The command sets {name} to {environment[name]!r}, which is no number of ranks.")
    return int(environment[name])


def _is_read_early(name: str) -> bool:
    return name.startswith(("TORCH", "PYTORCH")) and not name.startswith(("TORCHELASTIC", "TORCH_NCCL"))
