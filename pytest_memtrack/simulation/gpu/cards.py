"""The GPUs that can be simulated."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ...sizes import parse_size


@dataclass(frozen=True)
class Card:
    name: str
    memory: int | None  # What torch reports as the total capacity. None sets no limit.
    capability: tuple[int, int]


def parse_card(line: str) -> Card:
    """A card from a line such as "L40 = 44.3GiB, 8.9"."""
    match = re.fullmatch(r"\s*([^=]*[^=\s])\s*=\s*(.+?)\s*,\s*(\d+)\.(\d)\s*", line)
    if match is None:
        raise ValueError(
            f"{line!r} is not a card: write its name, memory and compute capability, "
            'as in "L40 = 44.3GiB, 8.9"'
        )
    return Card(match[1], parse_size(match[2]), (int(match[3]), int(match[4])))


# Capacities as torch's out-of-memory message gives them. They move by a few hundred MiB with the driver.
CARDS = tuple(
    map(
        parse_card,
        (
            "T4 = 14.56GiB, 7.5",
            "V100 = 31.73GiB, 7.0",
            "V100-16GB = 15.77GiB, 7.0",
            "A10G = 21.98GiB, 8.6",
            "A100 = 79.15GiB, 8.0",
            "A100-40GB = 39.39GiB, 8.0",
            "A100-80GB = 79.15GiB, 8.0",
            "L4 = 21.95GiB, 8.9",
            "L40S = 44.39GiB, 8.9",
            "RTX3090 = 23.68GiB, 8.6",
            "RTX4090 = 23.64GiB, 8.9",
            "H100 = 79.11GiB, 9.0",
            "H200 = 139.72GiB, 9.0",
            "B200 = 178.35GiB, 10.0",
        ),
    )
)
# Where no card is named: an A100's kernels, and memory without end.
UNLIMITED = Card("GPU", None, (8, 0))


def find_card(name: object, extra: Iterable[Card] = ()) -> Card:
    """The card of that name, in any letter case. One in `extra` displaces a built-in one."""
    cards = {card.name.lower(): card for card in (*CARDS, *extra)}
    if isinstance(name, str) and name.lower() in cards:
        return cards[name.lower()]
    raise ValueError(
        f"unknown gpu {name!r}; choose from {', '.join(card.name for card in cards.values())}, "
        "or add a card with the memtrack_gpus ini key"
    )
