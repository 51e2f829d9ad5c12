"""A pytest plugin that makes the script the session's one test. The command and its children load it."""

from __future__ import annotations

import json
import os
import runpy
import sys
import traceback
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

import pytest

from ..errors import MemtrackError
from ..patches import Patches
from ..plain import from_plain
from ..plugin import child
from ..plugin.environments.simulate import CARDS, progress
from ..plugin.fit import SEARCH, Search
from ..simulation.gpu.cards import find_card
from .arguments import PLACEHOLDER, Job

OPTION = "--memtrack-script"
# A real run has a process of its own too, so that each try starts afresh and a crash is reported.
_REAL_RUN = child.Launch("the script")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(OPTION, help="what `memtrack run` is to run, as JSON")


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    child.add_router(config, lambda item: _REAL_RUN)
    if gpu := _job(config).gpu:
        try:
            find_card(gpu, config.stash[CARDS])
        except ValueError as error:
            raise pytest.UsageError(f"--gpu: {error}") from None


def _job(config: pytest.Config) -> Job:
    return from_plain(Job, json.loads(config.getoption(OPTION)))


class _Script(pytest.File):
    def collect(self) -> Iterable[pytest.Item]:
        return ()


def pytest_collection(session: pytest.Session) -> bool:
    job = _job(session.config)

    def body(**searched: int) -> None:  # `plugin.fit` passes the value that it is trying.
        _run(session.config, job, *searched.values())

    file = _Script.from_parent(session, path=Path(job.file), nodeid=job.target)
    item = pytest.Function.from_parent(file, name="__main__", callobj=body)
    item.add_marker(pytest.mark.memtrack(baseline=False))
    if job.gpu:
        item.add_marker(
            pytest.mark.mem_simulate("cuda", gpu=job.gpu, **({"assume": job.assume} if job.assume else {}))
        )
    if job.ranks:
        rank = job.rank if len(job.rank) > 1 else job.rank[0] if job.rank else 0
        item.add_marker(pytest.mark.mem_distributed(job.ranks, rank=rank))
    if job.budget:
        item.add_marker(pytest.mark.mem_budget(job.budget))
    if job.fit:
        low, high = job.fit
        item.stash[SEARCH] = Search(job.fit_name, low, low, high, show=_show)
    session.items, session.testscollected = [item], 1
    session.config.hook.pytest_itemcollected(item=item)
    return True


def _show(line: str) -> None:
    print(f"memtrack: {line}", flush=True)


def _run(config: pytest.Config, job: Job, value: int | None = None) -> None:
    from .steps import stopping_after

    arguments = [word if value is None else word.replace(PLACEHOLDER, str(value)) for word in job.arguments]
    status = [f"0 of {job.steps} steps" if job.steps else "to its end"]

    def on_step(taken: int) -> None:
        status[0] = f"{min(taken, job.steps)} of {job.steps} steps"

    with Patches() as patches:
        if not job.gpu:  # A simulation shows its own.
            patches.enter_context(progress(config, f"running {job.target}", lambda: status[0]))
        patches.set(sys, "argv", [job.target, *arguments])
        patches.set(sys, "path", [os.getcwd() if job.is_module else os.path.dirname(job.file), *sys.path])
        try:
            with stopping_after(job.steps, on_step):
                if job.is_module:
                    runpy.run_module(job.target, run_name="__main__", alter_sys=True)
                else:
                    runpy.run_path(job.file, run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise MemtrackError(f"The script exited with {stop.code!r}.") from None
        except MemtrackError:
            raise
        except Exception as error:
            raise MemtrackError(_traceback(error)) from None


def _traceback(error: Exception) -> str:
    """As Python would print it, without the frames that run and track the script."""
    summary = traceback.TracebackException.from_exception(error)
    hidden = (str(resources.files("pytest_memtrack")) + os.sep, runpy.run_path.__code__.co_filename)
    summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(hidden)]
    return "The script raised an error.\n" + "".join(summary.format()).rstrip()
