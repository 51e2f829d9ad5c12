"""One self-contained page. Text is in the markup, where the browser's find reaches it. A script draws."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import jinja2

from ..checks.compare import total_figures, unpaired
from ..checks.names import children_of
from ..checks.sharding import gathered_bytes
from ..measurement import DeviceMeasurement
from ..results import Baseline, FigureKey, Figures, Kind, ModuleMetric, Result, Run, Verdict
from ..sizes import format_size
from . import overview, wording
from .breakdown import source_lines
from .chart import chart_data
from .headlines import headlines

_POINTS_IN_REPORT = 150_000
_POINTS_IN_CHART = (200, 2_000)  # At least, and at most.
_MOST_COLLECTIVES = 200


@dataclass(frozen=True)
class _Figure:
    now: int
    before: int | None = None
    moved: str = ""  # "regression" or "improvement" once past tolerance; "budget" if over one.


@dataclass
class _Module:
    name: str
    depth: int
    figures: list[_Figure]
    remark: str
    opened: bool
    is_parent: bool
    closes: int = 0  # How many ancestors end with it. A flat list keeps the template free of recursion.


@dataclass(frozen=True)
class _View:
    """One device of one rank."""

    label: str
    verdict: Verdict
    device: DeviceMeasurement
    chart: dict[str, Any]
    totals: list[tuple[str, _Figure]]
    metrics: list[str]
    modules: list[_Module]
    unpaired: list[str]


def render(run: Run) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters.update(
        size=format_size,
        duration=overview.duration,
        quantity=overview.quantity,
        counted=wording.counted,
        source_lines=source_lines,
        place=lambda origin: wording.place(origin, run.root),
    )
    results = sorted(
        run.results, key=lambda r: (not overview.has_failed(r), overview.natural_order(r.nodeid))
    )
    charts = sum(len(verdict.measurement.devices) for result in results for verdict in result.verdicts)
    fewest, most = _POINTS_IN_CHART
    points = max(fewest, min(most, _POINTS_IN_REPORT // max(charts, 1)))
    page = environment.get_template("report.html").render(
        tests=((result, _message(result), _views(result, points)) for result in results),
        count=len(results),
        failures=sum(map(overview.has_failed, results)),
        has_failed=overview.has_failed,
        difference=wording.difference,
        most_collectives=_MOST_COLLECTIVES,
        changes_count=None if run.changes is None else overview.changes_count(run.changes),
        changes=overview.change_lines(run, None),
    )
    # A file name that is not UTF-8 reaches a test id as a lone surrogate, which no file can hold.
    return page.encode(errors="backslashreplace").decode()


def _message(result: Result) -> str:
    return result.message or "\n".join(line for verdict in result.verdicts for line in headlines(verdict))


def _views(result: Result, points: int) -> list[_View]:
    """The first is shown at the start: one that failed, or else the highest of the default devices."""

    def urgency(pair: tuple[Verdict, str]) -> tuple[bool, bool, int]:
        verdict, name = pair
        fails = any(finding.fails and finding.device == name for finding in verdict.findings)
        return (
            fails,
            name in verdict.measurement.default_devices,
            verdict.measurement.devices[name].peak.total,
        )

    pairs = [(verdict, name) for verdict in result.verdicts for name in sorted(verdict.measurement.devices)]
    first = max(pairs, key=urgency, default=None)
    return [_view(*pair, points) for pair in sorted(pairs, key=lambda pair: pair is not first)]


def _view(verdict: Verdict, name: str, points: int) -> _View:
    measurement = verdict.measurement
    device = measurement.devices[name]
    before = verdict.baseline.devices.get(name) if verdict.baseline else None
    moved: dict[FigureKey, Kind] = {}
    for finding in verdict.findings:
        if finding.device == name:
            moved.setdefault(finding.figure, finding.kind)
    earlier = total_figures(before) if before else {}
    totals = [
        (wording.figure_name(figure), _Figure(size, earlier.get(figure), moved.get(figure, "")))
        for figure, size in total_figures(Figures.of(device, simulated=True)).items()
    ]
    metrics, modules = _modules(verdict, name, before, moved)
    alone = unpaired(verdict.baseline, Baseline.of(measurement)) if verdict.baseline else []
    phrases = wording.unpaired_phrases(item for item in alone if item.device == name)
    label = wording.device_name(name, measurement)
    return _View(label, verdict, device, chart_data(verdict, name, points), totals, metrics, modules, phrases)


def _modules(
    verdict: Verdict, name: str, before: Figures | None, moved: dict[FigureKey, Kind]
) -> tuple[list[str], list[_Module]]:
    modules = verdict.measurement.devices[name].modules
    gathered = gathered_bytes(verdict.measurement, name)
    gated: list[ModuleMetric] = ["parameters", "retained", "forward_peak", "backward_peak"]
    if any(module.buffers for module in modules.values()):
        gated.insert(1, "buffers")
    sharded = bool(gathered) or any(module.unsharded_peak for module in modules.values())
    blamed = {
        module
        for culprit in verdict.culprits_of("regression")
        for module in culprit.modules
        if culprit.lead.device == name
    }
    blamed |= {f.module or "" for f in verdict.findings if f.metric == "not_gathered" and f.device == name}
    above_blamed = {module[:at] for module in blamed for at, letter in enumerate(module) if letter == "."}
    children = children_of(modules)
    rows: list[_Module] = []
    pending = [(root, 0) for root in reversed(children[None])]
    while pending:
        module, depth = pending.pop()
        earlier = before.modules.get(module) if before else None
        figures = [
            _Figure(
                getattr(modules[module], metric),
                None if earlier is None else earlier.get(metric, 0),
                moved.get(FigureKey(metric, module=module), ""),
            )
            for metric in gated
        ]
        if sharded:
            figures += [_Figure(gathered.get(module, 0)), _Figure(modules[module].unsharded_peak)]
        remark = "culprit" if module in blamed else "new" if before and earlier is None else ""
        row = _Module(
            module, depth, figures, remark, depth == 0 or module in above_blamed, bool(children[module])
        )
        pending += [(child, depth + 1) for child in reversed(children[module])]
        row.closes = max(0, depth - (pending[-1][1] if pending else 0))
        rows.append(row)
    return [*gated, *(["gathered", "most unsharded"] if sharded else [])], rows
