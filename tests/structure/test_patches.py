import itertools
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.distributed.fsdp import fully_shard

from pytest_memtrack import Tracker
from pytest_memtrack.patches import Patches, SharedPatches, active_patches


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_every_patch_is_listed_and_none_is_left_behind():
    script = Path(__file__).with_name("audit_patches.py")
    run = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    found = json.loads(run.stdout.splitlines()[-1])
    assert {"Thread.start", "FSDPParamGroup.unshard", "DataLoader._get_iterator"} <= set(found.pop("listed"))
    assert found == {"unlisted": [], "still listed": [], "left behind": [], "settings changed": []}


@pytest.mark.parametrize("order", ["".join(each) for each in itertools.permutations("abc")])
def test_patches_of_one_name_end_in_any_order(order):
    owner, listed = SimpleNamespace(text=lambda: ""), active_patches()
    original, stacks = owner.text, {letter: Patches() for letter in "abc"}
    for letter, patches in stacks.items():
        patches.wrap(owner, "text", lambda inner, letter=letter: lambda: inner() + letter)
    for count, letter in enumerate(order, start=1):
        stacks[letter].close()
        assert owner.text() == "".join(sorted(order[count:]))
    assert owner.text is original
    assert active_patches() == listed


@pytest.mark.mem_distributed(2)
def test_a_tracker_outlives_one_that_started_before_it():
    model = nn.Sequential(nn.Linear(10, 10), nn.Linear(10, 10))
    for module in (*model, model):
        fully_shard(module)
    first, second = Tracker().__enter__(), Tracker().__enter__()
    try:
        first.__exit__()
        model(torch.ones(1, 10)).sum().backward()
    finally:
        second.__exit__()
    assert second.modules["Sequential.0"].unsharded_peak >= 110 * 4
    gathered = [
        (c.module, c.bytes) for c in second.collectives if (c.op, c.phase) == ("all_gather", "forward")
    ]
    assert gathered == [("Sequential.0", 440), ("Sequential.1", 440)]


def test_a_shared_patch_that_is_made_late_comes_off_with_the_rest():
    """As when a library is first imported while tracking."""
    owner, given = SimpleNamespace(value=1), []
    with SharedPatches(given.append).used_by(object()):
        given[0].set(owner, "value", 2)
    assert owner.value == 1
