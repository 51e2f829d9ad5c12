"""Where one device's memory is, by source line and by module."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from ..checks.names import children_of, is_within, merged_name, template
from ..measurement import DeviceMeasurement, ModuleFigures, Origin


@dataclass(frozen=True)
class SourceLine:
    """All that one line allocated in one category, over every module that ran it."""

    origins: tuple[Origin, ...]
    bytes: int

    @property
    def first(self) -> Origin:
        return self.origins[0]

    def bytes_within(self, modules: Set[str]) -> int:
        return sum(origin.bytes for origin in self.origins if is_within(origin.module, modules))

    def user_site(self) -> tuple[str, int] | None:
        """For a library's line, the user's line that led to the most of it."""
        sizes: Counter[tuple[str, int]] = Counter()
        for origin in self.origins:
            if origin.user_file:
                sizes[origin.user_file, origin.user_line] += origin.bytes
        return sizes.most_common(1)[0][0] if sizes else None

    def module_label(self) -> str:
        """The deepest module, or set of sibling layers, that accounts for nearly all of the line."""
        paths = [(origin.module.split("."), origin.bytes) for origin in self.origins if origin.module]
        total = sum(size for _, size in paths)
        for length in range(max((len(path) for path, _ in paths), default=0), 0, -1):
            alike: dict[str, Counter[str]] = defaultdict(Counter)
            for path, size in paths:
                name = ".".join(path[:length])
                alike[template(name)][name] += size
            largest = max(alike.values(), key=Counter.total)
            if largest.total() * 10 >= total * 9:
                return merged_name(list(largest))
        return ", ".join(sorted({path[0] for path, _ in paths})[:3])


def source_lines(origins: Iterable[Origin]) -> list[SourceLine]:
    """Largest first."""
    groups: dict[object, list[Origin]] = defaultdict(list)
    for origin in origins:
        groups[origin.file, origin.line, origin.category].append(origin)
    lines = [SourceLine(tuple(group), sum(origin.bytes for origin in group)) for group in groups.values()]
    return sorted(lines, key=lambda line: -line.bytes)


def largest_modules(device: DeviceMeasurement, metrics: Sequence[str]) -> list[list[str]]:
    """Layers and the modules beside them, with identical siblings together, largest in `metrics` first."""
    modules, children = device.modules, children_of(device.modules)

    def size(name: str) -> int:
        return sum(getattr(modules[name], metric) for metric in metrics)

    total = sum(map(size, children[None]))
    groups: dict[object, list[str]] = defaultdict(list)
    pending = children[None][::-1]
    while pending:
        name = pending.pop()
        is_layer = template(name).endswith("*") and size(name) * 3 <= total * 2
        # A module whose children hold little of it is the holder itself.
        if not is_layer and children[name] and sum(map(size, children[name])) * 2 >= size(name):
            pending += children[name][::-1]
        elif size(name):
            groups[template(name), _sizes(modules[name])].append(name)
    return sorted(groups.values(), key=lambda group: -size(group[0]) * len(group))


def _sizes(module: ModuleFigures) -> tuple[int, ...]:
    return module.parameters, module.retained, module.forward_peak, module.backward_peak
