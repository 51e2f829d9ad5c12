"""Run as a script, in a process where nothing has been patched yet. Prints what it found as JSON."""

import gc
import json
import os
import sys
import types
import warnings

import torch
import torch.distributed as dist
from fairscale.nn import FullyShardedDataParallel  # noqa: F401  Each library with an adapter is loaded.
from torch import nn
from torch.distributed.fsdp import fully_shard
from transformers.utils import import_utils  # noqa: F401

from pytest_memtrack import Tracker
from pytest_memtrack.distributed.groups import fake_group
from pytest_memtrack.patches import active_patches
from pytest_memtrack.simulation import real_classes
from pytest_memtrack.simulation.ops.mode import the_mode
from pytest_memtrack.simulation.session import Simulation
from pytest_memtrack.torchlib.seeding import seeded

LIBRARIES = ("torch", "transformers", "fairscale", "threading", "concurrent", "importlib", "multiprocessing")


def code_of(value):
    """What a name stands for, if that is code, or a list that code is registered in."""
    if isinstance(value, types.FunctionType):
        return value, value.__code__
    if type(value) is list and all(map(callable, value)):
        return tuple(value)
    return (value,) if hasattr(type(value), "__get__") or callable(value) else None


def read_everything():
    """It takes no hint from the list of patches, so that it also finds a patch that is not listed."""
    owners = [module for name, module in list(sys.modules.items()) if name.startswith(LIBRARIES) and module]
    owners += [value for module in owners for value in list(vars(module).values()) if isinstance(value, type)]
    return {
        id(owner): (
            owner,
            {name: code for name, value in list(vars(owner).items()) if (code := code_of(value))},
        )
        for owner in owners
    }


def changes(before, after):
    for key, (owner, old) in before.items():
        new = after[key][1] if key in after else old
        for name in {*old, *new}:
            # A name that a module gains is a lazy import or a cache. One that a class gains is a patch.
            if name not in old and not isinstance(owner, type):
                continue
            if [*map(id, old.get(name, ()))] != [*map(id, new.get(name, ()))]:
                yield owner, name


def settings():
    hooks = [nn.modules.module, sys.modules["torch.optim.optimizer"]]
    return [
        [len(table) for owner in hooks for name, table in vars(owner).items() if name.endswith("_hooks")],
        [gc.get_threshold(), gc.get_freeze_count() > 2_000, len(gc.callbacks)],
        sorted(os.environ.items()),
        torch._C._len_torch_dispatch_stack(),
        torch._C._only_lift_cpu_tensors(),
        torch._C._get_graph_executor_optimize(),
        torch._C._dispatch_has_kernel_for_dispatch_key("c10d::allreduce_", "BackendSelect"),
        torch.distributions.Distribution._validate_args,
        len(torch.serialization.get_safe_globals()),
    ]


def step():
    model = fully_shard(nn.Linear(8, 8))
    optimizer = torch.optim.SGD(model.parameters())
    model(torch.ones(2, 8)).sum().backward()
    optimizer.step()


def label(owner, name):
    return f"{owner.__name__}.{name}"


warnings.simplefilter("ignore")
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
step()  # With nothing of ours running, so that torch's own lazy patches are in place.
dist.destroy_process_group()

real_classes.install_for_good(the_mode())  # These stay, for simulated tensors that outlive their simulation.
lasting = active_patches()
before, settings_before = read_everything(), settings()
try:
    with seeded(0), fake_group(2, 0), Simulation(), Tracker(), Tracker():
        step()
        during, listed = read_everything(), active_patches()
        raise KeyError
except KeyError:
    pass
known = {(id(patch.owner), patch.name) for patch in listed}
# A function or a list that was changed in place may have other names too.
in_place = {id(p.owner if p.name == "__code__" else getattr(p.owner, p.name, None)) for p in listed}
found = {
    "listed": sorted(map(repr, listed)),
    "unlisted": [
        label(owner, name)
        for owner, name in changes(before, during)
        if (id(owner), name) not in known and id(getattr(owner, name)) not in in_place
    ],
    "still listed": [repr(patch) for patch in active_patches() if patch not in lasting],
    "left behind": [label(*change) for change in changes(before, read_everything())],
    "settings changed": [
        repr(new) for old, new in zip(settings_before, settings(), strict=True) if old != new
    ],
}
print(json.dumps(found))
