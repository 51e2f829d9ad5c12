"""Carries a context over to the threads that do a test's work. A dispatch mode belongs to one thread."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from typing import Any

from .patches import Patches

Context = Callable[[], AbstractContextManager[Any]]


def follow(patches: Patches, contexts: Callable[[], Sequence[Context]], *, but: object = None) -> None:
    """`contexts` is asked on the thread that hands work over, and entered on the thread that does it.

    A thread whose target is `but` is left alone.
    """

    def followed(task: Callable[..., Any]) -> Callable[..., Any]:
        wanted = contexts()

        def run(*args: Any, **kwargs: Any) -> Any:
            with ExitStack() as stack:
                for context in wanted:
                    stack.enter_context(context())
                return task(*args, **kwargs)

        return run

    def around_start(start: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(start)
        def start_followed(thread: threading.Thread) -> None:
            if thread.ident is None and (but is None or vars(thread).get("_target") is not but):
                body, own_run = followed(thread.run), vars(thread).get("run")

                def run() -> None:
                    del vars(thread)["run"]
                    if own_run is not None:
                        vars(thread)["run"] = own_run
                    body()

                vars(thread)["run"] = run
            start(thread)

        return start_followed

    def around_submit(submit: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(submit)
        def submit_followed(pool: object, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            return submit(pool, followed(task), *args, **kwargs)

        return submit_followed

    patches.wrap(threading.Thread, "start", around_start)
    patches.wrap(ThreadPoolExecutor, "submit", around_submit)  # A pool's workers may be older than the test.
