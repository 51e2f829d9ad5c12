"""One simulation, from start to end."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.machinery import ModuleSpec
from typing import Any

import torch
from torch._subclasses.fake_tensor import unset_fake_temporarily

from .. import threads
from ..errors import MemtrackError, Refusal
from ..measurement import Measurement
from ..patches import Patches
from ..results import Finding, Verdict
from ..runtime.adapter import Adapters, adapters_in
from ..runtime.frames import USER, author_of
from ..runtime.signals import deliver_between_ops, deliver_dropped
from ..sizes import format_size
from ..torchlib.forking import start_autograd_without_threads
from ..torchlib.seeding import weights_loaded_in_order
from . import adapters, real_classes
from .adapters.base import SimulationAdapter
from .adapters.torch.real_modules import RealModules
from .cuda import api, attention, install
from .gpu.cards import UNLIMITED, Card, find_card
from .imports import import_for_real
from .ops import host_random
from .ops.mode import the_mode
from .readout import misfits, with_card_figures, with_diagnosis
from .state import Current, Run, simulating
from .values.caveats import ASSUMPTIONS, Caveats

_ADAPTERS = adapters_in(adapters, SimulationAdapter)
# An adapter must not meet its library half imported, even if that is a checkout among the program's files.
_ADAPTED_PACKAGES = {kind.library.partition(".")[0] for kind in _ADAPTERS}


class Simulation:
    """While it is entered, new tensors are fake.

    Entering one for "cuda" changes torch for the rest of the process, which can then use no real GPU.
    """

    def __init__(
        self,
        device: str = "cpu",
        *,
        gpu: str | Card | None = None,
        assume: str | None = None,
        simulated_packages: Collection[str] | None = None,
    ) -> None:
        """`simulated_packages` is for a process that ends with the simulation. The imports of those
        packages are then simulated, and so are those of the program's own modules.
        """
        if device not in ("cpu", "cuda"):
            raise ValueError(f"unknown device {device!r}; choose from cpu, cuda")
        if device == "cpu" and gpu is not None:
            raise ValueError('gpu needs device="cuda"')
        if assume not in (None, *ASSUMPTIONS):
            raise ValueError(f"unknown assumption {assume!r}; choose from {', '.join(ASSUMPTIONS)}")
        self._caveats = Caveats(assume)
        card = UNLIMITED if gpu is None else gpu if isinstance(gpu, Card) else find_card(gpu)
        self._run = Run(card if device == "cuda" else None)
        self._patches = Patches()
        self._simulated_packages = simulated_packages

    @property
    def notes(self) -> tuple[str, ...]:
        """What this run did that is not modelled well."""
        return (*self._caveats.notes(), *self._run.notes.values())

    @property
    def statements(self) -> tuple[str, ...]:
        """Sentences that the verdict must say, since they change what it means."""
        return tuple(self._caveats.statements.values())

    @property
    def imports_that_need_a_gpu(self) -> tuple[str, ...]:
        """The packages to add to `simulated_packages`, for another try."""
        return tuple(sorted(self._run.importing_at_refusal))

    @property
    def refusal(self) -> str | None:
        """The first thing that could not be simulated, even if the program caught the error and went on."""
        return self._caveats.refusal

    def with_card_figures(self, measurement: Measurement) -> Measurement:
        statements = tuple(dict.fromkeys(measurement.statements + self.statements))
        measurement = replace(measurement, statements=statements)
        return with_card_figures(measurement, self._run)

    def misfits(self, measurement: Measurement) -> Iterator[Finding]:
        return misfits(measurement, self._run)

    def with_diagnosis(self, verdict: Verdict) -> Verdict:
        return with_diagnosis(verdict, self._run)

    def status(self) -> str:
        """How far it has got. Safe to call from another thread."""
        reserved = max((allocator.reserved for allocator in list(self._run.allocators.values())), default=0)
        return f"{self._run.ops:,} ops" + (f", {format_size(reserved)} reserved" if reserved else "")

    def __enter__(self) -> Simulation:
        if Current.active:
            raise MemtrackError("A simulation is already running, and they do not nest.")
        card = self._run.card
        if card is not None:
            prepare_cuda()
        Current.run = self._run = Run(card)
        Caveats.current = self._caveats = Caveats(self._caveats.assume)
        try:
            self._begin(self._patches, card)
        except BaseException:
            self._patches.close()
            raise
        return self

    def _begin(self, patches: Patches, card: Card | None) -> None:
        mode = the_mode()
        real_classes.install(patches, mode)
        patches.set(Current, "active", True)
        patches.set(Refusal, "listener", self._caveats.refusals.add)
        patches.callback(mode.forget_backend_choices)
        deliver_dropped(patches)
        deliver_between_ops(patches)
        patches.callback(host_random.reset)
        # Built once, so it must be built from the originals.
        torch._dynamo.trace_rules.get_torch_obj_rule_map()
        self._adapters = Adapters(_ADAPTERS, lambda kind: kind(patches, mode))
        patches.set(mode, "adapters", self._adapters)
        self._adapters.refresh()
        import_for_real(patches, self._adapters.refresh, unless=self._simulates_import)
        threads.follow(patches, lambda: [self._in_this_thread] if simulating() else [])
        patches.enter_context(weights_loaded_in_order())
        if card is not None:
            api.reset()
            torch._C._set_sdp_priority_order(attention.default_order(card))
        patches.enter_context(self._in_this_thread())

    def _simulates_import(self, spec: ModuleSpec) -> bool:
        package = spec.name.partition(".")[0]
        if self._simulated_packages is None:
            return False
        is_own = spec.has_location and author_of(str(spec.origin)) == USER
        return package in self._simulated_packages or (is_own and package not in _ADAPTED_PACKAGES)

    def __exit__(self, *exception: object) -> None:
        self._patches.close()

    def preserve(self, values: Iterable[object]) -> None:
        """The real modules among these outlive the simulation, so it must leave them as they are now."""
        for value in values:
            if isinstance(value, torch.nn.Module):
                self._adapters.get(RealModules).preserve(value)

    def paused(self) -> Any:
        """A context in which new tensors are real."""
        return unset_fake_temporarily()

    @contextmanager
    def _in_this_thread(self) -> Iterator[None]:
        lifted = torch._C._only_lift_cpu_tensors()
        # torch.tensor(data, device="cuda") then builds on the CPU, and moves where the mode can see it.
        torch._C._set_only_lift_cpu_tensors(True)
        try:
            with the_mode(), torch.autograd.set_multithreading_enabled(False):
                yield
        finally:
            torch._C._set_only_lift_cpu_tensors(lifted)


def prepare_child() -> None:
    """For a process that forks for each test."""
    start_autograd_without_threads()
    prepare_cuda()


def prepare_cuda() -> None:
    install.prepare(lambda: Simulation("cuda"))
