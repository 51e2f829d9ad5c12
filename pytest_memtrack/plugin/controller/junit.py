"""Peaks as properties of a test case in pytest's JUnit XML."""

from __future__ import annotations

from ..payload import Payload, unpack


def properties(payload: Payload) -> list[tuple[str, object]]:
    """With real ranks, each figure is the maximum over them."""
    sizes: dict[str, int] = {}
    labels: dict[str, str] = {}
    for verdict in map(unpack, payload["verdicts"]):
        measurement = verdict["measurement"]
        labels = {f"memtrack.{key}": measurement[key] for key in ("simulated", "gpu") if measurement[key]}
        for device, figures in measurement["devices"].items():
            peak = figures["peak"]
            for figure, size in {**peak, "peak": sum(peak["categories"].values())}.items():
                if isinstance(size, int):
                    name = f"memtrack.{figure}.{device}"
                    sizes[name] = max(size, sizes.get(name, 0))
    return [*sorted(sizes.items()), *labels.items()]
