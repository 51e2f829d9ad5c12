"""What simulation costs: training a 70B and a 405B model, decoding, and many small tests.

    python benchmarks/simulation.py [70b] [decoding] [small] [405b]

Each run has a process of its own. Times are CPU seconds, so a busy machine does not skew the ratios.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

SMALL_TESTS = """
import pytest, torch
from transformers import LlamaForCausalLM

@pytest.mark.mem_simulate("cuda", gpu="H100")
@pytest.mark.parametrize("number", range({count}))
def test_step(number):
    model = torch.nn.TransformerEncoderLayer(64, 4, 128 + 8 * number).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.randn(16, 2, 64, device="cuda")).sum().backward()
    optimizer.step()
"""

TEST_70B = """
import pytest
from examples import llama3, test_llama3

@pytest.mark.mem_budget("80GiB")
@pytest.mark.mem_simulate("cuda", gpu="H100")
@pytest.mark.mem_distributed(64)
def test_70b():
    test_llama3.train(llama3.LLAMA3_70B)
"""

TEST_405B = """
import pytest
from examples import llama3_405b

@pytest.mark.mem_budget("80GiB")
@pytest.mark.mem_simulate("cuda", gpu="H100")
@pytest.mark.mem_distributed(llama3_405b.RANKS, rank=(0, llama3_405b.RANKS - 1))
def test_405b():
    llama3_405b.train()
"""


class Cost(NamedTuple):
    seconds: float
    ram: int  # Of the largest process.


def training():
    """Two steps of Llama 3 70B as one of 64 ranks."""
    import torch

    from examples import llama3
    from pytest_memtrack.distributed.groups import fake_group

    def run(device):
        model = llama3.sharded_llama(llama3.LLAMA3_70B, device)
        optimizer = torch.optim.AdamW(model.parameters(), foreach=True)
        ids = torch.randint(128_256, (1, 8192), device=device)
        for _ in range(2):
            llama3.train_step(model, optimizer, ids)

    return run, [fake_group(64, 0)]


def decoding():
    """Llama 3 8B writes 64 tokens after a prompt of 512. `generate` cannot run on bare fake tensors."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(vocab_size=128_256, intermediate_size=14_336, num_key_value_heads=8)

    @torch.no_grad()
    def run(device):
        with torch.device(device):
            model = LlamaForCausalLM._from_config(config, dtype=torch.bfloat16).eval()
        ids, past = torch.randint(128_256, (1, 512), device=device), None
        for _ in range(64):
            output = model(ids, cache=past, use_cache=True, logits_to_keep=1)
            ids, past = output.logits.argmax(-1), output.cache

    return run, []


WORKLOADS = {"training": training, "decoding": decoding}


def time_here(workload, kind):
    import torch
    from torch._subclasses.fake_tensor import FakeTensorMode

    from pytest_memtrack import Tracker
    from pytest_memtrack.simulation.session import Simulation

    run, contexts = WORKLOADS[workload]()
    started = time.process_time()
    with ExitStack() as stack:
        for context in contexts:
            stack.enter_context(context)
        if kind == "bare":
            stack.enter_context(FakeTensorMode(allow_non_fake_inputs=True))
            torch.__future__.set_overwrite_module_params_on_conversion(True)
            run("cpu")  # torch alone cannot run backward on fake cuda tensors.
        else:
            stack.enter_context(Simulation("cuda", gpu="H100"))
            tracker = stack.enter_context(Tracker())
            run("cuda")
    if kind != "bare":
        tracker.measurement()
    return time.process_time() - started


def spawn(arguments, folder):
    """A process's output, and its cost with that of its children."""
    path = os.pathsep.join(filter(None, (str(ROOT), os.environ.get("PYTHONPATH"))))
    command = [sys.executable, *arguments]
    environment = {
        **os.environ,
        "PYTHONPATH": path,
        "HF_HUB_OFFLINE": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{output}")
    return output, Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


@cache
def without_start_up(workload, kind):
    output, cost = spawn([__file__, "--run", workload, kind], ROOT)
    return cost._replace(seconds=json.loads(output.splitlines()[-1]))


def under_pytest(source):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_cost.py").write_text(source)
        return spawn(["-m", "pytest", "-p", "memtrack", "-q"], folder)[1]


# For each row: what is timed, what it is divided by, and the most that the ratio should be.
ROWS = {
    "70b": (
        "Two steps of the 70B, over bare fake tensors",
        lambda: without_start_up("training", "simulated"),
        lambda: without_start_up("training", "bare"),
        0.5,
    ),
    "decoding": (
        "Decoding 64 tokens, over bare fake tensors",
        lambda: without_start_up("decoding", "simulated"),
        lambda: without_start_up("decoding", "bare"),
        0.5,
    ),
    "small": (
        "100 small tests, over one",
        lambda: under_pytest(SMALL_TESTS.format(count=100)),
        lambda: under_pytest(SMALL_TESTS.format(count=1)),
        2,
    ),
    "405b": (
        "The 405B's test, over the 70B's",
        lambda: under_pytest(TEST_405B),
        lambda: under_pytest(TEST_70B),
        3,
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; the default is all")
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        return print(time_here(*options.run))
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"unknown row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    from tabulate import tabulate

    table = []
    for name in options.rows or ROWS:
        title, measure, measure_base, most = ROWS[name]
        cost, base = measure(), measure_base()
        times = f"{cost.seconds:.1f} s", f"{base.seconds:.1f} s", f"{cost.seconds / base.seconds:.2f}x"
        table.append((title, *times, f"{most}x", f"{cost.ram / 1e9:.2f} GB"))
    print(tabulate(table, ("Run", "CPU time", "Divided by", "Ratio", "Target", "RAM"), "github"))


if __name__ == "__main__":
    main()
