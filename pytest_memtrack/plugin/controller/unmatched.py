"""Gates that did not run, and would otherwise be lost without a word: a baseline or a test on its own."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...baselines.store import Store
from ...baselines.variant import Variant
from ...errors import MemtrackError
from ...reports.wording import counted, first_few
from ...results import Result
from ..config.options import Settings
from ..payload import Payload
from .pruning import Collected

_GONE = "{} matched no test: {}. If renamed, record again; --memtrack-prune removes the old one."
_UNTRACKED = "{} not checked, since the test has no memory marker: {}. Add one, or --memtrack-all."
_UNRECORDED = "No baseline for {} in a recorded file: {}. --memtrack-update-baselines records one."


def unmatched(
    settings: Settings,
    root: Path,
    results: list[tuple[Payload, Result]],
    collected: Collected,
    passed: set[str],
) -> tuple[str, ...]:
    """`passed` has the node id of every test that passed, tracked or not."""
    store = Store(settings.baseline_dir)
    tracked = {result.nodeid for _, result in results}
    ran: dict[str, list[tuple[Payload, Result]]] = defaultdict(list)
    for payload, result in results:
        if payload["record"] and result.outcome == "passed":
            ran[payload["file"]].append((payload, result))
    kinds = {Variant.of(v.measurement, settings.profile).kind for _, r in results for v in r.verdicts} or {
        "cpu"
    }
    recorded = set(store.test_files())
    gone, untracked, unrecorded = [], [], []
    for file in sorted(recorded & (collected.files() | ran.keys())):
        try:
            entries = store.read(file)
        except MemtrackError:  # The tests that need it have said so.
            continue
        for name, variants in entries.items():
            # A test may exist only on a machine that has its device.
            if any(
                v.profile == settings.profile and v.kind in kinds and variants[v].devices for v in variants
            ):
                nodeid = f"{file}::{name}"
                if collected.is_gone(file, name):
                    gone.append(nodeid)
                elif nodeid in passed and nodeid not in tracked:
                    untracked.append(nodeid)
        for payload, result in ran[file]:
            measured = (verdict.measurement for verdict in result.verdicts if verdict.measurement.devices)
            if any(Variant.of(m, settings.profile) not in entries.get(payload["name"], {}) for m in measured):
                unrecorded.append(result.nodeid)
    lists = (
        (_GONE, "baseline", gone),
        (_UNTRACKED, "baseline", untracked),
        (_UNRECORDED, "tracked test", unrecorded),
    )
    warnings = [text.format(counted(len(ids), noun), first_few(ids, 3)) for text, noun, ids in lists if ids]
    return *warnings, *_under_another_root(settings, root, sorted(ran.keys() - recorded))


def _under_another_root(settings: Settings, root: Path, files: list[str]) -> Iterator[str]:
    """Without a configuration file, pytest's rootdir follows the folder in which it was started."""
    if not settings.baseline_dir.is_relative_to(root):
        return
    folder = settings.baseline_dir.relative_to(root)
    for file in files:
        path = root / file
        for other in path.parents:
            found = Store(other / folder).path(path.relative_to(other).as_posix())
            if other != root and os.path.isfile(found):
                yield (
                    f"The baselines in {other / folder} were not used: pytest took {root} for the project. "
                    f"Run it from {other}, or put a pytest.ini there."
                )
                return
