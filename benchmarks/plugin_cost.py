"""What the plugin adds to a trivial test, and how baselines scale. Figures are CPU time.

python benchmarks/plugin_cost.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from pytest_memtrack.baselines.store import Store
from pytest_memtrack.baselines.variant import Variant
from pytest_memtrack.checks.judge import judge
from pytest_memtrack.measurement import DeviceMeasurement, Measurement, ModuleFigures, Snapshot
from pytest_memtrack.results import Baseline, Tolerance

CONFTEST = """
import pathlib, time
import pytest, torch

@pytest.fixture(scope="session", autouse=True)
def loaded():
    import pytest_memtrack.plugin.item.attempt
    with pytest_memtrack.Tracker():
        torch.ones(1)
    global start
    start = time.process_time()

def pytest_unconfigure():
    pathlib.Path("seconds").write_text(str(time.process_time() - start))
"""
SUITE = """
import pytest, torch

{marker}
@pytest.mark.parametrize("n", range({tests}))
def test_it(n):
    torch.ones(1)
"""


def suite_seconds(folder, tests, marker, *arguments):
    """From the first test to the end of the run, so reading, judging, writing and the summary all count."""
    (folder / "conftest.py").write_text(CONFTEST)
    (folder / "test_it.py").write_text(SUITE.format(marker=marker, tests=tests))
    command = [
        sys.executable,
        "-B",
        "-m",
        "pytest",
        "-p",
        "memtrack",
        "-p",
        "no:unraisableexception",
        *arguments,
    ]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
    return float((folder / "seconds").read_text())


def trivial_tests(folder, tests):
    marker = "@pytest.mark.memtrack"
    bare = suite_seconds(folder, tests, "")
    recording = suite_seconds(folder, tests, marker, "--memtrack-update-baselines")
    comparing = suite_seconds(folder, tests, marker)
    return [tests, *(1000 * seconds / tests for seconds in (bare, recording - bare, comparing - bare))]


def model(modules, size):
    names = ["Model", *(f"Model.{number}" for number in range(modules - 1))]
    figures = ModuleFigures(parameters=size, retained=size, forward_peak=size, backward_peak=size, calls=1)
    device = DeviceMeasurement(Snapshot({"other": size}), modules=dict.fromkeys(names, figures))
    return Measurement({"cpu": device}, torch_version="2.13.0")


def large_baseline(folder, tests, modules):
    """Every figure has doubled, which is the most work for the comparison."""
    entries = {f"test_{n}": {Variant(): Baseline.of(model(modules, 2**20))} for n in range(tests)}
    grown = model(modules, 2**21)
    settings = dict.fromkeys(("baseline_required", "strict", "must_measure", "updating"), False)
    start = time.process_time()
    Store(folder).edit("test_it.py", lambda stored: stored.update(entries))
    saved = time.process_time()
    stored = Store(folder).read("test_it.py")
    loaded = time.process_time()
    for variants in stored.values():
        judge(
            grown,
            budgets=(),
            leak=None,
            baseline=variants[Variant()],
            tolerance=Tolerance(0.01, 1024),
            **settings,
        )
    return [tests, modules, loaded - saved, time.process_time() - loaded, saved - start]


def in_new_folder(measure, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        return measure(Path(folder), *arguments)


if __name__ == "__main__":
    rows = [in_new_folder(trivial_tests, tests) for tests in (200, 2000)]
    headers = ["tests", "untracked, ms a test", "added when recording", "added when comparing"]
    print(tabulate(rows, headers, floatfmt=".2f"), end="\n\n")
    rows = [in_new_folder(large_baseline, *size) for size in ((200, 20), (2000, 20), (1, 1000), (1, 10_000))]
    print(tabulate(rows, ["tests", "modules each", "load, s", "compare, s", "save, s"], floatfmt=".2f"))
