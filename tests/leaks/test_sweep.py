"""Batches of random and of sorted lengths. `LEAK_SEEDS=200` gives the figures in docs/leaks.md."""

import os
import random

import pytest
import torch

from pytest_memtrack import Tracker
from pytest_memtrack.checks.leaks import check_leak
from pytest_memtrack.results import LeakLimit
from pytest_memtrack.tracking.events.leaks import LeakWatcher

from .loops import LOOPS

SEEDS = range(int(os.environ.get("LEAK_SEEDS", 2)))


class Keeper:
    def __init__(self, how):
        self.how, self.list, self.tensor = how, [], torch.empty(0)

    def __call__(self, value):
        if self.how == "list":
            self.list.append(value)
        elif self.how == "cat":
            self.tensor = torch.cat([self.tensor, value[None]])


def leaks(program):
    with Tracker() as t:
        t._session.steps.leaks = LeakWatcher(t._session, t._session.cuda_stats, LeakLimit())
        program(t.step)
    return [(f.metric, f.actual) for f in check_leak(LeakLimit(), t.measurement())]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("keeps", ["nothing", "list", "cat"])
@pytest.mark.parametrize("name", LOOPS)
def test_only_what_is_kept_is_a_leak(name, keeps):
    wrong = {}
    for seed in SEEDS:
        for order in (list, sorted):
            lengths = order(random.Random(seed).choices(range(16, 129), k=18))
            found = leaks(lambda step, lengths=lengths: LOOPS[name](lengths, Keeper(keeps), step))
            if found != ([] if keeps == "nothing" else [("growth_per_step", 4)]):
                wrong[seed, order.__name__] = found
    assert wrong == {}
