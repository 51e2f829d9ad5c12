"""Commands that are written for a cluster: Slurm's programs, and nvidia-smi."""

import os

import pytest

from pytest_memtrack.engine.answer import Status
from pytest_memtrack.engine.launchers.cluster import slurm

from .test_launchers import FILES, MiB, parameters

# As DINO and open_clip find their place. Each rank holds 50 of the card's 79 GiB.
TASK = """
import os, torch

rank, local_rank, size = (int(os.environ[f"SLURM_{name}"]) for name in ("PROCID", "LOCALID", "NTASKS"))
if "ALONE" not in os.environ:
    torch.distributed.init_process_group("nccl", rank=rank, world_size=size)
if "ONE_CARD" not in os.environ:
    torch.cuda.set_device(local_rank)
held = torch.empty(50 * 2**30, dtype=torch.uint8, device="cuda")
print("task", rank, local_rank, size, os.environ["SLURM_NODEID"], torch.cuda.device_count())
"""
BATCH = """
#!/bin/bash
#SBATCH --job-name "my job"  # A comment.
#SBATCH -N 3

#SBATCH --ntasks-per-node=1 --exclusive
#SBATCH --gres=gpu:h100:4
##SBATCH --nodes=9
set -euo pipefail
#SBATCH --nodes=7
nodes=($(scontrol show hostnames "$SLURM_JOB_NODELIST"))
head=$(srun --nodes=1 --ntasks=1 -w "${nodes[0]}" hostname)
[ "$SLURM_JOB_NAME ${#nodes[@]} $head" = "my job $SLURM_NNODES ${nodes[0]}" ]
sbatch --dependency=afterany:$SLURM_JOB_ID "$0" "$@"
srun -lu --kill-on-bad-exit -K1 torchrun --nnodes $SLURM_NNODES --nproc-per-node $(nvidia-smi -L | wc -l) \\
    --rdzv-backend c10d --rdzv-endpoint $head:29500 train.py "$@"
"""


@pytest.mark.parametrize(
    ("line", "place"),
    [("job.sbatch a", "5 12 1 4 4 ['a']"), ("sbatch --nodes 2 --gres gpu:3 job.sbatch", "5 6 2 3 3 []")],
)
def test_a_batch_script_gives_torchrun_its_nodes_and_gpus(command, line, place):
    answer, output = command(line, {**FILES, "job.sbatch": BATCH}, rank=(5,))
    assert answer.status == Status.FITS, output
    assert [each for each in output.splitlines() if each.startswith("place")] == [f"place {place}"]
    assert parameters(answer) == 4 * MiB


@pytest.mark.parametrize(
    ("line", "options", "status", "words"),
    [
        ("-N3 --ntasks-per-node 4 --gpus-per-node 4", {"rank": (6,)}, Status.FITS, "task 6 2 12 1 4"),
        ("-n2 --gres=gpu:2 --export=ALL,ONE_CARD=1", {}, Status.DOES_NOT_FIT, "uses cuda:0 too"),
        ("-n2 --gres=gpu:1 --export=ALL,ONE_CARD=1", {}, Status.DOES_NOT_FIT, "uses cuda:0 too"),
        ("-n2 --gpus-per-task=1 --export=ONE_CARD=1", {}, Status.FITS, "task 0 0 2 0 1"),
        ("-n2 --gpus-per-task=1 --export=ONE_CARD=1,ALONE=1", {}, Status.FITS, "task 0 0 2 0 1"),
        ("-n2 -G2 --export=ONE_CARD=1,ALONE=1", {}, Status.RAISED, "srun starts 2 copies"),
        ("-n2 --gpus-per-task=1 --gpu-bind=verbose,none --export=ONE_CARD=1", {}, Status.DOES_NOT_FIT, "too"),
        ("-n2 --ntasks-per-gpu=1 --export=ONE_CARD=1,ALONE=1", {}, Status.FITS, "Only the first was played"),
        ("-n2 -G2 --export=ONE_CARD=1 bash pin.sh", {}, Status.FITS, "each is taken to have its own"),
        ("-n4 -G2 --export=ONE_CARD=1 bash pin.sh", {}, Status.DOES_NOT_FIT, "too"),
        ("-n2 -G2 --export=ALONE=1", {"ranks": 2}, Status.FITS, "task 0 0 2 0 2"),
    ],
)
def test_tasks_are_ranks_that_may_share_a_card(command, line, options, status, words):
    files = {"task.py": TASK, "pin.sh": 'CUDA_VISIBLE_DEVICES=$((SLURM_LOCALID % 2)) "$@"'}
    answer, output = command(f"srun {line} python task.py", files, **options)
    assert (answer.status, words in output) == (status, True), output


ON_ONE_CARD = """
import sys, torch

def work(local_rank=None, node=0):
    place = {} if local_rank is None else {"rank": 2 * node + local_rank, "world_size": 4}
    torch.distributed.init_process_group("nccl", **place)
    held = torch.empty(50 * 2**30, dtype=torch.uint8, device="cuda")

if sys.argv[1:]:
    torch.multiprocessing.spawn(work, (int(sys.argv[1]),), nprocs=2)
else:
    work()
"""


@pytest.mark.parametrize(
    "script",
    [
        "srun -n2 --gpus-per-task=2 torchrun --standalone --nproc-per-node 2 task.py",
        "srun -N2 --gres=gpu:2 bash -c 'python task.py $SLURM_NODEID'",
        "#SBATCH --gres=gpu:1\nfor rank in 0 1; do RANK=$rank WORLD_SIZE=2 python task.py; done",
        "export CUDA_VISIBLE_DEVICES=0; srun -n2 --export=RANK=0,WORLD_SIZE=2 python task.py",
    ],
)
def test_ranks_on_one_card_are_summed(command, script):
    answer, output = command("go.sh", {"task.py": ON_ONE_CARD, "go.sh": script})
    assert (answer.status, "uses cuda:0 too" in output) == (Status.DOES_NOT_FIT, True), output


def test_a_later_stage_of_the_same_script_is_run(command):
    script = """
        #SBATCH --array=0-3
        WIDTH=$(( ${1:-1} * 1024 * SLURM_ARRAY_TASK_ID )) python train.py
        SLURM_ARRAY_TASK_ID=2 sbatch "$0" 3
    """
    answer, output = command("env SLURM_ARRAY_TASK_ID=1 sbatch go.sh", {**FILES, "go.sh": script})
    assert (parameters(answer), "submits itself again" in output) == (6 * 4 * MiB, True), output


def test_a_real_allocation_does_not_shrink_the_job(command):
    outer = "env SLURM_JOB_ID=77 SLURM_NTASKS=1 SLURM_JOB_NUM_NODES=1"
    output = command(f"{outer} srun -N3 bash -c 'torchrun --nnodes $SLURM_NNODES train.py'", FILES)[1]
    assert "place 0 3 0 1" in output, output


def test_a_launcher_for_each_gpu_is_refused(command):
    answer, output = command("srun -n2 -G2 torchrun --standalone --nproc-per-node 2 train.py", FILES)
    assert (answer.status, "--ntasks-per-node=1" in output) == (Status.RAISED, True), output


def test_a_wrapper_turns_tasks_into_ranks(command):
    script = """
        job=$(sbatch --parsable -n 12 -N 2 --gpus 12 <<'END'
        #!/bin/bash
        srun bash -c 'RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID WORLD_SIZE=$SLURM_NTASKS python train.py'
        END
        )
        [ "$job" = 1 ]
    """
    answer, output = command("submit.sh", {**FILES, "submit.sh": script}, rank=(7,))
    assert (answer.status, "place 7 12 1 6 6" in output) == (Status.FITS, True), output


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("sbatch --array=0-3 --wrap 'python train.py'", "Name one, as in sbatch --array=0"),
        ("srun -n1 : -n2 python train.py", "heterogeneous jobs"),
        ("srun --nodes=two python train.py", "--nodes needs a number, and got 'two'"),
        ("sbatch missing.sbatch", "No such file or directory"),
        ("bash -c 'srun python train.py'", "start it with sbatch"),
        ("srun --ntasks-per-n=2 python train.py", "--ntasks-per-n is not read"),
        ("sbatch --wrap 'python train.py\r'", "Windows line endings"),
    ],
)
def test_what_slurm_cannot_be_asked_is_named(command, line, words):
    answer, output = command(line, FILES)
    assert (answer.status, words in output, "place" in output) == (Status.RAISED, True, False), output


def test_the_clusters_own_programs_never_run(command, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in ("srun", "sbatch", "scancel", "scontrol"):
        (tmp_path / "bin" / name).write_text("#!/bin/sh\necho the real one\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    script = f"PATH={tmp_path / 'bin'}:$PATH; scancel 7; scontrol requeue 7; srun python train.py"
    answer, output = command("sbatch job.sh", {**FILES, "job.sh": script})
    assert (answer.status, "the real one" in output) == (Status.FITS, False), output


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ("", (1, 1, 1, 0, 0)),
        ("--nodes=2-4 --gres=gpu", (2, 2, 1, 1, 0)),
        ("-n 16 --tasks-per-node 4 --gres=nvme:1,gpu:a100:4", (4, 16, 4, 4, 0)),
        ("--gpus=h100:16 --gpus-per-task=2", (2, 8, 4, 8, 2)),
        ("-N2 --gpus-per-node=4 --ntasks-per-gpu=1", (2, 8, 4, 4, 0)),
        ("-N4 -n1 --ntasks-per-node=8", (1, 1, 1, 0, 0)),
    ],
)
def test_options_give_nodes_tasks_and_gpus(options, shape):
    assert slurm._shape(slurm._parse(options.split())[0]) == shape


def test_a_list_of_hosts_is_spelled_out():
    assert slurm._hostnames("a,gpu[09-10,3].x,b") == ["a", "gpu09.x", "gpu10.x", "gpu3.x", "b"]


def test_nvidia_smi_lists_the_simulated_cards(command):
    script = """
        set -e
        nvidia-smi topo -m
        nvidia-smi --query-gpu=index,name,memory.total,power.draw --format=csv -i 1
        torchrun --nproc-per-node $(nvidia-smi --query-gpu=count --format=csv,noheader | head -1) train.py
    """
    answer, output = command(
        "go.sh", {**FILES, "go.sh": script}, gpu="Mine", cards=("Mine = 2GiB, 9.0",), ranks=2
    )
    assert answer.status == Status.FITS, output
    assert "\tGPU0\tGPU1\nGPU0\t X \tNV12\n" in output
    assert "index, name, memory.total [MiB], power.draw\n1, NVIDIA Mine, 2048 MiB, [N/A]\n" in output
