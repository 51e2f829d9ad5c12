"""A Triton kernel allocates nothing, so its launch is skipped. What it would have written becomes unknown."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from ....torchlib.fakes import is_fake
from ....torchlib.private import uncompiled
from ...cuda.graphs import note_written
from ...state import simulating
from ...values.backing import backing
from ..base import SimulationAdapter
from .triton_writes import python_function, written_parameters


class Triton(SimulationAdapter):
    library = "triton.runtime.autotuner"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(library.JITFunction, "run", _when_simulating(_launch))
        self.patches.wrap(library.Autotuner, "run", _when_simulating(_launch_first_config))


class TritonInterpreter(SimulationAdapter):
    """What `triton.jit` makes with TRITON_INTERPRET=1, which runners without a GPU often set."""

    library = "triton.runtime.interpreter"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(library.InterpretedFunction, "run", _when_simulating(_launch))


def _when_simulating(simulated: Callable[..., None]) -> Callable[[Any], Any]:
    def wrap(real: Any) -> Any:
        @uncompiled
        def run(kernel: Any, /, *args: Any, **kwargs: Any) -> Any:
            return (simulated if simulating() else real)(kernel, *args, **kwargs)

        return run

    return wrap


def _launch(kernel: Any, /, *args: Any, grid: object, warmup: bool, **kwargs: Any) -> None:
    if warmup:
        return
    function = python_function(kernel)
    signature = inspect.signature(function)
    # The other keywords are options, such as `num_warps`.
    arguments = signature.bind(*args, **{name: kwargs[name] for name in kwargs.keys() & signature.parameters})
    for name in written_parameters(function) & arguments.arguments.keys():
        forget(arguments.arguments[name])


def _launch_first_config(tuner: Any, /, *args: Any, **kwargs: Any) -> None:
    """Nothing can be timed, and no choice may reach the tuner's caches."""
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    configs = tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs
    config = tuner.best_config = configs[0]
    if config.pre_hook is not None:
        config.pre_hook({**tuner.nargs, **kwargs, **config.all_kwargs()})
    tuner.nargs = None
    tuner.fn.run(*args, **kwargs, **config.all_kwargs())


def forget(argument: object) -> None:
    for tensor in _tensors(argument):
        backing(tensor).forget()
        note_written([tensor])


def _tensors(argument: Any) -> Iterator[Any]:
    if is_fake(argument):
        yield argument
    elif isinstance(argument, tuple | list):
        for item in argument:
            yield from _tensors(item)
    elif hasattr(argument, "base"):  # A tensor descriptor, or what `triton.reinterpret` gives.
        yield from _tensors(argument.base)
