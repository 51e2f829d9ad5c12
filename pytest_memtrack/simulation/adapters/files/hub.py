"""Downloads a model from the Hugging Face Hub without its weights, for any library that uses huggingface_hub.

huggingface_hub does its usual work, up to the moment when it would download a checkpoint. The checkpoint's
header is fetched instead, and kept in a cache of our own. The program is then given a path in a *view*: a
temporary folder with links to the real snapshot's files, and the headers under their checkpoints' names.
Nothing that stands in is ever written to the Hub's cache, so that is safe with or without a sandbox.
"""

from __future__ import annotations

import importlib
import inspect
import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple
from urllib.parse import quote

from ....sandbox import inside
from ...state import simulating
from ...values.caveats import Caveats
from ..base import SimulationAdapter
from . import headers, views
from .redirects import Redirects
from .serialization import MOST_BYTES_KEPT

_SUFFIX = ".header"
_COMMIT = re.compile("[0-9a-f]{40}")
# Many repositories hold their weights again for other frameworks.
_OTHER_FORMATS = ("*.h5", "*.msgpack", "*.ot", "*.tflite", "*.onnx", "*.onnx_data", "*.gguf", "*openvino*")
_INTERCEPTING = ContextVar("intercepting", default=False)


class _AboutToDownload(Exception):
    def __init__(self, size: int, read: headers.Read) -> None:
        self.size, self.read = size, read


class _Repository(NamedTuple):
    name: str
    cached: Path  # The repository's folder in the Hub's cache.
    headers: Path  # The repository's folder in our cache of headers.


class Hub(SimulationAdapter):
    library = "huggingface_hub.file_download"

    def patch(self, library: ModuleType) -> None:
        self._library: Any = library
        self._lock = threading.RLock()  # Files are downloaded on several threads.
        self._views: dict[Path, Path] = {}  # By real snapshot.
        self._commits: dict[tuple[Path, str], str] = {}  # As the Hub has resolved revisions in this run.
        self._names: set[str] = set()
        snapshots = importlib.import_module("huggingface_hub._snapshot_download")
        rules: dict[Any, Callable[..., Any]] = {
            library.hf_hub_download: self._download,
            library.try_to_load_from_cache: self._look_up,
            library._cache_commit_hash_for_specific_revision: self._set_ref,
            snapshots.snapshot_download: self._download_snapshot,
        }
        Redirects({inspect.unwrap(function): rule for function, rule in rules.items()}).apply(self.patches)
        self.patches.wrap(library, "_download_to_tmp_and_move", lambda call: partial(self._transfer, call))
        if hasattr(snapshots, "_raise_if_incomplete_snapshot"):
            self.patches.wrap(snapshots, "_raise_if_incomplete_snapshot", self._checking_the_view)

    def _repository(self, name: str, options: dict[str, Any]) -> _Repository | None:
        """None where nothing stands in: for a data set, or outside the simulation."""
        if not simulating() or options.get("repo_type") not in (None, "model") or options.get("dry_run"):
            return None
        cache = Path(options.get("cache_dir") or self._library.constants.HF_HUB_CACHE).expanduser().resolve()
        return self._in_folder(cache / self._library.repo_folder_name(repo_id=name, repo_type="model"))

    def _in_folder(self, cached: Path) -> _Repository:
        ours = Path(self._library.constants.HF_ASSETS_CACHE, "pytest-memtrack", cached.name)
        return _Repository(cached.name.removeprefix("models--").replace("--", "/"), cached, ours)

    def _set_ref(self, call: Any, storage_folder: str, revision: str, commit_hash: str) -> None:
        """A ref that moved on would hide the older commit's real weights from a run that is offline."""
        self._commits[Path(storage_folder), str(revision)] = commit_hash
        if not (simulating() and Path(storage_folder, "refs", revision).exists()):
            call(storage_folder, revision, commit_hash)
        if simulating() and revision != commit_hash:
            ours = self._in_folder(Path(storage_folder)).headers
            inside.keep(ours)
            _store(ours / "refs" / quote(revision, ""), commit_hash.encode())

    def _commit(self, repository: _Repository, revision: str) -> str:
        """The commit that a revision was last known to name, or the revision itself."""
        if commit := self._commits.get((repository.cached, revision)):
            return commit
        refs = (repository.cached / "refs" / revision, repository.headers / "refs" / quote(revision, ""))
        commits = [ref.read_text().strip() for ref in refs if ref.is_file()] or [revision]
        # The real cache's ref may be an older one, for which only a config was fetched.
        files = views.files_in(repository.cached / "snapshots" / commits[0])
        return commits[0 if any(name.endswith(headers.SUFFIXES) for name in files) else -1]

    def _download(self, call: Any, repo_id: str, filename: str, **options: Any) -> Any:
        name = os.path.normpath(os.path.join(options.get("subfolder") or "", filename))
        repository = self._repository(repo_id, options)
        if repository is None or not name.endswith(headers.SUFFIXES) or name.startswith(("/", "../")):
            return call(repo_id, filename, **options)
        if options.get("local_dir") is not None:
            return self._download_to_folder(call, repo_id, name, {**options, "subfolder": None})
        revision = _revision(options.get("revision"))
        known = self._commit(repository, revision)
        if _stands_in(repository, known, name) and self._is_current(repo_id, name, revision, known, options):
            return str(self._view(repository, known) / name)
        try:
            return _intercepted(partial(call, repo_id, filename, **options))
        except _AboutToDownload as download:
            header = headers.stand_in(name, download.size, download.read)
        if header is None:
            return call(repo_id, filename, **options)
        commit = self._commit(repository, revision)
        inside.keep(repository.headers)
        _store(repository.headers / commit / f"{name}{_SUFFIX}", header)
        return str(self._view(repository, commit, {name: header}) / name)

    def _is_current(self, repo_id: str, name: str, revision: str, commit: str, options: Any) -> bool:
        """As huggingface_hub does for a cached file, it asks once, and does without an answer."""
        if options.get("force_download"):
            return False
        if _COMMIT.fullmatch(revision) or options.get("local_files_only"):
            return True
        url = self._library.hf_hub_url(repo_id, name, revision=revision, endpoint=options.get("endpoint"))
        with suppress(Exception):  # Its errors are those of whichever HTTP library it uses.
            return bool(self._library.get_hf_file_metadata(url, options.get("token")).commit_hash == commit)
        return True

    def _download_to_folder(self, call: Any, repo_id: str, name: str, options: dict[str, Any]) -> Any:
        """The folder gets the file for as long as the run lasts, and no record of a download."""
        target = Path(options["local_dir"], name).expanduser()
        if not target.exists():
            source = self._download(call, repo_id, name, **{**options, "local_dir": None})
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)  # The link of a run that was killed.
            link, source = target.absolute(), Path(source).resolve()
            if not inside.is_dropped(link):
                link.symlink_to(source)
                views.at_end(self.patches, lambda: link.unlink() if link.is_symlink() else None)
            elif any(source.is_relative_to(view.resolve()) for view in self._views.values()):
                link.write_bytes(source.read_bytes())  # The command's next process outlives the view.
            else:
                link.symlink_to(source)
        return str(target.absolute())

    def _transfer(self, call: Any, *args: Any, **options: Any) -> None:
        if _INTERCEPTING.get() and (size := options["expected_size"] or 0) > MOST_BYTES_KEPT:
            raise _AboutToDownload(size, partial(self._read, options["url_to_download"], options["headers"]))
        call(*args, **options)

    def _read(self, url: str, request: dict[str, str], start: int, end: int) -> bytes | None:
        request = {**request, "Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        body, silent = _Body(end - start), sys.modules["huggingface_hub.utils"].tqdm(disable=True)
        try:
            self._library.http_get(url, body, headers=request, expected_size=end - start, _tqdm_bar=silent)
        except _TooLong:
            return None if start else bytes(body[:end])
        return bytes(body)

    def _look_up(self, call: Any, *args: Any, **kwargs: Any) -> Any:
        options = inspect.signature(call).bind(*args, **kwargs).arguments
        if (repository := self._repository(options["repo_id"], options)) is None:
            return call(**options)
        commit = self._commit(repository, _revision(options.get("revision")))
        if _stands_in(repository, commit, options["filename"]) or self._is_in_view(
            repository, commit, options
        ):
            return str(self._view(repository, commit) / options["filename"])
        return call(**{**options, "revision": commit})

    def _is_in_view(self, repository: _Repository, commit: str, options: dict[str, Any]) -> bool:
        """A header is there alone if our cache is read-only."""
        view = self._views.get(repository.cached / "snapshots" / commit)
        return view is not None and (file := view / options["filename"]).is_file() and not file.is_symlink()

    def _download_snapshot(self, call: Any, repo_id: str, **options: Any) -> Any:
        if (repository := self._repository(repo_id, options)) is None:
            return call(repo_id, **options)

        def download(**more: Any) -> Path:
            folder = Path(call(repo_id, **{**options, **more}))
            return folder if options.get("local_dir") is not None else self._view(repository, folder.name)

        if options.get("allow_patterns") is None:
            ignored = options.get("ignore_patterns") or []
            ignored = [ignored] if isinstance(ignored, str) else ignored
            folder = download(ignore_patterns=[*ignored, *_OTHER_FORMATS])
            if any(name.endswith(headers.SUFFIXES) for name in views.files_in(folder)):
                return str(folder)
        return str(download())

    def _checking_the_view(self, check: Any) -> Any:
        def raise_if_incomplete(*, base_dir: str, **options: Any) -> None:
            snapshot = Path(base_dir)
            if simulating() and snapshot.parent.name == "snapshots":
                base_dir = str(self._view(self._in_folder(snapshot.parents[1]), snapshot.name))
            check(base_dir=base_dir, **options)

        return raise_if_incomplete

    def _view(self, repository: _Repository, commit: str, fetched: dict[str, bytes] | None = None) -> Path:
        """The real snapshot itself, if nothing stands in."""
        snapshot, stored = repository.cached / "snapshots" / commit, repository.headers / commit
        with self._lock:
            real = views.files_in(snapshot)
            names = {name.removesuffix(_SUFFIX) for name in views.files_in(stored) if name.endswith(_SUFFIX)}
            missing = (names | set(fetched or ())) - real
            if snapshot not in self._views:
                if not missing:
                    return snapshot
                # Libraries read the commit from the path.
                folder = views.temporary_folder(self.patches)
                self._views[snapshot] = folder / snapshot.relative_to(repository.cached.parent)
                self._state(repository.name)
            view = self._views[snapshot]
            for name in (real | missing) - views.files_in(view):
                (view / name).parent.mkdir(parents=True, exist_ok=True)
                if name in real:
                    (view / name).symlink_to(snapshot / name)
                else:
                    header = (fetched or {}).get(name) or (stored / f"{name}{_SUFFIX}").read_bytes()
                    (view / name).write_bytes(header)
            return view

    def _state(self, name: str) -> None:
        self._names.add(name)
        Caveats.current.statements["hub"] = (
            f"The weights of {', '.join(sorted(self._names))} were not downloaded. The checkpoint's headers "
            "stood in, which give every tensor's shape and dtype."
        )


def _revision(revision: Any) -> str:
    """huggingface_hub's `ResolvedRevision` is a branch's name that carries a commit."""
    return str(getattr(revision, "resolved", revision) or "main")


def _stands_in(repository: _Repository, commit: str, name: str) -> bool:
    is_stored = (repository.headers / commit / f"{name}{_SUFFIX}").is_file()
    return is_stored and not (repository.cached / "snapshots" / commit / name).exists()


def _intercepted(download: Callable[[], Any]) -> Any:
    token = _INTERCEPTING.set(True)
    try:
        return download()
    finally:
        _INTERCEPTING.reset(token)


def _store(path: Path, data: bytes) -> None:
    """Other ranks and runs see the whole file or none. A read-only cache costs only another fetch."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        (draft := path.with_name(f"{os.getpid()}-{threading.get_ident()}.draft")).write_bytes(data)
        draft.replace(path)


class _TooLong(Exception):
    """The server ignores ranges, and is sending the whole file."""


class _Body(bytearray):
    def __init__(self, size: int) -> None:
        self._size = size

    def write(self, chunk: bytes) -> None:
        self.extend(chunk)
        if len(self) > self._size:
            raise _TooLong
