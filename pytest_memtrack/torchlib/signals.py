"""Keeps Ctrl-C and timeouts working. A signal's handler runs, and raises, in whatever Python code is next."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` converts each handler to an enum, which is slow.
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import CodeType, FrameType, TracebackType
from typing import Any

from ..patches import Patches
from .private import uncompiled

__tracebackhide__ = True
_SIGNALS = sorted(_signal.valid_signals())


def deliver_dropped(patches: Patches) -> None:
    """Python drops an exception that is raised inside a finalizer or a callback, and we run very many.

    One that came from a signal's handler is raised again at the program's next call.
    """
    patches.wrap(sys, "unraisablehook", _catching)


def _catching(report: Callable[[Any], object]) -> Callable[[Any], None]:
    callbacks: set[CodeType] = set()  # Those that have dropped one, and would again.

    @uncompiled
    def unraisablehook(dropped: Any) -> None:
        error, traceback = dropped.exc_value, dropped.exc_traceback
        if traceback is None or not (isinstance(error, KeyboardInterrupt) or _has_handler(traceback)):
            report(dropped)
            return
        callbacks.add(traceback.tb_frame.f_code)

        @uncompiled
        def raise_again(frame: FrameType, event: str, argument: object) -> None:
            if event in ("call", "c_call") and not _is_cleaning_up(frame, callbacks):
                raise error  # Python then takes this function off.

        sys.setprofile(raise_again)

    return unraisablehook


def _has_handler(traceback: TracebackType) -> bool:
    """A handler is known by being given the frame that it interrupted."""
    while (inner := traceback.tb_next) is not None:
        for value in list(inner.tb_frame.f_locals.values()):
            if any(each is traceback.tb_frame for each in (value if type(value) is tuple else (value,))):
                return True
        traceback = inner
    return False


def _is_cleaning_up(frame: FrameType | None, callbacks: set[CodeType]) -> bool:
    while frame is not None:
        if frame.f_code.co_name in ("__del__", "__exit__") or frame.f_code in callbacks:
            return True
        frame = frame.f_back
    return False


@contextmanager
def held() -> Iterator[None]:
    """Signals wait until the block ends. For short work that must not be left half done."""
    if threading.current_thread() is not threading.main_thread():  # Handlers run only there.
        yield
        return
    with ExitStack() as later:
        arrived: list[tuple[int, FrameType | None]] = []
        handlers = {number: handler for number in _SIGNALS if callable(handler := _signal.getsignal(number))}
        later.callback(_deliver, arrived, handlers)
        for number, handler in handlers.items():
            later.callback(_signal.signal, number, handler)
            _signal.signal(number, lambda number, frame: arrived.append((number, frame)))
        yield


def _deliver(arrived: list[tuple[int, FrameType | None]], handlers: dict[int, Any]) -> None:
    while arrived:
        number, frame = arrived.pop(0)
        handlers[number](number, frame)
