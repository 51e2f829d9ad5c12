"""The command that accepts a test's present figures as its baseline."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pytest

from ..config.plan import Plan, name_of

# pytest's own options that decide whether the test is found and how it is configured. Each takes a value.
_CARRIED = (
    *("-c", "--config-file", "--rootdir", "--confcutdir"),
    *("-o", "--override-ini", "--import-mode", "-p", "-m"),
)
# The command ends up in reports and pull requests.
_SECRET = re.compile(r"\b(token|secret|password|key|apikey|credentials?|auth)(\b|_)|_(token|key)\b", re.I)
_CONFIG_FILES = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg", "setup.py"),
)


def accept_command(item: pytest.Item, plan: Plan) -> str:
    """Runs as it stands, from the directory in which the user started pytest."""
    config = item.config
    # `python -m` also puts that directory on sys.path, which the suite may rely on.
    by_module = Path(sys.argv[0]).parts[-2:] == ("pytest", "__main__.py")
    words = ["python", "-m", "pytest"] if by_module else ["pytest"]
    words += [f"{_from_here(config, item.path)}::{name_of(item)}", "--memtrack-update-baselines"]
    if not plan.asked:
        words.append("--memtrack-all")
    # These come from the options and not the arguments, since CI may have set them in PYTEST_ADDOPTS.
    if config.option.memtrack_profile:
        words.append(f"--memtrack-profile={config.option.memtrack_profile}")
    if config.option.memtrack_meter:
        words.append(f"--memtrack-meter={config.option.memtrack_meter}")
    if config.option.memtrack_baseline_dir:
        words.append(f"--memtrack-baseline-dir={config.option.memtrack_baseline_dir}")
    words += _carried_arguments(config)
    words += _same_rootdir(item)
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _from_here(config: pytest.Config, path: Path) -> str:
    try:
        relative = os.path.relpath(path, config.invocation_params.dir)
    except ValueError:  # On another drive.
        return str(path)
    return os.path.join(".", relative) if relative.startswith(("-", "@", "~")) else relative


def _carried_arguments(config: pytest.Config) -> Iterator[str]:
    """Those of the user's arguments that are in _CARRIED, or that a conftest.py defined."""
    takes_value = dict.fromkeys(_CARRIED, True)
    # pytest has no public list of the options that are in no group.
    for option in getattr(getattr(config._parser, "_anonymous", None), "options", ()):
        attrs = option.attrs()
        is_switch = attrs.get("nargs") == 0 or str(attrs.get("action")).startswith(("store_", "count"))
        if not _SECRET.search(" ".join(option.names())):
            takes_value.update(dict.fromkeys(option.names(), not is_switch))

    arguments = [str(argument) for argument in config.invocation_params.args]
    for argument, following in zip(arguments, [*arguments[1:], None], strict=False):
        name = argument.partition("=")[0] if argument.startswith("--") else argument[:2]
        if name in takes_value:
            yield argument
            if name == argument and takes_value[name] and following and not following.startswith("-"):
                yield following


def _same_rootdir(item: pytest.Item) -> Iterator[str]:
    """Naming one file moves the rootdir, and the baselines with it, if a nearer config file is found."""
    config = item.config
    if config.option.inifilename:
        return
    folders = [folder for folder in item.path.parents if config.rootpath in folder.parents]
    if any((folder / name).is_file() for folder in folders for name in _CONFIG_FILES):
        if config.inipath:
            yield from ("-c", _from_here(config, config.inipath))
        elif not config.option.rootdir:
            yield f"--rootdir={_from_here(config, config.rootpath)}"
    elif not (config.inipath or config.option.rootdir or config.rootpath == config.invocation_params.dir):
        yield f"--rootdir={_from_here(config, config.rootpath)}"
