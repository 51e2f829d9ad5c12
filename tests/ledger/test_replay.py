"""The ledger on logs that are written by hand. No tensor is made: sizes are plain numbers."""

import subprocess
import sys

from pytest_memtrack.ledger.autograd_nodes import Graph
from pytest_memtrack.ledger.ledger import Ledger, Span
from pytest_memtrack.ledger.position import Cursor
from pytest_memtrack.ledger.records import (
    ACTIVATION,
    GRADIENT,
    PARAMETER,
    TEMPORARY,
    Claim,
    ModuleNode,
    Substitute,
    new_allocation,
)

THREAD = 1


class Log:
    def __init__(self):
        self.ledger = Ledger()
        self.cursor = Cursor(self.ledger)

    def allocate(self, size, claim=None, *, older=False):
        allocation = new_allocation(self, None, size, "cpu", None if older else self.cursor)
        allocation.claim = claim
        self.ledger.log.append(allocation)
        return allocation

    def free(self, allocation):
        self.ledger.log.append(allocation)

    def mark(self, *call):
        self.ledger.log.append(call)

    def replay(self):
        self.ledger.replay()
        return self.ledger.devices["cpu"]


def test_it_needs_no_torch():
    code = "import sys, pytest_memtrack.ledger.position; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_peak_remembers_what_was_live():
    log = Log()
    first, second = log.allocate(100), log.allocate(30)
    log.free(first)
    log.allocate(60)
    cpu = log.replay()
    assert (cpu.peak[0], cpu.levels[0]) == (130, 90)
    assert [allocation for allocation, _ in cpu.live_at(cpu.at_peak)] == [first, second]


def test_a_model_found_late_raises_every_level():
    log = Log()
    log.free(log.allocate(100))
    log.replay()
    log.allocate(7, Claim(PARAMETER), older=True)
    cpu = log.replay()
    peak = cpu.absolute(cpu.peak)
    assert (peak[0], peak[PARAMETER]) == (107, 7)


def test_a_claim_before_the_replay_counts_from_birth():
    log = Log()
    gradient = log.allocate(40)
    log.free(log.allocate(10))
    log.ledger.apply_claim(gradient, Claim(GRADIENT), displace=True)
    assert log.replay().peak[GRADIENT] == 40


def test_a_module_is_charged_in_forward_and_in_backward():
    log, model = Log(), ModuleNode(None, "Model")
    layer, cursor = ModuleNode(model, "layer"), log.cursor
    log.mark(cursor.enter_module, model, {}, 0, Graph(THREAD, 0))
    log.allocate(5)
    log.mark(cursor.enter_module, layer, {}, 1, None)  # It makes autograd nodes 1 and 2.
    scratch = log.allocate(100)
    log.allocate(20)
    log.free(scratch)
    log.mark(cursor.exit_module, {}, 3)
    log.mark(cursor.exit_module, {}, 4)
    log.mark(cursor.begin_backward, THREAD)
    log.mark(cursor.enter_node, 3)
    log.free(log.allocate(300))
    log.mark(cursor.enter_node, 2)
    log.free(log.allocate(50))
    log.mark(cursor.end_backward)
    cpu = log.replay()
    figures = [(t.retained, t.forward_peak, t.backward_peak) for t in map(cpu.tallies.get, (model, layer))]
    assert figures == [(25, 125, 300), (20, 120, 50)]
    assert (cpu.peak_place.phase, cpu.peak[ACTIVATION], cpu.peak[TEMPORARY]) == ("backward", 25, 300)


def test_a_region_is_measured_from_its_entry():
    log, span = Log(), Span("step")
    log.allocate(1000)
    log.mark(log.ledger.begin_region, span)
    log.free(log.allocate(70))
    log.allocate(8)
    log.mark(log.ledger.end_region, span)
    log.replay()
    assert log.ledger.measure_region(span, "cpu") == (70, 8)


def test_a_result_takes_over_only_an_operand_that_is_freed_at_once():
    peaks = []
    for freed_at_once in (True, False):
        log = Log()
        zeros = log.allocate(64)
        log.allocate(64).hint = Substitute(zeros, from_earlier_node=False)
        if not freed_at_once:
            log.allocate(1)
        log.free(zeros)
        peaks.append(log.replay().peak[0])
    assert peaks == [64, 129]
