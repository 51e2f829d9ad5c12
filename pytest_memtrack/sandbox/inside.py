"""What a process in the sandbox can ask of its supervisor. Outside one, these do nothing."""

from __future__ import annotations

import functools
import json
import os
import socket
import sys
from collections.abc import Callable
from typing import Any

from ..patches import Patches
from ..plain import from_plain
from . import kernel
from .policy import Status

# A request is made by opening "VERB/ARGUMENT" in this folder, which does not exist. The file holds the reply.
REQUESTS = "/proc/memtrack/"
_LARGE_FILE_BYTES = 2**24
_permanent = Patches()  # Never closed.


def _ask(verb: str, argument: object = "") -> Status | None:
    try:
        with open(f"{REQUESTS}{verb}/{argument}", "rb") as reply:
            return from_plain(Status, json.load(reply))
    except FileNotFoundError:
        return None


def is_sandboxed() -> bool:
    return _ask("status") is not None


def status() -> Status:
    return _ask("status") or Status()


def begin_job() -> None:
    """Give this process, and those that it starts, a layer of their own."""
    kernel.adopt_orphans()
    _ask("begin")


def end_job(pid: int) -> Status:
    """Kill what is left of the job that this process began, and drop its layer."""
    return _ask("end", pid) or Status()


def keep(path: str | os.PathLike[str]) -> None:
    """From now on, this job's writes to the file are real."""
    _ask("keep", f"{os.path.realpath(path)}/")


def snapshot(*, lasting: bool) -> str:
    """Names this job's files as they are, for `adopt`. Unless it is lasting, it ends with this job."""
    return (_ask("snapshot", "lasting" * lasting) or Status()).snapshot


def adopt(snapshot: str) -> None:
    """See the files that another job has written. Changes to them stay this job's own."""
    _ask("adopt", snapshot)


def show(folder: str, at: str) -> None:
    """For this job, a real folder is also at a path where there was nothing."""
    _ask("show", f"{folder}\n{at}")


def is_dropped(path: str | os.PathLike[str]) -> bool:
    """Whether a write there would go to the private layer."""
    return (_ask("dropped", os.path.realpath(path)) or Status()).wrote


def is_costly_to_change(path: str | os.PathLike[str]) -> bool:
    """Whether it is a large real file, which opening for writing would copy into the layer."""
    if not os.path.isfile(path) or os.path.getsize(path) < _LARGE_FILE_BYTES:
        return False
    answer = _ask("changed", os.path.realpath(path))
    return answer is not None and not answer.wrote


def settle_in() -> None:
    """Call it once the kernel has confined this process."""
    sys.dont_write_bytecode = True  # Bytecode would be dropped with the private layer.
    _permanent.wrap(socket, "getaddrinfo", _naming_refused_hosts)
    if coverage := sys.modules.get("coverage") and sys.modules["coverage"].Coverage.current():
        # Each process adds its own suffix to the name.
        _ask("keep", f"{os.path.realpath(coverage.get_option('run:data_file'))}.")


def _naming_refused_hosts(look_up: Callable[..., Any]) -> Callable[..., Any]:
    """The supervisor sees only a connection to the name server."""

    @functools.wraps(look_up)
    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return look_up(host, port, *args, **kwargs)
        except socket.gaierror:
            name = os.fsdecode(host or "")
            if name not in ("", socket.gethostname()):
                _ask("refused", name)
            raise

    return getaddrinfo
