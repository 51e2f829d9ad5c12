"""A fake rank looks as if torchrun had started it."""

import os
import runpy
import socket
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.distributed import all_gather_object, broadcast_object_list, init_process_group

from pytest_memtrack import MemtrackError

SCRIPT = """
import os
import torch
from torch.distributed import destroy_process_group, init_process_group

init_process_group(backend="nccl")
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256, bias=False).cuda())
optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
for step in range(2):
    model(torch.ones(4, 256).cuda()).sum().backward()
    optimizer.step()
torch.distributed.barrier()
destroy_process_group()
"""


def sockets():
    """Those of this process. Linux lists them among its open files."""
    files = [f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd")]
    return {os.readlink(file) for file in files if os.path.lexists(file) and "socket" in os.readlink(file)}


@pytest.mark.mem_distributed(20, rank=17)
def test_the_variables_put_eight_ranks_on_a_node():
    expected = {"RANK": 17, "WORLD_SIZE": 20, "LOCAL_RANK": 1, "LOCAL_WORLD_SIZE": 4, "GROUP_RANK": 2}
    assert {name: int(os.environ[name]) for name in expected} == expected
    assert os.environ["MASTER_ADDR"] == "127.0.0.1"
    assert os.environ["TORCHELASTIC_USE_AGENT_STORE"] == "True"
    assert {"OMP_NUM_THREADS", "TORCH_NCCL_ASYNC_ERROR_HANDLING"} <= os.environ.keys()
    assert dist.is_torchelastic_launched()
    torch.ones(1)


@pytest.mark.mem_distributed(8)
def test_a_new_group_waits_for_no_rank_in_the_store(monkeypatch):
    monkeypatch.setenv("TORCH_DIST_INIT_BARRIER", "1")
    assert dist.new_group([0, 1], timedelta(seconds=1)).size() == 2
    torch.ones(1)


@pytest.mark.mem_distributed(8)
@pytest.mark.parametrize(("card", "name"), [(None, "undefined"), (torch.device("cuda:0"), "nccl")])
def test_a_backend_that_is_left_out_has_torchs_name_for_it(card, name):
    init_process_group(device_id=card)
    assert (dist.get_backend(), dist.get_backend(dist.new_group([0, 1]))) == (name, name)
    torch.ones(1)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs Linux")
@pytest.mark.mem_distributed(8, rank=3)
@pytest.mark.parametrize("backend", ["nccl", "gloo", "cpu:gloo,cuda:nccl", "mpi"])
def test_the_programs_own_groups_open_no_port(backend):
    before = sockets()
    for _ in range(2):  # The second time, there is no group to join.
        store = dist.TCPStore("127.0.0.1", 0, 8, True, timedelta(seconds=1))
        init_process_group(backend, store=store, rank=3, world_size=8, device_id=torch.device("cuda:3"))
        assert (dist.get_rank(), dist.get_world_size(), dist.get_backend()) == (3, 8, backend)
        pair, half = dist.new_group([2, 3], backend="gloo"), dist.split_group(None, [[4, 5], [0, 1, 2, 3]])
        assert (pair.rank(), dist.get_backend(pair), half.size()) == (1, "gloo", 4)
        dist.monitored_barrier(pair)
        gathered = torch.zeros(2)
        dist.all_gather(list(gathered.split(1)), torch.ones(1), pair)
        assert gathered.tolist() == [1, 1]
        assert sockets() == before
        dist.destroy_process_group()
        assert not dist.is_initialized()
    with socket.socket():
        assert sockets() != before


@pytest.mark.mem_distributed(8)
def test_another_world_than_the_markers_is_refused():
    torch.ones(1)
    with pytest.raises(MemtrackError, match=r"world_size=2, but this process is rank 0 of 8"):
        init_process_group("nccl", rank=0, world_size=2)


@pytest.mark.mem_simulate("cuda")
@pytest.mark.mem_distributed(16, rank=11)
def test_a_torchrun_script(memtrack, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    script = runpy.run_path(str(tmp_path / "train.py"), run_name="__main__")
    held = memtrack.current("cuda:3")
    assert held["parameter"] == held["gradient"] == held["optimizer"] == 256 * 256 * 4
    assert script["step"] == 1


@pytest.mark.parametrize("kind", ["real", pytest.param("simulated", marks=pytest.mark.mem_simulate("cuda"))])
@pytest.mark.mem_distributed(4, rank=1)
def test_objects(kind):
    torch.ones(1, device="cpu" if kind == "real" else "cuda")
    own = {"text": "x" * 2**21, "state": torch.get_rng_state()}
    everyone, here, kept, share = [None] * 4, [None] * 4, [own], [None]
    all_gather_object(everyone, own)
    dist.gather_object(own, here, dst=1)
    for copy in everyone + here:
        assert copy["text"] == own["text"]
        torch.set_rng_state(copy["state"])
    broadcast_object_list(kept, src=1)
    dist.scatter_object_list(share, list("abcd"), src=1)
    dist.send_object_list([own], dst=2)
    assert (kept[0] is own, share) == (True, ["b"])
