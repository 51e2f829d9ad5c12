"""Reads the command line into a `Job`."""

from __future__ import annotations

import argparse
import importlib.machinery
import importlib.util
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeVar

from ..reports import FORMATS
from ..sizes import parse_size
from ..version import __version__

T = TypeVar("T")
PLACEHOLDER = "{}"
USAGE_ERROR = 2
_EPILOG = """\
examples:
  memtrack run --gpu H100 --ranks 64 train.py --config big.yaml
  memtrack run --gpu A100-40GB --fit 1:512 train.py --batch-size {}
  memtrack run --budget 2GiB -m package.train

Options come before the script; what follows it is the script's own. The script really runs, so its
logs, downloads and uploads happen. A simulated run does not replace or delete real checkpoints,
unless it does so through another program or a C library such as h5py.

exit status: 0 it fits, 1 it does not, 2 usage error, 3 the script raised
"""


@dataclass(frozen=True)
class Job:
    file: str  # Absolute.
    target: str  # The script or the module, as it was typed.
    is_module: bool
    arguments: tuple[str, ...]
    gpu: str | None
    assume: str | None
    ranks: int | None
    rank: tuple[int, ...]
    steps: int
    budget: str | None
    fit: tuple[int, ...]  # The lowest and highest value, or nothing.
    reports: dict[str, str]

    @property
    def fit_name(self) -> str:
        """The searched option: "batch-size" for `--batch-size {}` or `--batch-size={}`."""
        at = next(at for at, word in enumerate(self.arguments) if PLACEHOLDER in word)
        before = self.arguments[at].partition(PLACEHOLDER)[0]
        if not before and at and self.arguments[at - 1].startswith("-"):
            before = self.arguments[at - 1]
        return before.strip("-=") or "value"


def usage_error(message: str) -> NoReturn:
    print(f"memtrack: {message}", file=sys.stderr)
    raise SystemExit(USAGE_ERROR)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        usage_error(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="memtrack", description="Measure the memory of PyTorch code, with or without a GPU."
    )
    parser.add_argument("--version", action="version", version=f"pytest-memtrack {__version__}")
    run = parser.add_subparsers(dest="command", required=True, metavar="COMMAND").add_parser(
        "run",
        prog="memtrack run",
        usage="memtrack run [options] (SCRIPT | -m MODULE) [arguments ...]",
        help="run a training script, and say what memory it needs",
        description="Run a training script for a few steps, and say what memory it needs and where.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = run.add_argument
    add("--gpu", metavar="CARD", help="simulate this card, such as H100; without it the script runs for real")
    add("--assume", choices=("balanced", "worst"), help="what to assume where a shape depends on data")
    add("--ranks", metavar="N", type=_whole(1), help="run as one of N ranks, as if torchrun had started it")
    add("--rank", metavar="R[,R...]", type=_ranks, default=(), help="which of them to play (default: 0)")
    add(
        "--steps",
        metavar="N",
        type=_whole(0),
        default=3,
        help="stop after N optimizer steps (default: 3); 0 runs to the end",
    )
    add("--budget", metavar="SIZE", type=_checked(parse_size), help="a ceiling on the peak, such as 40GiB")
    add(
        "--fit",
        metavar="LOW:HIGH",
        type=_range,
        default=(),
        help="find the largest integer that fits, put in place of {} in the script's arguments",
    )
    for name in FORMATS:
        add(
            f"--{name}",
            metavar="FILE",
            help=f"write the {name.upper().replace('MARKDOWN', 'Markdown')} report",
        )
    add("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    add("script", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _whole(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.strip().isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not valid; write a whole number, {least} or more")
        return int(text)

    return parse


def _ranks(text: str) -> tuple[int, ...]:
    return tuple(dict.fromkeys(map(_whole(0), text.split(","))))


def _range(text: str) -> tuple[int, ...]:
    match = re.fullmatch(r"\s*(\d+)\s*:\s*(\d+)\s*", text)
    if not match or int(match[1]) > int(match[2]):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a range; write LOW:HIGH, lowest first, as in 1:512"
        )
    return int(match[1]), int(match[2])


def _checked(parse: Callable[[str], T]) -> Callable[[str], str]:
    def check(text: str) -> str:
        try:
            parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        return text

    return check


def read_job(argv: Sequence[str] | None) -> Job:
    options = _parser().parse_args(argv)
    is_module = options.module is not None
    words = [*(options.module or ()), *options.script]
    words = words[1:] if words[:1] == ["--"] else words
    if not words:
        usage_error("name a script to run, or a module with -m (see memtrack run --help)")
    target, *arguments = words
    if options.assume and not options.gpu:
        usage_error("--assume is for a simulation: add --gpu CARD")
    if options.rank and max(options.rank) >= (options.ranks or 0):
        usage_error(f"--rank {max(options.rank)} needs --ranks {max(options.rank) + 1} or more")
    if options.fit and not any(PLACEHOLDER in word for word in arguments):
        usage_error("--fit needs {} in the script's arguments, as in: train.py --batch-size {}")
    if options.fit and not (options.gpu or options.budget):
        usage_error("--fit needs something to fit: add --gpu CARD or --budget SIZE")
    return Job(
        file=os.path.abspath(_module_file(target) if is_module else _script_file(target)),
        target=target,
        is_module=is_module,
        arguments=tuple(arguments),
        gpu=options.gpu,
        assume=options.assume,
        ranks=options.ranks,
        rank=options.rank,
        steps=options.steps,
        budget=options.budget,
        fit=options.fit,
        reports={name: file for name in FORMATS if (file := getattr(options, name))},
    )


def _script_file(path: str) -> str:
    if not os.path.isfile(path):
        hint = "; leave out the launcher, and give --ranks for several" if path in _LAUNCHERS else ""
        usage_error(f"there is no script {path!r}{hint}")
    return path


_LAUNCHERS = ("python", "python3", "torchrun", "accelerate", "deepspeed")


def _module_file(name: str) -> str:
    """Found without importing its packages, which may import torch and more."""
    find = importlib.machinery.PathFinder.find_spec
    top, *parts = name.split(".")
    spec = top.isidentifier() and (find(top, [os.getcwd()]) or importlib.util.find_spec(top))
    for part in parts:
        spec = spec and find(part, list(spec.submodule_search_locations or ()))
    if spec and spec.submodule_search_locations:
        spec = find("__main__", list(spec.submodule_search_locations))
    if not (spec and spec.origin):
        usage_error(f"there is no module {name!r} to run")
    return spec.origin
