"""What a large suite costs with every report on. Run it with `make bench`.

Each test trains a small model for one step, and one in a hundred breaks its budget. One process runs the
tests and writes the reports, so its memory includes torch's own.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

FORMATS = ("html", "json", "csv", "markdown")
CONFTEST = """
import json, pathlib, resource, time
import pytest, torch

def usage():
    return time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

@pytest.fixture(scope="session", autouse=True)
def loaded():
    import pytest_memtrack
    with pytest_memtrack.Tracker():
        torch.ones(1)
    global start
    start = usage()

def pytest_unconfigure():
    pathlib.Path("usage").write_text(json.dumps([start, usage()]))
"""
SUITE = """
import pytest, torch
from torch import nn

enough, too_little = pytest.mark.mem_budget("1MiB"), pytest.mark.mem_budget("1KiB")
cases = [pytest.param(n, marks=enough if n % 100 else too_little) for n in range({tests})]

@pytest.mark.parametrize("n", cases)
def test_step(n):
    width = 16 + n % 97
    model = nn.Sequential(nn.Linear(16, width), nn.GELU(), nn.Linear(width, 4))
    optimizer = torch.optim.AdamW(model.parameters())
    model(torch.ones(1 + n // 97, 16)).sum().backward()
    optimizer.step()
"""
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def run_suite(folder, tests):
    (folder / "conftest.py").write_text(CONFTEST)
    (folder / "test_it.py").write_text(SUITE.format(tests=tests))
    command = [sys.executable, "-B", "-m", "pytest", "-p", "memtrack", "-p", "no:unraisableexception"]
    command += [f"--memtrack-{name}=report.{name}" for name in FORMATS]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    failures = len(range(0, tests, 100))
    if f" {failures} failed, {tests - failures} passed" not in run.stdout:
        sys.exit(run.stdout[-4000:] + run.stderr)
    (began, rss_before), (ended, rss) = json.loads((folder / "usage").read_text())
    sizes = [(folder / f"report.{name}").stat().st_size / 1e6 for name in FORMATS[:3]]
    megabytes = [rss * _RSS_UNIT / 1e6, (rss - rss_before) * _RSS_UNIT / 1e6]
    return [tests, 1000 * (ended - began) / tests, *megabytes, *sizes]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", type=int, default=[500, 5000], help="the sizes of suite to run")
    rows = []
    for tests in parser.parse_args().tests:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(run_suite(Path(folder), tests))
    headers = [
        "tests",
        "CPU ms a test",
        "peak RSS, MB",
        "added since the first test",
        "HTML, MB",
        "JSON",
        "CSV",
    ]
    print(tabulate(rows, headers, floatfmt=".1f"))


if __name__ == "__main__":
    main()
