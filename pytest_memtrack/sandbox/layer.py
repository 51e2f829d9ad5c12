"""The private layer: what a run has changed, over the real files, which it only ever reads.

A *path* is a name as the run sees it. Its *place* is where the content is on disk: the same path if the run
has not touched it, another real path if the run renamed it, or a numbered file in the layer's own folder.
"""

from __future__ import annotations

import errno
import itertools
import json
import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_MOST_LINKS = 40  # As in the kernel.
_MOST_FOLDERS_REMEMBERED = 20_000
_numbers = itertools.count()
# The path that each listing stands for. A fork inherits open folders, so all layers share this.
_listed: dict[str, str] = {}


def fail(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class Found(NamedTuple):
    path: str  # With every link resolved. The root is "".
    place: str
    mode: int  # Zero if nothing is there.
    diverted: bool  # The kernel, looking for itself, would find something else.

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


_ROOT = Found("", "/", stat.S_IFDIR, False)


class Layer:
    def __init__(self, folder: str, kept: tuple[str, ...]) -> None:
        """A path whose text, with a slash added, starts with one of `kept` is really changed."""
        self.folder, self.kept = folder, kept
        self.wrote = False
        self._is_lasting = False  # Another layer may use its files, so they stay until the supervisor ends.
        # By folder and name: a place, or None if deleted.
        self._changes: dict[str, dict[str, str | None]] = {}
        self._made: set[str] = set()  # Kept paths that the run itself has made.
        self._listings: dict[str, str] = {}
        self._folders: dict[str, Found] = {}  # Those already looked up.
        os.mkdir(folder)

    def branch(self, folder: str) -> Layer:
        """A layer that starts as this one is now."""
        layer = Layer(folder, self.kept)
        layer._changes = {path: dict(names) for path, names in self._changes.items()}
        return layer

    def drop(self) -> None:
        for listing in self._listings.values():
            _listed.pop(listing, None)
        if not self._is_lasting:
            shutil.rmtree(self.folder, ignore_errors=True)

    def snapshot(self, *, lasting: bool) -> str:
        """A file that lists the changes so far. A layer of any supervisor can adopt them."""
        self._is_lasting |= lasting
        Path(file := self._new_place()).write_text(json.dumps(dict(self.changes())))
        return file

    def adopt(self, snapshot: str, earlier: str = "") -> None:
        """Take on a snapshot's changes, less those that an earlier one had too. Nothing is copied."""
        before = json.loads(Path(earlier).read_text()) if earlier else {}
        for path, place in json.loads(Path(snapshot).read_text()).items():
            if before.get(path, "") != place:
                folder, _, name = path.rpartition("/")
                # An exit handler may have deleted the file since.
                self._changes.setdefault(folder, {})[name] = (
                    place if place and os.path.lexists(place) else None
                )
        self._folders.clear()

    def show(self, real_folder: str, path: str) -> None:
        """Make a real folder appear at a second path, unless something is there."""
        if not (found := self.find(path)).mode:
            folder, _, name = found.path.rpartition("/")
            self._changes.setdefault(folder, {})[name] = os.path.realpath(real_folder)

    def keep(self, prefix: str) -> None:
        self.kept += (prefix,)

    def is_kept(self, path: str) -> bool:
        return f"{path}/".startswith(self.kept)

    def owns(self, place: str) -> bool:
        return place.startswith(f"{self.folder}/")

    def changes(self) -> Iterator[tuple[str, str | None]]:
        """Each changed path, with its place."""
        for folder, names in self._changes.items():
            yield from ((f"{folder}/{name}", place) for name, place in names.items())

    def find(self, path: str, pid: int = 0, *, follow: bool = True, links: int = 0) -> Found:
        """Raises OSError if the folder that would hold it is missing."""
        head, _, name = path.rstrip("/").rpartition("/")
        if not name:
            return _ROOT
        folder = self._folders.get(head) or self._find_folder(head, pid, links)
        if name in (".", ".."):
            found = folder if name == "." else self.find(os.path.dirname(folder.path))
            return found._replace(diverted=folder.diverted)
        if folder.path == "/proc" and name in ("self", "thread-self") and follow:
            name = str(pid)
        found = self._child(folder, name)
        # A link in /proc can name what has no path, such as a pipe.
        if (
            stat.S_ISLNK(found.mode)
            and follow
            and (not found.path.startswith("/proc/") or os.path.isdir(found.place))
        ):
            if links > _MOST_LINKS:
                raise fail(errno.ELOOP)
            target = os.path.join(folder.path or "/", self.path_of(os.readlink(found.place)))
            linked = self.find(target, pid, links=links + 1)
            found = linked._replace(diverted=found.diverted or linked.diverted)
        if path.endswith("/") and found.mode and not found.is_folder:
            raise fail(errno.ENOTDIR)
        return found

    def _find_folder(self, path: str, pid: int, links: int) -> Found:
        found = self.find(path, pid, links=links)
        if not found.is_folder:
            raise fail(errno.ENOTDIR if found.mode else errno.ENOENT)
        if found.path == path and len(self._folders) < _MOST_FOLDERS_REMEMBERED:
            self._folders[path] = found
        return found

    def _child(self, folder: Found, name: str) -> Found:
        path = f"{folder.path}/{name}"
        place = f"{folder.place}/{name}" if folder.path else path
        if self.is_kept(path):
            place = path
        elif name in (changes := self._changes.get(folder.path, {})):
            if (changed := changes[name]) is None:
                return Found(path, "", 0, True)
            place = changed
        try:
            mode = os.lstat(place).st_mode
        except FileNotFoundError:
            mode = 0
        return Found(path, place, mode, folder.diverted or place != path)

    def names(self, folder: Found) -> list[str]:
        changes = self._changes.get(folder.path, {})
        names = [*os.listdir(folder.place), *changes]
        if folder.diverted and os.path.isdir(folder.path):
            names += [name for name in os.listdir(folder.path) if self.is_kept(f"{folder.path}/{name}")]
        return [name for name in dict.fromkeys(names) if changes.get(name, True)]

    # The kernel lists an open folder itself, so a changed folder is opened as its *listing*: a folder of the
    # layer's with an empty entry, of the right type, for each name.

    def path_of(self, place: str) -> str:
        return _listed.get(place, place)

    def has_listing(self, path: str) -> bool:
        return path.rstrip("/") in self._changes or path in self._listings

    def shown(self, found: Found) -> str:
        """The place whose metadata is that of `found`."""
        if not found.is_folder or (found.path not in self._changes and found.place == (found.path or "/")):
            return found.place
        if found.path not in self._listings:
            listing, status = self._new_place(), os.stat(found.place)
            os.mkdir(listing)
            os.chmod(listing, status.st_mode | stat.S_IRWXU)
            os.utime(listing, ns=(status.st_atime_ns, status.st_mtime_ns))
            self._listings[found.path], _listed[listing] = listing, found.path or "/"
        return self._listings[found.path]

    def listing(self, folder: Found) -> str:
        if (listing := self.shown(folder)) == folder.place:
            return listing
        status, names = os.stat(listing), set(self.names(folder))
        present = set(os.listdir(listing))
        for name in present - names:
            _remove(f"{listing}/{name}")
        for name in names - present:
            mode, entry = self._child(folder, name).mode, f"{listing}/{name}"
            if stat.S_ISLNK(mode):
                os.symlink(".", entry)
            else:
                (os.mkdir if stat.S_ISDIR(mode) else os.mknod)(entry)
        os.utime(listing, ns=(status.st_atime_ns, status.st_mtime_ns))
        return listing

    def _new_place(self) -> str:
        return f"{self.folder}/{next(_numbers)}"

    def _check_changeable(self, path: str) -> None:
        if not os.access(self.find(os.path.dirname(path)).place, os.W_OK):
            raise fail(errno.EACCES)

    def _set(self, path: str, place: str | None) -> None:
        folder, _, name = path.rpartition("/")
        self._changes.setdefault(folder, {})[name] = place
        self.wrote = True
        listing = self.shown(self.find(folder))
        if os.path.lexists(stale := f"{listing}/{name}"):
            _remove(stale)
        os.utime(listing)  # Programs find their newest checkpoint by its folder's time.

    def create(self, found: Found) -> str:
        """The place at which to make a file, folder or link that does not exist yet."""
        if found.mode:
            raise fail(errno.EEXIST)
        if self.is_kept(found.path):
            os.makedirs(os.path.dirname(found.path), exist_ok=True)
            self._made.add(found.path)
            return found.path
        self._check_changeable(found.path)
        self._set(found.path, place := self._new_place())
        return place

    def writable(self, found: Found, *, emptied: bool) -> str:
        """The place at which to change a file. A real one is copied first, unless it is to be emptied."""
        if self.is_kept(found.path) or self.owns(found.place):
            return found.place
        if not os.access(found.place, os.W_OK):
            raise fail(errno.EACCES)
        shutil.copyfile(os.devnull if emptied else found.place, place := self._new_place())
        shutil.copystat(found.place, place)
        self._set(found.path, place)
        return place

    def remove(self, found: Found) -> None:
        if found.is_folder and self.names(found):
            raise fail(errno.ENOTEMPTY)
        if self.is_kept(found.path):
            _remove(found.path)
        else:
            self._check_changeable(found.path)
            self._set(found.path, None)
            if self.owns(found.place):
                _remove(found.place)
        for known in (self._folders, self._changes, self._listings):
            known.pop(found.path, None)

    def link(self, source: Found, target: Found) -> None:
        place = self.create(target)
        if self.is_kept(target.path) and not self.is_kept(source.path):
            self._export(source, place)
        elif self.is_kept(target.path) or self.owns(source.place):
            os.link(source.place, place, follow_symlinks=False)
        else:  # A real link would let a later write reach the real file.
            self._set(target.path, source.place)

    def would_lose(self, source: Found, target: Found) -> bool:
        """Whether a rename would take earlier files out of a kept path, into the layer that is dropped."""
        if self.is_kept(source.path):
            return not self.is_kept(target.path) and source.path not in self._made
        return any(each.startswith(f"{source.path}/") and os.path.lexists(each[:-1]) for each in self.kept)

    def rename(self, source: Found, target: Found) -> None:
        if source.path == target.path:
            return
        if target.path.startswith(f"{source.path}/"):
            raise fail(errno.EINVAL)
        if source.path.startswith(f"{target.path}/"):
            raise fail(errno.ENOTEMPTY)
        if source.is_folder and target.is_folder and self.names(target):
            raise fail(errno.ENOTEMPTY)
        if target.mode and target.is_folder != source.is_folder:
            raise fail(errno.EISDIR if target.is_folder else errno.ENOTDIR)
        self._check_changeable(source.path)
        self._check_changeable(target.path)
        if self.is_kept(target.path):
            os.makedirs(os.path.dirname(target.path), exist_ok=True)
            if self.is_kept(source.path):
                os.replace(source.path, target.path)
            else:
                self._export(source, draft := f"{target.path}.{os.getpid()}.draft")
                os.replace(draft, target.path)
        else:
            if target.mode:
                self.remove(target)
            kept = self.is_kept(source.path)
            self._set(target.path, shutil.move(source.path, self._new_place()) if kept else source.place)
        if not self.is_kept(source.path):
            self._set(source.path, None)
        if source.is_folder:
            self._move_contents(source.path, None if self.is_kept(target.path) else target.path)

    def _export(self, source: Found, destination: str) -> None:
        """Make a real copy."""
        if source.is_folder:
            os.mkdir(destination)
            for name in self.names(source):
                self._export(self._child(source, name), f"{destination}/{name}")
        else:
            shutil.copy2(source.place, destination, follow_symlinks=False)

    def _move_contents(self, old: str, new: str | None) -> None:
        """A folder has been renamed. With no new path, it has gone to a kept one."""
        self._folders.clear()
        for path in [each for each in {*self._changes, *self._listings} if f"{each}/".startswith(f"{old}/")]:
            changes, listing = self._changes.pop(path, None), self._listings.pop(path, None)
            if new is not None and changes is not None:
                self._changes[new + path[len(old) :]] = changes
            if new is not None and listing is not None:
                _listed[listing] = new + path[len(old) :]
                self._listings[_listed[listing]] = listing


def _remove(place: str) -> None:
    (os.rmdir if stat.S_ISDIR(os.lstat(place).st_mode) else os.unlink)(place)
