"""Ends a script early. Its measurement is sealed first, so nothing that it does afterwards counts."""

from __future__ import annotations

import signal
from collections.abc import Callable
from typing import NoReturn

from . import forks

# What a client sends for Ctrl-C. Scripts take SIGINT and SIGUSR1 as a cue to save or evaluate.
INTERRUPT = signal.SIGXCPU


class Stopped(BaseException):
    """Not an Exception, so that a training loop's own error handling lets it through."""


class Stopper:
    def __init__(self, seal: Callable[[], None]) -> None:
        self._seal = seal
        self.stopped = self.interrupted = False

    def stop(self) -> NoReturn:
        """Raises once, so that `finally` blocks run. A script that catches that and goes on is ended."""
        was_stopped, self.stopped = self.stopped, True
        self._seal()
        if was_stopped:
            forks.leave(0)
        raise Stopped

    def interrupt(self, *details: object) -> None:
        """A signal's handler. It may run in the middle of the tracker's work, so sealing must wait."""
        if not self.stopped:
            self.interrupted = True
            raise Stopped
