"""Packages that a GPU machine has and this one lacks. Without them, a program may run other code."""

from __future__ import annotations

import ast
import dis
import importlib.util
import linecache
import sys
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from ....runtime.frames import HIDDEN, USER, Line, author_of
from ...state import Current
from ...values.caveats import Caveats
from ..base import SimulationAdapter
from . import flash_attn

# By the name that is imported.
_PACKAGES = frozenset(
    {
        *("flash_attn", "flash_attn_3", "flash_attn_interface", "flashinfer", "xformers", "sageattention"),
        *("transformer_engine", "apex", "amp_C", "fused_weight_gradient_mlp_cuda", "grouped_gemm"),
        *("deep_gemm", "deep_ep", "mamba_ssm", "causal_conv1d", "fla", "natten"),
        *("liger_kernel", "cut_cross_entropy"),
    }
)
_ONLY_FOR_TYPES = frozenset({("deepspeed", "apex")})  # Importers that run the same code without the package.
_CATCH_IT = frozenset({"ImportError", "ModuleNotFoundError", "Exception", "BaseException"})


class GpuOnlyPackages(SimulationAdapter):
    """The last import finder, so it is asked only about packages that are not installed."""

    library = "sys"

    def patch(self, library: ModuleType) -> None:
        if Current.run.card is not None:
            self._missing: dict[str, Line] = {}
            self.patches.append(sys, "meta_path", self)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package not in _PACKAGES:
            return None
        if name != package:
            return self._stand_in(name) if flash_attn.is_stand_in(sys.modules.get(package)) else None
        frame, only_asks = _importer(sys._getframe(1))
        author = HIDDEN if frame is None else author_of(frame.f_code.co_filename)
        # Libraries ask what is installed as a matter of course, and torch tries packages that it never needs.
        if frame is None or author == HIDDEN or (only_asks and author != USER):
            return None
        if (frame.f_globals.get("__name__", "").partition(".")[0], name) in _ONLY_FOR_TYPES:
            return None
        if only_asks or _has_fallback(frame):
            self._report(name, frame)
            return None
        return self._stand_in(name) if name == "flash_attn" else None

    def _stand_in(self, name: str) -> ModuleSpec:
        self.patches.callback(sys.modules.pop, name, None)
        return ModuleSpec(name, flash_attn.StandIn(self._falls_back), is_package=True)

    def _falls_back(self, name: str) -> bool:
        frame = _importer(sys._getframe(1))[0]
        is_import = frame and dis.opname[frame.f_code.co_code[frame.f_lasti]].startswith("IMPORT")
        if not (frame and is_import and _has_fallback(frame)):
            return False
        self._report(name, frame)
        return True

    def _report(self, name: str, frame: FrameType) -> None:
        self._missing.setdefault(name, Line(frame.f_code.co_filename, frame.f_lineno))
        names, several = ", ".join(self._missing), len(self._missing) > 1
        Caveats.current.statements["fallback"] = (
            f"{names} {'are' if several else 'is'} not installed here, so this measures the program's "
            f"fallback. A GPU machine that has {'them' if several else 'it'} may run other code."
        )
        places = ", ".join(f"{name} at {line}" for name, line in self._missing.items())
        Current.run.notes["fallback"] = f"The program looked for {places}, and went on without."


def _importer(frame: FrameType | None) -> tuple[FrameType | None, bool]:
    """The frame that wants a module, and whether it only asks if there is one."""
    only_asks = False
    while frame is not None and frame.f_globals.get("__name__", "").startswith(
        ("importlib", "_frozen", _OURS)
    ):
        only_asks |= frame.f_code is importlib.util.find_spec.__code__
        frame = frame.f_back
    return frame, only_asks


_OURS = __name__.partition(".")[0] + "."


def _has_fallback(frame: FrameType | None) -> bool:
    """Whether the program goes on after an ImportError here, or where it imports the module that has this."""
    while frame is not None and author_of(frame.f_code.co_filename) != HIDDEN:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
        if any(_catches(node, frame.f_lineno) for node in ast.walk(tree)):
            return True
        frame = _importer(frame.f_back)[0] if frame.f_code.co_name == "<module>" else None
    return False


def _catches(node: ast.AST, line: int) -> bool:
    if not isinstance(node, ast.Try | ast.With):
        return False
    if not node.body[0].lineno <= line <= (node.body[-1].end_lineno or 0):
        return False
    if isinstance(node, ast.With):  # As in `with suppress(ImportError)`.
        return any(_names_the_error(item.context_expr) for item in node.items)
    handlers = (each for each in node.handlers if not isinstance(each.body[-1], ast.Raise))
    return any(each.type is None or _names_the_error(each.type) for each in handlers)


def _names_the_error(expression: Any) -> bool:
    return any(isinstance(node, ast.Name) and node.id in _CATCH_IT for node in ast.walk(expression))
