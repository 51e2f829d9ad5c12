"""Runs a spread of workloads on this machine's GPU and in simulation, and prints the simulation's error.

    python benchmarks/gpu_check.py [name ...]
    python benchmarks/gpu_check.py --simulate H100     # no GPU: the predictions alone

Each run has a process of its own, so that it starts from an empty allocator. None needs more than 6 GiB.
"""

import argparse
import itertools
import json
import subprocess
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

import torch
from tabulate import tabulate
from torch import nn

from benchmarks.workloads.models import ViT
from examples import llama3
from examples.models import GPT
from pytest_memtrack.distributed.groups import fake_group
from pytest_memtrack.simulation.gpu.cards import find_card, parse_card
from pytest_memtrack.simulation.session import Simulation

AIM = 0.02
FIGURES = ("allocated", "reserved")


def train(model, inputs, *, half=False, fused=None, loss=lambda output: output.float().mean()):
    optimizer = torch.optim.AdamW(model.cuda().parameters(), fused=fused)
    scaler = torch.amp.GradScaler(init_scale=1.0, enabled=half)
    inputs = inputs.cuda()
    for _ in range(3):
        with torch.autocast("cuda", torch.float16, enabled=half):
            total = loss(model(inputs))
        scaler.scale(total).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()


def mlp():
    train(
        nn.Sequential(*(m for _ in range(8) for m in (nn.Linear(2048, 2048), nn.ReLU()))),
        torch.randn(4096, 2048),
    )


def gpt(checkpointed=(), **options):
    model = GPT(layers=6, width=512, heads=8, vocabulary=16_384, context=1024, checkpointed=checkpointed)
    train(model, torch.randint(16_384, (8, 1024)), **options)


def encoder():
    layer = nn.TransformerEncoderLayer(512, 8, dropout=0.1, batch_first=True)
    train(nn.TransformerEncoder(layer, 4), torch.randn(16, 512, 512))


def vit():
    train(ViT(1000, layers=6, width=768, heads=12), torch.randn(32, 3, 224, 224), half=True)


def cnn():
    widths = (3, 64, 128, 256, 512)
    stages = (
        nn.Sequential(
            nn.Conv2d(before, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU(), nn.MaxPool2d(2)
        )
        for before, after in itertools.pairwise(widths)
    )
    train(nn.Sequential(*stages), torch.randn(64, 3, 128, 128))


def lstm():
    train(nn.LSTM(512, 1024, 2), torch.randn(64, 128, 512), loss=lambda output: output[0].mean())


def hugging_face(generate):
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        hidden_size=1024,
        intermediate_size=2816,
        num_hidden_layers=4,
        num_attention_heads=16,
        num_key_value_heads=4,
    )
    model = LlamaForCausalLM(config).half().cuda()
    ids = torch.randint(3, config.vocab_size, (4, 1024)).cuda()
    if generate:
        model.generate(
            ids, attention_mask=torch.ones_like(ids), min_new_tokens=8, max_new_tokens=8, pad_token_id=0
        )
    else:
        model(ids, labels=ids, use_cache=False).loss.backward()


def fsdp2():
    size = llama3.Size(layers=4, width=2048, heads=16, hidden=5632, vocabulary=32_000, context=2048)
    with fake_group(8, 0):
        model = llama3.sharded_llama(size)
        optimizer = torch.optim.AdamW(model.parameters())
        for _ in range(3):
            llama3.train_step(model, optimizer, torch.randint(size.vocabulary, (2, 2048)).cuda())


WORKLOADS = {
    "mlp": mlp,
    "gpt": gpt,
    "gpt-amp-fused": partial(gpt, half=True, fused=True),
    "gpt-checkpointed": partial(gpt, range(6)),
    "encoder-dropout": encoder,
    "vit-amp": vit,
    "cnn": cnn,
    "lstm": lstm,
    "llama": partial(hugging_face, generate=False),
    "llama-generate": partial(hugging_face, generate=True),
    "fsdp2": fsdp2,
}


def peaks(name):
    """The same code runs on the real GPU and on the simulated one."""
    WORKLOADS[name]()
    torch.cuda.synchronize()
    return {"allocated": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}


def in_new_process(name, card=None):
    """The peaks, or the last line of the error. It is simulated if a card is given."""
    command = [sys.executable, __file__, "--run", name, *(["--card", card] if card else [])]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        return (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
    return json.loads(done.stdout.splitlines()[-1])


def this_card():
    properties = torch.cuda.get_device_properties(0)
    return f"{properties.name} = {properties.total_memory}, {properties.major}.{properties.minor}"


def compare(names, card, measure=in_new_process):
    """A table, and whether every workload ran."""
    rows, errors, failures = [], [], []
    for name in names:
        runs = {"real": measure(name), "simulated": measure(name, card)}
        if failed := [f"{name}, {side}: {run}" for side, run in runs.items() if isinstance(run, str)]:
            failures += failed
            continue
        for figure in FIGURES:
            real, simulated = (run[figure] for run in runs.values())
            errors.append(simulated / real - 1)
            remark = "" if abs(errors[-1]) <= AIM else "misses the aim"
            rows.append(
                (
                    name,
                    figure,
                    f"{real / 2**20:.1f}",
                    f"{simulated / 2**20:.1f}",
                    f"{errors[-1]:+.1%}",
                    remark,
                )
            )
    table = tabulate(
        rows, ("Workload", "Peak", "Real MiB", "Simulated MiB", "Error", ""), "github", disable_numparse=True
    )
    within = f"{sum(abs(error) <= AIM for error in errors)} of {len(errors)} figures are within {AIM:.0%}."
    return "\n".join([table, "", within, *(f"Failed: {failure}" for failure in failures)]), not failures


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(WORKLOADS))
    parser.add_argument(
        "--simulate", metavar="GPU", help="print the predictions for this card, and use no GPU"
    )
    parser.add_argument("--run", help=argparse.SUPPRESS)
    parser.add_argument("--card", type=parse_card, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"unknown workload {', '.join(sorted(unknown))}; choose from {', '.join(WORKLOADS)}")
    names = options.names or list(WORKLOADS)
    if options.run:
        with Simulation("cuda", gpu=options.card) if options.card else nullcontext():
            print(json.dumps(peaks(options.run)))
    elif options.simulate:
        try:
            card = find_card(options.simulate)
        except ValueError as error:
            parser.error(str(error))
        rows = []
        for name in names:
            with Simulation("cuda", gpu=card):
                rows.append((name, *(size / 2**20 for size in peaks(name).values())))
        headers = ("Workload", *(f"Simulated {figure} MiB" for figure in FIGURES))
        print(tabulate(rows, headers, "github", floatfmt=".1f"))
    elif not torch.cuda.is_available():
        sys.exit(
            f"This needs a GPU, and torch {torch.__version__} finds none. `--simulate H100` works without."
        )
    else:
        print(f"{this_card()}, torch {torch.__version__}\n")
        text, all_ran = compare(names, this_card())
        print(text)
        sys.exit(0 if all_ran else 1)


if __name__ == "__main__":
    main()
