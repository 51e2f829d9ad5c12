"""One child process, as its client sees it."""

from __future__ import annotations

import codecs
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from ..errors import MemtrackError
from ..sandbox.policy import Options
from ..sandbox.syscalls import memory_file
from .channel import Channel, Message
from .job import Place
from .messages import Boot, Ended, Running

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


def new_tail(files: ExitStack) -> Tail:
    """In memory where that is possible, so that a full disk cannot hide why a run failed."""
    if sys.platform == "linux":
        import fcntl

        files.callback(os.close, descriptor := memory_file("memtrack"))
        fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_APPEND)
        return Tail(descriptor)
    return Tail(files.enter_context(tempfile.TemporaryFile()).fileno())


def new_channel(files: ExitStack) -> tuple[Channel, socket.socket]:
    """Our end, and the socket to hand to the other process."""
    ours, theirs = socket.socketpair()
    ours.setblocking(True)
    theirs.setblocking(True)
    return Channel(files.enter_context(Connection(ours.detach()))), theirs


class Process:
    def __init__(self, place: Place, *, prepare: str | None, serve: str) -> None:
        if os.name != "posix":
            raise MemtrackError("This needs Linux or macOS: on Windows, use WSL.")
        self.running: int | None = None  # The child, or the fork of it that is running a test.
        self.files = ExitStack()
        self.stdout, self.stderr, self.stacks = (new_tail(self.files) for _ in range(3))
        self.channel, theirs = new_channel(self.files)
        self._group: int | None = None
        with theirs:
            boot = Path(__file__).with_name("boot.py")
            self._guardian = subprocess.Popen(
                [place.python, "-u", str(boot), str(theirs.fileno()), *place.path],
                stdin=subprocess.PIPE,  # The guardian cleans up once this closes, however we end.
                stdout=self.stdout.descriptor,
                stderr=self.stderr.descriptor,
                pass_fds=(theirs.fileno(), self.stacks.descriptor),
                cwd=place.folder,
                env=place.environment,
                start_new_session=True,  # Out of reach of what kills our process group.
            )
        self.send(Boot(tuple(sys.argv), place.sandbox, prepare, serve, self.stacks.descriptor, place.commit))

    def send(self, message: Message) -> None:
        with suppress(ConnectionError):  # `receive` reports the death.
            self.channel.send(message)

    def receive(self) -> Message | None:
        """The next message, if one is waiting. The last is `Ended`."""
        code = self._guardian.poll()
        with suppress(EOFError, OSError):
            if not self.channel.connection.poll():
                return None if code is None else self._ended(code)
            if isinstance(message := self.channel.receive(), Running):
                self.running, self._group = message.pid, self._group or message.pid
            return message
        return self._ended(self._guardian.wait())

    @staticmethod
    def _ended(code: int) -> Ended:
        return Ended(128 - code if 128 < code < 128 + signal.NSIG else code)

    def dump_stacks(self) -> str:
        if self.running:
            with suppress(ProcessLookupError):
                os.kill(self.running, signal.SIGUSR2)
        dump, deadline = "", time.monotonic() + 2
        while time.monotonic() < deadline:
            time.sleep(0.05)
            more = self.stacks.read()
            if dump and not more:
                break
            dump += more
        return dump

    def hang_up(self) -> None:
        """Tell an idle child to finish and exit."""
        with suppress(OSError), socket.socket(fileno=os.dup(self.channel.connection.fileno())) as duplicate:
            duplicate.shutdown(socket.SHUT_RDWR)

    def wait(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._guardian.wait(_EXIT_SECONDS)

    def kill(self) -> None:
        """End the child and all that it started, drop what it wrote, and release everything."""
        with self.files:
            self._guardian.communicate(b"\n")  # Closing alone is not enough: a fork of ours has the pipe too.
            if self._guardian.returncode < 0 and self._group:  # The guardian died before it cleaned up.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._group, signal.SIGKILL)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    hint = ", which often means that the machine ran out of memory" if name == "SIGKILL" else ""
    return f"was killed by {name}{hint}"


def crashed(code: int) -> bool:
    """Whether native code ended the process, rather than an exit or somebody's signal."""
    return -code in (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE)


def unconfined(reason: str, options: Options) -> str:
    return (
        f"Nothing was run, because the sandbox that protects your files cannot start here: {reason}.\n"
        f"To run without it, use {options.off}. The code's writes and uploads then really happen."
    )
