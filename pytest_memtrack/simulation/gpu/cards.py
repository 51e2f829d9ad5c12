"""The GPUs that can be simulated, and what lies outside torch's allocator on each."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ...sizes import parse_size
from .settings import MiB


class Architecture(NamedTuple):
    """What the cards of one compute capability share. An SM is a streaming multiprocessor."""

    sms: int  # Of its largest common card.
    threads_per_sm: int
    shared_memory_kib: int  # The most that one block can ask for.
    l2_mib: int
    nccl_mib: int  # NCCL's buffers grow with the links' bandwidth. docs/gpu.md has the measurements.


_ARCHITECTURES = {
    (7, 0): Architecture(80, 2048, 96, 6, 1024),
    (7, 5): Architecture(40, 1024, 64, 4, 256),
    (8, 0): Architecture(108, 2048, 163, 40, 1024),
    (8, 6): Architecture(84, 1536, 99, 6, 256),
    (8, 9): Architecture(142, 1536, 99, 96, 256),
    (9, 0): Architecture(132, 2048, 227, 50, 1536),
    (10, 0): Architecture(148, 2048, 227, 126, 1536),
    (12, 0): Architecture(188, 1536, 99, 128, 256),
}


@dataclass(frozen=True)
class Card:
    name: str
    memory: int | None  # What torch reports as the total capacity. None sets no limit.
    capability: tuple[int, int]
    context: int | None = None  # The allowance for the CUDA context. None, like 0, allows nothing.
    nccl: int | None = None  # The further allowance, once there is a process group.
    stated_sms: int | None = None

    @property
    def architecture(self) -> Architecture:
        known = max((key for key in _ARCHITECTURES if key <= self.capability), default=min(_ARCHITECTURES))
        return _ARCHITECTURES[known]

    @property
    def sms(self) -> int:
        return self.stated_sms or self.architecture.sms

    @property
    def threads(self) -> int:
        """How many can be resident at once."""
        return self.sms * self.architecture.threads_per_sm

    def allowance(self, *, process_group: bool) -> int:
        return (self.context or 0) + (self.nccl or 0) * process_group

    def with_usual_allowance(self) -> Card:
        """Published contexts grow with the resident threads. This line bounds those in docs/gpu.md."""
        return replace(self, context=64 * MiB + 2304 * self.threads, nccl=self.architecture.nccl_mib * MiB)


def parse_card(line: str) -> Card:
    """A card from a line such as "L40 = 44.3GiB, 8.9" or "L40 = 44.3GiB, 8.9, context=550MiB"."""
    match = re.fullmatch(r"\s*([^=]*[^=\s])\s*=\s*([^=]+?)\s*,\s*(\d+)\.(\d)\s*(?:,(.*))?", line)
    if match is None:
        raise ValueError(
            f"{line!r} is not a card: write its name, memory and compute capability, "
            'as in "L40 = 44.3GiB, 8.9"'
        )
    options: dict[str, int] = {}
    for option in [] if match[5] is None else match[5].split(","):
        name, _, value = (part.strip() for part in option.partition("="))
        if name in options:
            raise ValueError(f"{line!r} sets {name} twice")
        if name in ("context", "nccl") and value:
            options[name] = 0 if value == "0" else parse_size(value)
        elif name == "sms" and value.isdecimal() and int(value):
            options[name] = int(value)
        else:
            raise ValueError(
                f"{option.strip()!r} in {line!r} is not an option: after the compute capability, "
                'write any of "context=550MiB", "nccl=1GiB" and "sms=142"'
            )
    memory, capability = parse_size(match[2]), (int(match[3]), int(match[4]))
    card = Card(match[1], memory, capability, options.get("context"), options.get("nccl"), options.get("sms"))
    if (allowance := card.allowance(process_group=True)) and allowance >= memory:
        raise ValueError(f"in {line!r}, the allowance leaves none of the card's memory")
    return card


# Capacities as torch's out-of-memory message gives them. They move by a few hundred MiB with the driver.
CARDS = tuple(
    parse_card(line).with_usual_allowance()
    for line in (
        "T4 = 14.56GiB, 7.5",
        "V100 = 31.73GiB, 7.0",
        "V100-16GB = 15.77GiB, 7.0",
        "A10G = 21.98GiB, 8.6, sms=80",
        "A100 = 79.15GiB, 8.0",
        "A100-40GB = 39.39GiB, 8.0",
        "A100-80GB = 79.15GiB, 8.0",
        "L4 = 21.95GiB, 8.9, sms=58",
        "L40S = 44.39GiB, 8.9",
        "RTX3090 = 23.68GiB, 8.6, sms=82",
        "RTX4090 = 23.64GiB, 8.9, sms=128",
        "H100 = 79.11GiB, 9.0",
        "H200 = 139.72GiB, 9.0",
        "B200 = 178.35GiB, 10.0",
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
