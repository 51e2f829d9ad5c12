"""The failure message: what moved, who is responsible, which lines allocated it, and what to do."""

from __future__ import annotations

import linecache
from collections.abc import Sequence, Set
from typing import TypeVar, get_args

from ..checks.compare import change, unpaired
from ..checks.leaks import STEP_NAMES
from ..checks.names import merged_name, template
from ..results import Baseline, Culprit, Direction, Finding, Verdict
from ..sizes import format_size
from . import wording
from .breakdown import SourceLine, largest_modules, source_lines
from .growth import Growth, by_suspicion, changes_at_peak, growth_on
from .headlines import DISTRIBUTED_CATEGORIES, failing_by_kind, headlines, hints
from .wording import columns, counted, difference, figure_name

T = TypeVar("T")
_WIDTH = 120  # Source text is cut to fit in this.
_SHORTEST_SOURCE = 30
_METRICS_OF_CATEGORY = {
    "parameter": "parameters",
    "gradient": "parameters",
    "optimizer": "parameters",
    "buffer": "buffers",
    "activation": "retained",
    "temporary": "backward_peak",
    "unsharded": "unsharded_peak",
}


def explain(verdict: Verdict, *, root: str, accept_command: str, verbose: bool) -> str:
    """About 25 lines, or everything if `verbose`. The first line stands alone, in pytest's short summary."""
    return _Message(verdict, root, verbose).write(accept_command)


class _Message:
    def __init__(self, verdict: Verdict, root: str, verbose: bool) -> None:
        self._verdict = verdict
        self._measurement = verdict.measurement
        self._root = root
        self._verbose = verbose
        self._hidden = 0
        self._failing = failing_by_kind(verdict)
        self._direction: Direction | None = next((d for d in get_args(Direction) if self._failing[d]), None)
        self._culprits = verdict.culprits_of(self._direction) if self._direction else []

    def write(self, accept_command: str) -> str:
        sections = [self._some([wording.one_line(line) for line in headlines(self._verdict)], 4)]
        sections += [self._leak(finding) for finding in self._some(self._failing["leak"], 2)]
        if self._direction:
            sections.append(self._diff())
        sections += [self._still_held(*region) for region in self._some(self._regions_that_kept(), 1)]
        for device in self._devices_to_break_down():
            if self._failing["budget"] and not self._direction:
                sections += [self._totals(device), self._holders(device)]
            sections.append(self._live_at_peak(device))
        sections.append(self._closing(accept_command))
        return "\n\n".join("\n".join(section) for section in sections if section)

    def _some(self, items: Sequence[T], most: int) -> list[T]:
        if self._verbose:
            return list(items)
        self._hidden += max(0, len(items) - most)
        return list(items[:most])

    @property
    def _crowded(self) -> bool:
        """Whether the rows of a leak or a region leave less room for the rest."""
        return bool(self._failing["leak"] or self._regions_that_kept())

    def _regions_that_kept(self) -> list[tuple[str, str]]:
        findings = (*self._failing["budget"], *self._failing["regression"])
        kept = [(f.device or "", f.region or "") for f in findings if f.metric == "region_net"]
        devices = self._measurement.devices
        return [(name, region) for name, region in dict.fromkeys(kept) if devices[name].regions[region].held]

    def _devices_to_break_down(self) -> list[str]:
        blamed = [culprit.lead for culprit in self._culprits if self._direction == "regression"]
        findings = (*self._failing["budget"], *blamed, *self._failing["regression"])
        devices = dict.fromkeys(f.device for f in findings if f.device in self._measurement.devices)
        return self._some([device for device in devices if device], 0 if self._crowded else 1)

    def _diff(self) -> list[str]:
        kinds = ("regression", "improvement")
        moved = [
            finding for finding in self._verdict.findings if finding.kind in kinds and not finding.detail
        ]
        several_devices = len({finding.device for finding in moved}) > 1

        def row(label: str, finding: Finding) -> list[str]:
            before, after = finding.expected or 0, finding.actual or 0
            label += f" on {finding.device}" if several_devices else ""
            return [label, format_size(before), format_size(after), difference(before, after)]

        def culprit_rows(culprit: Culprit, in_full: bool, owner: str = "", depth: int = 1) -> list[list[str]]:
            name = "  " * depth + wording.modules_name(culprit.modules).removeprefix(owner)
            lead, *others = culprit.findings
            if not self._verbose:  # The forward peak follows what is retained.
                others = [finding for finding in others if in_full and finding.metric != "forward_peak"]
            rows = [row(f"{name} {finding.metric}", finding) for finding in (lead, *others)]
            sizeable = sum(part.weight * 20 >= abs(change(lead)) for part in culprit.parts)
            for part in self._some(culprit.parts, min(sizeable, 3) if in_full else 0):
                rows += culprit_rows(part, False, culprit.modules[0], depth + 1)
            return rows

        def heading(text: str) -> list[list[str]]:
            return [[text, "", "", ""]]

        totals = sorted((finding for finding in moved if finding.module is None), key=self._importance)
        rows = [row("  " + self._total_name(f), f) for f in self._some(totals, 3 if self._crowded else 6)]
        unwrapped = [finding for finding in self._failing["regression"] if finding.metric == "not_gathered"]
        if self._culprits or unwrapped:
            rows += heading("Modules, most likely first")
            rows += [
                row for f in self._some(unwrapped, 2) for row in heading(f"  {f.module} is not gathered")
            ]
            in_full = len(self._culprits) < 3 and not self._crowded
            for index, culprit in enumerate(self._some(self._culprits, 2 if self._crowded else 4)):
                rows += culprit_rows(culprit, in_full and index == 0)
        if self._verbose:
            told = self._told(self._culprits)
            rest = [f for f in moved if f.module is not None and (f.kind, f.device, f.module) not in told]
            rows += heading("Other module figures that moved") if rest else []
            rows += [row("  " + figure_name(finding.figure), finding) for finding in rest]
        title = "Totals" if totals else rows.pop(0)[0]
        return columns(rows, "lrrl", [title, "baseline", "now", "change"]) + hints(self._verdict)

    def _told(self, shown: Sequence[Culprit]) -> set[tuple[str, str | None, str]]:
        told: set[tuple[str, str | None, str]] = set()
        for culprit in shown:
            lead = culprit.lead
            told.update((lead.kind, lead.device, name) for name in culprit.modules)
            told.update(self._told(culprit.parts))
        return told

    def _importance(self, finding: Finding) -> tuple[bool, bool, bool, int]:
        whole_device = finding.metric in ("peak", "allocated", "reserved")
        return finding.metric != "peak", not finding.fails, not whole_device, -abs(change(finding))

    def _total_name(self, finding: Finding) -> str:
        device = self._measurement.devices.get(finding.device or "")
        if finding.metric == "peak" and device and device.peak_phase != "other":
            return f"peak (in {device.peak_phase})"
        return figure_name(finding.figure)

    def _totals(self, name: str) -> list[str]:
        device = self._measurement.devices[name]
        figures = {phase: snapshot.total for phase, snapshot in device.phases.items()}
        figures |= {
            m: size for m in ("allocated", "reserved") if (size := getattr(device.peak, m)) is not None
        }
        return [f"Peaks on {name}: {_sizes(figures)}"] if figures else []

    def _holders(self, name: str) -> list[str]:
        device = self._measurement.devices[name]
        lead = next((finding for finding in self._failing["budget"] if finding.device == name), None)
        metrics = ["parameters", "retained", "forward_peak", "backward_peak"]
        ranked_by = ["parameters", "retained"]
        if lead and lead.module is not None:
            ranked_by = [lead.metric]
        elif lead and lead.category in _METRICS_OF_CATEGORY:
            ranked_by = [_METRICS_OF_CATEGORY[lead.category]]
        metrics += [metric for metric in ranked_by if metric not in metrics]
        rows = [
            [
                "  " + wording.modules_name(group),
                *(format_size(getattr(device.modules[group[0]], metric)) for metric in metrics),
            ]
            for group in self._some(largest_modules(device, ranked_by), 5)
        ]
        return columns(rows, "l" + "r" * len(metrics), ["Largest modules", *metrics])

    def _blamed_on(self, device: str) -> set[str]:
        """The first culprit's modules, and those of others like it. The whole model singles out nothing."""
        names = [m for c in self._culprits if c.lead.device == device for m in c.modules if "." in m]
        return {name for name in names if template(name) == template(names[0])}

    def _live_at_peak(self, name: str) -> list[str]:
        device = self._measurement.devices[name]
        lines = source_lines(origin for origin in device.peak_origins if origin.file)
        blamed = self._blamed_on(name)
        suspected = blamed | {f.module for f in self._failing["budget"] if f.module is not None}
        growth = growth_on(self._verdict, name)
        regressed = self._direction == "regression"
        if growth.category is None and self._failing["budget"]:
            growth = Growth(max(self._failing["budget"], key=change).category)
        # The largest lines are often innocent, so some rows are kept for those that the findings point at.
        pointed = by_suspicion(lines, growth, suspected, device)
        order = (*pointed[:3], *lines[:2], *pointed) if regressed else (*lines[:2], *pointed)
        shown = self._some(list({id(line): line for line in order}.values()), 5)
        ranks = {id(line): rank for rank, line in enumerate(pointed if regressed else lines)}
        shown.sort(key=lambda line: ranks[id(line)])

        when = "" if device.peak_phase == "other" else f", in {device.peak_phase}"
        if device.peak_module and not blamed:
            when += f"{' of' if when else ', in'} {device.peak_module}"
        named = {finding.category for finding in self._verdict.findings}
        changes = changes_at_peak(self._verdict, name) if self._direction else {}
        changes = {
            c: size for c, size in changes.items() if abs(size) * 20 >= max(map(abs, changes.values()))
        }
        categories = [
            f"{category} {format_size(size)}"
            + (f" ({format_size(changes[category], signed=True)})" if category in changes else "")
            for category, size in sorted(
                (dict.fromkeys(changes, 0) | device.peak.categories).items(), key=lambda item: -item[1]
            )
            if self._verbose or category in named or category in changes or size * 50 >= device.peak.total
        ]
        heading = f"Live at the {format_size(device.peak.total)} peak on {name}{when}"
        if regressed and growth.category and shown and shown[0].first.category != growth.category:
            heading += f" (no line here made the {growth.category} memory that grew)"
        return [
            wording.one_line(heading),
            *([f"  {', '.join(categories)}"] if categories else []),
            *self._line_rows(shown, blamed, growth=growth),
        ]

    def _still_held(self, name: str, region: str) -> list[str]:
        lines = source_lines(self._measurement.devices[name].regions[region].held)
        return [
            f"Made in region {region!r}, and still held at its end",
            *self._line_rows(self._some(lines, 5)),
        ]

    def _line_rows(
        self,
        lines: Sequence[SourceLine],
        blamed: Set[str] = frozenset(),
        steps: int = 1,
        growth: Growth | None = None,
    ) -> list[str]:
        grown = {finding.category for finding in self._failing["regression"]}

        def whose(line: SourceLine) -> str:
            if not blamed and growth and growth.is_size_of(line):
                return f"{line.module_label()} (size of the growth)".lstrip()
            if not blamed or line.first.category in grown & DISTRIBUTED_CATEGORIES:
                return line.module_label()
            if growth and growth.category and line.first.category not in {growth.category, *grown}:
                return ""
            # Beside a culprit, another layer's name would read as an accusation.
            share = line.bytes_within(blamed)
            if share * 200 <= line.bytes:  # It would round to 0%.
                return ""
            return f"{share / line.bytes:.0%} in {merged_name(sorted(blamed))}"

        cells = [
            [
                format_size(round(each.bytes / steps)),
                each.first.category,
                wording.place(each.first, self._root),
                whose(each),
            ]
            for each in lines
        ]
        rows = columns(cells, "rlll")
        width = max(map(len, rows), default=0)
        room = max(_WIDTH - width - 4, _SHORTEST_SOURCE)
        texts = []
        for row, line in zip(rows, lines, strict=True):
            source = wording.one_line(linecache.getline(line.first.file or "", line.first.line).strip())
            if len(source) > room and not self._verbose:
                source = source[: room - 3] + "..."
            texts.append(f"  {row:{width}}  {source}".rstrip())
        return texts

    def _leak(self, finding: Finding) -> list[str]:
        if finding.device not in self._measurement.devices:
            return []
        steps = self._measurement.devices[finding.device].steps
        if finding.metric == "reference_cycle":
            return [
                f"Held only by a reference cycle at the end of step {(steps.last_cyclic_step or 0) + 1}",
                *self._line_rows(self._some(source_lines(steps.cyclic), 4)),
                "They stay until the garbage collector happens to run. Break the cycle, or use a weakref.",
            ]
        levels = [format_size(level) for level in steps.levels]
        if len(set(levels)) < len(set(steps.levels)):  # A small leak beside a large model.
            levels = levels[:1] + [
                format_size(level - steps.levels[0], signed=True) for level in steps.levels[1:]
            ]
        if not self._verbose and len(levels) > 8:
            levels[4:-3] = ["..."]
        what = STEP_NAMES.get(steps.source or "", "steps")
        lines = source_lines(steps.growth)
        advice = []
        if finding.category == "optimizer" or (not lines and steps.source == "step"):
            advice = ["If this is state that is made once, such as an optimizer's, raise warmup past it."]
        elif sum(line.first.category == "activation" for line in lines) > 2:
            advice = ["A kept loss or output keeps its whole graph: store .item() or .detach()."]
        return [
            f"Level after each of {len(steps.levels):,} {what}: {', '.join(levels)}",
            *(["Added in each step, and still held"] if lines else []),
            *self._line_rows(self._some(lines, 4), steps=steps.growth_steps or 1),
            *advice,
        ]

    def _closing(self, accept_command: str) -> list[str]:
        baseline, measurement = self._verdict.baseline, self._measurement
        lines = []
        if baseline is not None:
            phrases = wording.unpaired_phrases(unpaired(baseline, Baseline.of(measurement)))
            if phrases:
                lines.append(
                    f"Since the baseline: {wording.first_few(phrases, None if self._verbose else 4)}."
                )
            if self._direction and baseline.torch_version != measurement.torch_version:
                lines.append(
                    f"The baseline was recorded with torch {baseline.torch_version}; "
                    f"this run used torch {measurement.torch_version}."
                )
        lines += [f"Note: {note}" for note in measurement.notes]
        if self._hidden:
            lines.append(f"-vv shows {counted(self._hidden, 'more row')}.")
        lines = [wording.one_line(line) for line in lines]
        if self._direction:
            # A test that fails is not recorded.
            blocker = "leak" if self._failing["leak"] else "budget" if self._failing["budget"] else None
            first = f", once the {blocker} check passes" if blocker else ""
            lines.append(f"To accept this change{first}: {accept_command}")
        elif any(finding.metric == "baseline" for finding in self._failing["missing"]):
            lines.append(f"To record it: {accept_command}")
        return lines


def _sizes(figures: dict[str, int]) -> str:
    return ", ".join(f"{name} {format_size(size)}" for name, size in figures.items())
