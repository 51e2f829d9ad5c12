"""torch.distributed.checkpoint on a fake rank."""

import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.checkpoint.state_dict_saver import AsyncCheckpointerType
from torch.distributed.fsdp import fully_shard

SAVES = {
    "save": dcp.save,
    "thread": lambda *args, **kwargs: dcp.async_save(*args, **kwargs).result(),
    "process": lambda *args, **kwargs: dcp.async_save(
        *args, async_checkpointer_type=AsyncCheckpointerType.PROCESS, **kwargs
    ).result(),
}


def round_trip(device, width, save, path):
    mesh = torch.distributed.init_device_mesh(device, (8,))
    model = fully_shard(torch.nn.Linear(width, width, device=device), mesh=mesh)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(1, width, device=device)).sum().backward()
    optimizer.step()
    state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True), epoch=7)
    SAVES[save](state, checkpoint_id=path)
    shard = model.weight.to_local().detach()
    saved = shard.clone()
    shard.zero_()
    optimizer.step()
    state["epoch"] = 0
    dcp.load(state, checkpoint_id=path)
    set_state_dict(model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
    assert (state["epoch"], optimizer.state[model.weight]["step"].item()) == (7, 1)
    return saved, shard


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize(
    "rank", [pytest.param(rank, marks=pytest.mark.mem_distributed(8, rank=rank)) for rank in (0, 5)]
)
def test_a_rank_gets_its_own_shards_back(rank, save, tmp_path):
    assert torch.equal(*round_trip("cpu", 64, save, tmp_path))


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.mem_simulate("cuda")
@pytest.mark.mem_distributed(8, rank=5)
def test_a_simulated_checkpoint_is_small(save, tmp_path):
    _, shard = round_trip("cuda", 2**15, save, tmp_path)
    assert shard.nbytes == 2**29
    assert 0 < sum(file.stat().st_size for file in tmp_path.iterdir()) < 2**20
