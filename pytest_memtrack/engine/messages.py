"""What a client and its child processes tell each other, in the order that they do."""

from __future__ import annotations

from dataclasses import dataclass

from ..distributed.post import Letter
from ..results import Verdict
from ..sandbox.policy import Denial, Policy
from .channel import Message
from .job import Job

WAITED = "It waited for another rank."  # The error of a rank that was stopped for that.


@dataclass(frozen=True)
class Boot(Message):
    """To a new process."""

    argv: tuple[str, ...]
    policy: Policy | None  # None runs without a sandbox.
    prepare: str | None  # "module" to import or "module:function" to call, before anything of the user's.
    serve: str  # "module:function", which is given the channel and the descriptor for stacks.
    stacks: int
    commit: str | None


@dataclass(frozen=True)
class Unconfined(Message):
    """The machine cannot enforce the sandbox. The process ends."""

    reason: str


@dataclass(frozen=True)
class Refused(Message):
    """`prepare` gave up, or the fork cannot run this job. The process ends."""

    reason: str


@dataclass(frozen=True)
class Running(Message):
    """From the process that runs the user's code from now on."""

    pid: int


@dataclass(frozen=True)
class Task(Message):
    """To a warm parent: fork, and play one rank of a job. A channel and three files follow."""

    job: Job
    rank: int
    until: Letter | None = None  # Stop once this has been sent to another rank.
    preload: tuple[str, ...] = ()  # Modules to import before forking.
    ways: tuple[str, ...] = ()  # What earlier runs of the job have asked for: see `coasting/job.py`.
    impatient: bool = False  # Stop if it seems to be waiting for a file of rank 0's, which a next try has.


@dataclass(frozen=True)
class Progress(Message):
    text: str


@dataclass(frozen=True)
class Sent(Message):
    """A fake rank has sent something to another."""

    letter: Letter
    content: str  # In base 64.


@dataclass(frozen=True)
class Wanted(Message):
    """A fake rank waits for another. The client answers with a `Delivery`."""

    letter: Letter


@dataclass(frozen=True)
class Delivery(Message):
    """With neither field, the rank must stop: it will be run again once the sender has been."""

    content: str | None = None
    problem: str | None = None


@dataclass(frozen=True)
class Measured(Message):
    """The fork's one answer."""

    verdict: Verdict | None
    error: str | None = None  # The script raised, or the simulation refused something.
    interrupted: bool = False
    imports: tuple[str, ...] = ()  # Modules that a later fork need not import again.
    again: str | None = None  # The way in which the job must be run once more.
    is_tentative: bool = False  # That run is made quietly, and counts only if it gets further than this one.
    counts: bool = True  # If not, the run before this one stands.
    read_by_imports: tuple[str, ...] = ()  # The variables on which `imports` may depend.
    imports_that_need_a_gpu: tuple[str, ...] = ()  # Installed packages, whose imports were not simulated.


@dataclass(frozen=True)
class Ended(Message):
    """The process has exited. A negative code is a signal's."""

    code: int
    denials: tuple[Denial, ...] = ()
