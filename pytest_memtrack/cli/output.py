"""Output for a reader that may leave early, as `head` does."""

from __future__ import annotations

import os
from typing import Any, TextIO


class Unbreakable:
    """Once the pipe has closed, the rest is dropped. The run goes on to its reports and its exit status."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except BrokenPipeError:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
        return len(text)
