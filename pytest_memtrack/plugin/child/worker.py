"""The child's side: a pytest session that runs what it is told to, and sends back reports."""

from __future__ import annotations

import faulthandler
import os
import threading
import time
import traceback
import warnings
from collections.abc import Generator
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import Any

import pytest

from ...distributed.post import Letter
from ...errors import MemtrackError
from . import fork, traces
from .messages import PARAMETERS, Address, Assignment, Start, encode_event

WORKER: pytest.StashKey[Worker] = pytest.StashKey()
HEARTBEAT_SECONDS = 0.5

# Whatever reports, selects or distributes is the parent's job. Absent plugins' options are passed over.
_PARENT_ONLY_OPTIONS: dict[str, object] = {
    **dict.fromkeys(("xmlpath", "htmlpath", "report_log", "allure_report_dir", "pastebin", "numprocesses")),
    **dict.fromkeys(("benchmark_json", "benchmark_save", "benchmark_autosave", "benchmark_compare_fail")),
    **dict.fromkeys(("lf", "failedfirst", "newfirst", "cacheclear", "json_report", "pyargs"), False),
    **dict.fromkeys(("stepwise", "stepwise_skip", "stepwise_reset", "usepdb", "trace"), False),
    **dict.fromkeys(("distload", "looponfail"), False),
    "benchmark_histogram": [],
    "dist": "no",
    "log_file": os.devnull,
    "maxfail": 0,
    "tx": [],
}


def serve(connection: Connection, stacks_fd: int) -> int:
    start: Start = connection.recv()
    return pytest.main(start.args, plugins=[*start.plugins, Worker(connection, start, stacks_fd)])


def address(item: pytest.Item) -> Address:
    chain = item.listchain()
    files = [position for position, node in enumerate(chain) if isinstance(node, pytest.File)]
    return (str(item.path), *(node.name for node in chain[max(files, default=0) + 1 :]))


class ParentsPost:
    """The parent's PostOffice, as a child reaches it."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def send(self, letter: Letter, content: bytes) -> None:
        self._worker.send("letter", letter, content)
        if letter == self._worker.assignment.until:
            pytest.skip("it has sent what another rank waits for")

    def receive(self, letter: Letter) -> bytes:
        answer: bytes | str | None = self._worker.ask("wants", letter)
        if answer is None:
            pytest.skip("another rank must run first")
        if isinstance(answer, str):
            raise MemtrackError(answer)
        return answer


class _Unhooked:
    """The terminal reporter without its hooks: live logs still reach it, but it reports nothing itself."""

    def __init__(self, reporter: object) -> None:
        self._reporter = reporter

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reporter, name)


class Worker:
    assignment: Assignment

    def __init__(self, connection: Connection, start: Start, stacks_fd: int) -> None:
        self._connection = connection
        self._start = start
        self._stacks_fd = stacks_fd
        self._sending = threading.RLock()
        self._items: dict[Address, pytest.Item] = {}
        self._collection_problems: list[str] = []
        self._shared_capture = False
        self._rerun_follows = False
        self._fork: fork.Fork | None = None  # Set in a fork only.
        self._farewell: fork.Farewell | None = None  # From the fork that has run the present test.
        self._used_up = False  # A test that wanted a fork has run in this process itself.

    def send(self, kind: str, *values: object) -> None:
        data = encode_event(kind, *values)
        with self._sending:
            self._connection.send_bytes(data)

    def ask(self, kind: str, *values: object) -> Any:
        """Send an event that the parent answers."""
        self.send(kind, *values)
        return self._connection.recv()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        self._config = config
        config.memtrack_child = True  # type: ignore[attr-defined]
        config.stash[WORKER] = self
        for name, value in _PARENT_ONLY_OPTIONS.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        config.option.basetemp = self._start.basetemp
        config.args = self._start.files
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> Generator[None, None, None]:
        plugins = session.config.pluginmanager
        for writes_the_cache in ("lfplugin", "nfplugin", "stepwise"):
            if plugins.has_plugin(writes_the_cache):
                plugins.unregister(name=writes_the_cache)
        if reporter := plugins.get_plugin("terminalreporter"):
            plugins.unregister(reporter)
            plugins.register(_Unhooked(reporter), "terminalreporter")
        faulthandler.enable(self._stacks_fd)  # pytest has just pointed it at stderr.
        return (yield)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items[address(item)] = item

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._collection_problems.append(report.longreprtext)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if self._start.heartbeat:
            threading.Thread(target=self._report_cpu_time, name="memtrack heartbeat", daemon=True).start()
        if self._start.workerinput is not None:  # For xdist's fixtures, such as worker_id.
            session.config.workerinput = self._start.workerinput  # type: ignore[attr-defined]
        self.send("ready")
        try:
            while self._await_assignment():
                if self._fork:
                    self._keep_to_suitable_tests(self._fork)
                self._run(session)
            if self._fork:
                self._fork.leave(reported=True)
        except pytest.exit.Exception as stop:
            self.send("exit", stop.msg, stop.returncode and int(stop.returncode))
        finally:
            if self._fork:  # A fork that did not see its test through.
                traceback.print_exc()
                fork.leave(1)
            vars(session.config).pop("workerinput", None)
        return True

    def _await_assignment(self) -> bool:
        farewell, self._farewell = self._farewell, None
        try:
            self.assignment = (farewell and farewell.declined) or self._connection.recv()
        except (EOFError, ConnectionError):
            return False
        if farewell:
            traces.preload(farewell.imports)
        return True

    def _assigned(self) -> tuple[pytest.Item | None, pytest.Item | None]:
        return self._items.get(self.assignment.test), self._items.get(self.assignment.following or ())

    def _run(self, session: pytest.Session) -> None:
        item, following = self._assigned()
        if item is None:
            self.send("missing", self._collection_problems)
            return
        # Under xdist, the test that comes is not always the one that was expected.
        session._setupstate.teardown_exact(item)
        if self.assignment.parameters is not None:
            item.stash[PARAMETERS] = self.assignment.parameters
        item._report_sections.clear()
        # If the test is to run again, its wider fixtures stay, but not its own.
        nextitem = item.parent if following is item else following
        session.config.hook.pytest_runtest_protocol(item=item, nextitem=nextitem)
        if self._fork and (following is item or not self._fork.suits(following) or not self._fork.clean()):
            self._fork.leave()
        if self._used_up:
            self.send("used up")
        if not (self._farewell and self._farewell.reported):
            self.send("done", False)

    def _keep_to_suitable_tests(self, forked: fork.Fork) -> None:
        """A test after which wider fixtures end needs a new fork, whose maker then tears them down."""
        item, following = self._assigned()
        if following is item or not (forked.suits(item) and forked.suits(following)):
            forked.leave(reported=True, declined=self.assignment)

    def isolate(self, item: pytest.Item, setting: fork.Setting) -> None:
        """Returns in the process that is to run the test."""
        if self._start.forks and self._fork is None:
            fork.cancel_timers(item)
            match fork.split(item, setting) if fork.is_safe() else None:
                case None:
                    self._used_up = True
                case fork.Fork() as forked:
                    self._fork = forked
                case fork.Farewell() as farewell:
                    self._farewell = farewell
                    raise fork.RanInFork
                case code:
                    self.send("fork died", code)
                    self._await_assignment()  # None comes: the parent kills this process.
                    fork.leave(1)
        if self._fork:
            self.send("forked", os.getpid())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        __tracebackhide__ = True
        state = item.session._setupstate
        try:
            yield
        finally:
            if self._fork and any(finalizers for finalizers, _ in state.stack.values()):
                self._fork.spoilt = True
                state.teardown_exact(None)  # Wider fixtures, asked for by name, that only this fork has.

    def _report_cpu_time(self) -> None:
        try:
            while True:
                self.send("cpu", time.process_time())
                time.sleep(HEARTBEAT_SECONDS)
        except OSError:  # The parent has hung up.
            return

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        # Captured output would vanish in a crash, and it often holds the only explanation.
        if not self._shared_capture and self._config.getoption("capture", None) == "fd":
            self._shared_capture = True
            with self._sending:
                self.send("capture")
                for descriptor in (1, 2):
                    send_handle(self._connection, descriptor, os.getppid())

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        hook = self._config.hook
        # This is where pytest fails a test whose subtests failed.
        hook.pytest_report_teststatus(report=report, config=self._config)
        self._rerun_follows |= str(report.outcome) == "rerun"
        if self._fork and not report.passed:
            self._fork.spoilt = True
        if not self._farewell or (report.when == "teardown" and not self._farewell.reported):
            kind = "wider teardown" if self._farewell else "report"
            self.send(kind, hook.pytest_report_to_serializable(config=self._config, report=report))

    def pytest_runtest_logfinish(self) -> None:
        # pytest-rerunfailures is about to go round again. The parent keeps the ranks in step.
        if self._rerun_follows:
            if self._fork:  # The next attempt gets a new one.
                self._fork.leave()
            self._rerun_follows = False
            self.send("done", True)
            if not self._await_assignment():
                raise KeyboardInterrupt

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, when: str) -> None:
        if when == "runtest":  # The parent has met the others itself.
            category = warning_message.category
            place = (warning_message.filename, warning_message.lineno)
            self.send("warning", category.__module__, category.__name__, str(warning_message.message), *place)
