import json
import shlex
import textwrap

import pytest
import yaml

HEADER = '''
import os, random, unittest
import pytest, torch
from torch import nn

def hold(size=None):
    """Allocates `size` bytes, or as many as the SIZE variable says."""
    return torch.empty(int(os.environ["SIZE"]) if size is None else size, dtype=torch.uint8)

'''


class Project:
    """A user's project. Its runs load only the plugins that they name, which keeps them quick."""

    def __init__(self, pytester, monkeypatch):
        self.pytester = pytester
        self.monkeypatch = monkeypatch
        self.path = pytester.path
        monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        monkeypatch.setenv("PYTEST_ADDOPTS", "-p memtrack -p no:unraisableexception --strict-markers")
        # A file that is rewritten within a second, at the same length, would be taken from its .pyc.
        monkeypatch.setattr("sys.dont_write_bytecode", True)
        self.size(100_000)
        self.configure()

    def size(self, size):
        self.monkeypatch.setenv("SIZE", str(size))

    def configure(self, **keys):
        lines = [f"{key} = {value}" for key, value in keys.items()]
        (self.path / "pytest.ini").write_text("\n".join(["[pytest]", *lines]))

    def write(self, source, name="test_a.py"):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(HEADER + textwrap.dedent(source), encoding="utf-8")
        return path

    def run(self, *arguments):
        """pytester's result, with the output as `text` and the JSON report's tests as `tests`."""
        report = self.path / "report.json"
        report.unlink(missing_ok=True)
        result = self.pytester.runpytest(f"--memtrack-json={report}", *arguments)
        result.text = f"{result.stdout}\n{result.stderr}"
        tests = json.loads(report.read_text())["tests"] if report.exists() else {}
        result.tests = {nodeid.removeprefix("test_a.py::"): test for nodeid, test in tests.items()}
        result.outcomes = {name: test["outcome"] for name, test in result.tests.items()}
        result.peaks = {
            n: t["devices"]["cpu"]["peak"] for n, t in result.tests.items() if "cpu" in t["devices"]
        }
        result.kinds = {n: {f["kind"] for f in t["findings"] if f["fails"]} for n, t in result.tests.items()}
        return result

    def record(self, *arguments):
        return self.run("--memtrack-update-baselines", *arguments)

    def baseline(self, name="test_a.py"):
        return self.path / "baselines" / f"{name}.memtrack.yaml"

    def entries(self, name="test_a.py"):
        path = self.baseline(name)
        return yaml.safe_load(path.read_bytes())["tests"] if path.exists() else {}

    def stored_peaks(self, name="test_a.py"):
        return {test: entry["devices"]["cpu"]["peak"] for test, [entry] in self.entries(name).items()}

    def accept_arguments(self, result):
        """The arguments of the first command in a failure message."""
        message = next(test["message"] for test in result.tests.values() if test["outcome"] == "failed")
        [line] = [line for line in message.splitlines() if "--memtrack-update-baselines" in line]
        words = shlex.split(line[line.index("pytest ") :])
        return words[1:]


@pytest.fixture
def project(pytester, monkeypatch):
    return Project(pytester, monkeypatch)
