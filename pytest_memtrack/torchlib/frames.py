"""Finds the user's line behind an allocation or an error."""

from __future__ import annotations

import linecache
import os
import sys
import sysconfig
from dataclasses import dataclass
from types import FrameType

import torch

Site = tuple[str | None, int]  # A file and a line number.

# Whose code a file is. Hidden code is torch's, Python's, pytest's, generated or ours.
HIDDEN, LIBRARY, USER = range(3)

_PACKAGE = sys.modules[__name__.partition(".")[0]]
_HIDDEN_FOLDERS = tuple(folder + os.sep for folder in (*torch.__path__, *_PACKAGE.__path__))
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_RUNNERS = tuple(f"{os.sep}{name}{os.sep}" for name in ("_pytest", "pluggy"))


class _Authors(dict[str, int]):
    def __missing__(self, file: str) -> int:
        installed = "site-packages" in file or "dist-packages" in file
        hidden = (
            file.startswith((*_HIDDEN_FOLDERS, "<frozen", "<eval_with_key", "<lambda"))
            or (file.startswith(_STANDARD_LIBRARY) and not installed)
            or any(runner in file for runner in _RUNNERS)
            or "torchinductor_" in file
        )
        author = self[file] = HIDDEN if hidden else LIBRARY if installed else USER
        return author


_authors = _Authors()


def user_site(frame: FrameType | None, default: Site, at_least: int = LIBRARY) -> Site:
    """The nearest line that is a library's or the user's. With `at_least=USER`, the user's alone."""
    while frame is not None:
        file = frame.f_code.co_filename
        if _authors[file] >= at_least:
            return file, frame.f_lineno
        frame = frame.f_back
    return default


@dataclass(frozen=True)
class Line:
    file: str
    number: int

    def __str__(self) -> str:
        below = self.file.removeprefix(os.getcwd() + os.sep)
        return f"{below.rpartition('site-packages' + os.sep)[2]}:{self.number}"

    def quoted(self) -> str:
        return f"{self}: {linecache.getline(self.file, self.number).strip()}"


def calling_lines() -> list[Line]:
    """The nearest line outside torch and, if that is in a library, the user's line that led there."""
    nearest = user_site(sys._getframe(1), (None, 0))
    sites = dict.fromkeys((nearest, user_site(sys._getframe(1), nearest, USER)))
    return [Line(file or "<unknown>", number) for file, number in sites]


def quote_callers() -> str:
    return "\n  called from ".join(line.quoted() for line in calling_lines())
