"""`report.memtrack`: all that the controlling process learns about a test, as exact builtin types."""

from __future__ import annotations

import base64
import json
import zlib
from dataclasses import replace
from typing import Any, TypedDict

import pytest

from ..plain import from_plain, to_plain
from ..results import Timing, Verdict
from .config.options import SETTINGS
from .config.plan import file_of, name_of


class Payload(TypedDict):
    file: str
    name: str
    verdicts: list[str]  # Packed. Empty until the body has run.
    timing: dict[str, Any] | None
    fit: dict[str, Any] | None
    record: bool


def id_of(payload: Payload) -> str:
    """The node id, but without older xdist's "@group", and unique outside the rootdir too."""
    return f"{payload['file']}::{payload['name']}"


def payload_of(report: pytest.TestReport) -> Payload | None:
    return getattr(report, "memtrack", None)


def attach_identity(report: pytest.TestReport, item: pytest.Item) -> Payload:
    payload = Payload(
        file=file_of(item),
        name=name_of(item),
        verdicts=[],
        timing=None,
        fit=None,
        record=False,
    )
    vars(report)["memtrack"] = payload
    return payload


def attach_verdict(
    report: pytest.TestReport, item: pytest.Item, verdict: Verdict, timing: Timing | None, *, record: bool
) -> None:
    payload = attach_identity(report, item)
    payload["verdicts"] = [_pack(_trimmed(verdict, set(item.config.stash[SETTINGS].reports)))]
    payload["timing"] = to_plain(timing)
    payload["record"] = record
    if report.failed and verdict.failed:
        from ..reports.location import culprit_line

        # Tools that annotate a pull request put a failure where its report says it is.
        if line := culprit_line(verdict, str(item.config.rootpath)):
            report.location = line[0], line[1] - 1, report.location[2]


def _pack(verdict: Verdict) -> str:
    """Text, since xdist cannot send a large negative number. Small, since pytest keeps every report."""
    return base64.b64encode(zlib.compress(json.dumps(to_plain(verdict)).encode(), 1)).decode()


def unpack(verdict: str) -> dict[str, Any]:
    """One of a payload's verdicts, as builtin types."""
    return json.loads(zlib.decompress(base64.b64decode(verdict)))  # type: ignore[no-any-return]


def verdicts_of(payload: Payload) -> tuple[Verdict, ...]:
    return tuple(from_plain(Verdict, unpack(verdict)) for verdict in payload["verdicts"])


def _trimmed(verdict: Verdict, formats: set[str]) -> Verdict:
    """Without the bulk that none of this run's reports shows. pytest keeps every report until it exits."""
    devices = {}
    for name, device in verdict.measurement.devices.items():
        if not formats & {"html", "csv"}:
            device = replace(device, timeline=())
        if not formats & {"html", "json"}:
            modules = {path: replace(module, snapshots={}) for path, module in device.modules.items()}
            device = replace(device, modules=modules)
        devices[name] = device
    return replace(verdict, measurement=replace(verdict.measurement, devices=devices))
