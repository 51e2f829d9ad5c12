"""A tracker's records are freed by the next tracker once nothing can read them, and no sooner."""

import _thread
import copy
import gc
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import methodcaller

import pytest
import torch
from torch import nn

from pytest_memtrack import Tracker
from pytest_memtrack.ledger.records import Allocation, ModuleNode
from pytest_memtrack.tracking.events import calls
from pytest_memtrack.tracking.state import State

from .truth import MiB, mib


def run_another():
    with Tracker():
        pass


@pytest.mark.parametrize("meter", ["tensors", "allocator"])
def test_a_finished_trackers_records_need_no_collection(meter, monkeypatch):
    def records():
        return sum(type(found) in (Allocation, ModuleNode) for found in gc.get_objects())

    model = nn.Sequential(*(nn.Linear(4, 4) for _ in range(100)))
    optimizer = torch.optim.AdamW(model.parameters())
    gc.collect()
    monkeypatch.setattr(gc, "collect", lambda *_: 0)
    gc.disable()
    try:
        before = records()
        with Tracker(meter) as t:
            model(torch.ones(4)).sum().backward()
            optimizer.step()
        assert records() - before > 100 * 2 * 3  # Each weight and bias, and AdamW's two averages of it.
        del t
        run_another()
        assert records() - before < 10  # Nothing for each layer.
    finally:
        gc.enable()


def test_a_region_and_a_copy_stay_readable_once_the_tracker_is_reused_and_dropped():
    with Tracker() as first, first.region("part") as region:
        mib(1)
    with first:
        mib(2)
    second = copy.copy(first)
    del first
    run_another()
    assert (region.peak, second.peak().total) == (MiB, 2 * MiB)


@pytest.mark.parametrize("thread_lives_on", [False, True])
def test_a_finalizer_can_read_a_tracker_that_is_collected_with_it(thread_lives_on):
    class Logger:
        def __del__(self):
            run_another()
            peaks.append(self.tracker.peak().total)

    peaks = []
    with ThreadPoolExecutor(1) as pool:
        with Tracker() as t:
            mib(1)
            if thread_lives_on:
                pool.submit(int).result()
        logger = Logger()
        logger.tracker, logger.itself = t, logger
        del t, logger
        gc.collect()
    assert peaks == [MiB]


def test_a_read_that_is_under_way_outlasts_entering_the_tracker_again():
    with Tracker() as t:
        mib(1)
    with t._reading() as session:  # Where another thread may be.
        with t:
            mib(2)
        run_another()
        assert session.ledger.devices["cpu"].peak[0] == MiB


def test_a_thread_that_is_starting_a_call_outlasts_its_tracker(monkeypatch):
    def slow_check(module):
        entering.set()
        stopped.wait(60)
        return False

    def discover(*args):
        original(*args)
        run_another()

    entering, stopped, original = threading.Event(), threading.Event(), State.discover
    monkeypatch.setattr(calls, "_is_compiler_output", slow_check)
    monkeypatch.setattr(State, "discover", discover)
    with ThreadPoolExecutor(1) as pool:
        with Tracker():
            result = pool.submit(nn.Identity(), 7)
            entering.wait(60)
        stopped.set()
        assert result.result() == 7


def test_an_interrupt_that_lands_as_a_tracker_is_dropped_is_raised():
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with Tracker() as t:
            mib(1)
        held, interrupt = [t], partial(_thread.interrupt_main, signal.SIGVTALRM)
        del t
        with pytest.raises(KeyboardInterrupt):
            # No Python code runs between these two, so the signal is still waiting when the tracker goes.
            list(map(methodcaller("__call__"), [interrupt, held.clear]))
            time.sleep(0.01)
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_an_interrupt_that_lands_as_the_next_tracker_frees_the_records_is_raised(monkeypatch):
    with Tracker() as t:
        nn.Linear(4, 4)(torch.ones(4))
    monkeypatch.setattr(calls._Lease, "__del__", lambda _: signal.raise_signal(signal.SIGVTALRM))
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        del t
        with pytest.raises(KeyboardInterrupt):
            run_another()
    finally:
        monkeypatch.undo()
        signal.signal(signal.SIGVTALRM, before)


def test_a_tracker_that_lasts_until_python_exits_prints_nothing():
    program = """
import torch
from pytest_memtrack import Tracker
with Tracker() as torch.kept:
    torch.nn.Linear(4, 4)(torch.ones(4))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "Exception" not in result.stderr
