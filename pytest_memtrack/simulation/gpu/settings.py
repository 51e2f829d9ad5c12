"""The caching allocator's constants, and the options of PYTORCH_ALLOC_CONF that change its figures."""

from __future__ import annotations

import re
from dataclasses import dataclass

MiB = 2**20
MIN_BLOCK = 512
SMALL_REQUEST = MiB
SMALL_SEGMENT = 2 * MiB
OWN_SEGMENT_FROM = 10 * MiB
ENDLESS = 2**56  # The address space of one segment.


def round_up(size: int, step: int) -> int:
    return -(-size // step) * step


@dataclass(frozen=True)
class Settings:
    expandable: bool = False
    max_split: int = ENDLESS
    max_rounding: int = 20 * MiB
    large_segment: int = 20 * MiB
    pinned_max_rounded: int = ENDLESS  # A pinned block above either of these has its exact size.
    pinned_max_cached: int = ENDLESS
    ignored: tuple[str, ...] = ()  # Options that change real figures and are not modelled.

    @classmethod
    def parse(cls, text: str) -> Settings:
        """From a value of PYTORCH_ALLOC_CONF."""
        options = dict(re.findall(r"(\w+):(\[[^\]]*\]|[^,]*)", text.replace(" ", "")))
        sizes = {}
        for option, name in (
            ("max_split_size_mb", "max_split"),
            ("max_non_split_rounding_mb", "max_rounding"),
            ("large_segment_size_mb", "large_segment"),
            ("pinned_max_round_threshold_mb", "pinned_max_rounded"),
            ("pinned_max_cached_size_mb", "pinned_max_cached"),
        ):
            if option in options:
                if not (value := options.pop(option)).isdecimal() or not (int(value) or "pinned" in name):
                    raise ValueError(f"{option} must be a whole number above 0, not {value!r}")
                sizes[name] = int(value) * MiB
        if (expandable := options.pop("expandable_segments", "False")) not in ("True", "False"):
            raise ValueError(f"expandable_segments must be True or False, not {expandable!r}")
        ignored = tuple(
            f"{option}:{value}"
            for option, value in options.items()
            if not option.startswith("pinned_") and (option, value) != ("backend", "native")
        )
        return cls(expandable=expandable == "True", ignored=ignored, **sizes)
