import pytest

BAD = {
    "mem_budget()": "missing a required argument: 'limit'; write mem_budget(limit, *, device=None",
    "mem_budget(1, 'cpu')": "too many positional arguments",
    "mem_budget(1, catgory='other')": "unknown keyword 'catgory'; choose from limit, device, category,",
    "mem_budget('2G')": "limit: '2G' is not a size: write \"2GiB\"",
    "mem_budget(1.5)": "limit: 1.5 is not a size",
    "mem_budget(1, device='gpu')": "device: 'gpu' is not valid; choose from cpu, cuda",
    "mem_budget(1, category='grads')": "category: 'grads' is not valid; choose from parameter, buffer,",
    "mem_budget(1, module=nn.Linear)": "module: <class",
    "mem_budget(1, region='')": "region: '' is not valid",
    "mem_budget(1, module='a', region='b')": "module and region cannot be combined",
    "mem_budget(1, module='a', metric='net')": "metric: 'net' is not valid; choose from parameters,",
    "mem_budget(1, region='a', metric='retained')": "metric: 'retained' is not valid; choose from peak, net",
    "mem_budget(1, metric='retained')": "choose from allocated, reserved, net, rss, or add module=",
    "mem_budget(1, category='other', metric='allocated')": "cannot be combined with category",
    "memtrack('5%')": "too many positional arguments; write memtrack(*, rel=None",
    "memtrack(tolerance=1)": "unknown keyword 'tolerance'; choose from rel, abs, baseline, meter",
    "memtrack(rel=5)": 'rel: 5 is not valid; write a percentage such as "5%", or a fraction below 1',
    "memtrack(rel='-1%')": "rel: '-1%' is not valid",
    "memtrack(rel=float('nan'))": "rel: nan is not valid",
    "memtrack(abs='1,5GiB')": "abs: '1,5GiB' is not a size",
    "memtrack(baseline='no')": "baseline: 'no' is not valid; choose from True, False",
    "memtrack(meter='rss')": "meter: 'rss' is not valid; choose from tensors, allocator",
    "mem_no_leak(warmup=-1)": "warmup: -1 is not valid",
    "mem_no_leak(warmup=True)": "warmup: True is not valid",
    "mem_no_leak(limit='-1MiB')": "limit: '-1MiB' is not a size",
    "mem_no_leak(steps=3)": "unknown keyword 'steps'; choose from warmup, limit",
}


def test_a_bad_marker_is_an_error_that_names_the_test_the_argument_and_the_choices(project):
    project.write("".join(f"@pytest.mark.{mark}\ndef test_{n}(): hold()\n" for n, mark in enumerate(BAD)))
    result = project.run()
    result.assert_outcomes(errors=len(BAD))
    for n, (mark, cause) in enumerate(BAD.items()):
        message = result.tests[f"test_{n}"]["message"]
        assert message.startswith(f"Bad {mark.partition('(')[0]} marker on test_a.py::test_{n}: ")
        assert cause in message
    assert "markers.py" not in result.text


def test_xfail_does_not_hide_a_bad_marker(project):
    project.write("@pytest.mark.xfail\n@pytest.mark.mem_budget('2G')\ndef test_it(): hold()")
    project.run().assert_outcomes(errors=1)


def test_budgets_are_inclusive_and_stack_from_every_level(project):
    project.write("""
        pytestmark = pytest.mark.mem_budget("4 kB", device=torch.device("cpu"))

        def test_at_the_limit(): hold(4000)
        def test_one_byte_over(): hold(4001)

        @pytest.mark.mem_budget("1MiB")
        def test_a_looser_budget_does_not_lift_the_modules(): hold(4001)

        @pytest.mark.mem_budget(100)
        class TestTight:
            def test_over(self): hold(101)

        @pytest.mark.parametrize("size", [50, pytest.param(60, marks=pytest.mark.mem_budget(59))])
        def test_param(size): hold(size)
    """)
    result = project.run()
    result.assert_outcomes(passed=2, failed=4)
    assert {name for name, kinds in result.kinds.items() if not kinds} == {
        "test_at_the_limit",
        "test_param[50]",
    }
    assert set().union(*result.kinds.values()) == {"budget"}


def test_each_selector_reaches_its_figure(project):
    project.write("""
        @pytest.mark.parametrize("case", [
            pytest.param(0, id=f"{name}-{verdict}", marks=pytest.mark.mem_budget(size - less, **selector))
            for name, size, selector in [
                ("category", 4 * 10 * 20, dict(category="parameter")),
                ("module", 4 * 3 * 20, dict(module="Sequential.*")),
                ("metric", 4 * 3 * 10, dict(module="Sequential.0", metric="inputs")),
                ("region", 500, dict(region="load")),
                ("net", 200, dict(region="load", metric="net")),
            ]
            for verdict, less in [("passed", 0), ("failed", 1)]
        ])
        def test_it(case, memtrack):
            out = nn.Sequential(nn.Linear(10, 20, bias=False))(torch.ones(3, 10))
            with memtrack.region("load"):
                kept = hold(200)
                hold(300)
    """)
    outcomes = project.run().outcomes
    assert len(outcomes) == 10
    assert outcomes == {name: name[:-1].rpartition("-")[2] for name in outcomes}


def test_no_gate_passes_by_measuring_nothing(project):
    project.write("""
        @pytest.mark.mem_budget("1GiB")
        def test_no_tensor(): pass

        @pytest.mark.memtrack(baseline=False)
        def test_no_tensor_and_no_baseline(): pass

        @pytest.mark.mem_budget("1GiB", module="Nope.*")
        def test_no_match(): hold()

        @pytest.mark.mem_no_leak
        def test_few_steps(memtrack):
            for _ in range(5):
                hold()
                memtrack.step()

        def test_the_fixture_alone_is_no_gate(memtrack): pass
    """)
    result = project.record()
    result.assert_outcomes(failed=4, passed=1)
    assert list(project.entries()) == ["test_the_fixture_alone_is_no_gate"]


def test_the_leak_markers_arguments_apply(project):
    project.write("""
        @pytest.mark.parametrize("leaks", [
            pytest.param(10, id="leak", marks=pytest.mark.mem_no_leak),
            pytest.param(10, id="allowed", marks=pytest.mark.mem_no_leak(limit="8B")),
            pytest.param(6, id="slow start", marks=pytest.mark.mem_no_leak),
            pytest.param(6, id="warmed up", marks=pytest.mark.mem_no_leak(warmup=6)),
        ])
        def test_it(leaks, memtrack):
            kept = []
            for step in range(10):
                kept.append(hold(8) if step < leaks else None)
                memtrack.step()
    """)
    assert project.run().kinds == {
        "test_it[leak]": {"leak"},
        "test_it[allowed]": set(),
        "test_it[slow start]": {"leak"},
        "test_it[warmed up]": set(),
    }


@pytest.mark.parametrize(
    ("keys", "failing"),
    [
        ({}, {"test_default", "test_tight", "TestMerged::test_tight"}),
        ({"memtrack_rel": "4%"}, {"test_tight", "TestMerged::test_tight"}),
        ({"memtrack_abs": "3 kB"}, {"test_tight", "TestMerged::test_tight"}),
    ],
)
def test_a_markers_tolerance_beats_the_ini_keys(project, keys, failing):
    project.write("""
        @pytest.mark.memtrack
        def test_default(): hold()
        @pytest.mark.memtrack(rel="3.1%")
        def test_percent(): hold()
        @pytest.mark.memtrack(rel=0.031)
        def test_fraction(): hold()
        @pytest.mark.memtrack(abs="3 kB")
        def test_abs(): hold()
        @pytest.mark.memtrack(rel=0, abs=0)
        def test_tight(): hold()

        @pytest.mark.memtrack(abs="3 kB")
        class TestMerged:
            @pytest.mark.memtrack(rel=0)
            def test_keeps_the_class_abs(self): hold()
            @pytest.mark.memtrack(rel=0, abs=0)
            def test_tight(self): hold()
    """)
    project.record()
    project.configure(**keys)
    project.size(103_000)
    assert {name for name, kinds in project.run().kinds.items() if kinds} == failing


def test_a_model_that_only_workers_run_does_not_pass_for_measured(project):
    project.write(
        """
        import multiprocessing

        pytestmark = pytest.mark.mem_budget("1MiB")

        @pytest.fixture
        def model(): return nn.Linear(2, 2)

        def start(daemon=False):
            worker = multiprocessing.get_context("fork").Process(target=int, daemon=daemon)
            worker.start()
            worker.join()

        def test_given(model): start()
        def test_built(): model = nn.Linear(2, 2); torch.ones(2); start()
        def test_run_here(model): start(); model(torch.ones(2))
        def test_loader(model): start(daemon=True)
        def test_no_model(): start(); hold()
        """
    )
    result = project.run()
    assert {name for name, kinds in result.kinds.items() if kinds} == {"test_given", "test_built"}
    result.assert_outcomes(passed=3, failed=2)
    assert "mem_distributed" in result.tests["test_given"]["message"]
