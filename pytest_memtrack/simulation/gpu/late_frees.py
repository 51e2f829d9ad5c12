"""Bounds what `record_stream` could hold.

Such a block is not reused until the other stream has caught up with its free. That depends on timing, so the
model frees it at once, and counts the most that could have been waiting: all since the host last waited.
"""

from __future__ import annotations

from .blocks import Block


class LateFrees:
    def __init__(self) -> None:
        self.most = 0
        self.freed = 0  # In all. An event notes this, to say how far waiting for it clears.
        self.where: object = None  # The line that called `record_stream` on the largest block.
        self._cleared = self._largest = 0
        self._marked: dict[Block, object] = {}

    def mark(self, block: Block, where: object) -> None:
        self._marked[block] = where

    def __call__(self, action: str, block: Block) -> None:
        if action == "free" and (where := self._marked.pop(block, None)) is not None:
            self.freed += block.size
            self.most = max(self.most, self.freed - self._cleared)
            if block.size > self._largest:
                self._largest, self.where = block.size, where

    def clear(self, up_to: int) -> None:
        self._cleared = max(self._cleared, up_to)
