"""This package's version, and the others that a bug report needs."""

import platform
from importlib import metadata

__version__ = "0.2.0"


def versions() -> str:
    others = ", ".join(f"{name} {metadata.version(name)}" for name in ("torch", "pytest"))
    return (
        f"pytest-memtrack {__version__}, {others}, Python {platform.python_version()} on {platform.system()}"
    )
