"""The user's own command: launchers, shell scripts, and scripts that start their own workers."""

import os
import pickle
import textwrap

import pytest

from pytest_memtrack.cli.main import main
from pytest_memtrack.engine.answer import Status
from pytest_memtrack.results import Budget

MiB = 2**20
TRAIN = """
import os, sys, torch

def train(width=1024):
    names = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
    print("place", *(os.environ.get(name) for name in names), torch.cuda.device_count(), sys.argv[1:])
    if "LOCAL_RANK" in os.environ:
        torch.distributed.init_process_group("nccl")
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    model = torch.nn.Linear(width, 1024, bias=False, device="cuda")
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(2):
        model(torch.ones(8, width, device="cuda")).sum().backward()
        optimizer.step()

if __name__ == "__main__":
    train(int(os.environ.get("WIDTH", 1024)))
"""
FILES = {"train.py": TRAIN}


def parameters(answer):
    (verdict,) = answer.result.verdicts
    (name,) = verdict.measurement.default_devices
    return verdict.measurement.devices[name].categories["parameter"]


@pytest.mark.parametrize(
    ("line", "options", "place"),
    [
        ("python -u train.py -b {}", {"value": 7}, "None None None None 1 ['-b', '7']"),
        ("python -m train", {"ranks": 2}, "0 2 0 2 2 []"),
        ("torchrun --nnodes 4 --nproc-per-node {} train.py", {"value": 6, "rank": (13,)}, "13 24 1 6 6 []"),
        ("-m torch.distributed.run --nproc-per-node 16 -m train", {"ranks": 16}, "0 16 0 16 16 []"),
        (
            "python -m torch.distributed.launch --nproc_per_node=4 train.py --seed 0",
            {"rank": (3,)},
            "3 4 3 4 4 ['--local-rank=3', '--seed', '0']",
        ),
        ("env CUDA_VISIBLE_DEVICES=4,5,6 torchrun --nproc-per-node gpu train.py", {}, "0 3 0 3 3 []"),
    ],
)
def test_a_launcher_gives_the_rank_its_place_and_arguments(command, line, options, place):
    answer, output = command(line, FILES, **options)
    assert answer.status == Status.FITS, output
    assert [each for each in output.splitlines() if each.startswith("place")] == [f"place {place}"]
    assert parameters(answer) == 4 * MiB
    assert answer.result.nodeid in ("train.py::__main__", "train::__main__")


@pytest.mark.parametrize(
    ("options", "words"),
    [({"ranks": 8}, "starts 4 ranks, and --ranks says 8"), ({"rank": (4,)}, "There is no rank 4")],
)
def test_options_must_agree_with_the_launcher(command, options, words):
    answer, output = command("torchrun --nproc-per-node 4 train.py", FILES, **options)
    assert (answer.status, words in output, "place" in output) == (Status.USAGE, True, False), output


def test_accelerate_reads_its_default_configuration_and_its_flags(command, tmp_path):
    (tmp_path / "accelerate").mkdir()
    files = {
        "train.py": TRAIN + "    print('precision', os.environ['ACCELERATE_MIXED_PRECISION'])",
        "accelerate/default_config.yaml": """
            {compute_environment: LOCAL_MACHINE, distributed_type: MULTI_GPU, mixed_precision: bf16,
             num_machines: 2, num_processes: 6, machine_rank: 0, main_process_ip: 127.0.0.1,
             main_process_port: 29517, use_cpu: false}
        """,
    }
    # The warm parent then has accelerate, which reads HF_HOME as it is imported.
    command("earlier.py", {"earlier.py": "import accelerate.commands.launch, torch; torch.ones(1).cuda()"})
    answer, output = command(f"env HF_HOME={tmp_path} accelerate launch train.py", files)
    assert answer.status == Status.FITS and "place 0 6 0 3 3" in output and "precision bf16" in output, output
    answer, output = command(f"env HF_HOME={tmp_path}/none accelerate launch --num_processes 4 train.py")
    assert answer.status == Status.FITS and "place 0 4 0 4 4" in output, output


def test_a_shell_script_passes_on_its_variables_and_files_and_changes_nothing(command, tmp_path):
    (tmp_path / "lib").mkdir()
    files = {
        "lib/train.py": TRAIN,
        "first.py": "import train; train.train(int(open('width.txt').read())); open('done', 'w').write('2')",
        "launch.sh": """
            #!/usr/bin/env bash
            set -euo pipefail
            export PYTHONPATH=$PWD/lib
            mkdir out && cd out
            echo "$1" > width.txt
            python -c "import torch, no_such_kernels" 2> /dev/null || echo "no kernels"
            echo "gpus $(python -c 'import torch; print(torch.cuda.device_count())')"
            python ../first.py | tee log.txt
            WIDTH=512 torchrun --nproc-per-node "$(cat done)" -m train
            grep -c place log.txt
        """,
    }
    answer, output = command("./launch.sh 4096", files)
    assert answer.status == Status.FITS, output
    printed = ["no kernels", "gpus 1", "place None None None None 1 []", "place 0 2 0 2 2 []", "1"]
    assert [line for line in output.splitlines() if line in printed] == printed
    assert parameters(answer) == 16 * MiB and "ran 2 jobs" in output and "whole job" in output
    assert sorted(os.listdir(tmp_path)) == ["first.py", "launch.sh", "lib"]


def test_what_follows_a_job_that_was_cut_or_failed_is_not_run(command):
    files = {
        **FILES,
        "launch.sh": "python $1; echo afterwards",
        "bad.py": "import torch; raise KeyError('lr')",
    }
    answer, output = command("launch.sh train.py", files, steps=1)
    assert answer.status == Status.FITS and "afterwards" not in output and "first step only" in output, output
    assert "The rest of launch.sh was not run" in output
    answer, output = command("launch.sh bad.py")
    assert answer.status == Status.RAISED and "afterwards" not in output and "KeyError: 'lr'" in output


def test_a_shell_script_that_fails_after_a_job_does_not_pass(command):
    answer, output = command(
        "launch.sh", {**FILES, "launch.sh": "set -e; python train.py; python missing.py"}
    )
    assert answer.status == Status.RAISED and "exited with 2" in output and parameters(answer) == 4 * MiB


@pytest.mark.parametrize(
    ("script", "options", "place"),
    [
        ("exec 3>&1; python train.py --epochs 3", {}, "None None None None 1"),
        (
            "export WORLD_SIZE=2 RANK=1; torchrun --nnodes 2 --nproc-per-node 3 train.py",
            {"ranks": 6},
            "0 6 0 3",
        ),
    ],
)
def test_ordinary_shell_plumbing(command, script, options, place):
    answer, output = command("launch.sh", {**FILES, "launch.sh": script}, **options)
    assert answer.status == Status.FITS and f"place {place}" in output, output


def test_a_shell_script_can_count_the_visible_gpus(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3,5")
    (tmp_path / "train.py").write_text(TRAIN)
    (tmp_path / "launch.sh").write_text(
        "IFS=, read -a gpus <<< ${CUDA_VISIBLE_DEVICES:-0,1}; torchrun --nproc-per-node ${#gpus[@]} train.py"
    )
    assert main(["run", "--gpu", "H100", "--rank", "0", "launch.sh"]) == 0
    assert "place 0 3 0 3 3" in capsys.readouterr().out


def test_a_job_in_the_background_is_measured_and_a_command_with_no_job_does_not_pass(command):
    files = {**FILES, "nohup.sh": "nohup python train.py > log.txt 2>&1 &", "idle.sh": "python -c 'print(1)'"}
    for steps in (None, 1):
        answer, output = command("nohup.sh", files, steps=steps)
        assert answer.status == Status.FITS and parameters(answer) == 4 * MiB, output
    answer, output = command("idle.sh")
    assert answer.status == Status.USAGE and "started no Python that imports torch" in output


STARTERS = {
    "subprocess": "subprocess.run('torchrun --nproc-per-node 3 train.py'.split(), check=True)",
    "exec": "os.execvp('torchrun', 'torchrun --nproc-per-node 3 train.py'.split())",
    "by hand": """
        places = [dict(RANK=r, LOCAL_RANK=r, WORLD_SIZE="3") for r in "012"]
        ranks = [subprocess.Popen([sys.executable, "train.py"], env=os.environ | each) for each in places]
        sys.exit(max(rank.wait() for rank in ranks))
    """,
    "as Lightning does": """
        import train
        assert torch.cuda.device_count() >= 3
        if "LOCAL_RANK" not in os.environ:
            os.environ.update(LOCAL_RANK="0", WORLD_SIZE="3")
            for rank in "12":
                subprocess.Popen([sys.executable, *sys.argv], env=os.environ | {"LOCAL_RANK": rank})
            torch.distributed.init_process_group("nccl", rank=0, world_size=3)
        train.train()
    """,
}


@pytest.mark.parametrize("how", STARTERS)
def test_a_framework_that_starts_the_ranks_itself(command, how):
    starter = "import os, subprocess, sys, torch\n" + textwrap.dedent(STARTERS[how])
    answer, output = command("start.py", {**FILES, "start.py": starter})
    assert answer.status == Status.FITS and output.count("place") == output.count("place 0 3 0 3") == 1, (
        output
    )
    assert parameters(answer) == 4 * MiB


SPAWN = """
import sys, torch, train

def work(local_rank, results, ranks):
    torch.distributed.init_process_group("nccl", "tcp://127.0.0.1:29518", rank=local_rank, world_size=ranks)
    train.train(2048)
    results.put(local_rank)

if __name__ == "__main__":
    results = torch.multiprocessing.get_context("spawn").SimpleQueue()
    torch.multiprocessing.spawn(work, (results, int(sys.argv[2])), nprocs=int(sys.argv[1]))
    print("result", results.get())
"""


@pytest.mark.parametrize(("line", "place"), [("1 1", "0 1 0 1"), ("4 4", "0 4 0 4"), ("2 6", "0 6 0 2")])
def test_a_spawned_worker_is_played_as_the_rank(command, line, place):
    budget = (Budget(MiB, "1MiB"),)
    answer, output = command(f"spawn.py {line}", {**FILES, "spawn.py": SPAWN}, budgets=budget)
    assert answer.status == Status.DOES_NOT_FIT and f"place {place}" in output and "result 0" in output, (
        output
    )
    assert parameters(answer) == 8 * MiB


def test_a_spawning_script_keeps_its_own_rank_argument(command):
    answer, output = command("spawn.py 4 4 --rank 0", {**FILES, "spawn.py": SPAWN}, rank=(3,))
    assert answer.status == Status.FITS and "place 3 4 3 4 4 ['4', '4', '--rank', '0']" in output, output


def test_a_parent_that_waits_for_every_worker_ends_and_ranks_must_agree(command):
    files = {**FILES, "spawn.py": SPAWN + "    results.get()"}
    answer, output = command("spawn.py 2 2", files)
    assert answer.status == Status.FITS and "first 2 steps only" in output, output
    assert command("spawn.py 2 2", ranks=3)[0].status == Status.USAGE


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_that_trains_and_cannot_be_measured_fails_the_run(command, method):
    script = f"""
        import multiprocessing, torch, train
        def work():
            torch.ones(1, requires_grad=True).sum().backward()
        if __name__ == "__main__":
            train.train()
            (child := multiprocessing.get_context("{method}").Process(target=work)).start()
            child.join()
    """
    answer, output = command("start.py", {**FILES, "start.py": script})
    assert answer.status == Status.RAISED and "A child process ran a backward pass" in output, output


def test_a_parent_keeps_its_memory_while_its_child_trains(command):
    hold = "import subprocess, sys, torch; held = torch.empty(45 * 2**30, dtype=torch.uint8, device='cuda')\n"
    files = {"child.py": hold, "parent.py": hold + "subprocess.run([sys.executable, 'child.py'], env={})"}
    assert command("child.py", files)[0].status == Status.FITS
    answer, output = command("parent.py")
    assert answer.status == Status.DOES_NOT_FIT and "the parent process" in output, output


def test_an_import_may_name_a_variable_by_an_enum_or_by_bytes(command):
    names = "import enum, os; os.environ.get(enum.Enum('Name', {'LEVEL': 'LEVEL'}, type=str).LEVEL)"
    names += "; os.get_exec_path(os.environ)"
    answer, output = command("job.py", {"names.py": names, "job.py": "import names\n" + TRAIN})
    assert answer.status == Status.FITS, output


def test_a_real_run_follows_a_launcher_too(command):
    script = (
        "import torch; torch.distributed.init_process_group('gloo'); torch.nn.Linear(8, 8)(torch.ones(8))"
    )
    answer, output = command("torchrun --nproc-per-node 2 real.py", {"real.py": script}, gpu=None)
    assert answer.status == Status.FITS and "rank 0 of 2" in output, output


def test_a_refusal_names_the_options_of_the_command(command):
    script = "import torch; x = torch.nn.Linear(8, 8).cuda()(torch.ones(8).cuda()); (x > 0).nonzero()"
    answer, output = command("mask.py", {"mask.py": script})
    assert answer.status == Status.RAISED and "--assume worst" in output and "mem_simulate" not in output, (
        output
    )


def test_a_notebook_or_a_pickle_gets_one_line(command, tmp_path, capsys):
    (tmp_path / "model.pt").write_bytes(pickle.dumps({}))
    (tmp_path / "train.ipynb").write_text('{"cells": []}')
    for name, words in (("model.pt", "is a pickle"), ("train.ipynb", "is a notebook")):
        assert main(["run", name]) == Status.USAGE
        [line] = capsys.readouterr().err.splitlines()
        assert f"{name} {words}" in line
    answer, output = command("python train.ipynb")
    assert answer.status == Status.USAGE and output.startswith("train.ipynb is a notebook")


GUARDED = """
import os, torch, torch.distributed as dist
if not dist.is_initialized():
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
held = torch.empty(20 * 2**30, dtype=torch.uint8, device="cuda")
print("backend", dist.get_backend())
"""


@pytest.mark.parametrize(("line", "ranks"), [("torchrun --nproc-per-node 8 job.py", None), ("job.py", 8)])
def test_there_is_no_group_until_the_script_makes_one(command, line, ranks):
    """Otherwise this script would leave 8 ranks of 20 GiB on one card."""
    answer, output = command(line, {"job.py": GUARDED}, ranks=ranks)
    assert answer.status == Status.FITS and "backend nccl" in output, output


def test_only_a_script_with_no_launcher_is_given_the_group_that_it_uses(command):
    files = {"job.py": "import torch; print('of', torch.distributed.get_world_size()); torch.ones(9).cuda()"}
    assert "of 4\n" in command("job.py", files, ranks=4, rank=(0,))[1]
    answer, output = command("torchrun --nproc-per-node 4 job.py")
    assert answer.status == Status.RAISED and "has not been initialized" in output


def test_a_missing_file_on_a_rank_may_be_another_ranks(command):
    files = {"job.py": "import torch; open('part_1.pkl')"}
    assert "one at a time" in command("job.py", files, ranks=2)[1]
    assert "one at a time" not in command("job.py")[1]


def test_a_refusal_is_shown_though_a_framework_caught_it_and_exited(command):
    script = """
        import sys, torch
        try:
            torch.nn.Linear(4, 4).cuda().weight.nonzero()
        except Exception:
            sys.exit(1)
    """
    answer, output = command("job.py", {"job.py": script})
    assert answer.status == Status.RAISED and "--assume" in output and "exited with 1" in output


def test_real_gpus_are_hidden_from_c_libraries_but_the_script_finds_no_empty_list(command):
    script = """
        import ctypes, os, subprocess, torch
        (getenv := ctypes.CDLL(None).getenv).restype = ctypes.c_char_p
        print("sees", os.environ.get("CUDA_VISIBLE_DEVICES"), getenv(b"CUDA_VISIBLE_DEVICES"), end=" ")
        print(subprocess.check_output(["printenv", "CUDA_VISIBLE_DEVICES"], env=os.environ.copy()))
    """
    assert "sees None b'' b'\\n'" in command("torchrun --nproc-per-node 2 job.py", {"job.py": script})[1]


def test_a_second_try_with_more_gpus_does_not_hide_the_first_error(command):
    script = "import torch\nraise ValueError(f'wrong with {torch.cuda.device_count()}')"
    answer, output = command("job.py", {"job.py": script})
    assert answer.status == Status.RAISED and "wrong with 1" in output and "wrong with 8" in output, output


def test_a_file_that_a_job_deletes_as_it_exits_is_gone_for_the_next(command):
    script = """
        set -e
        python -c "import atexit, os, torch; open('lock', 'w').close(); atexit.register(os.unlink, 'lock')"
        ls -l
        python train.py
    """
    answer, output = command("go.sh", {**FILES, "go.sh": script})
    assert (answer.status, "lock" in output) == (Status.FITS, False), output
