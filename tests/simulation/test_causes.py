"""Failures that the simulated card explains: a stranded cache, fragmentation and math attention."""

import json

import pytest
import torch

from pytest_memtrack.simulation.cuda.attention import Call

SUITE = """
import os, pytest, torch
import torch.nn.functional as F

BAD = os.environ.get("BAD") == "1"
pytestmark = pytest.mark.mem_simulate("cuda", gpu="A100")

def hold(mib):
    return torch.empty(mib * 2**20, dtype=torch.uint8, device="cuda")

@pytest.mark.memtrack
def test_stream():
    with torch.cuda.stream(torch.cuda.Stream() if BAD else torch.cuda.current_stream()):
        torch.empty(100 * 2**18, device="cuda")  # staging
    torch.empty(100 * 2**18, device="cuda")  # work

@pytest.mark.memtrack
def test_fragments():
    for mib in sorted((200, 300, 400), reverse=not BAD):
        hold(mib)

@pytest.mark.memtrack
def test_larger_tensor():
    hold(400 if BAD else 200)

def test_does_not_fit():
    hold(50_000 if BAD else 0)
    small = hold(20)
    hold(60_000)

@pytest.mark.memtrack
def test_attention():
    query = torch.empty(8, 2048, 64, device="cuda", dtype=torch.bfloat16, requires_grad=True)
    query = query if BAD else query[None]
    F.scaled_dot_product_attention(query, query, query).sum().backward()  # attends

@pytest.mark.memtrack
def test_old_fallback():
    query = torch.empty(8, 2048, 64, device="cuda")
    extra = hold(40 if BAD else 0)
    F.scaled_dot_product_attention(query, query, query)
"""


def test_each_names_its_cause_and_no_other(pytester, monkeypatch):
    pytester.makepyfile(test_suite=SUITE)
    pytester.runpytest("--memtrack-update-baselines").assert_outcomes(passed=6)
    monkeypatch.setenv("BAD", "1")
    pytester.runpytest("--memtrack-json=r.json").assert_outcomes(failed=6)
    tests = json.loads((pytester.path / "r.json").read_text())["tests"]
    messages = {name.partition("::test_")[2]: test["message"] for name, test in tests.items()}
    at = {
        text.partition("# ")[2]: f"test_suite.py:{number}"
        for number, text in enumerate(SUITE.strip().splitlines(), 1)
    }
    expected = {
        "stream": [
            f"100.00 MiB is stranded in the cache of side stream 1, reserved mostly at {at['staging']}",
            f"reserved more at {at['work']}. On one stream the run would reserve 100.00 MiB",
        ],
        "fragments": ["Fragmentation costs 500.00 MiB", "would reserve 400.00 MiB"],
        "does_not_fit": ["Fragmentation costs", "would need 58.61 GiB"],  # 60,020 MiB.
        "attention": [f"Attention at {at['attends']} fell back to the math kernel", "not 4-dimensional"],
        "larger_tensor": [],
        "old_fallback": [],
    }
    for name, phrases in expected.items():
        message = messages[name]
        assert all(phrase in message for phrase in phrases), message
        for cause in ("stranded", "Fragmentation", "math kernel"):
            assert (cause in message) == (cause in "".join(phrases)), message
        assert ("Live at" in message) == (name not in ("stream", "fragments", "does_not_fit")), message


def heads(count=8, width=64, dtype=torch.float16):
    return torch.empty(2, count, 16, width, dtype=dtype, device="meta")


@pytest.mark.parametrize(
    ("query", "key", "capability", "reason"),
    [
        (heads(width=16).mT, heads(width=16), (8, 0), "stride of 1"),
        (heads(dtype=torch.bfloat16), heads(dtype=torch.bfloat16), (7, 5), "takes bfloat16"),
        (heads(), heads()[:1], (8, 0), "differ in batch size"),
        (heads(width=66, dtype=torch.float32), heads(width=66, dtype=torch.float32), (8, 0), "heads of 66"),
    ],
)
def test_why_attention_fell_back(query, key, capability, reason):
    call = Call(query, key, key, None, 0.0, False, False, capability)
    assert not call.flash() and not call.efficient()
    assert reason in call.why_math()


@pytest.mark.parametrize(
    ("capability", "widths", "taken"),
    [
        ((9, 0), (256, 256), True),
        ((10, 0), (192, 128), True),
        ((8, 0), (192, 128), False),
    ],
)
def test_the_heads_that_cudnn_takes(capability, widths, taken):
    query, value = (heads(width=width) for width in widths)
    assert Call(query, query, value, None, 0.0, False, False, capability).cudnn() == taken
