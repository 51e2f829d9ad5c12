"""Makes changes in a job that is running, as the lines that the advice prints would make them."""

from __future__ import annotations

import copy
import functools
import importlib
import inspect
import sys
import weakref
from collections.abc import Callable
from contextlib import nullcontext
from types import ModuleType
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

from ..changes import Change
from ..importing import around_imports
from ..patches import Patches
from ..tracking.models.names import class_name, layers

_KERNEL_CHOICES = ("foreach", "fused", "capturable")  # Arguments that only torch's own optimizers take.


class Applier:
    def __init__(self, patches: Patches, changes: tuple[Change, ...]) -> None:
        self._patches, self._changes = patches, changes
        self._waiting = list(changes)
        self._on_import: list[tuple[str, Callable[[ModuleType], None]]] = []
        self.optimizers = weakref.WeakSet[Optimizer]()
        if any(change.where == "ddp" for change in changes):
            patches.set(DistributedDataParallel, "__new__", staticmethod(self._in_place_of_ddp))
        for change in changes:
            self._prepare(change)
        if self._on_import:
            around_imports(patches, self._around_import)
            self._patch_imported()

    @property
    def unapplied(self) -> tuple[str, ...]:
        return tuple(change.title for change in self._waiting)

    def before_first_call(self, name: str, model: nn.Module) -> None:
        """The first moment at which a model is known to be complete."""
        for change in self._changes:
            if change.where == "model" and change.target == name:
                self._run_on(model, change)

    def _prepare(self, change: Change) -> None:
        def before(module: str, owner: str, method: str, edit: Callable[..., None]) -> None:
            def patch(library: ModuleType) -> None:
                self._patches.wrap(
                    getattr(library, owner), method, functools.partial(self._editing, change, edit)
                )

            self._on_import.append((module, patch))

        match change.where:
            case "environment":
                for name, value in change.settings.items():
                    self._patches.environ(name, value)
                self._done(change)
            case "optimizer":
                kind = getattr(torch.optim, change.target)
                self._patches.wrap(kind, "__init__", functools.partial(self._around_optimizer, change, kind))
            case "transformers":
                before("transformers.training_args", "TrainingArguments", "__post_init__", _set_on("self"))
            case "lightning":
                before(change.target, "Trainer", "__init__", dict.update)
            case "torchtitan":
                before(change.target, "Trainer", "__init__", _set_on("config"))
            case "deepspeed":  # Hugging Face reads the same config first, to know how to load the model.
                before("deepspeed.runtime.config", "DeepSpeedConfig", "__init__", _set_in("config"))
                edit = _set_in("config_file_or_dict")
                before("accelerate.utils.deepspeed", "HfDeepSpeedConfig", "__init__", edit)

    def _done(self, change: Change) -> None:
        if change in self._waiting:
            self._waiting.remove(change)

    def _evaluate(self, change: Change, **names: object) -> tuple[dict[str, Any], Any]:
        """Runs its code. Returns its settings, and its replacement."""
        exec(compile(change.code, "<lambda of memtrack's advice>", "exec"), names)
        self._done(change)
        settings = {name: eval(source, names) for name, source in change.settings.items()}
        replacement = eval(change.replacement or "None", names)
        for name in ("model", "block"):  # A function that the code defined must not keep the model alive.
            names.pop(name, None)
        return settings, replacement

    def _run_on(self, model: nn.Module, change: Change) -> None:
        with Patches() as patches:  # Pasted lines come before any wrapper, so they reach the module itself.
            patches.wrap(model, "get_submodule", lambda get: lambda path: layers(get(path))[-1])
            self._evaluate(change, model=model)

    def _editing(self, change: Change, edit: Callable[..., None], method: Callable[..., Any]) -> Any:
        @functools.wraps(method)
        def edited(*args: Any, **kwargs: Any) -> Any:
            arguments = dict(zip(inspect.signature(method).parameters, args, strict=False)) | kwargs
            edit(arguments, self._evaluate(change)[0])
            return method(arguments.pop("self"), **arguments)

        return edited

    def _around_optimizer(self, change: Change, kind: type, initialise: Callable[..., None]) -> Any:
        @functools.wraps(initialise)
        def init(optimizer: Optimizer, /, *args: Any, **kwargs: Any) -> None:
            if type(optimizer) is not kind:  # A subclass, as AdamW is of Adam.
                return initialise(optimizer, *args, **kwargs)
            settings, replacement = self._evaluate(change)
            if replacement is None:
                return initialise(optimizer, *args, **kwargs | settings)
            optimizer.__class__ = replacement
            kept = {name: value for name, value in kwargs.items() if name not in _KERNEL_CHOICES}
            replacement.__init__(optimizer, *args, **kept)

        return init

    def _in_place_of_ddp(self, kind: type, /, *args: Any, **kwargs: Any) -> Any:
        given = args[0] if args else kwargs.get("module")
        model = layers(given)[-1] if isinstance(given, nn.Module) else None
        name = None if model is None else class_name(model)
        matching = (c for c in self._waiting if c.where == "ddp" and c.target.partition("#")[0] == name)
        change = next(matching, None)
        if change is None or model is None:
            return object.__new__(kind)
        names = {parameter: name for name, parameter in model.named_parameters()}
        self._run_on(model, change)
        # Sharding replaces the parameters, so an earlier optimizer becomes one that is built after it.
        sharded = dict(model.named_parameters())
        for group in (group for optimizer in self.optimizers for group in optimizer.param_groups):
            group["params"] = [sharded[names[each]] if each in names else each for each in group["params"]]
        vars(given).update(module=given, no_sync=nullcontext)
        return given

    def _around_import(self, load: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def load_and_patch(spec: Any) -> Any:
            module = load(spec)
            self._patch_imported(spec.name)
            return module

        return load_and_patch

    def _patch_imported(self, only: str | None = None) -> None:
        for entry in [each for each in self._on_import if each[0] in sys.modules and only in (None, each[0])]:
            self._on_import.remove(entry)
            entry[1](sys.modules[entry[0]])


def _set_on(argument: str) -> Callable[[dict[str, Any], dict[str, Any]], None]:
    """Sets attributes of an argument, by their dotted names."""

    def edit(arguments: dict[str, Any], settings: dict[str, Any]) -> None:
        for name, value in settings.items():
            *path, last = name.split(".")
            setattr(functools.reduce(getattr, path, arguments[argument]), last, value)

    return edit


def _set_in(argument: str) -> Callable[[dict[str, Any], dict[str, Any]], None]:
    """Sets keys of a DeepSpeed config, which is a dict or a file, by their dotted names."""

    def edit(arguments: dict[str, Any], settings: dict[str, Any]) -> None:
        if isinstance(config := arguments[argument], dict):
            config = copy.deepcopy(config)
        else:
            with open(config, encoding="utf-8") as file:
                config = importlib.import_module("hjson").load(file)  # As DeepSpeed reads it.
        for name, value in settings.items():
            *path, last = name.split(".")
            functools.reduce(lambda section, key: section.setdefault(key, {}), path, config)[last] = value
        arguments[argument] = config

    return edit
