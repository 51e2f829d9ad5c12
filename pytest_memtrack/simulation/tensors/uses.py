"""What a function does with `int(count)`, read from its source.

`int` always returns a plain integer, which could become a size unseen. So a guess may be made into one only
where every use of the result can be read, and none of them could be a size.
"""

from __future__ import annotations

import ast
import linecache
import re
from enum import IntEnum
from functools import lru_cache
from types import FrameType


class Use(IntEnum):
    LOGGED = 0
    COMPARED = 1
    ANY = 2


_LOGS = re.compile(
    r"print|str|repr|format|dumps?|write(rows?)?|log(_\w+)?|debug|info|warning|error|add_scalars?"
    r"|set_postfix|record_property"
)
_PASSES_ON = frozenset({"int", "float", "abs", "round", "sum", "min", "max", "dict", "list", "tuple"})
_HOLDS = (ast.BinOp, ast.UnaryOp, ast.Tuple, ast.List, ast.Dict, ast.ListComp, ast.GeneratorExp, ast.DictComp)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.Module)


def use_of_int(frame: FrameType) -> Use:
    """For the frame that is making an integer of a guess."""
    return _use_at("".join(linecache.getlines(frame.f_code.co_filename)), frame.f_lineno)


@lru_cache(256)
def _use_at(source: str, line: int) -> Use:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # The file has changed, or is a notebook's cell.
        return Use.ANY
    here = [n for n in ast.walk(tree) if isinstance(n, ast.expr) and n.lineno <= line <= (n.end_lineno or 0)]
    if calls := [node for node in here if isinstance(node, ast.Call) and _name(node) == "int"]:
        return max(map(_Flow(tree).of_value, calls))
    formats = any(isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod) for node in here)  # "%d".
    return Use.LOGGED if formats else Use.ANY


def _name(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")


class _Flow:
    def __init__(self, tree: ast.AST) -> None:
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self._seen: set[tuple[ast.AST, bool]] = set()

    def of_value(self, node: ast.AST, ratio: bool = False) -> Use:
        """A `ratio`, such as an accuracy, is a float, and may leave the function as `float(loss)` may."""
        if (node, ratio) in self._seen:
            return Use.LOGGED
        self._seen.add((node, ratio))
        match parent := self._parents[node]:
            case ast.FormattedValue() | ast.Expr() | ast.BinOp(left=ast.Constant(value=str())):
                return Use.LOGGED
            case ast.Compare() | ast.If() | ast.Assert():
                return Use.COMPARED
            case ast.IfExp():
                return Use.COMPARED if node is parent.test else self.of_value(parent, ratio)
            case ast.BinOp(op=ast.Div()):
                return self.of_value(parent, True)
            case ast.BinOp(op=ast.FloorDiv()):
                return self.of_value(parent)
            case ast.Return():
                return Use.LOGGED if ratio else Use.ANY
            case ast.Assign(targets=[target]) | ast.AugAssign(target=target) | ast.AnnAssign(target=target):
                return self._of_variable(target, ratio)
            case ast.Call(func=ast.Attribute(value=target, attr="append")):
                return self._of_variable(target, ratio)
            case ast.Attribute(attr="append"):
                return Use.LOGGED
            case ast.Subscript() if node is parent.value:
                return self.of_value(parent, ratio) if isinstance(parent.ctx, ast.Load) else Use.LOGGED
            case ast.Call() if _LOGS.fullmatch(_name(parent)):
                return Use.LOGGED
            case ast.Call() if _name(parent) in _PASSES_ON:
                return self.of_value(parent, ratio and _name(parent) not in ("int", "round"))
        return self.of_value(parent, ratio) if isinstance(parent, (*_HOLDS, ast.keyword)) else Use.ANY

    def _of_variable(self, target: ast.AST, ratio: bool) -> Use:
        scope, held = target, isinstance(self._parents[target], ast.Attribute)
        while isinstance(target, ast.Subscript):
            target, held = target.value, True
        if not isinstance(target, ast.Name):
            return Use.LOGGED if ratio else Use.ANY
        while not isinstance(scope, _FUNCTIONS):
            scope = self._parents[scope]
        nodes = list(ast.walk(scope))
        names = [node for node in nodes if isinstance(node, ast.Name) and node.id == target.id]
        # Code elsewhere may read a global, or a list or a dictionary that this function did not make.
        if any(isinstance(node, ast.Global | ast.Nonlocal) and target.id in node.names for node in nodes) or (
            held and not any(isinstance(name.ctx, ast.Store) for name in names)
        ):
            return Use.LOGGED if ratio else Use.ANY
        reads = [name for name in names if isinstance(name.ctx, ast.Load)]
        return max((self.of_value(name, ratio) for name in reads), default=Use.LOGGED)
