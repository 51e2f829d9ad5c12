"""A loss belongs to the forward pass. Arithmetic on it after backward does not."""

import pytest
import torch
from torch import nn

from pytest_memtrack import Tracker

from .truth import MiB

AFTERWARDS = {
    "isfinite": lambda model, out, loss: torch.isfinite(loss),
    "scaled": lambda model, out, loss: loss.detach() * 8,
    "summed": lambda model, out, loss: (loss + loss) / 2,
    "accuracy": lambda model, out, loss: (out.argmax(-1) == 0).float().mean(),
    "weight norm": lambda model, out, loss: model.weight.norm(),
}


def forward_peak(afterwards, steps):
    with Tracker() as t:
        model = nn.Linear(256, 256)
        optimizer = torch.optim.Adam(model.parameters())
        for _ in range(steps):
            out = model(torch.ones(8, 256))
            loss = out.sum()
            loss.backward()
            optimizer.step()
            afterwards(model, out, loss)
            optimizer.zero_grad()
    return t.measurement().devices["cpu"].phases["forward"].total


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("name", AFTERWARDS)
def test_logging_after_the_step_leaves_the_forward_peak_alone(name, steps):
    assert forward_peak(AFTERWARDS[name], steps) == forward_peak(lambda *_: None, steps)


def test_a_second_loss_on_the_same_output_is_forward_too():
    model, x = nn.Linear(4, 256), torch.ones(1024, 4)
    with Tracker() as t:
        out = model(x)
        out.sum().backward(retain_graph=True)
        _logged = out.abs()
        second = out.exp()
        second.sum().backward()
    assert (t.current()["activation"], t.current()["other"]) == (2 * MiB, MiB)


def test_with_no_module_every_use_of_a_weight_is_forward():
    weight = torch.ones(MiB // 4, requires_grad=True)
    with Tracker() as t:
        for _ in range(2):
            out = weight.exp()
            assert t.current()["activation"] == MiB
            out.sum().backward()
