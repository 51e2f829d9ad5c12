"""Refactors of real models: each passes as it is, and fails once a regression is slipped in."""

import random
from dataclasses import replace

import pytest
import torch
from torch import nn

from pytest_memtrack import Tracker
from pytest_memtrack.checks.compare import unpaired
from pytest_memtrack.measurement import Measurement
from pytest_memtrack.results import Baseline

from .builders import MiB, changed, device, on_cpu, transformer, verdict_of

ROWS, WIDTH = 128, 16
SCRATCH = ROWS * ROWS * 4  # An attention matrix, far below the peak that `measure` sets.


class Attention(nn.Linear):
    quadratic = False

    def __init__(self):
        super().__init__(WIDTH, WIDTH)

    def forward(self, x):
        if self.quadratic:
            x @ x.T
        return super().forward(x)


class Mixer(nn.Module):
    """The same, with no weights to know it by."""

    quadratic = False

    def forward(self, x):
        if self.quadratic:
            x @ x.T
        return x * 2


class Holder(nn.Module):
    def __init__(self, **children):
        super().__init__()
        for name, child in children.items():
            self.add_module(name, child)

    def forward(self, x):
        for child in self.children():
            x = child(x)
        return x


class Renamed(Holder):
    pass


def linear(out=WIDTH):
    return nn.Linear(WIDTH, out, bias=False)


def seq(*modules):
    return nn.Sequential(*modules)


def net(part, kind=Holder, out=512):
    return kind(first=linear(), part=part, last=linear(out))


def blocks(part, *between):
    return seq(*(seq(linear(), *(kind() for kind in between), m) for m in (nn.ReLU(), part, nn.ReLU())))


# Each side builds the models to call from the part that may regress.
REFACTORS = {
    "root renamed": (lambda p: [net(p)], lambda p: [net(p, Renamed)]),
    "root renamed and narrowed": (lambda p: [net(p)], lambda p: [net(p, Renamed, 256)]),
    "root wrapped": (lambda p: [net(p)], lambda p: [seq(net(p))]),
    "root wrapped twice, by its own class": (lambda p: [net(p)], lambda p: [Holder(a=Holder(b=net(p)))]),
    "root unwrapped": (lambda p: [Renamed(model=net(p))], lambda p: [net(p)]),
    "Sequential in a Sequential": (lambda p: [seq(linear(), p)], lambda p: [seq(seq(linear(), p))]),
    "layers grouped": (
        lambda p: [seq(linear(), p, linear(512))],
        lambda p: [seq(seq(linear(), p), linear(512))],
    ),
    "layers ungrouped": (
        lambda p: [seq(seq(linear(), p), linear(512))],
        lambda p: [seq(linear(), p, linear(512))],
    ),
    "attribute renamed": (lambda p: [Holder(a=linear(), b=p)], lambda p: [Holder(a=linear(), c=p)]),
    "Dropout removed": (
        lambda p: [seq(linear(), nn.Dropout(), p, linear(512))],
        lambda p: [seq(linear(), p, linear(512))],
    ),
    "Identity inserted": (
        lambda p: [seq(p, linear(512), nn.ReLU())],
        lambda p: [seq(nn.Identity(), p, linear(512), nn.ReLU())],
    ),
    "Dropout removed from each block": (lambda p: [blocks(p, nn.Dropout)], lambda p: [blocks(p)]),
    "calls swapped": (
        lambda p: [seq(p, linear(8)), seq(linear(512))],
        lambda p: [seq(linear(512)), seq(p, linear(8))],
    ),
}


def measure(models):
    with torch.no_grad(), Tracker() as tracker:
        tracker.track(*models)
        x = torch.ones(ROWS, WIDTH)
        for model in models:
            model(x)
        torch.empty(MiB)
    return tracker.measurement()


@pytest.mark.parametrize("schema", [1, 2])
@pytest.mark.parametrize("kind", [Attention, Mixer])
@pytest.mark.parametrize("refactor", REFACTORS)
def test_a_refactor_passes_and_hides_nothing(refactor, kind, schema):
    old, new = REFACTORS[refactor]
    before = measure(old(kind()))
    if schema == 1:
        before = replace(before, classes={})
    part = kind()
    assert not verdict_of(measure(new(part)), before).failed
    part.quadratic = True
    after = measure(new(part))
    named = [f for f in verdict_of(after, before).findings if after.classes.get(f.module) == kind.__name__]
    assert [(f.metric, f.fails, f.actual) for f in named] == [("forward_peak", True, SCRATCH)]


def test_two_models_of_one_shape_may_swap_their_calls():
    wasteful, lean = Attention(), Attention()
    wasteful.quadratic = True
    before = measure([wasteful, lean])
    assert not verdict_of(measure([lean, wasteful]), before, strict=True).failed
    lean.quadratic = True
    assert verdict_of(measure([lean, wasteful]), before).failed


def test_a_layer_cannot_hide_behind_a_sibling_that_shrank():
    before, after = (on_cpu(modules=transformer(retained={f"GPT.blocks.{n}": MiB})) for n in (1, 2))
    assert [f.module for f in verdict_of(after, before).findings if f.fails] == ["GPT.blocks.2"]


def test_a_removed_layer_is_listed_although_another_took_its_name():
    before = measure([seq(linear(), nn.Dropout(), nn.ReLU())])
    after = measure([seq(linear(), nn.ReLU())])
    verdict = verdict_of(after, before)
    assert verdict.renamed == {"Sequential.2": "Sequential.1"}
    assert [each.name for each in unpaired(verdict.baseline, Baseline.of(after))] == ["Sequential.1 (old)"]


def test_removing_any_layers_from_a_sequential_passes():
    generator = random.Random(0)
    kinds = (linear, Attention, nn.ReLU, nn.Dropout, nn.Identity, Mixer, lambda: nn.LayerNorm(WIDTH))
    for _ in range(20):
        layers = [generator.choice(kinds)() for _ in range(10)]
        kept = [layer for layer in layers if generator.random() < 0.7]
        verdict = verdict_of(measure([seq(*kept)]), measure([seq(*layers)]))
        assert [f for f in verdict.findings if f.fails and "." in (f.module or "")] == []


def test_a_baseline_holds_on_another_card():
    def on(card, size):
        modules = changed(transformer(), "GPT.head", backward_peak=size)
        return Measurement({"cpu": device(4), card: device(modules=modules)})

    assert verdict_of(on("cuda:3", MiB), on("cuda:0", MiB), strict=True).findings == ()
    (finding,) = verdict_of(on("cuda:3", 2 * MiB), on("cuda:0", MiB)).findings
    assert (finding.device, finding.module, finding.expected) == ("cuda:3", "GPT.head", MiB)


def test_a_second_card_grew_from_nothing():
    one, two = (Measurement(dict.fromkeys(cards, device())) for cards in (["cuda:1"], ["cuda:0", "cuda:1"]))
    assert {finding.device for finding in verdict_of(two, one).findings} == {"cuda:0"}
