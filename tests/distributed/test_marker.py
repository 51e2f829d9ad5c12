"""`mem_distributed` with the fake backend, and groups that tests make themselves."""

import sys

import pytest
import torch
import torch.distributed as dist
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.testing._internal.distributed.fake_pg import FakeStore

from pytest_memtrack import Tracker

from .processes import reports_by_name
from .training import MODEL, WRAPPERS, Net, backward, listed, tensors, train


@pytest.mark.parametrize(
    "world_size", [pytest.param(size, marks=pytest.mark.mem_distributed(size)) for size in (2, 8, 64)]
)
@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", ["real", "fake"])
def test_sharding_arithmetic(kind, wrapper, world_size):
    with tensors(kind):
        model = WRAPPERS[wrapper](Net())
        with Tracker() as t:
            optimizer = train(model)
            held = t.current()
    share = MODEL if wrapper == "ddp" else MODEL // world_size
    step_counters = 4 * len(optimizer.state)
    assert (held["parameter"], held["gradient"], held["optimizer"]) == (
        share,
        share,
        2 * share + step_counters,
    )


def test_the_group_encloses_function_fixtures_only_and_always_goes(pytester):
    pytester.makepyfile(
        """
        import unittest
        import pytest, torch, torch.distributed as dist

        marked = pytest.mark.mem_distributed(8, rank=3)

        def here():
            torch.ones(1)
            return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else None

        @pytest.fixture(scope="class")
        def wide():
            assert here() is None
            yield
            assert here() is None

        @pytest.fixture
        def narrow():
            assert here() == (3, 8)
            yield
            assert here() == (3, 8)

        @pytest.fixture
        def broken(narrow):
            raise OSError

        @marked
        class TestBoth:
            def test_both(self, narrow, wide): assert here() == (3, 8)

        @marked
        def test_no_fixture(): assert here() == (3, 8)
        @marked
        def test_raises(): raise OSError
        @marked
        def test_broken_fixture(broken): ...
        @marked
        def test_destroys_it():
            here()
            dist.destroy_process_group()

        @marked
        class TestCase(unittest.TestCase):
            def setUp(self): assert here() == (3, 8)
            def test_method(self): assert here() == (3, 8)

        def test_unmarked(): assert here() is None
        """
    )
    hook = sys.excepthook
    for options in ([], ["--memtrack-off"]):
        pytester.runpytest(*options).assert_outcomes(passed=5, failed=1, errors=1)
    assert sys.excepthook is hook


def test_bad_markers_name_the_test_the_argument_and_the_choices(pytester):
    cases = {
        "0": "world_size: 0",
        "'2'": "world_size: '2'",
        "": "world_size",
        "2, backend='mpi'": "fake, gloo, nccl",
        "2, rank=2": "from 0 to 1",
        "2, rank=(0, 2)": "from 0 to 1",
        "2, rank=(1, 1)": "a tuple of different ones",
        "2, rank=()": "rank: ()",
        "2, ranks=1": "world_size, backend, rank, timeout",
        "2, backend='gloo', rank=1": "runs every rank",
        "2, backend='gloo', timeout=0": "timeout: 0",
        "4096, backend='gloo'": "4096 processes",
        "2, backend='gloo')\n@pytest.mark.mem_simulate(": "mem_simulate",
    }
    tests = (f"@pytest.mark.mem_distributed({given})\ndef test_{n}(): ..." for n, given in enumerate(cases))
    pytester.makepyfile("\n".join(["import pytest", *tests]))
    result = pytester.runpytest()
    result.assert_outcomes(errors=len(cases))
    for (name, report), expected in zip(
        reports_by_name(result, "setup").items(), cases.values(), strict=True
    ):
        assert f"::{name}:" in report.longreprtext
        assert expected in report.longreprtext


def test_a_group_left_by_someone_else_is_reported_and_kept(pytester):
    pytester.makepyfile("import pytest\n@pytest.mark.mem_distributed(2)\ndef test_it(): ...")
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=3)
    try:
        pytester.runpytest().stdout.fnmatch_lines(["*one exists already (fake, 3 ranks)*"])
        assert dist.get_world_size() == 3
    finally:
        dist.destroy_process_group()


def test_a_test_that_spawns_its_own_workers_is_told_of_the_marker(pytester):
    pytester.makepyfile(
        """
        import subprocess, sys, pytest

        @pytest.mark.mem_budget("1GiB")
        def test_it():
            subprocess.run([sys.executable, "-c", "pass"], check=True)
        """
    )
    result = pytester.runpytest()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*mem_distributed*gloo*"])


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(("meter", "kind"), [("tensors", "real"), ("tensors", "fake"), ("allocator", "real")])
def test_a_group_made_while_tracking(meter, kind, wrapper):
    with tensors(kind), Tracker(meter) as t:
        dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
        try:
            model = WRAPPERS[wrapper](Net())
            backward(model)
            gradients = t.current()["gradient"]
        finally:
            dist.destroy_process_group()
    reduction = "all_reduce" if wrapper == "ddp" else "reduce_scatter"
    assert sum(size for _, size in listed(t, reduction, "backward")) == MODEL
    assert gradients == (MODEL if wrapper == "ddp" else MODEL // 2)


@pytest.mark.parametrize(
    "rank", [pytest.param(rank, marks=pytest.mark.mem_distributed(2, rank=rank)) for rank in (0, 1)]
)
def test_no_mesh_of_an_earlier_test_comes_back(rank):
    mesh = dist.init_device_mesh("cpu", (2,))
    doubled = 2 * distribute_tensor(torch.arange(3.0), mesh, [Replicate()], src_data_rank=None)
    assert doubled.device_mesh is mesh
    assert doubled.redistribute(placements=[Shard(0)]).to_local().tolist() == [[0, 2], [4]][rank]
