"""torchtitan's own entry point and debug models, with only the data and the number of steps changed."""

import json
import math
import os
import sys

import pytest
import torch.distributed as dist
import torchtitan.train
from tokenizers import Tokenizer, models, pre_tokenizers

simulated = pytest.mark.mem_simulate("cuda", gpu="H100")
NO_GRAPHS = "--training.disable_cuda_graphs"  # torchtitan requires it with pipeline and expert parallel.

# The elements of each of the debug models' parameters.
NORM = 256
EMBEDDING = HEAD = 2048 * 256
LLAMA_MATRICES = [3 * 256 * 256, 256 * 256, *3 * [256 * 768]]
LLAMA_LAYER = [*LLAMA_MATRICES, NORM, NORM]
LLAMA = [EMBEDDING, *6 * LLAMA_LAYER, NORM, HEAD]
QWEN_ATTENTION = [(16 + 8 + 8) * 128 * 256, 16 * 128 * 256, 128, 128]
QWEN_LAYER = [*QWEN_ATTENTION, NORM, NORM, 64 * 256, *3 * [64 * 256 * 768]]
QWEN = [EMBEDDING, *8 * QWEN_LAYER, NORM, HEAD]
BLOCK = 512  # A GPU rounds each allocation up to this.


@pytest.fixture
def titan(tmp_path, monkeypatch):
    """Runs `torchrun -m torchtitan.train` with these options, on text and a tokenizer made here."""
    words = ["<s>", "</s>", "a", "b"]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, unk_token="a"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    for folder in ("tokenizer", "text"):
        (tmp_path / folder).mkdir()
    tokenizer.save(str(tmp_path / "tokenizer/tokenizer.json"))
    (tmp_path / "tokenizer/tokenizer_config.json").write_text('{"bos_token": "<s>", "eos_token": "</s>"}')
    (tmp_path / "text/train.json").write_text(f"{json.dumps({'text': 'a b ' * 700})}\n" * 64)
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")

    def train(options="", module="llama3", config="llama3_debugmodel"):
        paths = {"hf_assets_path": "tokenizer", "dataloader.dataset_path": "text", "dump_folder": "out"}
        arguments = f"--module {module} --config {config} --training.steps 2 {options}".split()
        arguments += os.environ.get("MISTAKE", "").split()
        arguments += [f"--{option}={tmp_path / folder}" for option, folder in paths.items()]
        monkeypatch.setattr(sys, "argv", ["torchtitan.train", *arguments])
        torchtitan.train.main()

    return train


def held(sizes):
    """The bytes of float32 tensors with these numbers of elements."""
    return sum(math.ceil(4 * size / BLOCK) * BLOCK for size in sizes)


def assert_holds(memtrack, shards, gradient_buffers=None):
    """In float32. FSDP's gradients share buffers, and AdamW has two moments and a counter for each shard."""
    measurement = memtrack.measurement()
    (device,) = measurement.default_devices
    most = measurement.devices[device].categories
    rounded = held(shards)
    assert most["parameter"] == rounded
    if gradient_buffers:
        assert most["gradient"] == held(gradient_buffers)
    else:
        assert 4 * sum(shards) <= most["gradient"] <= rounded
    assert most["optimizer"] == 2 * rounded + BLOCK * len(shards)


@simulated
@pytest.mark.mem_distributed(8)
def test_fsdp(titan, memtrack):
    titan("--training.steps 3")  # The third is the first to replay its CUDA graph.
    assert_holds(memtrack, [size // 8 for size in LLAMA])


@simulated
@pytest.mark.mem_distributed(8)
def test_tensor_parallel(titan, memtrack):
    titan(f"{NO_GRAPHS} --parallelism.tensor_parallel_degree 2")
    # The pair splits no norm.
    assert_holds(memtrack, [size // (4 if size == NORM else 8) for size in LLAMA])


@simulated
@pytest.mark.mem_distributed(8)
def test_context_parallel(titan, memtrack):
    titan(f"{NO_GRAPHS} --parallelism.context_parallel_degree 2")
    assert_holds(memtrack, [size // 8 for size in LLAMA])


@simulated
@pytest.mark.mem_distributed(8, rank=(0, 7))
def test_pipeline_parallel(titan, memtrack):
    first = dist.get_rank() == 0
    ends = [EMBEDDING] if first else [NORM, HEAD]
    titan(f"{NO_GRAPHS} --parallelism.pipeline_parallel_degree 2 --training.local_batch_size 2")
    # Each reduce-scatter makes one buffer, and a parameter's first gradient is a view of it. The chunked loss
    # reduces the head's FSDP group in each microbatch. In the first, only the head has a gradient. In the
    # second the norm has one too, whose view keeps the whole of that second buffer alive.
    buffers = 3 * [sum(LLAMA_LAYER)] + ([EMBEDDING] if first else [HEAD, NORM + HEAD])
    assert_holds(memtrack, [size // 4 for size in 3 * LLAMA_LAYER + ends], [size // 4 for size in buffers])


@pytest.mark.mem_simulate("cuda", gpu="H100", assume="balanced")
@pytest.mark.mem_distributed(8)
def test_expert_parallel(titan, memtrack):
    titan(f"{NO_GRAPHS} --parallelism.expert_parallel_degree 4", "qwen3", "qwen3_moe_debug")
    assert_holds(memtrack, [size // 8 for size in QWEN])


def test_a_regression_names_its_cause(pytester, monkeypatch):
    pytester.makepyfile(f"from {__name__} import test_fsdp, titan")
    pytester.runpytest("--memtrack-update-baselines").assert_outcomes(passed=1)
    monkeypatch.setenv("MISTAKE", "--parallelism.fsdp_reshard_after_forward never")
    result = pytester.runpytest()
    result.assert_outcomes(failed=1)
    # Each layer now keeps its parameters whole, in bfloat16.
    whole = f"{2 * sum(LLAMA_LAYER) / 2**20:.2f} MiB"
    result.stdout.fnmatch_lines(["*more unsharded memory", f"*.layers.{{0..5}}*retained*+{whole}*"])
