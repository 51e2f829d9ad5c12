"""The 405B example at its full width and world size, but with one block in the first and the last stage."""

import dataclasses

import pytest
import torch

from examples import llama3_405b as job


@pytest.mark.mem_simulate("cuda", gpu="H100")
@pytest.mark.mem_distributed(job.RANKS, rank=(0, job.RANKS - 1))
def test_a_stage_holds_its_share_of_the_weights(memtrack):
    size = dataclasses.replace(job.LLAMA3_405B, layers=2 * job.STAGES - 2)
    job.train(size, steps=1)

    # The embedding and the head have one size. Tensor parallel cuts neither a block's norms nor the last.
    attention = 2 * size.width * (size.width + size.kv_heads * size.head_width)
    block = (attention + 3 * size.width * size.hidden) // job.SLICES + 2 * size.width
    rows = -(-size.vocabulary // job.SLICES // job.REPLICAS)  # Padded to an equal share.
    norm = size.width if torch.distributed.get_rank() else 0
    assert memtrack.modules["Llama"].parameters == 4 * ((block + norm) // job.REPLICAS + rows * size.width)
