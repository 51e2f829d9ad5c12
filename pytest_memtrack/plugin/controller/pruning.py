"""Which tests no longer exist. Only proof counts: a test that this run did not look for may be there."""

from __future__ import annotations

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ..config.options import SETTINGS
from ..config.plan import file_of, name_of

_ANY_PARAMETERS = "[*"  # After a function's name in a listing.


class Collected:
    """What collection found. It sees a collector's children before any are deselected."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        # For each file: the full names of the children of the file itself (under "") and of each class.
        # None where they are not known.
        self._listings: dict[str, dict[str, set[str] | None]] = {}
        self._deleted: set[str] = set()

    def is_gone(self, file: str, name: str) -> bool:
        if file in self._deleted:
            return True
        listings = self._listings.get(file, {})
        function = name.partition("[")[0]
        parts = function.split("::")
        classes = ["::".join(parts[:length]) for length in range(1, len(parts))]
        for parent, child in zip(["", *classes], [*classes, name], strict=True):
            children = listings.get(parent)
            if children is None:
                return False
            if child not in children:
                return function + _ANY_PARAMETERS not in children
        return False

    def files(self) -> set[str]:
        return self._deleted | set(self._listings)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if not any(isinstance(node, pytest.File) for node in collector.listchain()):
            return report
        listings, name = self._listings.setdefault(file_of(collector), {}), name_of(collector)
        # --lf passes files off as empty without opening them.
        if not report.passed or self._config.getoption("lf", False):
            listings[name] = None
        # A file may have a second collector, for its doctests.
        elif (listing := listings.setdefault(name, set())) is not None:
            listing.update(map(_listed_name, report.result))
        return report

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        from ...baselines.store import Store

        config = self._config
        for file in Store(config.stash[SETTINGS].baseline_dir).test_files():
            path = Path(os.path.abspath(config.rootpath / file))
            missing = not os.path.lexists(path) and not _in_nested_baselines(config.rootpath, file)
            if missing and _would_collect(session, path):
                self._deleted.add(file)
        if hasattr(config, "workeroutput"):  # Under xdist only the workers collect.
            config.workeroutput["memtrack_collected"] = self._listings, self._deleted

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        # xdist has already checked that all workers collected the same tests.
        if collected := getattr(node, "workeroutput", {}).get("memtrack_collected"):
            self._listings, self._deleted = collected


def _listed_name(node: pytest.Item | pytest.Collector) -> str:
    # Parametrized over nothing, such as the GPUs of a machine with none: every variant was skipped.
    for mark in node.own_markers:
        if str(mark.kwargs.get("reason")).startswith("got empty parameter set"):
            return name_of(node).partition("[")[0] + _ANY_PARAMETERS
    return name_of(node)


def _in_nested_baselines(root: Path, file: str) -> bool:
    """Whether "gpu/tests/test_a.py" may be tests/test_a.py, as recorded with baselines/gpu for the folder."""
    parts = file.split("/")
    return any(
        root.joinpath(*parts[depth:]).is_file() and not root.joinpath(*parts[:depth]).exists()
        for depth in range(1, len(parts))
    )


def _would_collect(session: pytest.Session, path: Path) -> bool:
    """Whether this run would have reached `path`, if it were there."""
    config = session.config
    here = config.invocation_params.dir
    given = config.args if config.args_source == config.ArgsSource.ARGS else [".", *config.args]
    roots = [Path(os.path.abspath(here / argument)) for argument in given]
    root = max(
        (root for root in roots if root in path.parents), key=lambda root: len(root.parts), default=None
    )
    if root is None:
        return False
    deselected = config.getoption("deselect", None) or ()
    nodeid = os.path.relpath(path, config.rootpath).replace(os.sep, "/")
    if any(nodeid.startswith(prefix) for prefix in deselected):
        return False
    return not any(
        session.gethookproxy(step.parent).pytest_ignore_collect(collection_path=step, config=config)
        for step in (path, *path.parents)
        if root in step.parents
    )
