"""Runs a job's script, module or function in this process, as Python would."""

from __future__ import annotations

import base64
import os
import pickle
import runpy
import sys
import threading
import traceback
import types
from importlib import resources

from ..distributed import torchrun
from ..errors import MemtrackError
from .job import Target

_NO_OTHER_RANK = "Ranks are played one at a time, so a file that another rank would write is not there."


def run_target(target: Target) -> str | None:
    """Returns what went wrong, if anything did."""
    sys.argv[:] = [target.name, *target.arguments]
    try:
        try:
            if target.kind == "function":
                pickle.loads(base64.b64decode(target.source))()
            elif target.kind == "code":
                sys.argv[0] = "-c"
                sys.path.insert(0, "")
                sys.modules["__main__"] = main = types.ModuleType("__main__")
                exec(target.source, vars(main))
            elif target.kind == "module":
                sys.path.insert(0, os.getcwd())
                runpy.run_module(target.name, run_name="__main__", alter_sys=True)
            else:
                sys.path.insert(0, os.path.dirname(os.path.realpath(target.source)))
                runpy.run_path(target.source, run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                return exited_with(stop.code)
        threading._shutdown()  # type: ignore[attr-defined]  # Python waits for threads, which may be training.
    except MemtrackError as error:
        return str(error)
    except Exception as error:
        alone = isinstance(error, FileNotFoundError) and torchrun.is_posing()
        return _traceback(error) + (f"\n{_NO_OTHER_RANK}" if alone else "")
    return None


def why_not_a_script(path: str, name: str) -> str | None:
    """For a file that Python would fail on, with a message that says little."""
    if name.endswith(".ipynb"):
        return f"{name} is a notebook; export it with jupyter nbconvert --to script, or call measure() in it"
    if os.path.isdir(path) or name.endswith((".pyc", ".pyz")):
        return None
    with open(path, "rb") as file:
        start = file.read(4096)
    if start.startswith((b"\x80", b"PK\x03\x04")) or name.endswith((".pkl", ".pickle")):
        return f"{name} is a pickle or a checkpoint, not a script; name the script that uses it"
    return f"{name} holds binary data, not a script" if b"\0" in start else None


def exited_with(code: object) -> str:
    return f"The script exited with {code!r}."


def _traceback(error: Exception) -> str:
    """As Python would print it, without the frames that run and track the script."""
    summary = traceback.TracebackException.from_exception(error)
    hidden = (str(resources.files("pytest_memtrack")) + os.sep, runpy.run_path.__code__.co_filename)
    summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(hidden)]
    return "The script raised an error.\n" + "".join(summary.format()).rstrip()
