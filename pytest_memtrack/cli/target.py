"""Finds what the user's command names."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import shutil
import sysconfig
from collections.abc import Sequence

from ..engine.job import Target
from ..engine.launchers.cluster import SLURM_PROGRAMS
from ..engine.target import why_not_a_script
from .request import UsageError

_SHELL_SUFFIXES = (".sh", ".bash", ".slurm", ".sbatch")


def find_target(command: Sequence[str]) -> Target:
    """From a Python script, `-m` and a module, or any program, each with its arguments."""
    is_module = [*command[:1]] == ["-m"]
    if len(command) <= is_module:
        raise UsageError("name a script to run, or a module with -m (see memtrack run --help)")
    name, *arguments = command[is_module:]
    kind, file = ("module", _module_file(name)) if is_module else _script_or_program(name)
    return Target(kind, name, os.path.abspath(file), tuple(arguments))


def _script_or_program(name: str) -> tuple[str, str]:
    if not os.path.isfile(name):
        # This environment's programs come first, as they do in the run.
        search = os.pathsep.join(
            [SLURM_PROGRAMS, sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)]
        )
        if program := shutil.which(name, path=search):
            return "program", program
        hint = "; set variables before memtrack, or with env" if "=" in name else ""
        raise UsageError(f"there is no script {name!r}, and no such program on PATH{hint}")
    try:
        with open(name, "rb") as file:
            first_line = file.readline(4096)
    except OSError as error:
        raise UsageError(f"{name} cannot be read: {error.strerror}") from None
    is_compiled = first_line.startswith((b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"))
    if not name.endswith(".py") and (
        is_compiled or first_line[:2] == b"#!" or name.endswith(_SHELL_SUFFIXES)
    ):
        return "program", name
    if problem := why_not_a_script(name, name):
        raise UsageError(problem)
    return "script", name


def _module_file(name: str) -> str:
    """Found without importing its packages, which may import torch and more."""
    find = importlib.machinery.PathFinder.find_spec
    top, *parts = name.split(".")
    spec = top.isidentifier() and (find(top, [os.getcwd()]) or importlib.util.find_spec(top))
    for part in parts:
        spec = spec and find(part, list(spec.submodule_search_locations or ()))
    if spec and spec.submodule_search_locations:
        spec = find("__main__", list(spec.submodule_search_locations))
    if not (spec and spec.origin):
        raise UsageError(f"there is no module {name!r} to run")
    return spec.origin
