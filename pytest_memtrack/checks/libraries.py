"""The installed libraries whose code allocated in a run."""

from __future__ import annotations

import re
import sys

from ..measurement import Measurement

_PACKAGE = re.compile(r".*[/\\](?:site|dist)-packages[/\\](\w+)")


def library_versions(measurement: Measurement) -> dict[str, str]:
    """Of those with memory live at a peak. Only the process that ran the test has them loaded."""
    files = {origin.file for device in measurement.devices.values() for origin in device.peak_origins}
    packages = {match[1] for file in files if (match := _PACKAGE.match(file or ""))}
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in sorted(packages)}
    return {name: str(version) for name, version in versions.items() if isinstance(version, str)}
