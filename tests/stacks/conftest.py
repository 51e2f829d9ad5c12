"""Real training frameworks, run by `make test-stacks` on a CUDA build of torch."""

import os
from pathlib import Path

import pytest

from . import offline  # noqa: F401

ROOT = Path(__file__).parents[2]


@pytest.fixture
def pytester(pytester, monkeypatch):
    """Its runs are offline too."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_PLUGINS", "tests.stacks.offline")
    return pytester
