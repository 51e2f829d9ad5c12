"""Lets `json` write a placeholder for an integer, such as a logged count. It takes only real ints."""

from __future__ import annotations

from contextlib import suppress
from types import ModuleType
from typing import Any

from ...values.caveats import Caveats
from ...values.placeholders import without_placeholders
from ..base import SimulationAdapter


class Json(SimulationAdapter):
    library = "json.encoder"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(library.JSONEncoder, "iterencode", _with_plain_numbers)


def _with_plain_numbers(encode: Any) -> Any:
    def iterencode(encoder: Any, o: Any, *args: Any, **kwargs: Any) -> Any:
        if Caveats.current.reads:
            with suppress(RecursionError):  # `json` will say that the data is circular.
                o = without_placeholders(o)
        return encode(encoder, o, *args, **kwargs)

    return iterencode
