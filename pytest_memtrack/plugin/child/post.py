"""Finds out what another fake rank would send, such as the shapes of a pipeline stage's outputs.

The test is run as that rank in a further child, up to the send. Such a run is a scout, and is never reported.
"""

from __future__ import annotations

from collections.abc import Callable

from ...distributed.post import Letter
from ...errors import MemtrackError

# Runs the sender of a letter until it has sent that one. Returns what went wrong, if anything did.
Scout = Callable[[Letter], str]


class PostOffice:
    """The letters of one attempt at one test. It lives in the parent."""

    def __init__(self, scout: Scout) -> None:
        self._scout = scout
        self._letters: dict[Letter, bytes] = {}
        self._wanted: list[Letter] = []  # The sender of each is waiting for the next.

    def send(self, letter: Letter, content: bytes) -> None:
        self._letters[letter] = content

    def receive(self, letter: Letter) -> bytes:
        if isinstance(answer := self.answer(letter), bytes):
            return answer
        raise MemtrackError(answer)

    def answer(self, letter: Letter) -> bytes | str | None:
        """Its content, or why there is none. None tells a scout to stop: it will be run again."""
        if letter in self._letters:
            return self._letters[letter]
        if self._wanted:
            self._wanted.append(letter)
            return None
        self._wanted.append(letter)
        try:
            return self._fetch() or self._letters[letter]
        finally:
            self._wanted.clear()

    def _fetch(self) -> str | None:
        while self._wanted:
            letter = self._wanted[-1]
            problem = self._scout(letter)
            waiting = (
                f"Rank {letter[1]} waits for an object from rank {letter[0]}, so that rank was played too."
            )
            if letter in self._letters:
                self._wanted.pop()
            elif self._wanted[-1] is letter:
                return f"{waiting} " + (f"It failed first:\n\n{problem}" if problem else "It never sent one.")
            elif self._wanted.count(self._wanted[-1]) > 1:
                return f"{waiting} It is waiting as well, and real ranks would hang."
        return None
