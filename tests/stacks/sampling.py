"""Marks the tests that CI leaves out, to stay short. Each has a quicker one of its kind that CI runs."""

import os

import pytest

slow = pytest.mark.skipif(not os.environ.get("ALL_FRAMEWORKS"), reason="set ALL_FRAMEWORKS=1 to run it")
