"""Where a run relied on a guess or an assumption, for its report."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import ClassVar

from ...runtime.frames import Line, calling_lines, is_librarys
from .refusals import Refusals

ASSUMPTIONS = ("balanced", "worst")
# What a known value rests on: the lines that assumed something, or UNFOLLOWED.
Grounds = frozenset[Line]
NO_GROUNDS: Grounds = frozenset()
UNFOLLOWED = Line("<host random numbers>", 0)


class Basis(IntEnum):
    """Why a guess is what it is. A result has the weakest basis of the guesses that it comes from."""

    PLACEHOLDER = 0  # Unknown data reads as 1.
    EVEN = 1  # A router gives every expert some tokens.
    NO_MATCH = 2  # Unknown integers equal nothing: no token ends a text, and no label is padding.
    HEALTH = 3  # Nothing is NaN or infinite.


@dataclass
class _Lines:
    lines: dict[str, None] = field(default_factory=dict)
    callers: dict[str, None] = field(default_factory=dict)  # The user's, for those that are in a library.

    def add_caller(self) -> None:
        nearest, *users = map(str, calling_lines())
        self.lines[nearest] = None
        self.callers.update(dict.fromkeys(users))

    def __bool__(self) -> bool:
        return bool(self.lines)

    def __str__(self) -> str:
        return ", ".join(self.lines) + (f" (called from {', '.join(self.callers)})" if self.callers else "")


class Caveats:
    current: ClassVar[Caveats]  # Those of the run in progress, or else the latest.
    in_command: ClassVar[bool] = False  # Advice then names the options of `memtrack run`.

    def __init__(self, assume: str | None = None) -> None:
        self.assume = assume
        self.shuffles = 0  # How many have been assumed so far.
        self._guessed, self._exported, self._unfollowed = _Lines(), _Lines(), _Lines()
        self._assumed, self._used = _Lines(), _Lines()
        self.warned = False
        self.reads = 0  # Of placeholders, by the program.
        self.decisions = 0  # Times that one chose a branch, or went where that cannot be seen.
        self.statements: dict[str, str] = {}  # For the verdict's own lines. By topic, so each is said once.
        self.refusals = Refusals()
        self.idle_optimizers: dict[
            str, str
        ] = {}  # A sentence on each that has gradients and has not stepped.
        self._arbitrary = _Lines()  # The guesses that no healthy run vouches for.

    def guessed(self, basis: Basis = Basis.PLACEHOLDER) -> None:
        """A guess is choosing a branch or a size on the calling line.

        A library's checks for NaN, and for the end of a text, are routine.
        """
        if basis < Basis.NO_MATCH or not called_by_library():
            self._guessed.add_caller()
        if basis is Basis.PLACEHOLDER:
            self.decisions += 1
            self._arbitrary.add_caller()

    @property
    def refusal(self) -> str | None:
        if self.refusals.first is None and self.idle_optimizers and self._arbitrary:
            return (
                f"{next(iter(self.idle_optimizers.values()))} A guess at unknown data may have skipped "
                f"the step, at {self._arbitrary}. Turn that check off in the simulated run."
            )
        return self.refusals.first

    def exported(self, *, integers: bool) -> None:
        """A library exports floats for its metrics, but integers could become sizes."""
        self.decisions += 1
        if integers or not called_by_library():
            self._exported.add_caller()

    def rely_on(self, grounds: Grounds) -> None:
        """The calling line is reading a value that has these grounds."""
        if UNFOLLOWED in grounds:
            self._unfollowed.add_caller()
        if lines := grounds - {UNFOLLOWED}:
            self._assumed.lines.update(dict.fromkeys(sorted(map(str, lines))))
            self._used.add_caller()

    @classmethod
    def option(cls, assume: str | None) -> str:
        """As the user would write it."""
        return f"--assume {assume}" if cls.in_command else f'assume="{assume}"'

    @classmethod
    def run_for_real(cls) -> str:
        return "run it without --gpu" if cls.in_command else "run the test without mem_simulate"

    def notes(self) -> list[str]:
        notes = []
        if self._used:
            others = _Lines({line: None for line in self._used.lines if line not in self._assumed.lines})
            assumed = _Lines(self._assumed.lines, self._used.callers)
            note = f"{self.option(self.assume)} stood in for data at {assumed}."
            notes.append(f"{note} The result was used at {others}." if others else note)
        elif self.assume:
            notes.append(f"{self.option(self.assume)} was given, but no line used it.")
        if self._guessed:
            notes.append(f"A guess at unknown data chose a branch or a size at {self._guessed}.")
        if self._exported:
            notes.append(f"NumPy was given placeholders for unknown data at {self._exported}.")
        if self._unfollowed:
            notes.append(
                f"The random numbers read at {self._unfollowed} are not those of a real run, since "
                "too many were drawn before them. To match it, seed again once the model is built."
            )
        return [*notes, *self.idle_optimizers.values()]


Caveats.current = Caveats()


def called_by_library() -> bool:
    return is_librarys(calling_lines()[0].file)


def here() -> Grounds:
    return frozenset(calling_lines()[:1])
