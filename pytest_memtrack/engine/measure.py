"""Measures one rank of one job, in the fork that was made for it. Importing this imports torch."""

from __future__ import annotations

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

from ..changes import SHORT_STEPS
from ..checks.judge import judge
from ..coasting.steps import StepCounter
from ..distributed.groups import fake_group, group_on_demand
from ..errors import MemtrackError
from ..measurement import Coverage, Measurement
from ..patches import Patches
from ..results import Finding, Verdict
from ..sandbox.policy import COMMAND
from ..simulation.gpu.cards import find_card, parse_card
from ..torchlib.forking import after_fork
from ..torchlib.seeding import seeded
from ..tracker import Tracker
from ..version import bug_report
from . import extensions, forks
from .channel import Channel
from .extensions import Extension
from .figure_peaks import with_figure_peaks
from .launchers import children
from .launchers.intercept import Launchers
from .messages import WAITED, Measured, Progress, Task
from .own_processes import SCRIPT_RAN_ELSEWHERE, OwnProcesses
from .progress import reporting_progress
from .rank_messages import ClientsPost
from .stop import INTERRUPT, Stopped, Stopper
from .target import exited_with, run_target
from .traces import Traces

if TYPE_CHECKING:
    from ..coasting.job import WholeJob
    from ..simulation.session import Simulation

REAL_STEPS = 3
_SECONDS_OF_PATIENCE = 2
_NO_MODEL_RAN = (
    "The script built an optimizer but never ran its model, so these figures are not those of training. "
    "Does its loop get a batch, or has it resumed from a checkpoint with no step left?"
)


def measure(task: Task, channel: Channel) -> None:
    """Sends one `Measured`. The process then exits, so nothing here is taken down."""
    children.listen(task.job, channel)
    if task.job.target.kind == "program":
        children.run_program(task.job.target, channel)
    else:
        _Measuring(task, channel).run()


class _Measuring:
    def __init__(self, task: Task, channel: Channel) -> None:
        self._task, self._job, self._channel = task, task.job, channel
        self._pid = os.getpid()
        self._patches = Patches()
        self._traces = Traces(self._patches)
        self._progress = ExitStack()
        self._stopper = Stopper(partial(self._seal, None, complete=False))
        self._launchers = Launchers(self._job, task.rank, channel, self._stopper.stop)
        self._extensions = [extensions.of_sandbox(COMMAND)]
        self._tracker = Tracker("tensors" if self._job.gpu else self._job.meter)
        self._whole: WholeJob | None = None
        self._simulation: Simulation | None = None
        self._sealed, self._sealing = False, threading.RLock()

    def run(self) -> None:
        try:
            self._start()
        except MemtrackError as error:
            self._channel.send(Measured(None, str(error)))
            return
        problem, complete = None, False
        with suppress(Stopped):
            signal.signal(INTERRUPT, self._stopper.interrupt)
            problem = run_target(self._launchers.target())
            complete = problem is None
            self._stopper.stopped = True  # An interrupt must not break into the sealing.
        self._stopper.stopped = True
        self._seal(None if self._stopper.interrupted else problem, complete=complete)

    def _start(self) -> None:
        job, patches = self._job, self._patches
        children.take_environment(job)
        if job.seed is not None:
            patches.enter_context(seeded(job.seed))
        if job.ranks:
            post = ClientsPost(self._channel, self._task.until, self._leave_as_scout)
            per_node, is_script = job.launch.ranks_per_node, job.target.kind != "function"
            patches.enter_context(fake_group(job.ranks, self._task.rank, post, per_node, made=not is_script))
            if is_script and not per_node:
                group_on_demand(patches, "nccl" if job.gpu else "gloo")
            rank = self._task.rank if len(job.rank) > 1 or (self._task.rank and not job.rank) else None
            self._extensions.append(extensions.of_group(job.ranks, rank, self._task.rank))
        statuses: list[Callable[[], str]] = []
        doing = f"{'simulating' if job.gpu else 'running'} {job.target.name}"
        self._progress.enter_context(  # First, so that its thread is neither simulated nor tracked.
            reporting_progress(self._show, doing, lambda: ", ".join(status() for status in statuses))
        )
        if job.gpu:
            from ..coasting.job import WholeJob
            from ..simulation.session import Simulation
            from ..simulation.values.caveats import Caveats

            after_fork()
            Caveats.in_command = True
            card = find_card(job.gpu, map(parse_card, job.cards))
            simulation = self._simulation = patches.enter_context(
                Simulation("cuda", gpu=card, assume=job.assume, simulated_packages=job.simulated_packages)
            )
            self._extensions.append(extensions.of_simulation(simulation, "cuda", card))
            statuses.append(simulation.status)
        if job.experiment:
            from ..advice.experiment import RunningExperiment

            experiment = RunningExperiment(patches, job.experiment, simulated=bool(job.gpu))
            self._extensions.append(Extension(experiment.describe))
        patches.enter_context(self._tracker)
        processes = OwnProcesses(SCRIPT_RAN_ELSEWHERE)
        processes.watch()
        stop = self._stopper.stop
        if job.gpu:
            short = bool(job.experiment and job.experiment.short)
            steps = SHORT_STEPS if short else job.steps
            self._whole = WholeJob(
                patches, simulation, self._tracker, steps, stop, self._task.ways, skip=short
            )
            self._steps = self._whole.counter
            self._extensions.append(Extension(self._whole.describe, self._whole.check))
        else:
            self._steps = StepCounter(patches, REAL_STEPS if job.steps is None else job.steps, stop)
            self._steps.count_calls(patches, self._tracker)
        statuses.insert(0, (self._whole or self._steps).status)
        self._extensions += [Extension(check=processes.check), Extension(check=self._model_ran)]
        self._launchers.patch(patches)
        patches.wrap(os, "_exit", self._sealing_first)
        if self._task.impatient:
            patches.wrap(time, "sleep", self._unless_polling)

    def _show(self, text: str) -> None:
        self._channel.send(Progress(text))

    def _imports(self) -> dict[str, Any]:
        need_a_gpu = self._simulation.imports_that_need_a_gpu if self._simulation else ()
        # The warm parent has no simulation, so an import that needs one would come out differently there.
        harmless = () if need_a_gpu or self._job.simulated_packages else self._traces.harmless_imports()
        return {
            "imports": tuple(harmless),
            "read_by_imports": tuple(self._traces.read_by_imports),
            "imports_that_need_a_gpu": need_a_gpu,
        }

    def _leave_as_scout(self) -> NoReturn:
        self._channel.send(Measured(None, **self._imports()))
        forks.exit_now(0)

    def _sealing_first(self, exit_now: Callable[[int], NoReturn]) -> Callable[[int], NoReturn]:
        def _exit(code: int) -> NoReturn:
            self._seal(exited_with(code) if code else None, complete=not code)
            exit_now(code)

        return _exit

    def _unless_polling(self, sleep: Callable[[float], None]) -> Callable[[float], None]:
        slept = 0.0

        def sleep_or_stop(seconds: float) -> None:
            nonlocal slept
            slept += seconds * (threading.current_thread() is threading.main_thread())
            if slept > _SECONDS_OF_PATIENCE and not self._steps.calls and os.getpid() == self._pid:
                self._seal(WAITED, complete=False)
                forks.exit_now(0)
            sleep(seconds)

        return sleep_or_stop

    def _model_ran(self, measurement: Measurement) -> list[Finding]:
        ran = any({"forward", "backward"} & set(device.phases) for device in measurement.devices.values())
        idle = self._steps.has_optimizer and measurement.devices and not ran
        return [Finding("missing", "phase", True, detail=_NO_MODEL_RAN)] if idle else []

    def _seal(self, problem: str | None, *, complete: bool) -> None:
        if os.getpid() != self._pid:  # The script's own fork has no say.
            return
        with self._sealing:  # Another thread that is about to exit must wait for the answer to be sent.
            if not self._sealed:
                self._sealed = True
                try:
                    measured = self._measured(problem, complete=complete)
                except Exception:
                    measured = Measured(None, bug_report("measuring this job"))
                self._channel.send(measured)

    def _measured(self, problem: str | None, *, complete: bool) -> Measured:
        self._progress.close()
        imports = self._imports()
        refusal = next(filter(None, (each.refusal() for each in self._extensions)), None)
        again, counts = None, True
        if self._whole:
            failed, may_shrink = bool(problem and not refusal), not self._job.tests_a_value
            again = self._whole.again(script_failed=failed, complete=complete, may_shrink=may_shrink)
            counts = self._whole.counts(script_failed=bool(problem))
        if (
            refusal and problem and refusal.splitlines()[0] not in problem
        ):  # A framework caught it, and exited.
            problem = f"{refusal}\n\n{problem}"
        problem = problem or refusal
        try:
            verdict = self._verdict(complete=complete, judged=problem is None)
        except MemtrackError as error:
            verdict, problem = None, problem or str(error)
        self._launchers.report(complete=complete)
        measured = Measured(verdict, problem, self._stopper.interrupted, again=again, counts=counts)
        return replace(
            measured, is_tentative=bool(self._whole and self._whole.is_tentative(again)), **imports
        )

    def _verdict(self, *, complete: bool, judged: bool) -> Verdict:
        self._tracker.seal()
        measurement = replace(self._tracker.measurement(), coverage=Coverage(self._steps.taken, complete))
        for extension in self._extensions:
            measurement = extension.describe(measurement)
        if not judged:
            return Verdict(measurement, budgets=self._job.budgets)
        gate = self._job.gate
        verdict = judge(
            measurement,
            budgets=self._job.budgets,
            leak=None,
            baseline=gate.baseline_for(measurement),
            tolerance=gate.tolerance,
            baseline_required=gate.required,
            strict=False,
            must_measure=True,
            updating=gate.updating,
            extra=[finding for each in self._extensions for finding in each.check(measurement)],
        )
        if verdict.failed:
            verdict = with_figure_peaks(verdict, self._tracker)
            for extension in self._extensions:
                verdict = extension.diagnose(verdict)
        return verdict
