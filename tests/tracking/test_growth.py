"""Four times the job takes four times the work, counted in function calls."""

import cProfile
import pstats

import pytest
import torch
from torch import nn

from pytest_memtrack import Tracker


class Stack(nn.Module):
    def __init__(self, depth, kept):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(depth))
        self.kept = kept

    def forward(self, x):
        for layer in self.layers:
            self.kept(activation := nn.ReLU())
            x = activation(layer(x))
        return x


def modules_made_in_forward(n):
    Stack(n, lambda module: None)(torch.ones(4)).sum().backward()


def modules_made_in_forward_and_kept(n):
    Stack(n, [].append)(torch.ones(4)).sum().backward()


def ensemble(n):
    models = [nn.Linear(4, 4) for _ in range(n)]
    optimizers = [torch.optim.SGD(model.parameters(), momentum=0.9) for model in models]
    losses = [model(torch.ones(4)).sum() for model in models]
    for loss, optimizer in zip(losses, optimizers, strict=True):
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return models, optimizers


def calls(job, n):
    with cProfile.Profile() as profile, Tracker() as t:
        job(n)
    t.to_dict()
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("job", [modules_made_in_forward, modules_made_in_forward_and_kept, ensemble])
def test_work_is_linear(job):
    calls(job, 2)
    assert calls(job, 200) < 4.4 * calls(job, 50)


def test_each_of_many_models_has_its_gradients_and_state_claimed():
    with Tracker() as t:
        _kept = ensemble(50)
    weights = 5 * 4 * 4
    categories = t.measurement().devices["cpu"].categories
    assert (categories["gradient"], categories["optimizer"]) == (weights, 50 * weights)
    assert categories.get("temporary", 0) < weights  # As an unclaimed gradient would be.
