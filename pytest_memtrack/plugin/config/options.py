"""Flags and ini keys, resolved once into `Settings`."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pytest

from ...baselines.variant import DEFAULT_PROFILE
from ...measurement import METERS
from ...results import Budget, Tolerance
from ...sizes import parse_size
from .markers import parse_fraction

T = TypeVar("T")

_SWITCHES = {
    "update-baselines": "record the baseline of every tracked test that passes",
    "prune": "remove the baselines of tests that no longer exist",
    "strict": "also fail on a figure that fell past tolerance, and on any missing baseline",
    "all": "track every test",
    "off": "run no memory check and write no baseline",
}
_REPORTS = {
    "json": "write peaks and findings as JSON",
    "html": "write a self-contained report with timelines and module trees",
    "markdown": "write a short summary for a pull request",
    "csv": "write the timelines as CSV",
}
_INI_KEYS = {
    "baseline_dir": ("baselines", "folder of the baseline files, from the rootdir"),
    "profile": (DEFAULT_PROFILE, "name of the set of baselines to use"),
    "meter": ("tensors", "what to count: tensors or allocator"),
    "budget": ("", "ceiling on the peak of tracked tests that have no mem_budget marker"),
    "rel": ("1%", "relative tolerance of baselines"),
    "abs": ("1KiB", "absolute tolerance of baselines"),
    "seed": ("0", "seed for torch, random and NumPy in tracked tests, or none"),
}


@dataclass(frozen=True)
class Settings:
    update: bool
    prune: bool
    strict: bool
    track_all: bool
    off: bool
    baseline_dir: Path
    profile: str
    meter: str
    budget: Budget | None
    tolerance: Tolerance
    seed: int | None
    fit: str | None  # The parameter to search.
    reports: dict[str, Path]  # By format.


SETTINGS = pytest.StashKey[Settings]()


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("memtrack", "PyTorch memory budgets and baselines")
    for name, text in _SWITCHES.items():
        group.addoption(f"--memtrack-{name}", action="store_true", help=text)
    # These three have no default, which would hide the ini key.
    group.addoption("--memtrack-baseline-dir", metavar="DIR", help="default: baselines/ under the rootdir")
    group.addoption("--memtrack-profile", metavar="NAME", help="use a separate set of baselines")
    group.addoption("--memtrack-meter", choices=METERS, help="what to count (default: tensors)")
    group.addoption(
        "--memtrack-fit",
        metavar="NAME",
        help="find the largest value of a test's integer parameter that fits",
    )
    for name, text in _REPORTS.items():
        group.addoption(f"--memtrack-{name}", metavar="FILE", help=text)

    # From 9.2 a key can take several types, so that native TOML may hold `memtrack_seed = 0`.
    number_or_text: Any = str | int | float if pytest.version_tuple[:2] >= (9, 2) else "string"
    for name, (default, text) in _INI_KEYS.items():
        text += f" (default: {default or 'none'})"
        parser.addini(f"memtrack_{name}", text, type=number_or_text, default=default)


def read_settings(config: pytest.Config) -> Settings:
    option = config.option
    for flag in ("update-baselines", "prune", "off"):
        if option.memtrack_fit and vars(option)[f"memtrack_{flag.replace('-', '_')}"]:
            raise pytest.UsageError(
                f"--memtrack-fit is a search, so it cannot be used with --memtrack-{flag}"
            )
    if option.memtrack_off and (option.memtrack_update_baselines or option.memtrack_prune):
        other = "--memtrack-update-baselines" if option.memtrack_update_baselines else "--memtrack-prune"
        raise pytest.UsageError(f"--memtrack-off writes no baseline, so it cannot be used with {other}")
    here = config.invocation_params.dir
    return Settings(
        update=option.memtrack_update_baselines,
        prune=option.memtrack_prune,
        strict=option.memtrack_strict,
        track_all=option.memtrack_all,
        off=option.memtrack_off,
        baseline_dir=(
            _path(here, option.memtrack_baseline_dir)
            if option.memtrack_baseline_dir
            else _path(config.rootpath, _ini(config, "baseline_dir", str))
        ),
        profile=option.memtrack_profile or _ini(config, "profile", str),
        meter=option.memtrack_meter or _ini(config, "meter", _meter),
        budget=_ini(config, "budget", _budget),
        tolerance=Tolerance(_ini(config, "rel", parse_fraction), _ini(config, "abs", parse_size)),
        seed=_ini(config, "seed", _seed),
        fit=option.memtrack_fit,
        reports={name: _path(here, file) for name in _REPORTS if (file := vars(option)[f"memtrack_{name}"])},
    )


def _ini(config: pytest.Config, name: str, parse: Callable[[str], T]) -> T:
    key = f"memtrack_{name}"
    try:
        return parse(as_meant(config, str(config.getini(key))) or _INI_KEYS[name][0])
    except (TypeError, ValueError) as error:  # pytest raises TypeError for a TOML value of another type.
        raise pytest.UsageError(f"Bad {key} in the pytest configuration: {error}") from None


def as_meant(config: pytest.Config, written: str) -> str:
    """One line of an ini value, without the quotes and trailing comment that pytest leaves in it."""
    written = written.strip()
    if config.inipath and config.inipath.suffix == ".toml":  # There they are the format's own.
        return written
    if "\n" in written:
        raise ValueError(f"{written!r} has several lines; is the line after it indented?")
    if quoted := re.fullmatch(r"""(["'])(.*?)\1\s*([#;].*)?""", written):
        return quoted[2]
    if written.startswith(tuple("\"'\u201c\u2018")):
        raise ValueError(f"{written} must be in one pair of plain quotes, or in none")
    return re.sub(r"(^|\s+)[#;].*", "", written)


def _path(base: Path, written: str) -> Path:
    # The shell leaves the ~ of --flag=~/x alone.
    return Path(os.path.abspath(base / os.path.expanduser(written)))


def _meter(text: str) -> str:
    if text not in METERS:
        raise ValueError(f"{text!r} is not valid; choose from {', '.join(METERS)}")
    return text


def _budget(text: str) -> Budget | None:
    return None if text.lower() in ("", "none") else Budget(parse_size(text), text)


def _seed(text: str) -> int | None:
    if text.lower() == "none":
        return None
    if not text.isdecimal() or int(text) >= 2**32:  # NumPy's range.
        raise ValueError(f'{text!r} is not valid; write an integer from 0 to {2**32 - 1}, or "none"')
    return int(text)
