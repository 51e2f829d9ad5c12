"""Keeps DTensor's shape propagation out of the figures."""

from __future__ import annotations

from types import ModuleType

from ...torchlib import c10d
from .watcher import Watcher


class DTensorWatcher(Watcher):
    library = c10d.SHARDING_PROPAGATION

    def patch(self, library: ModuleType) -> None:
        c10d.around_shape_propagation(self.patches, self.probe.muted)
