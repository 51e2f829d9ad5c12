"""In place of nvidia-smi, with which launch scripts count the GPUs. It needs only Python itself.

It lists the simulated cards as idle, since it cannot see into the job.
"""

from __future__ import annotations

import argparse
import os
import sys
import uuid

# How many cards a node has at least, their link, MiB, compute capability and name.
CARDS = "MEMTRACK_CARDS"
_DRIVER = "580.65.06"  # The first for CUDA 13.


def _cards() -> list[dict[str, tuple[object, str]]]:
    """For each card, the fields of `--query-gpu` with their units."""
    fewest, _, mib, capability, name = os.environ[CARDS].split(" ", 4)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    on_node = (os.environ.get(each, "") for each in ("SLURM_GPUS_ON_NODE", "LOCAL_WORLD_SIZE"))
    count = max(int(fewest), len(visible), *(int(each) for each in on_node if each.isdecimal()))
    return [
        {
            "index": (index, ""),
            "count": (count, ""),
            **dict.fromkeys(("name", "gpu_name"), (f"NVIDIA {name}", "")),
            **dict.fromkeys(("uuid", "gpu_uuid"), (f"GPU-{uuid.UUID(int=index)}", "")),
            "driver_version": (_DRIVER, ""),
            "compute_cap": (capability, ""),
            **dict.fromkeys(("memory.total", "memory.free"), (mib, "MiB")),
            "memory.used": (0, "MiB"),
            **dict.fromkeys(("utilization.gpu", "utilization.memory"), (0, "%")),
        }
        for index in range(count)
    ]


def _query(cards: list[dict[str, tuple[object, str]]], fields: list[str], style: str) -> None:
    if "noheader" not in style:
        units = (cards[0].get(field, ("", ""))[1] for field in fields)
        print(*(f"{f} [{unit}]" if unit else f for f, unit in zip(fields, units, strict=True)), sep=", ")
    for card in cards:
        values = (card.get(field, ("[N/A]", "")) for field in fields)
        print(*(f"{v} {unit}" if unit and "nounits" not in style else v for v, unit in values), sep=", ")


def main() -> None:
    parser = argparse.ArgumentParser("nvidia-smi", allow_abbrev=False)
    parser.add_argument("-L", "--list-gpus", action="store_true")
    parser.add_argument("-i", "--id", default="")
    parser.add_argument("--query-gpu")
    parser.add_argument("--format", default="")
    asked, others = parser.parse_known_args()
    chosen = set(asked.id.split(","))
    cards = [c for c in _cards() if not asked.id or chosen & {str(c["index"][0]), c["uuid"][0]}]
    if not cards:
        sys.exit("No devices were found")
    if asked.query_gpu:
        _query(cards, [field.strip() for field in asked.query_gpu.split(",")], asked.format)
    elif others[:1] == ["topo"]:  # Inductor plans its collectives by this.
        link, names = os.environ[CARDS].split()[1], [f"GPU{index}" for index in range(len(cards))]
        print("", *names, sep="\t")
        for name in names:
            print(name, *(" X " if other == name else link for other in names), sep="\t")
    elif not others:  # Any other request, as for the processes, has an empty answer.
        for card in cards:
            print(f"GPU {card['index'][0]}: {card['name'][0]} (UUID: {card['uuid'][0]})")


if __name__ == "__main__":
    main()
