"""What Python code gets when it reads a tensor that has no data."""

from __future__ import annotations

import numbers
import operator
import warnings
from typing import Any, NoReturn

import torch
from torch import Tensor

from ...errors import MemtrackError, MemtrackWarning
from ...torchlib.frames import calling_lines, quote_callers
from ..state import Current
from .backing import Certainty
from .values import certainty, is_float, stand_in


def needs_data(what: str) -> MemtrackError:
    return MemtrackError(
        f"A simulated tensor has no data, and {what}:\n  {quote_callers()}\n"
        "Use a fixed size there in the test, such as the worst case, or run the test without mem_simulate."
    )


def left_over() -> MemtrackError:
    return MemtrackError(
        "This tensor was made in a mem_simulate test that has ended, so it has no data:\n"
        f"  {quote_callers()}\nA cache or a global has kept it. Clear that when the simulated test ends."
    )


def read(tensor: Tensor) -> tuple[Tensor, bool]:
    """A real tensor with its values, and whether they are placeholders. The first of those warns."""
    with torch._C._DisableTorchDispatch(), torch._C.DisableTorchFunction():
        values, made_up = stand_in(tensor), certainty(tensor) <= Certainty.GUESSED and tensor.numel() > 0
    if made_up:
        warn()
    return values, made_up


def warn() -> None:
    if not Current.active:
        raise left_over()
    if not Current.run.warned:
        Current.run.warned = True
        line = calling_lines()[-1]
        message = (
            "simulated tensors have no data, so the value read here is a placeholder, as are later ones. "
            "Assertions and branches on them say nothing about the real run."
        )
        warnings.warn_explicit(message, MemtrackWarning, line.file, line.number)


def to_python(tensor: Tensor, method: str) -> Any:
    """The result of `item` or `tolist`."""
    values, made_up = read(tensor)
    with torch._C._DisableTorchDispatch():
        result = getattr(values, method)()
    return _mark(result) if made_up and is_integer(tensor) else result


def scalar_for_torch(tensor: Tensor) -> Any:
    """For a read from C++, where an integer would serve as a size or an index unseen."""
    if is_integer(tensor) and certainty(tensor) <= Certainty.GUESSED:
        raise needs_data("this line takes a size or an index from it (to log an integer, use .item())")
    return to_python(tensor, "item")


def is_integer(tensor: Tensor) -> bool:
    return not is_float(tensor) and tensor.dtype is not torch.bool


def _mark(value: Any) -> Any:
    return [_mark(item) for item in value] if isinstance(value, list) else PlaceholderInt(value)


class PlaceholderInt:
    """Prints, compares and adds up like an int, but refuses to become a size, an index or a loop count.

    It is not a subclass of int, because C code would then read it without asking.
    """

    def __init__(self, value: int) -> None:
        self._value = value

    def __index__(self) -> NoReturn:
        raise needs_data("this line takes a size, an index or a count from a value that was read from one")

    def __float__(self) -> float:
        return float(self._value)

    def __bool__(self) -> bool:
        return bool(self._value)

    def __hash__(self) -> int:
        return hash(self._value)

    def __repr__(self) -> str:
        return repr(self._value)

    def __format__(self, spec: str) -> str:
        return format(self._value, spec)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "").strip("_")
        if not {name, name.removeprefix("r"), name.removeprefix("i")} & _HARMLESS:
            cls(0).__index__()
        return func(*map(_plain, args), **{key: _plain(value) for key, value in (kwargs or {}).items()})


def _plain(value: Any) -> Any:
    return value._value if isinstance(value, PlaceholderInt) else value


def without_placeholders(data: Any) -> Any:
    """Nested lists of numbers with plain ints for placeholders. The same object if it holds none."""
    if type(data) not in (list, tuple):
        return _plain(data)
    items = [without_placeholders(item) for item in data]
    return data if all(map(operator.is_, items, data)) else items


def _operator(function: Any, *, reflected: bool = False) -> Any:
    def method(*operands: Any) -> Any:
        result = function(*map(_plain, operands[:: -1 if reflected else 1]))
        if isinstance(result, list | tuple) and function is operator.mul:
            operands[0].__index__()
        return PlaceholderInt(result) if type(result) is int else result

    return method


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_HARMLESS = {*_ARITHMETIC, *_COMPARISONS, "div", "fill"}  # No shape depends on an argument of these.
for _name in (*_ARITHMETIC, *_COMPARISONS, "neg", "abs"):
    setattr(PlaceholderInt, f"__{_name}__", _operator(getattr(operator, _name)))
for _name in _ARITHMETIC:
    setattr(PlaceholderInt, f"__r{_name}__", _operator(getattr(operator, _name), reflected=True))
PlaceholderInt.__round__ = _operator(round)  # type: ignore[attr-defined]
numbers.Integral.register(PlaceholderInt)
