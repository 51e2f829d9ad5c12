"""One child process, as its parent sees it."""

from __future__ import annotations

import codecs
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import Any

from .messages import Launch, Start

# The read returns when the parent goes, however it goes. A thread in the child could be kept from the GIL.
_GUARD = 'read -r line; kill -s KILL -- "-$0"'
_EXIT_SECONDS = 30


class Tail:
    """Reads a file that another process writes, without moving the offset that they share."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._offset = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def read(self) -> str:
        size = max(os.fstat(self.descriptor).st_size - self._offset, 0)
        data = os.pread(self.descriptor, size, self._offset)
        self._offset += len(data)
        return self._decoder.decode(data)


class Child:
    def __init__(self, launch: Launch, start: Start, env: dict[str, str], directory: Path) -> None:
        self.ready = False
        self._fork: int | None = None  # The process id of the fork that is running a test.
        self.captured: list[Tail] = []  # What pytest is capturing there: stdout, then stderr.
        self._files = ExitStack()
        self.stdout, self.stderr, self.stacks = (self._temporary_file() for _ in range(3))
        ours, theirs = socket.socketpair()
        ours.setblocking(True)
        theirs.setblocking(True)
        self.connection = self._files.enter_context(Connection(ours.detach()))
        with theirs:
            boot = Path(__file__).with_name("boot.py")
            self._process = subprocess.Popen(
                [sys.executable, "-u", str(boot), str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self.stdout.descriptor,
                stderr=self.stderr.descriptor,
                pass_fds=(theirs.fileno(), self.stacks.descriptor),
                cwd=directory,
                env=env,
                start_new_session=True,  # So that whatever the test starts can be ended with it.
            )
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, str(self._process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.send((sys.path, sys.argv, launch.prepare, self.stacks.descriptor))
        self.send(start)

    def _temporary_file(self) -> Tail:
        return Tail(self._files.enter_context(tempfile.TemporaryFile()).fileno())

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # `receive` reports the death.
            self.connection.send(message)

    def receive(self) -> tuple[Any, ...] | None:
        """The next event, if one is waiting. The last is ("died", how)."""
        # A process that the test forked can hold the connection open, so its closing is not the only sign.
        ended = self._process.poll() is not None
        try:
            if self.connection.poll():
                event: tuple[Any, ...] = pickle.loads(self.connection.recv_bytes())
                if event[0] == "capture":
                    self.captured = [Tail(recv_handle(self.connection)) for _ in range(2)]
                    for tail in self.captured:
                        self._files.callback(os.close, tail.descriptor)
                elif event[0] in ("forked", "done"):
                    self._fork = event[1] if event[0] == "forked" else None
                elif event[0] == "fork died":
                    return ("died", _describe_exit(event[1]))
                return event
        except (EOFError, OSError):
            ended = True
        return ("died", self._cause_of_death()) if ended else None

    def _cause_of_death(self) -> str:
        try:
            code = self._process.wait(5)
        except subprocess.TimeoutExpired:
            return "closed its connection to pytest"
        return _describe_exit(code)

    def dump_stacks(self) -> str:
        if self._fork is None:
            self._process.send_signal(signal.SIGUSR2)
        else:
            with suppress(ProcessLookupError):
                os.kill(self._fork, signal.SIGUSR2)
        dump, deadline = "", time.monotonic() + 2
        while time.monotonic() < deadline:
            time.sleep(0.05)
            more = self.stacks.read()
            if dump and not more:
                break
            dump += more
        return dump

    def hang_up(self) -> None:
        """Tell an idle child to tear down its fixtures and exit."""
        with suppress(OSError), socket.socket(fileno=os.dup(self.connection.fileno())) as duplicate:
            duplicate.shutdown(socket.SHUT_RDWR)

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)

    def kill(self) -> None:
        """End the child and its process group, and release everything."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._guard.kill()
        self._guard.communicate()
        self._process.wait()
        self._files.close()


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    hint = ", which often means that the machine ran out of memory" if name == "SIGKILL" else ""
    return f"was killed by {name}{hint}"
