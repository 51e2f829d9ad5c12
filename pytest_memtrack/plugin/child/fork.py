"""Gives a test a copy of the child process, so that what libraries cache there never reaches another test.

The child imports, collects and sets up the wider fixtures once. It forks just before a test's function-scoped
fixtures, waits, and then passes over that test as if it were skipped. Forking costs more than a small test
does, so a fork goes on to the next test if that has the same setting and the last one left no trace.
"""

from __future__ import annotations

import atexit
import faulthandler
import multiprocessing
import os
import pickle
import random
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, NoReturn

import pytest

from ...patches import Patches
from .messages import Assignment
from .traces import Traces

# Whatever a library may cache about a test's group and devices.
Setting = Callable[[pytest.Item], object]


class RanInFork(pytest.skip.Exception):  # type: ignore[name-defined,misc]
    """Unwinds the test's set-up in the process that forked."""


@dataclass(frozen=True)
class Farewell:
    """What a fork tells the process that made it."""

    imports: list[str]
    reported: bool  # It has told the parent that its last test is done.
    declined: Assignment | None  # It was sent this, and left it for a new fork.


class Fork:
    """This process, as a fork."""

    def __init__(self, item: pytest.Item, setting: Setting, farewell: IO[bytes]) -> None:
        self._setting = setting
        self._needs = self._needs_of(item)
        self._farewell = os.fdopen(os.dup(farewell.fileno()), "wb", buffering=0)
        self._traces = Traces(Patches())
        self.spoilt = False

    def suits(self, item: pytest.Item | None) -> bool:
        return item is not None and not self.spoilt and self._needs_of(item) == self._needs

    def clean(self) -> bool:
        return self._traces.clean()

    def _needs_of(self, item: pytest.Item) -> object:
        """Wider fixtures belong to the process that forked, so they must stay as they are."""
        definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
        indices = item.callspec.indices if hasattr(item, "callspec") else {}
        wider = {
            name: (list(each), indices.get(name))
            for name, each in definitions.items()
            if each[-1].scope != "function"
        }
        return item.parent, wider, self._setting(item)

    def leave(self, *, reported: bool = False, declined: Assignment | None = None) -> NoReturn:
        self._farewell.write(pickle.dumps(Farewell(self._traces.harmless_imports(), reported, declined)))
        leave(0)


def is_safe() -> bool:
    """Whether a copy would work. It has none of the threads or processes that a wider fixture started."""
    from ...torchlib.forking import survives_a_fork

    others = (thread for thread in threading.enumerate() if thread is not threading.current_thread())
    return all(t.daemon for t in others) and not multiprocessing.active_children() and survives_a_fork()


def cancel_timers(item: pytest.Item) -> None:
    """They would go off here while the fork ran a later test. The parent times each test itself."""
    faulthandler.cancel_dump_traceback_later()
    if cancel := getattr(item.config.hook, "pytest_timeout_cancel_timer", None):
        cancel(item=item)


def split(item: pytest.Item, setting: Setting) -> Fork | Farewell | int:
    """Returns twice: a Fork in the copy, and here its farewell, or its exit code if it left none."""
    from ...torchlib.forking import after_fork

    if factory := getattr(item.config, "_tmp_path_factory", None):
        factory.getbasetemp()  # Or each copy would empty it.
    _flush()
    random_state = random.getstate()
    with tempfile.TemporaryFile() as farewell:
        if pid := os.fork():
            code = _wait(pid)
            farewell.seek(0)
            return pickle.loads(message) if (message := farewell.read()) else code
        random.setstate(random_state)  # Python has just reseeded it.
        after_fork()
        atexit._clear()
        for node, (finalizers, _) in item.session._setupstate.stack.items():
            if node is not item:  # The copy tears down only what it sets up itself.
                finalizers.clear()
        return Fork(item, setting, farewell)


def _wait(pid: int) -> int:
    try:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except BaseException:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        raise


def leave(code: int) -> NoReturn:
    """End the copy. The session is not its own to finish."""
    try:
        atexit._run_exitfuncs()
        for process in multiprocessing.active_children():
            process.kill()
        _flush()
    finally:
        os._exit(code)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
