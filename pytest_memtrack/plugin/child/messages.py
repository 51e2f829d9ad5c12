"""What passes between a pytest session and the processes that run tests for it."""

from __future__ import annotations

import io
import pickle
from dataclasses import dataclass
from typing import Any

import pytest

from ...distributed.post import Letter

# A test's file and the names below it. Node ids will not do, because xdist may add a group to them.
Address = tuple[str, ...]
# Values for a test's parameters. Set on the parent's item, they are on the child's before its set-up.
PARAMETERS = pytest.StashKey[dict[str, int]]()


@dataclass(frozen=True)
class Launch:
    """Where a test runs. Tests whose launches are equal share the same processes."""

    name: str  # For messages. Only one set of processes with this name is alive at a time.
    prepare: str | None = None  # "module" to import or "module:function" to call, before pytest starts.
    env: tuple[tuple[str, str], ...] = ()
    ranks: int | None = None  # Run the test in this many processes at once.
    crash_advice: str = ""  # Added to the explanation if the process dies.
    forks: bool = False  # Run each test in a fork of the process.


@dataclass(frozen=True)
class Start:
    """How a child sets up its own pytest session."""

    args: list[str]
    plugins: list[str]
    files: list[str]
    basetemp: str
    workerinput: dict[str, Any] | None
    heartbeat: bool
    forks: bool


@dataclass(frozen=True)
class Assignment:
    """One attempt at one test."""

    test: Address
    following: Address | None  # What this child is expected to run next: it decides what is torn down.
    rank: int  # Of this process, or the fake rank that it is to play.
    rendezvous: str  # A path that every rank of this attempt is given, and that does not exist yet.
    parameters: dict[str, int] | None  # What the parent's item has under PARAMETERS.
    until: Letter | None = None  # For a scout: it stops once it has sent this.


class _BuiltinPickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        # Exact builtin containers and scalars never get here. Anything else, such as a tensor given to
        # record_property, might not load in the parent.
        return NotImplemented if value is str else (str, (str(value),))


def encode_event(kind: str, *values: object) -> bytes:
    buffer = io.BytesIO()
    _BuiltinPickler(buffer, pickle.HIGHEST_PROTOCOL).dump((kind, *values))
    return buffer.getvalue()
