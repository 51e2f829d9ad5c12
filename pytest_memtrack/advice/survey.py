"""Notes what a planner needs as a job runs: its models and their blocks, its optimizer and its framework."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, MutableMapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from ..changes import Block, Model, Survey
from ..coasting import stack
from ..ledger.records import ModuleNode
from ..measurement import DeviceMeasurement, Measurement
from ..runtime.frames import USER, author_of
from ..torchlib import private
from ..torchlib.private import by_identity
from ..tracking.models.names import layers
from .work import Work

_CONTAINERS = (nn.Sequential, nn.ModuleList, nn.ModuleDict)
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
_ALLOCATOR_VARIABLES = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")  # The first overrides the second.
# By the module that defines each framework's trainer.
_FRAMEWORKS = {
    "transformers.trainer": "transformers",
    "lightning.pytorch.trainer.trainer": "lightning",
    "pytorch_lightning.trainer.trainer": "lightning",
    "deepspeed.runtime.engine": "deepspeed",
    "torchtitan.trainer": "torchtitan",
}


class Surveyor:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._survey = Survey()
        self._models: dict[str, Model] = {}
        self._blocks: list[Block] = []
        self._watched: dict[int, str] = {}  # The names of blocks and their parts, by the id of the module.
        self._open: list[tuple[str | None, int, int]] = []
        self._calls: dict[str, list[int]] = {}  # The recomputed FLOPs of each call, in order of first call.
        self._first_pass: dict[str, int] = {}  # In which each was called.
        self._in_own_ddp: MutableMapping[nn.Module, bool] = by_identity()
        self._largest_optimizer = 0

    def note_model(self, name: str, model: nn.Module, called: nn.Module, node: ModuleNode) -> None:
        """The job calls `called`, which is the model or a module in it, with gradients."""
        if name not in self._models:
            if not any(parameter.requires_grad for parameter in model.parameters()):
                return
            self._models[name] = Model(name, (), tuple(_cached(model)), model in self._in_own_ddp)
            self._blocks += [self._block(name, *each) for each in _find_blocks(model, "", _size(model))]
        path = ".".join(each.label for each in reversed(list(node.lineage())[:-1]))
        known, wrappers = self._models[name], layers(called)
        if path not in known.called and next(called.parameters(), None) is not None:
            self._models[name] = replace(known, called=(*known.called, path))
            self._update(
                is_ddp=self._survey.is_ddp or any(map(_is_ddp, wrappers)),
                is_compiled=self._survey.is_compiled or any(map(_is_compiled, called.modules())),
            )

    def enter(self, module: nn.Module) -> None:
        name = self._watched.get(id(layers(module)[-1]))
        if name and self._first_pass.setdefault(name, len(self._work.passes)) != len(self._work.passes):
            name = None
        self._open.append((name, private.next_sequence_number(), len(self._work.products)))

    def exit(self, result: object) -> None:
        name, first_node, first_product = self._open.pop()
        if name:
            with private.no_torch_function():
                self._calls.setdefault(name, []).append(
                    self._work.recomputed(first_node, first_product, result)
                )

    def around_ddp(self, initialise: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(initialise)
        def init(ddp: Any, /, *args: Any, **kwargs: Any) -> None:
            initialise(ddp, *args, **kwargs)
            if all(author_of(frame.f_code.co_filename) == USER for frame in [*stack.frames()][:1]):
                self._in_own_ddp[layers(ddp)[-1]] = True

        return init

    def note_optimizer(self, optimizer: Optimizer) -> None:
        kind, defaults = type(optimizer), optimizer.defaults
        size = sum(tensor.numel() for group in optimizer.param_groups for tensor in group["params"])
        if size <= self._largest_optimizer:
            return
        self._largest_optimizer = size
        is_torchs = getattr(torch.optim, kind.__name__, None) is kind
        implementation = ""
        if is_torchs and "fused" in defaults:
            implementation = "fused" if defaults["fused"] else "unfused"
        elif is_torchs and defaults.get("foreach", False) is not False:
            implementation = "unfusable"
        self._update(
            optimizer=kind.__name__ if is_torchs else "",
            implementation=implementation,
            optimizer_is_frameworks=any(
                frame.f_globals.get("__name__") in _FRAMEWORKS for frame in [*stack.frames()][:1]
            ),
        )

    def note_frameworks(self) -> None:
        """Notes the frameworks whose trainer has a method on the stack."""
        frameworks: dict[str, str] = {}
        settings: dict[str, str] = {}
        for frame in stack.frames():
            module = frame.f_globals.get("__name__", "")
            if (name := _FRAMEWORKS.get(module)) and name not in frameworks:
                owner = stack.variables(frame).get("self")
                if isinstance(
                    owner, frame.f_globals["DeepSpeedEngine" if name == "deepspeed" else "Trainer"]
                ):
                    frameworks[name] = module
                    settings |= _settings(name, owner)
        self._update(frameworks=frameworks, settings=settings)

    def survey(self, measurement: Measurement, unapplied: tuple[str, ...]) -> Survey:
        devices = [measurement.devices[name] for name in measurement.default_devices]
        device = max(devices, key=lambda each: each.peak.total, default=None)
        variable = next(
            (name for name in _ALLOCATOR_VARIABLES if name in os.environ), _ALLOCATOR_VARIABLES[1]
        )
        on_gpu = any(name.startswith("cuda") for name in measurement.devices)
        return replace(
            self._survey,
            models=tuple(self._models.values()),
            blocks=tuple(self._measured_blocks(device)) if device else (),
            passes=tuple(self._work.passes),
            float32_flops=self._work.float32_flops,
            has_bfloat16=not on_gpu or torch.cuda.get_device_capability() >= (8, 0),
            logits=self._work.logits,
            allocator=(variable, os.environ.get(variable, "")),
            has_bitsandbytes="bitsandbytes" in sys.modules or bool(importlib.util.find_spec("bitsandbytes")),
            unapplied=unapplied,
        )

    def _update(self, **fields: Any) -> None:
        self._survey = replace(self._survey, **fields)

    def _block(self, model: str, path: str, module: nn.Module, *, with_parts: bool = True) -> Block:
        name = self._watched[id(module)] = f"{model}.{path}"
        children = _children(module, path) if with_parts else ()
        return Block(
            name,
            model,
            path,
            class_name=type(module).__name__,
            batch_norm=any(isinstance(each, _BATCH_NORMS) and each.training for each in module.modules()),
            parts=tuple(
                self._block(model, *each, with_parts=False) for each in children if _size(each[1]) > 1
            ),
        )

    def _measured_blocks(self, device: DeviceMeasurement) -> list[Block]:
        order = {name: at for at, name in enumerate(self._calls)}

        def measured(blocks: Any) -> Iterator[Block]:
            ran = (each for each in blocks if each.name in order and each.name in device.modules)
            for block in sorted(ran, key=lambda each: order[each.name]):
                figures, calls = device.modules[block.name], self._calls[block.name]
                peak = figures.snapshots.get("peak_backward")
                yield replace(
                    block,
                    flops=sum(calls),
                    retained=max(figures.retained - figures.outputs, 0) * len(calls),
                    parameters=figures.parameters,
                    level=peak.total if peak else 0,
                    parts=tuple(measured(block.parts)),
                )

        if self._calls or not self._blocks:
            return list(measured(self._blocks))
        # The blocks of a compiled model have no figures of their own, so they are taken to be alike.
        share = device.categories.get("activation", 0) // len(self._blocks)
        return [replace(block, retained=share, parts=()) for block in self._blocks]


def _children(module: nn.Module, path: str) -> list[tuple[str, nn.Module]]:
    return [(f"{path}.{label}".lstrip("."), layers(child)[-1]) for label, child in module.named_children()]


def _size(module: nn.Module) -> int:
    return sum(1 for _ in module.modules())


def _find_blocks(module: nn.Module, path: str, total: int) -> list[tuple[str, nn.Module]]:
    """A model's layers: the outermost modules that are listed or repeated, and have modules inside them."""
    children = [(name, child) for name, child in _children(module, path) if _size(child) > 1]
    classes = Counter(type(child) for _, child in children)
    found = []
    for name, child in children:
        inner = _find_blocks(child, name, total)
        is_layer = isinstance(module, _CONTAINERS) or classes[type(child)] > 1
        is_group = isinstance(child, _CONTAINERS) or 2 * _size(child) > total
        is_callable = not isinstance(child, nn.ModuleList | nn.ModuleDict)
        if inner and (is_group or not is_layer):
            found += inner
        elif is_callable and (is_layer or not path):
            found.append((name, child))
    return found


def _cached(model: nn.Module) -> Iterator[str]:
    seen = set()
    pending = [("", model)]
    for path, module in pending:
        config: Any = vars(module).get("config")
        with suppress(AttributeError, KeyError):  # A dict with attributes raises the second.
            if config.use_cache is True and id(config) not in seen:
                seen.add(id(config))
                yield path
        pending += _children(module, path)


def _is_ddp(module: nn.Module) -> bool:
    return isinstance(module, nn.parallel.DistributedDataParallel)


def _is_compiled(module: nn.Module) -> bool:
    return "_orig_mod" in module._modules or vars(module).get("_compiled_call_impl") is not None


def _settings(framework: str, trainer: Any) -> dict[str, str]:
    """A switch that is off is an empty string."""
    if framework == "transformers":
        args, version = trainer.args, sys.modules["transformers"].__version__
        flag = next(n for n in ("activation_checkpointing", "gradient_checkpointing") if hasattr(args, n))
        can_checkpoint = getattr(trainer.model, "supports_gradient_checkpointing", False)
        is_new = tuple(map(int, version.split(".")[:2])) >= (5, 20)
        return {
            "checkpoint_flag": flag if can_checkpoint and not getattr(args, flag) else "",
            "fsdp": "True" if is_new else "'full_shard auto_wrap'",
        }
    if framework == "deepspeed":
        stage, offloads = int(trainer.zero_optimization_stage()), trainer.zero_use_cpu_optimizer()
        bucket = int(trainer.zero_reduce_bucket_size())
        return {"zero_stage": str(stage), "bucket": str(bucket), "offloads": "yes" if offloads else ""}
    if framework == "torchtitan":
        config, policy = trainer.config, trainer.config.activation_checkpoint
        return {
            "implementation": config.optimizer.implementation,
            "checkpoint": type(policy).__qualname__.partition(".")[0] if policy else "",
            "offloads": "yes" if config.training.enable_cpu_offload else "",
            "compiles": "yes" if config.compile.enable else "",
        }
    return {}
