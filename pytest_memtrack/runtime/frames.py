"""Finds the user's line behind an allocation or an error."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
from dataclasses import dataclass
from operator import attrgetter
from types import FrameType
from typing import Any

import torch

from ..ledger.records import Site
from ..source import quote_line

FileLine = tuple[str | None, int]
# A frame that is on the stack and the site that leads to it, at which a walk can stop early.
Anchor = tuple[FrameType | None, Site]

# Whose code a file is. Hidden code is torch's, Python's, pytest's, generated or ours.
HIDDEN, LIBRARY, USER = range(3)

_PACKAGE = sys.modules[__name__.partition(".")[0]]
_HIDDEN_FOLDERS = tuple(folder + os.sep for folder in (*torch.__path__, *_PACKAGE.__path__))
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_RUNNERS = tuple(f"{os.sep}{name}{os.sep}" for name in ("_pytest", "pluggy"))
_GENERATED = re.compile(r"\bc[a-z2-7]{51}\.py$")  # As Inductor names a file, wherever its cache is.
_PASSES_OPS_ON = "__torch_function__"  # Every op on a tensor subclass would otherwise be put on its one line.
_function_name = attrgetter("co_qualname" if sys.version_info >= (3, 11) else "co_name")


class _Authors(dict[str, int]):
    def __missing__(self, file: str) -> int:
        installed = "site-packages" in file or "dist-packages" in file
        hidden = (
            file.startswith((*_HIDDEN_FOLDERS, "<frozen", "<eval_with_key", "<lambda"))
            or (file.startswith(_STANDARD_LIBRARY) and not installed)
            or any(runner in file for runner in _RUNNERS)
            or "torchinductor_" in file
            or _GENERATED.search(file)
        )
        author = self[file] = HIDDEN if hidden else LIBRARY if installed else USER
        return author


class _Sites(dict[tuple[Any, ...], Site]):
    """One object for each site, by its fields. Looking one up is faster than building a named tuple."""

    def __missing__(self, fields: tuple[Any, ...]) -> Site:
        site = self[fields] = Site(*fields)
        return site


_authors, _sites = _Authors(), _Sites()
author_of = _authors.__getitem__


def is_librarys(file: str) -> bool:
    return _authors[file] == LIBRARY


def user_site(frame: FrameType | None, default: FileLine, at_least: int = LIBRARY) -> FileLine:
    """The nearest line that is a library's or the user's. With `at_least=USER`, the user's alone."""
    while frame is not None:
        file = frame.f_code.co_filename
        if _authors[file] >= at_least and frame.f_code.co_name != _PASSES_OPS_ON:
            return file, frame.f_lineno
        frame = frame.f_back
    return default


def allocating_site(frame: FrameType | None, anchor: Anchor) -> Site:
    """The nearest line outside torch and, if that is a library's, the user's line that led there."""
    stop, known = anchor
    while frame is not stop and frame is not None:
        code = frame.f_code
        if (author := _authors[code.co_filename]) and code.co_name != _PASSES_OPS_ON:
            line, function = frame.f_lineno or 0, _function_name(code)
            if author == USER:
                return _sites[code.co_filename, line, function]
            while (frame := frame.f_back) is not stop and frame is not None:
                if _authors[file := frame.f_code.co_filename] == USER and file != "<string>":
                    return _sites[code.co_filename, line, function, file, frame.f_lineno or 0]
            if known.file is not None and _authors[known.file] == USER:
                return _sites[code.co_filename, line, function, known.file, known.line]
            return _sites[code.co_filename, line, function, known.user_file, known.user_line]
        frame = frame.f_back
    return known


@dataclass(frozen=True)
class Line:
    file: str
    number: int

    def __str__(self) -> str:
        below = self.file.removeprefix(os.getcwd() + os.sep)
        return f"{below.rpartition('site-packages' + os.sep)[2]}:{self.number}"

    def quoted(self) -> str:
        return f"{self}: {quote_line(self.file, self.number)}"


def calling_lines() -> list[Line]:
    """The nearest line outside torch and, if that is in a library, the user's line that led there."""
    nearest = user_site(sys._getframe(1), (None, 0))
    sites = dict.fromkeys((nearest, user_site(sys._getframe(1), nearest, USER)))
    return [Line(file or "<unknown>", number) for file, number in sites]


def quote_callers() -> str:
    return "\n  called from ".join(line.quoted() for line in calling_lines())
