"""A simulated job from its start to its end, or to the limit of work."""

from __future__ import annotations

import functools
from collections.abc import Callable, MutableMapping
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from ..measurement import Measurement
from ..patches import Patches
from ..results import Finding
from ..simulation.ops.mode import the_mode
from ..simulation.session import Simulation
from ..simulation.values.caveats import Caveats
from ..torchlib.private import by_identity, uncompiled_wrapper
from ..tracker import Tracker
from .calls import Calls
from .early_stopping import EarlyStopping
from .gauge import Gauge
from .gradients import Gradients
from .limit import Limit
from .optimizers import Optimizers
from .shrinking import Shrinking, would_be_caught
from .steps import StepCounter
from .stretches import Stretches

# The ways in which a job may have to be run again.
IN_FULL = "with nothing skipped"
RAISING = "with a card that raises OutOfMemoryError, to see whether the script shrinks its batch"
FALLING = "with a loss that falls, since the script stopped earlier with a constant one"
_NO_BACKWARD = (
    "The script built an optimizer and ran its model with gradients, but never ran backward. A check on a "
    "loss or the like, which is a placeholder here, may have skipped the training: turn that check off. "
    "If it only evaluates, use torch.no_grad()."
)


class WholeJob:
    """Make it once the simulation and the tracker have been entered. It lasts as long as `patches`.

    `steps` is None for the whole job, zero to run to the end and skip nothing, or a number of steps.
    Those are run with nothing skipped, unless `skip` is set.
    """

    def __init__(
        self,
        patches: Patches,
        simulation: Simulation,
        tracker: Tracker,
        steps: int | None,
        stop: Callable[[], object],
        ways: tuple[str, ...] = (),
        *,
        skip: bool = False,
    ) -> None:
        self._run, self._tracker, self._stop, self._ways = simulation._run, tracker, stop, ways
        session = tracker._running("WholeJob")
        self._gauge = gauge = Gauge(self._run, session)
        self._skips = (steps is None or skip) and IN_FULL not in ways
        self._gradients = Gradients(gauge)
        self._calls = Calls(self._gradients, self, skip=self._skips)
        self._stretches = Stretches(session)
        self._shrinking = Shrinking(self._run, stop) if RAISING in ways else None
        self._skipped = self._all_calls = 0
        self._doing = ""
        # The models that were called with gradients on, and whether they had weights to train.
        self._trained: MutableMapping[nn.Module, bool] = by_identity()
        self._surprised = self._may_shrink = False
        self._calls.install(patches)
        if self._skips:
            Optimizers(self._gradients).install(patches)
            for name in ("scan_gradients", "scan_optimizer", "scan"):
                patches.wrap(session.scanner, name, self._unless_skipping)
        self.counter = StepCounter(patches, steps or 0, stop)  # After `Optimizers`, so it stops last.
        self.counter.count_calls(patches, tracker)
        self.counter.on_step = self._after_step
        self._early_stopping = EarlyStopping(patches, falling=FALLING in ways)
        self._limit = Limit(patches, gauge, self.counter, steps, stop)
        if self._shrinking is not None:
            patches.wrap(self._run, "allocate", self._shrinking.around_allocate)
        patches.wrap(self._run, "allocate", gauge.around_allocate)
        patches.wrap(self._run, "_overflow", self._around_overflow)
        patches.wrap(the_mode(), "run", self._around_op)
        patches.wrap(torch, "save", self._around_save)

    def status(self) -> str:
        """For the progress line. Safe to call from another thread."""
        skipped = f", {self._skipped:,} of {self._all_calls:,} model calls skipped" if self._skipped else ""
        return self.counter.status() + (f" ({self._doing})" if self._doing else "") + skipped

    def again(self, *, script_failed: bool, complete: bool, may_shrink: bool) -> str | None:
        """How the job must be run once more, if this run cannot be the last word."""
        if self._skipped and (self._surprised or script_failed):
            return IN_FULL
        if may_shrink and self._may_shrink and self._shrinking is None:
            return RAISING
        has_passed = complete and not (self._limit.was_reached or self._run.overflows)
        return FALLING if has_passed and self._early_stopping.may_have_ended_the_job else None

    @staticmethod
    def is_tentative(way: str | None) -> bool:
        return way == FALLING

    def counts(self, *, script_failed: bool) -> bool:
        """False if the card raised and the script did not settle on a smaller batch."""
        return self._shrinking is None or (self._shrinking.has_settled and not script_failed)

    def describe(self, measurement: Measurement) -> Measurement:
        assert measurement.coverage is not None
        coverage = replace(
            measurement.coverage,
            complete=measurement.coverage.complete and not self._limit.was_reached,
            calls=self._all_calls,
            skipped_calls=self._skipped,
            stretches=self._stretches.read(),
        )
        said = self._limit.statements()
        if self._shrinking is not None:
            said.append(self._shrinking.describe())
        if FALLING in self._ways:
            said.append(f"The job was run {FALLING}.")
        if IN_FULL in self._ways:
            said.append(
                "The script could not go on from a skipped call, so it was run again with none skipped."
            )
        devices = dict(measurement.devices)
        for name, device in devices.items() if self._skipped else ():
            # A skipped step has no gradients on the card, so a later step that ran would seem to have grown.
            growth = tuple(origin for origin in device.steps.growth if origin.category != "gradient")
            devices[name] = replace(device, steps=replace(device.steps, growth=growth))
        return replace(
            measurement, devices=devices, coverage=coverage, statements=(*measurement.statements, *said)
        )

    def check(self, measurement: Measurement) -> list[Finding]:
        phases = {phase for device in measurement.devices.values() for phase in device.phases}
        could_train = self.counter.has_optimizer and any(self._trained.values())
        has_trained = self.counter.taken or "backward" in phases
        if could_train and Caveats.current.decisions and not (has_trained or self._run.overflows):
            return [*self._limit.findings, Finding("missing", "phase", True, detail=_NO_BACKWARD)]
        return self._limit.findings

    def before_call(self, module: nn.Module, shapes: list[torch.Size], *, lengthens: bool) -> None:
        if (
            self._shrinking is not None
            and self._shrinking.before_call(module, shapes)
            and not self.counter.taken
        ):
            self._forget_failed_tries()
        self._limit.before_call(module, lengthens=lengthens)

    def begin_call(self, module: nn.Module, *, skipped: bool, work: int) -> None:
        self._limit.add_work(work)
        self._early_stopping.on_call()
        self._skipped += skipped
        self._all_calls += 1
        step = self.counter.taken
        if torch.is_grad_enabled() and not self._trained.get(module):
            self._trained[module] = bool(step) or any(each.requires_grad for each in module.parameters())
        # A frozen teacher runs without gradients too, but in every step.
        if step and not torch.is_grad_enabled() and (module in self._trained or self._doing == "evaluating"):
            self._doing = "evaluating"
            self._stretches.enter("evaluation", step)
        else:
            self._doing = "skipping" if skipped else ""
            self._stretches.enter("skipped" if skipped else "run", step + self.counter.has_optimizer)

    def end_call(self) -> None:
        if self._shrinking is not None and not torch.is_grad_enabled():
            self._shrinking.is_working = True

    def surprised(self) -> None:
        self._surprised = True
        self._stop()

    def _after_step(self, optimizer: torch.optim.Optimizer) -> None:
        if not self._gradients.are_owed:  # One foreach op does the work of many.
            self._limit.add_work(sum(len(group["params"]) for group in optimizer.param_groups))
        if self._shrinking is not None:
            self._shrinking.is_working = True
        self._limit.after_step()

    def _forget_failed_tries(self) -> None:
        self._tracker.reset_peak()
        self._gauge.peak = 0
        for allocator in self._run.allocators.values():
            allocator.headroom = None
        self._run.update_capacities()

    def _unless_skipping(self, scan: Callable[..., None]) -> Callable[..., None]:
        """While all gradients are owed, the tracker would find no new gradient or state to claim."""
        gauge = self._gauge

        def scan_if_needed(*args: Any, **kwargs: Any) -> None:
            routine = kwargs.get("working", True) and not gauge.session.scanner.changed
            if not (routine and self._doing == "skipping" and self._gradients.are_owed):
                scan(*args, **kwargs)

        return scan_if_needed

    def _around_overflow(self, overflow: Callable[[int], None]) -> Callable[[int], None]:
        def noted(index: int) -> None:
            if not self._run.overflows:
                self._may_shrink = would_be_caught()
            overflow(index)

        return noted

    def _around_op(self, run: Callable[..., Any]) -> Callable[..., Any]:
        limit, state, calls = self._limit, self._run, self._calls

        def counted(op: Any, args: Any, kwargs: Any) -> Any:
            __tracebackhide__ = True
            if state.ops > limit.last_op:
                limit.outran(inside_call=bool(calls.depth))
            return run(op, args, kwargs)

        return counted

    def _around_save(self, save: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(save)
        @uncompiled_wrapper
        def marked(*args: Any, **kwargs: Any) -> None:
            __tracebackhide__ = True
            self._doing = "saving"
            self._stretches.enter("save", self.counter.taken)
            save(*args, **kwargs)

        return marked
