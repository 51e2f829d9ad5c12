"""The tracker's own garbage collections never make a run look better than it is."""

import gc
import sys

import pytest

from pytest_memtrack import Tracker
from pytest_memtrack.checks.budgets import check_budget
from pytest_memtrack.results import Budget

from .test_steps import in_a_cycle
from .truth import MiB, mib


def figure(tracker, **selectors):
    (finding,) = check_budget(Budget(0, "0", **selectors), tracker.measurement())
    return finding.actual


def cyclic(tracker):
    return tracker.measurement().devices["cpu"].cyclic


def test_every_budget_holds_for_the_run_without_our_collections(meter):
    with Tracker(meter) as t:
        for _ in range(4):
            in_a_cycle(mib())
            t.step()
        with t.region("rest"):
            for _ in range(6):
                in_a_cycle(mib())
                t.step()
            mib(3)
    assert (t.peak().total, cyclic(t)) == (3 * MiB, 10 * MiB)
    assert figure(t) == figure(t, category="other") == 13 * MiB
    assert (figure(t, region="rest"), figure(t, region="rest", metric="net")) == (9 * MiB, 6 * MiB)


@pytest.mark.parametrize(("every", "garbage", "peak"), [(1, 0, 1), (4, 3, 4), (12, 11, 12)])
@pytest.mark.parametrize("generation", [1, 2])
def test_the_programs_own_collection_frees_as_usual(meter, generation, every, garbage, peak):
    with Tracker(meter) as t:
        for step in range(1, 13):
            in_a_cycle(mib())
            t.step()
            if step % every == 0:
                gc.collect(generation)
    assert (cyclic(t), figure(t)) == (garbage * MiB, peak * MiB)


def test_garbage_after_the_peak_does_not_raise_it():
    with Tracker() as t:
        mib(8)
        for _ in range(3):
            in_a_cycle(mib())
            t.step()
    assert (cyclic(t), figure(t)) == (3 * MiB, 8 * MiB)


def test_an_inner_trackers_collections_hide_nothing_from_the_outer():
    with Tracker() as outer, Tracker() as inner:
        for _ in range(5):
            in_a_cycle(mib())
            inner.step()
    assert figure(outer) == figure(inner) == 5 * MiB


def test_a_first_import_that_keeps_its_callers_frames_is_not_the_tests_garbage(tmp_path, monkeypatch):
    (tmp_path / "keeps_frames.py").write_text("import sys\ndef f():\n    frame = sys._getframe()\nf()\n")
    monkeypatch.syspath_prepend(tmp_path)

    def build():
        scratch = mib()
        __import__("keeps_frames")
        return scratch.numel()

    with Tracker() as t:
        build()
        assert t.current().total == MiB
        t.step()
    del sys.modules["keeps_frames"]
    assert (cyclic(t), t.current().total) == (0, 0)
