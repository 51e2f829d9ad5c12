"""Hooks of the process that runs a test. They find the test's `Attempt`, which does the work."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

import pytest

from ..errors import MemtrackError
from .config.markers import MarkerError
from .config.options import SETTINGS
from .config.plan import FIXTURE, concerns_us, make_plan
from .environments.simulate import simulates_gpu
from .payload import attach_identity

if TYPE_CHECKING:
    from .item.attempt import Attempt
    from .item.fixture import MemtrackFixture


class _Running:
    """A test that concerns us, from its set-up to its teardown. A rerun gets a new one."""

    def __init__(self, item: pytest.Item, *, has_fixture: bool) -> None:
        self._settings = item.config.stash[SETTINGS]
        self._item = item
        self._plan = make_plan(item, self._settings, has_fixture=has_fixture)
        self._seeded = False
        self._cleared = False
        self.cleanup = ExitStack()
        self.attempt = self._new_attempt() if self._plan.tracked else None

    def prepare(self) -> None:
        """Takes effect after wider fixtures, so that it does not matter which test set those up."""
        if self.attempt and not self._cleared:
            from ..tracking.meters.cuda_stats import clear_caches

            # The last failure's locals, tensors among them. pytest drops them only once the body starts.
            for name in ("last_type", "last_value", "last_traceback", "last_exc"):
                vars(sys).pop(name, None)
            if not simulates_gpu(self._item):  # Each simulated GPU starts empty.
                clear_caches()
            self._cleared = True
        # Also under --memtrack-off, so that a test draws the same data with and without its gates.
        if self._settings.seed is not None and not self._seeded and self._must_repeat():
            from ..torchlib.seeding import seeded

            self.cleanup.enter_context(seeded(self._settings.seed))
            self._seeded = True

    def _must_repeat(self) -> bool:
        """--memtrack-all leaves a test's random numbers alone, unless it records or compares the test."""
        if self._plan.asked or self._settings.update:
            return True
        from .item.stored import has_baseline

        return has_baseline(self._item)

    def with_fixture(self) -> Attempt:
        """The fixture may be asked for late, through `getfixturevalue`."""
        self._plan = make_plan(self._item, self._settings, has_fixture=True)
        self.attempt = self.attempt or self._new_attempt()
        self.prepare()
        return self.attempt

    @contextmanager
    def wider_fixture(self) -> Iterator[None]:
        """One that is asked for by name is built by whichever test comes first, and must not change it."""
        with ExitStack() as stack:
            if self.attempt:
                from .item.fixture import paused

                stack.enter_context(paused(self.attempt.tracker))
            if self._seeded:  # Inside the pause, since the saved state is a tensor.
                from ..torchlib.seeding import random_state_restored

                stack.enter_context(random_state_restored())
            yield

    def _new_attempt(self) -> Attempt:
        from .item.attempt import Attempt

        attempt = Attempt(self._item, self._plan)
        self.cleanup.callback(attempt.close)
        stash = self._item.config.stash
        stash[_CURRENT] = self
        self.cleanup.callback(stash.__setitem__, _CURRENT, None)
        return attempt


_RUNNING = pytest.StashKey[_Running]()
_CURRENT = pytest.StashKey[_Running | None]()  # On the config, for requests that have another node.
_IN_BODY = pytest.StashKey[bool]()


def _attempt(item: pytest.Item) -> Attempt | None:
    return item.stash[_RUNNING].attempt if _RUNNING in item.stash else None


@pytest.fixture
def memtrack(request: pytest.FixtureRequest) -> MemtrackFixture:
    """A running Tracker. Budgets and baselines judge what it sees during the test's body."""
    item = request.node
    if _RUNNING not in item.stash:
        item.stash[_RUNNING] = _Running(item, has_fixture=True)
    attempt: Attempt = item.stash[_RUNNING].with_fixture()
    if _IN_BODY in item.stash and not attempt.running:
        attempt.start()
    return attempt.tracker


def pytest_runtest_setup(item: pytest.Item) -> None:
    # Runs after skip markers are honoured, and before any fixture.
    if concerns_us(item, item.config.stash[SETTINGS]):
        item.stash[_RUNNING] = _Running(item, has_fixture=FIXTURE in getattr(item, "fixturenames", ()))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_fixture_setup(
    fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest
) -> Generator[None, object, object]:
    __tracebackhide__ = True
    if request.scope != "function" and (current := request.config.stash.get(_CURRENT, None)):
        with current.wider_fixture():
            return (yield)
    # Only a function-scoped request has the test as its node.
    if running := request.node.stash.get(_RUNNING, None):
        running.prepare()
    attempt = _attempt(request.node)
    if attempt and FIXTURE in fixturedef.argnames and not attempt.running:
        with attempt.tracker:  # Such a fixture can read figures, but the body starts afresh.
            return (yield)
    value = yield
    if attempt and fixturedef.argname == "benchmark":
        attempt.benchmark = value
    return value


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    if running := item.stash.get(_RUNNING, None):
        running.prepare()
    if attempt := _attempt(item):
        attempt.start()
    item.stash[_IN_BODY] = True
    try:
        yield
    finally:
        del item.stash[_IN_BODY]
        if attempt := _attempt(item):
            attempt.stop()
    if attempt:
        attempt.judge()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    # Read after the yield: that is when a unittest failure reaches `call`.
    error = call.excinfo.value if call.excinfo else None
    if isinstance(error, MarkerError) and vars(report).pop("wasxfail", None) is not None:
        report.outcome = "failed"
    if call.excinfo and report.failed and isinstance(error, MemtrackError):
        report.longrepr = call.excinfo.getrepr(style="value", chain=False)
        if crash := report.longrepr.reprcrash:  # The short summary has no room for the class's full name.
            crash.message = str(error)
    if call.when == "call" and (attempt := _attempt(item)):
        attempt.annotate(report, error)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    __tracebackhide__ = True
    try:
        yield
    finally:
        if running := item.stash.get(_RUNNING, None):
            del item.stash[_RUNNING]  # The item outlives the test, and must not keep its model.
            running.cleanup.close()


class _Labeller:
    """Names a tracked test on its reports, so that it is listed even if it is skipped or its process dies."""

    item: pytest.Item | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        settings = item.config.stash[SETTINGS]
        self.item = item if not settings.off and concerns_us(item, settings) else None
        try:
            return (yield)
        finally:
            self.item = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> Generator[None, None, None]:
        if self.item and report.when != "teardown" and not hasattr(report, "memtrack"):
            attach_identity(report, self.item)
        yield


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Labeller(), "memtrack-labeller")
