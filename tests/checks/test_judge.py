from dataclasses import replace

import pytest

from pytest_memtrack.checks.compare import Unpaired, unpaired
from pytest_memtrack.measurement import (
    Leak,
    Measurement,
    ModuleFigures,
    Origin,
    RegionFigures,
    Snapshot,
    Steps,
)
from pytest_memtrack.results import GATED_MODULE_METRICS, Baseline, Finding, LeakLimit

from .builders import KiB, MiB, budget, device, on_cpu, transformer, verdict_of

FIGURES = [
    ("phase_peak", lambda size: {"phases": {"backward": Snapshot({"other": size})}}),
    ("category_peak", lambda size: {"categories": {"optimizer": size}}),
    ("snapshot", lambda size: {"snapshots": {"loaded": Snapshot({"other": size})}}),
    ("region_peak", lambda size: {"regions": {"save": RegionFigures(size, 0)}}),
    ("region_net", lambda size: {"regions": {"save": RegionFigures(0, size)}}),
    *((m, lambda size, m=m: {"modules": {"M": ModuleFigures(**{m: size})}}) for m in GATED_MODULE_METRICS),
]


def kinds(verdict):
    return [(finding.kind, finding.metric, finding.fails) for finding in verdict.findings]


@pytest.mark.parametrize(("metric", "parts"), FIGURES, ids=[metric for metric, _ in FIGURES])
def test_every_gated_figure_fails_alone_when_it_grows_and_is_listed_when_it_falls(metric, parts):
    small, large = on_cpu(**parts(MiB)), on_cpu(**parts(2 * MiB))
    assert kinds(verdict_of(large, small)) == [("regression", metric, True)]
    assert kinds(verdict_of(small, large)) == [("improvement", metric, False)]
    assert kinds(verdict_of(small, large, strict=True)) == [("improvement", metric, True)]
    assert kinds(verdict_of(large, large, strict=True)) == []


@pytest.mark.parametrize(("before", "allowed"), [(0, KiB), (10_000, KiB), (1_000_000, 10_000)])
def test_a_figure_must_pass_both_tolerances(before, allowed):
    assert not verdict_of(on_cpu(before + allowed), on_cpu(before)).failed
    assert verdict_of(on_cpu(before + allowed + 1), on_cpu(before)).failed


def test_a_negative_net_has_a_tolerance_too():
    def freeing(size):
        return on_cpu(regions={"free": RegionFigures(0, -size)})

    assert not verdict_of(freeing(990_000), freeing(1_000_000)).failed
    assert verdict_of(freeing(989_999), freeing(1_000_000)).failed


def test_a_category_that_appears_grew_from_zero():
    (finding,) = verdict_of(on_cpu(categories={"gradient": MiB}), on_cpu(categories={})).findings
    assert (finding.category, finding.expected, finding.actual) == ("gradient", 0, MiB)


def test_every_device_on_either_side_is_gated():
    both = Measurement({"cpu": device(MiB), "cuda:0": device(MiB)})
    gpu = Measurement({"cuda:0": device(MiB)})
    assert {(f.kind, f.device) for f in verdict_of(both, gpu).findings} == {("regression", "cpu")}
    assert {(f.kind, f.device) for f in verdict_of(gpu, both).findings} == {("improvement", "cpu")}


@pytest.mark.parametrize(("simulated", "metrics"), [("cuda", ["allocated", "reserved"]), (None, [])])
def test_allocator_figures_are_gated_only_when_simulated(simulated, metrics):
    def gpu(size):
        return Measurement({"cuda:0": device(MiB, allocated=size, reserved=size)}, simulated=simulated)

    assert [finding.metric for finding in verdict_of(gpu(4 * MiB), gpu(2 * MiB)).findings] == metrics


def test_a_renamed_module_is_listed_and_does_not_fail():
    modules = transformer()
    before = on_cpu(modules=modules)
    after = on_cpu(modules={name.replace("blocks", "layers"): figures for name, figures in modules.items()})
    assert verdict_of(after, before, strict=True).findings == ()
    assert unpaired(Baseline.of(before), Baseline.of(after)) == [
        Unpaired("cpu", "module", "GPT.layers", added=True),
        Unpaired("cpu", "module", "GPT.blocks", added=False),
    ]


def test_strict_wants_a_new_region_recorded():
    after = on_cpu(regions={"save": RegionFigures(MiB, 0)})
    assert not verdict_of(after, on_cpu()).failed
    assert kinds(verdict_of(after, on_cpu(), strict=True)) == [("missing", "baseline", True)]


def test_a_missing_baseline():
    assert not verdict_of(on_cpu()).failed
    assert kinds(verdict_of(on_cpu(), baseline_required=True)) == [("missing", "baseline", True)]
    assert verdict_of(on_cpu(), strict=True).failed
    assert not verdict_of(on_cpu(), baseline_required=True, strict=True, updating=True).failed


def test_updating_accepts_growth_but_not_a_broken_budget():
    assert not verdict_of(on_cpu(2 * MiB), on_cpu(MiB), updating=True).failed
    verdict = verdict_of(on_cpu(2 * MiB), on_cpu(MiB), updating=True, budgets=[budget(MiB)])
    assert [finding.kind for finding in verdict.findings if finding.fails] == ["budget"]


@pytest.mark.parametrize("updating", [False, True])
def test_a_marked_test_that_saw_no_tensor_fails_once(updating):
    verdict = verdict_of(Measurement({}), on_cpu(), budgets=[budget(1)], leak=LeakLimit(), updating=updating)
    assert kinds(verdict) == [("missing", "tensors", True)]
    assert "mem_distributed" in verdict.findings[0].detail


def test_an_unmarked_test_may_see_no_tensor():
    assert not verdict_of(Measurement({}), budgets=[budget(1)], must_measure=False, strict=True).failed


def test_findings_carry_the_rank_extra_ones_too():
    extra = [Finding("budget", "reserved", True)]
    verdict = verdict_of(replace(on_cpu(), rank=3), budgets=[budget(1)], extra=extra)
    assert [finding.rank for finding in verdict.findings] == [3, 3]


def leaks(*found, steps=6, limit=0, warmup=2):
    measurement = replace(on_cpu(steps=Steps("step", (0,) * steps)), leaks=found)
    return verdict_of(measurement, leak=LeakLimit(warmup, limit)).findings


def test_a_leak_is_measured_per_step_and_its_limit_is_inclusive():
    leak = Leak("tensors", "cpu", 24, 6, (Origin(24, 6, "activation", "M.head"),))
    (finding,) = leaks(leak, limit=3)
    assert (finding.kind, finding.actual) == ("leak", 4)
    assert (finding.module, finding.category) == ("M.head", "activation")
    assert leaks(leak, limit=4) == ()


def test_a_leak_below_a_byte_a_step_still_fails():
    assert leaks(Leak("tensors", "cpu", 4, 100))[0].actual == 1


def test_a_kept_graph_is_one_finding_with_its_tensors_and_counts_towards_the_limit():
    kept = (Leak("tensors", "cpu", 4, 1), Leak("graph", "cpu", 600, 1))
    metrics = [[finding.metric for finding in leaks(*kept, limit=limit)] for limit in (0, 603, 604)]
    assert metrics == [["growth_per_step"], ["graph_growth"], []]


def test_too_few_steps_fail():
    (finding,) = leaks(warmup=3)
    assert (finding.kind, finding.fails, finding.expected, finding.actual) == ("missing", True, 7, 6)


def test_a_cycle_fails_whatever_the_limit():
    held = (Origin(64, 1, "activation", "M"), Origin(8, 1, "other"))
    (finding,) = leaks(Leak("cycle", "cpu", 72, 1, held), limit=MiB)
    assert (finding.metric, finding.actual, finding.module) == ("reference_cycle", 72, "M")


@pytest.mark.parametrize(
    ("peak", "growth", "fails"),
    [(100 * MiB, 4 * KiB, False), (100 * KiB, 4 * KiB, True), (10_000 * MiB, 2 * MiB, True)],
)
def test_other_may_grow_by_a_negligible_share_of_the_peak(peak, growth, fails):
    def using(category, size):
        return on_cpu(peak, categories={category: size})

    verdict = verdict_of(using("other", KiB + growth), using("other", KiB))
    assert kinds(verdict) == [("regression", "category_peak", fails)]
    assert verdict_of(using("activation", KiB + growth), using("activation", KiB)).failed


def test_cyclic_is_gated_unless_the_baseline_is_from_schema_1():
    assert kinds(verdict_of(on_cpu(cyclic=MiB), on_cpu())) == [("regression", "cyclic", True)]
    old = Baseline({"cpu": replace(Baseline.of(on_cpu()).devices["cpu"], cyclic=None)}, "2.13.0")
    assert not verdict_of(on_cpu(cyclic=MiB), baseline=old).findings
