import json
import textwrap

import pytest

PREAMBLE = """\
import functools, gc
from collections import deque
import pytest, torch
from torch import nn
no_leak = pytest.mark.mem_no_leak
"""


@pytest.fixture
def run(pytester):
    """Runs a file of tests, and gives each one's entry in the JSON report by its name."""

    def run(source, *options):
        pytester.makepyfile(test_case=PREAMBLE + textwrap.dedent(source))
        pytester.runpytest("-p", "no:cacheprovider", "-p", "no:asyncio", "--memtrack-json=r.json", *options)
        tests = json.loads((pytester.path / "r.json").read_text())["tests"]
        return {name.partition("::test_")[2]: test for name, test in tests.items()}

    return run


def found(tests):
    """Each test's findings, or its message if it failed without any."""
    return {
        name: [(f["metric"], f["actual"]) for f in test["findings"]]
        or (test["message"] if test["outcome"] != "passed" else [])
        for name, test in tests.items()
    }
