"""Pipeline stages on a fake rank. tests/stacks compares every schedule with real ranks."""

import pytest
import torch
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe


@pytest.mark.parametrize("shapes", ["given", "inferred"])
@pytest.mark.mem_simulate("cuda")
@pytest.mark.mem_distributed(2, rank=(0, 1))
def test_a_stage_sends_and_receives_each_micro_batch(memtrack, shapes):
    rank = torch.distributed.get_rank()
    before, after = (16, 32, 8)[rank : rank + 2]
    examples = {
        "input_args": torch.empty(2, before, device="cuda", requires_grad=rank > 0),
        "output_args": torch.empty(2, after, device="cuda", requires_grad=True),
    }
    part = torch.nn.Linear(before, after, device="cuda")
    stage = PipelineStage(part, rank, 2, torch.device("cuda:0"), **(examples if shapes == "given" else {}))
    schedule = ScheduleGPipe(stage, 4, loss_fn=torch.nn.functional.mse_loss)
    if rank:
        schedule.step(target=torch.ones(8, 8, device="cuda"))
    else:
        schedule.step(torch.ones(8, 16, device="cuda"))
    moved = [each.op for each in memtrack.collectives if each.bytes == 2 * 32 * 4]
    assert moved == (["recv"] * 4 + ["send"] * 4 if rank else ["send"] * 4 + ["recv"] * 4)
    assert part.weight.grad is not None
