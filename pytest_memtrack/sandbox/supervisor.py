"""The process outside the sandbox that answers its held system calls, and owns its layers."""

from __future__ import annotations

import errno
import fcntl
import glob
import json
import os
import re
import shutil
import signal
import struct
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from ..plain import to_plain
from . import files
from .calls import Answer, Call, Member, Opened, Run
from .hub.cache import keep_downloads
from .hub.endpoint import Endpoint
from .inside import REQUESTS
from .layer import Layer, fail
from .network import Network
from .policy import Policy, Status
from .syscalls import NUMBER, memory_file

_PREFIX = "memtrack-sandbox-"
_SA_RESTART = 0x10000000
_SECONDS_TO_LOCK = 60


class Supervisor:
    def __init__(self, policy: Policy) -> None:
        _remove_abandoned_folders()
        self.folder = os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX))
        fcntl.flock(os.open(self.folder, os.O_RDONLY), fcntl.LOCK_SH)
        kept = tuple(f"{os.path.realpath(path).rstrip('/')}/" for path in policy.keep)
        self._first = Run(Layer(f"{self.folder}/first", kept))
        self._members: dict[int, Member] = {}  # By thread.
        self._network = Network(self._processes, is_open=policy.network)
        self.hub = None if policy.network else Endpoint(self._refuse_upload)
        if self.hub:
            self._network.open_ports.add(self.hub.port)
        handlers: dict[str, Callable[..., Answer]] = {**files.HANDLERS, **self._network.handlers}
        handlers.update(openat=self._open, rt_sigaction=_restart_after_signal)
        handlers.update({name: partial(self._change_folder, handlers[name]) for name in ("chdir", "fchdir")})
        self.held = tuple(handlers)
        self._handlers = {NUMBER[name]: handler for name, handler in handlers.items() if name in NUMBER}

    def answer_one(self, listener: int) -> None:
        with suppress(FileNotFoundError):  # The caller has been killed, or interrupted by a signal.
            call, error = Call(listener), 0
            answer: Answer = 0
            try:
                call.member = self._members.get(call.thread) or self._member(call.thread)
                answer = self._handlers[call.number](call, *call.arguments)
            except OSError as failure:
                error = failure.errno or errno.EIO
                if error in (errno.ENOSPC, errno.EDQUOT):
                    call.member.run.refuse("space", os.path.dirname(self.folder))
            except Exception:  # A bug of ours must not leave the caller waiting.
                traceback.print_exc()
                error = errno.EIO
            call.answer(answer, error)

    def close(self) -> None:
        for job in {member.run for member in self._members.values()} - {self._first}:  # Cut short.
            self._end(job)
        self._end(self._first)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _member(self, thread: int) -> Member:
        """A new thread is its process's. A new process starts as its parent is."""
        if thread not in self._members:
            status = Path(f"/proc/{thread}/status").read_bytes()
            pid, parent = map(int, re.findall(rb"^(?:Tgid|PPid):\s*(\d+)", status, re.MULTILINE))
            if pid != thread:
                self._members[thread] = self._member(pid)
            elif parent != os.getpid():
                self._members[thread] = Member(pid, self._member(parent).run, self._member(parent).cwd)
            elif not self._members:
                self._members[thread] = Member(pid, self._first)
            else:  # Left behind by a job that has ended.
                raise fail(errno.EIO)
        return self._members[thread]

    def _change_folder(self, change: Callable[..., Answer], call: Call, *arguments: int) -> Answer:
        """A child that has made no held call yet must not follow its parent into the new folder."""
        member, before = call.member, call.member.cwd
        answer = change(call, *arguments)
        if member.cwd != before:
            for child in psutil.Process(member.pid).children():
                self._members.setdefault(child.pid, Member(child.pid, member.run, before))
        return answer

    def _processes(self, run: Run) -> set[int]:
        return {member.pid for member in self._members.values() if member.run in (run, self._first)}

    def _refuse_upload(self, port: int, request: str) -> None:
        """Called on a thread of the Hub's relay, while the client on that port waits."""
        for pid, run in {member.pid: member.run for member in self._members.copy().values()}.items():
            with suppress(psutil.Error):
                if any(
                    each.laddr and each.laddr.port == port for each in psutil.Process(pid).net_connections()
                ):
                    run.refuse("upload", request)

    def _open(self, call: Call, folder: int, address: int, flags: int, mode: int, *unused: int) -> Answer:
        if not (path := call.text(address)).startswith(REQUESTS):
            return files.open_path(call, folder, path, flags, mode)
        status = self._serve(call, *path.removeprefix(REQUESTS).split("/", 1))
        reply = memory_file("reply")
        os.pwrite(reply, json.dumps(to_plain(status)).encode(), 0)
        return Opened(reply)

    def _serve(self, call: Call, verb: str, argument: str) -> Status:
        """`inside.py` makes these requests, and says what they mean."""
        member, run = call.member, call.member.run
        if verb == "begin":
            run = member.run = Run(run.layer.branch(f"{self.folder}/{member.pid}-{time.monotonic_ns()}"))
        elif verb == "end":
            job = self._members.get(int(argument))
            if job is None or job.run is run:
                return Status()
            self._end(run := job.run)
        elif verb == "keep":
            run.layer.keep(argument)
        elif verb == "changed":
            return Status(run.layer.is_kept(argument) or run.layer.owns(run.layer.find(argument).place))
        elif verb == "dropped":
            return Status(not run.layer.is_kept(argument))
        elif verb == "refused":
            run.refuse("connection", argument)
        elif verb == "snapshot":
            return Status(snapshot=run.layer.snapshot(lasting=bool(argument)))
        elif verb == "adopt":
            run.layer.adopt(*argument.split("\n"))
        elif verb == "show":
            run.layer.show(*argument.split("\n"))
        return Status(run.layer.wrote, tuple(run.denials))

    def _end(self, run: Run) -> None:
        pids = {member.pid for member in self._members.values() if member.run is run}
        self._members = {thread: each for thread, each in self._members.items() if each.run is not run}
        for orphan in psutil.Process().children(recursive=True):
            if orphan.pid in pids:
                with suppress(psutil.Error):
                    orphan.kill()
        keep_downloads(run.layer)
        run.layer.drop()


def _restart_after_signal(call: Call, number: int, action: int, *unused: int) -> Answer:
    """A signal can interrupt a held call, which no program expects of `stat`. These ones need not."""
    if action and number & 0xFF in (signal.SIGCHLD, signal.SIGPROF, signal.SIGVTALRM, signal.SIGWINCH):
        (flags,) = struct.unpack("Q", call.read(action + 8, 8))
        call.write(action + 8, struct.pack("Q", flags | _SA_RESTART))
    return None


def _remove_abandoned_folders() -> None:
    """Those of supervisors that were themselves killed. A live one holds a lock on its folder."""
    for folder in glob.glob(f"{glob.escape(tempfile.gettempdir())}/{_PREFIX}*"):
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(descriptor).st_mtime < time.time() - _SECONDS_TO_LOCK:
                    shutil.rmtree(folder)
            finally:
                os.close(descriptor)
