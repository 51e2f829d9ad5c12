"""Routes Python's file calls past the guard of real checkpoints."""

from __future__ import annotations

import functools
import os
import pathlib
import shutil
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..checkpoints import Checkpoints
from ..imports import Replacements
from .base import SimulationAdapter

__tracebackhide__ = True
_Rule = Callable[..., Any]


class Files(SimulationAdapter):
    library = "os"

    def patch(self, library: ModuleType) -> None:
        checkpoints = Checkpoints()
        self.patches.callback(checkpoints.close)
        self.patches.set(Checkpoints, "current", checkpoints)
        _REPLACEMENTS.apply(self.patches)
        if accessor := getattr(pathlib, "_NormalAccessor", None):  # Python 3.10 keeps the functions here.
            for name in ("open", "mkdir", "unlink", "rename", "replace"):
                self.patches.wrap(accessor, name, lambda function: _GUARDED.get(function, function))


def guarded(function: Callable[..., Any], rule: _Rule) -> Callable[..., Any]:
    """During a simulation, `rule(checkpoints, function, its arguments)` is called in its place."""

    def call(*args: Any, **kwargs: Any) -> Any:
        checkpoints = Checkpoints.current
        if checkpoints is None or vars(checkpoints.inside):
            return function(*args, **kwargs)
        checkpoints.inside.call = function
        try:
            return rule(checkpoints, function, *args, **kwargs)
        finally:
            del checkpoints.inside.call

    # Like a builtin, and unlike a function, it does not become a method when a class keeps it.
    return functools.update_wrapper(functools.partial(call), function)


def _is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _within(folder: int | None, path: Any) -> Any:
    """A path that is relative to an open folder, as one that stands alone."""
    return path if folder is None else os.path.join(f"/proc/self/fd/{folder}", os.fsdecode(path))


def _open(checkpoints: Checkpoints, call: Any, file: Any, mode: Any = "r", *args: Any, **kwargs: Any) -> Any:
    if _is_path(file) and isinstance(mode, str):
        if "w" in mode or "x" in mode:
            file = checkpoints.to_write(file)
        else:
            file = checkpoints.to_edit(file) if "a" in mode or "+" in mode else checkpoints.to_read(file)
    return call(file, mode, *args, **kwargs)


def _os_open(checkpoints: Checkpoints, call: Any, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
    if flags & os.O_EXCL:
        checkpoints.creating(_within(kwargs.get("dir_fd"), path))
    elif flags & (os.O_WRONLY | os.O_RDWR):
        full = _within(kwargs.get("dir_fd"), path)
        place = checkpoints.to_write(full) if flags & os.O_TRUNC else checkpoints.to_edit(full)
        if place is not full:
            path, flags = place, flags | os.O_CREAT
    return call(path, flags, *args, **kwargs)


def _truncate(checkpoints: Checkpoints, call: Any, path: Any, length: int) -> Any:
    return call(checkpoints.to_edit(path) if _is_path(path) else path, length)


def _set_metadata(checkpoints: Checkpoints, call: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
    """`shutil.copy2` ends with these, and the newest checkpoint is often found by its time."""
    plain = _is_path(path) and kwargs.get("dir_fd") is None
    return call(checkpoints.to_read(path) if plain else path, *args, **kwargs)


def _delete(checkpoints: Checkpoints, call: Any, path: Any, *args: Any, **kwargs: Any) -> None:
    if not (_is_path(path) and checkpoints.skips_deleting(_within(kwargs.get("dir_fd"), path))):
        call(path, *args, **kwargs)


def _mkdir(checkpoints: Checkpoints, call: Any, path: Any, *args: Any, **kwargs: Any) -> None:
    if not checkpoints.skips_creating(_within(kwargs.get("dir_fd"), path)):
        call(path, *args, **kwargs)


def _rename(checkpoints: Checkpoints, call: Any, src: Any, dst: Any, **folders: Any) -> None:
    source, target = _within(folders.get("src_dir_fd"), src), _within(folders.get("dst_dir_fd"), dst)
    if not checkpoints.skips_renaming(source, target):
        call(src, dst, **folders)


def _link(checkpoints: Checkpoints, call: Any, src: Any, dst: Any, *args: Any, **kwargs: Any) -> None:
    """A link such as `last.ckpt` is moved by deleting it, which may have been skipped, and making it anew."""
    if not checkpoints.skips_creating(dst):
        call(src, dst, *args, **kwargs)


_RULES: dict[Any, _Rule] = {
    open: _open,
    os.open: _os_open,
    os.truncate: _truncate,
    os.mkdir: _mkdir,
    **dict.fromkeys((os.utime, os.chmod), _set_metadata),
    **dict.fromkeys((os.remove, os.unlink, os.rmdir, shutil.rmtree), _delete),
    **dict.fromkeys((os.rename, os.replace), _rename),
    **dict.fromkeys((os.link, os.symlink), _link),
}
_GUARDED = {function: guarded(function, rule) for function, rule in _RULES.items()}
_REPLACEMENTS = Replacements(_GUARDED)
