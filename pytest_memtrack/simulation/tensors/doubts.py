"""Where a run relied on a guess or an assumption, for its report."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar

from ...torchlib.frames import Line, calling_lines

ASSUMPTIONS = ("balanced", "worst")
# What a known value rests on: the lines that assumed something, or UNFOLLOWED.
Grounds = frozenset[Line]
NO_GROUNDS: Grounds = frozenset()
UNFOLLOWED = Line("<host random numbers>", 0)


class Doubts:
    current: ClassVar[Doubts]  # Those of the run in progress, or else the latest.

    def __init__(self, assume: str | None = None) -> None:
        self.assume = assume
        self.shuffles = 0  # How many have been assumed so far.
        self._guessed: dict[str, None] = {}
        self._exported: dict[str, None] = {}
        self._assumed: dict[str, None] = {}
        self._used: dict[str, None] = {}
        self._unfollowed: dict[str, None] = {}

    def guessed(self) -> None:
        """A guess is choosing a branch or a size on the calling line."""
        _add_caller(self._guessed)

    def exported(self) -> None:
        _add_caller(self._exported)

    def rely_on(self, grounds: Grounds) -> None:
        """The calling line is reading a value that has these grounds."""
        if UNFOLLOWED in grounds:
            _add_caller(self._unfollowed)
        if lines := grounds - {UNFOLLOWED}:
            self._assumed.update(dict.fromkeys(sorted(map(str, lines))))
            _add_caller(self._used)

    def notes(self) -> list[str]:
        notes = []
        if self._used:
            notes.append(
                f'assume="{self.assume}" stood in for data at {_listed(self._assumed)}. '
                f"The result was used at {_listed(self._used)}."
            )
        elif self.assume:
            notes.append(f'assume="{self.assume}" was given, but no line used it.')
        if self._guessed:
            notes.append(f"A guess at unknown data chose a branch or a size at {_listed(self._guessed)}.")
        if self._exported:
            notes.append(f"NumPy was given placeholders for unknown data at {_listed(self._exported)}.")
        if self._unfollowed:
            notes.append(
                f"The random numbers read at {_listed(self._unfollowed)} are not those of a real run, since "
                "too many were drawn before them. To match it, seed again once the model is built."
            )
        return notes


Doubts.current = Doubts()


def here() -> Grounds:
    return frozenset(calling_lines()[:1])


def _add_caller(lines: dict[str, None]) -> None:
    nearest, *users = calling_lines()
    lines[f"{nearest} (from {users[0]})" if users else str(nearest)] = None


def _listed(lines: Iterable[str]) -> str:
    return ", ".join(lines)
