"""Everything that decides a measurement, as plain data."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, field, replace

from ..baselines.variant import DEFAULT_PROFILE, StoredBaseline, Variant
from ..changes import Experiment
from ..distributed import torchrun
from ..measurement import Measurement
from ..results import Baseline, Budget, Tolerance
from ..sandbox.policy import Policy

PLACEHOLDER = "{}"


@dataclass(frozen=True)
class Target:
    kind: str  # "script", "module", "function", "code" (as after `python -c`) or "program" (any other).
    name: str  # As it was typed.
    source: str  # An absolute path, Python code, or a pickled function in base 64.
    arguments: tuple[str, ...] = ()

    @property
    def nodeid(self) -> str:
        """The job's name in reports."""
        return self.name if self.kind == "function" else f"{self.name}::__main__"


@dataclass(frozen=True)
class Place:
    """Where a job runs. Jobs whose places differ at most in the folder are forks of one warm parent."""

    python: str = field(default_factory=lambda: sys.executable)
    path: tuple[str, ...] = field(default_factory=lambda: tuple(sys.path))
    folder: str = field(default_factory=os.getcwd)
    environment: dict[str, str] = field(default_factory=torchrun.unposed)
    sandbox: Policy | None = field(default_factory=Policy)
    commit: str | None = None  # A git commit to check out over the work tree, in the sandbox.


@dataclass(frozen=True)
class Gate:
    """The baselines that a job is compared with."""

    profile: str = DEFAULT_PROFILE
    tolerance: Tolerance = field(default_factory=lambda: Tolerance(0, 0))
    baselines: tuple[StoredBaseline, ...] = ()
    required: bool = False  # A run that matches none of them fails.
    updating: bool = False

    def baseline_for(self, measurement: Measurement) -> Baseline | None:
        """Which ranks are played depends on the run, so a rank with no baseline of its own has rank 0's."""
        stored = {each.variant: each.baseline for each in self.baselines}
        variant = Variant.of(measurement, self.profile)
        ranks = (measurement.rank, measurement.played_rank, None, 0)
        return next((stored[key] for rank in ranks if (key := replace(variant, rank=rank)) in stored), None)


@dataclass(frozen=True)
class Tasks:
    """The copies of a command that srun starts. They may be ranks, launchers, or jobs of their own."""

    count: int = 1
    per_node: int = 1
    apart: bool = False  # No two of them see the same card.
    is_this_job: bool = False  # Rather than a launcher that started this job.


@dataclass(frozen=True)
class Launch:
    """What the launchers and shell scripts above a job have set up for it. The engine fills this in."""

    environment: dict[str, str | None] = field(default_factory=dict)  # Variables that they set, or unset.
    folder: str = ""  # The working folder, which may exist only in `files`.
    files: str = ""  # A snapshot of what they have written.
    ranks_per_node: int | None = None
    gpus: int | None = None  # How many a process can see.
    card_each: bool = False  # Each rank sees only its own card, as cuda:0.
    spawns: bool = False  # The ranks are workers that the script starts with a function.
    tasks: Tasks = Tasks()

    def usual_per_node(self, ranks: int) -> int:
        """For a job that does not say how many of its ranks a node has."""
        return self.tasks.per_node if ranks == self.tasks.count else min(ranks, torchrun.RANKS_PER_NODE)


@dataclass(frozen=True)
class Job:
    target: Target
    place: Place = field(default_factory=Place)
    gpu: str | None = None  # The card to simulate. None runs for real.
    cards: tuple[str, ...] = ()  # The user's own, as lines of `memtrack_gpus`.
    assume: str | None = None
    ranks: int | None = None
    rank: tuple[int, ...] = ()  # The ranks to play.
    steps: int | None = None  # None is the whole job if simulated. Zero skips nothing, and never stops.
    budgets: tuple[Budget, ...] = ()
    gate: Gate = field(default_factory=Gate)
    meter: str = "tensors"
    seed: int | None = 0
    launch: Launch = field(default_factory=Launch)
    experiment: Experiment | None = None  # In a run for advice.
    simulated_packages: tuple[str, ...] = ()  # Installed ones that use the GPU as they are imported.
    tests_a_value: bool = False  # In a search or a sweep, so the script may not shrink its batch.

    @property
    def tasks_are_ranks(self) -> bool:
        launch = self.launch
        return launch.tasks.is_this_job and self.ranks == launch.tasks.count and not launch.spawns

    @property
    def may_share_cards(self) -> bool:
        """Whether cuda:0 is the same card for all the ranks on a node."""
        return not (self.launch.card_each or (self.tasks_are_ranks and self.launch.tasks.apart))

    @property
    def import_path(self) -> tuple[str, ...]:
        folder = self.launch.folder or self.place.folder
        first = os.path.dirname(self.target.source) if self.target.kind == "script" else folder
        added = filter(None, (self.launch.environment.get("PYTHONPATH") or "").split(os.pathsep))
        return (first, *(os.path.join(folder, each) for each in added), *self.place.path)

    def with_value(self, value: object, placeholder: str = PLACEHOLDER) -> Job:
        arguments = tuple(word.replace(placeholder, str(value)) for word in self.target.arguments)
        tests_a_value = self.tests_a_value or arguments != self.target.arguments
        return replace(self, target=replace(self.target, arguments=arguments), tests_a_value=tests_a_value)
