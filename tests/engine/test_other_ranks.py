"""Which ranks are played when none is named, and ranks that use one card."""

import pytest

from pytest_memtrack.engine.answer import Status

GiB = 2**30
START = """
import os, sys, torch, torch.distributed as dist
rank, local_rank, ranks = (int(os.environ[name]) for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE"))
def hold(gib, device="cuda"):
    return torch.empty(gib * 2**30, dtype=torch.uint8, device=device)
"""
OWN_CARD = "torch.cuda.set_device(local_rank)\n"


def run(command, body, **options):
    return command("job.py", {"job.py": START + body}, **options)


def headroom(answer):
    return answer.result.verdicts[0].measurement.devices["cuda:0"].headroom


def test_every_rank_on_cuda_0_is_summed_with_a_context_for_each(command):
    alone, output = run(command, OWN_CARD + "held = hold(10)", ranks=4)
    card = alone.result.verdicts[0].measurement.devices["cuda:0"]
    assert len(alone.result.verdicts) == 1 and "Played" not in output
    each = card.capacity - card.headroom
    assert each > 10 * GiB
    shared, output = run(command, "held = hold(10)", ranks=4)
    assert (shared.status, headroom(shared)) == (Status.FITS, card.capacity - 4 * each)
    assert "4 ranks use cuda:0" in output and "3 other ranks on the same card" in output
    # A node has 8 of the 16, and 8 x 10 GiB is more than the card.
    full, output = run(command, "held = hold(10)", ranks=16)
    assert (full.status, headroom(full)) == (Status.DOES_NOT_FIT, card.capacity - 8 * each)
    assert "set_device" in output
    assert run(command, "held = hold(10)", ranks=16, rank=(3,))[0].status == Status.DOES_NOT_FIT


@pytest.mark.parametrize("rank", [(), (0, 1)])
def test_a_checkpoint_that_every_rank_loads_onto_cuda_0_counts_there(command, rank):
    body = OWN_CARD + "weights = hold(50); hold({}, 'cuda:0')"
    # Rank 0 takes 50 + N GiB, and two more ranks N each, of 79.
    assert run(command, body.format(8), ranks=3, rank=rank)[0].status == Status.FITS
    assert run(command, body.format(10), ranks=3, rank=rank)[0].status == Status.DOES_NOT_FIT


def test_more_ranks_than_cards_are_summed_on_each_card(command):
    answer, output = run(command, "held = hold(45, f'cuda:{local_rank % 2}')", ranks=4)
    assert answer.status == Status.DOES_NOT_FIT and "2 ranks use cuda:1" in output, output
    two_each = "held = [hold(45, f'cuda:{2 * local_rank + at}') for at in (0, 1)]"
    assert run(command, two_each, ranks=4)[0].status == Status.FITS


def test_ranks_that_each_see_only_their_own_card_do_not_share(command):
    body = "os.environ['CUDA_VISIBLE_DEVICES'] = str(local_rank); held = hold(50)"
    assert run(command, body, ranks=2)[0].status == Status.FITS
    files = {"job.py": START + "held = hold(50)", "pin.sh": 'CUDA_VISIBLE_DEVICES=$LOCAL_RANK python "$@"'}
    answer, output = command("torchrun --nproc-per-node 2 --no-python bash pin.sh job.py", files)
    assert answer.status == Status.FITS, output
    answer, output = command("env CUDA_VISIBLE_DEVICES=0 torchrun --nproc-per-node 2 job.py")
    assert answer.status == Status.DOES_NOT_FIT, output


def test_every_stage_of_a_pipeline_is_played(command):
    body = """
token = torch.ones(8, device="cuda")
if rank >= 2:
    dist.recv(token, rank - 2)
held = hold(int(sys.argv[1]) if rank // 2 == 2 else 1)
if rank + 2 < ranks:
    dist.send(token, rank + 2)
"""
    answer, output = command("job.py 9", {"job.py": START + OWN_CARD + body}, ranks=8)
    assert [verdict.measurement.rank for verdict in answer.result.verdicts] == [0, 2, 4, 6]
    assert answer.status == Status.FITS and "Played: ranks 0, 2, 4 and 6 of 8" in output
    answer, output = command("job.py 90", ranks=8)
    assert answer.status == Status.DOES_NOT_FIT and "rank 4" in output


def test_a_ring_of_equal_ranks_is_not_walked_round(command):
    body = (
        "t = torch.ones(8, device='cuda'); dist.send(t, (rank + 1) % ranks); dist.recv(t, (rank - 1) % ranks)"
    )
    answer, _ = run(command, OWN_CARD + body, ranks=64)
    assert [verdict.measurement.rank for verdict in answer.result.verdicts] == [0, 1, 63]


def test_a_last_rank_that_needs_more_is_played_and_one_that_cannot_run_is_named(command):
    answer, output = run(command, OWN_CARD + "held = hold(90 if rank else 1)", ranks=4)
    assert answer.status == Status.DOES_NOT_FIT and "rank 3 needs more than rank 0" in output
    answer, output = run(command, OWN_CARD + "held = hold(1); assert not rank", ranks=4)
    assert answer.status == Status.FITS and "Rank 3 could not run alone" in output


def test_a_rank_that_polls_for_a_file_is_given_rank_0s(command):
    body = """
import time
if not rank:
    os.mkdir("ready")
while not os.path.exists("ready"):
    time.sleep(3600)
held = hold(90 if rank else 1)
"""
    answer, output = run(command, OWN_CARD + body, ranks=2, rank=(0, 1))
    assert answer.status == Status.DOES_NOT_FIT, output


def test_a_rank_that_only_sleeps_is_played_without_rank_0s_files(command):
    body = "import time; time.sleep(2.1 * rank); os.mkdir('out'); held = hold(90 if rank else 1)"
    assert run(command, OWN_CARD + body, ranks=2)[0].status == Status.DOES_NOT_FIT


def test_a_last_rank_is_compared_once_the_optimizer_has_its_state(command):
    body = """
model = torch.nn.Linear(32768, 65536, bias=False, device="cuda")  # 8 GiB, and 32 with gradients and state.
optimizer = torch.optim.Adam(model.parameters(), fused=True)
for _ in range(3):
    model(torch.ones(1, 32768, device="cuda")).sum().backward()
    hold(50 if rank else 38)
    optimizer.step()
    optimizer.zero_grad()
"""
    unfragmented = "os.environ['PYTORCH_ALLOC_CONF'] = 'expandable_segments:True'\n"
    answer, output = run(command, unfragmented + OWN_CARD + body, ranks=2)
    assert answer.status == Status.DOES_NOT_FIT and "rank 1 needs more" in output, output


@pytest.mark.parametrize("rank", [(), (0, 3)])
def test_other_ranks_can_read_what_rank_0_wrote_before_training(command, rank):
    body = """
if rank == 0:
    open("size", "w").write("90")
dist.barrier()
assert not os.path.exists("checkpoint")
hold(int(open("size").read()) if rank else 1)
torch.ones(1, device="cuda", requires_grad=True).sum().backward()
open("checkpoint", "w")
"""
    answer, output = run(command, OWN_CARD + body, ranks=4, rank=rank)
    assert answer.status == Status.DOES_NOT_FIT and "rank 3" in output, output


def test_every_card_of_a_wide_node_can_be_played_but_none_beyond_torchs_limit(command):
    files = {"job.py": START + OWN_CARD + "held = hold(90 if rank == 15 else 1)"}
    answer, output = command("torchrun --nproc-per-node 16 job.py", files)
    assert answer.status == Status.DOES_NOT_FIT and "cuda:15" in output, output
    answer, output = command("torchrun --nproc-per-node 17 job.py", rank=(16,))
    assert answer.status == Status.RAISED and "at most 16 GPUs" in output, output


def test_each_rank_has_its_own_place_under_slurm(command):
    script = """
        import os, torch
        torch.cuda.set_device(int(os.environ["SLURM_LOCALID"]))
        held = torch.empty(20 * 2**30, dtype=torch.uint8, device="cuda")
        print("place", os.environ["SLURM_PROCID"], os.environ.get("SLURM_NODEID"))
    """
    line = "env SLURM_NTASKS={} SLURM_PROCID=0 SLURM_LOCALID=0 python job.py"
    assert command(line, {"job.py": script}, value=16, ranks=16)[0].status == Status.FITS
    assert "place 9 1" in command(line, value=16, ranks=16, rank=(9,))[1]
    # With a task for each node, the variables are the node's.
    assert "place 1 1" in command(line, value=2, ranks=16, rank=(9,))[1]


@pytest.mark.parametrize(
    ("first", "status"), [("", Status.FITS), ("torch.cuda.get_device_name()", Status.DOES_NOT_FIT)]
)
def test_a_device_mesh_picks_the_ranks_card_unless_cuda_has_started(command, first, status):
    body = f"{first}\ndist.init_device_mesh('cuda', (ranks,)); held = hold(50)"
    assert run(command, body, ranks=2)[0].status == status
