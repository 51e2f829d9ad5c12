"""What Python code gets when it reads a tensor that has no data."""

from __future__ import annotations

import dis
import functools
import gc
import math
import numbers
import operator
import sys
import threading
import warnings
from types import CodeType
from typing import Any

import torch
from torch import Tensor

from ...errors import MemtrackWarning, Refusal
from ...runtime.frames import calling_lines, quote_callers
from ..state import Current
from .backing import Certainty
from .caveats import Basis, Caveats, called_by_library
from .lazy import for_real
from .refusals import ProbedRefusal
from .values import basis, certainty, grounds, is_float, is_known, stand_in


class _ThreadState(threading.local):
    in_item = False
    read_a_guess = False  # In that call of `item`.
    lifting_a_guess = False  # The data that `torch.tensor` is reading holds one.


_thread = _ThreadState()


def needs_data(what: str, *, assumable: bool = True, probed: bool = False) -> Refusal:
    caveats = Caveats.current
    program, taker = ("script", "") if caveats.in_command else ("test", "mem_simulate ")
    advice = f"Use a fixed size there in the {program}, such as the worst case, or {caveats.run_for_real()}."
    if assumable and caveats.assume:
        advice = (
            f"{caveats.option(caveats.assume)} covers only masks and indices chosen from scores. {advice}"
        )
    elif assumable:
        advice = (
            f"If it comes from a mask, or from indices chosen from scores, give {taker}"
            f"{caveats.option('balanced')} or {caveats.option('worst')}. Otherwise u{advice[1:]}"
        )
    kind = ProbedRefusal if probed else Refusal
    return kind(f"A simulated tensor has no data, and {what}:\n  {quote_callers()}\n{advice}")


def left_over() -> Refusal:
    return Refusal(
        "This tensor was made in a mem_simulate test that has ended, so it has no data:\n"
        f"  {quote_callers()}\nA cache or a global has kept it. Clear that when the simulated test ends."
    )


def read(tensor: Tensor) -> tuple[Tensor, bool]:
    """Its values as a real tensor, and whether they are placeholders. The user's first such read warns."""
    if not Current.active and certainty(tensor) is not Certainty.EXACT:
        raise left_over()
    with for_real():
        made_up, values = not is_known(tensor), stand_in(tensor)
    if made_up:
        warn()
    elif rests_on := grounds([tensor]):
        Caveats.current.rely_on(rests_on)
    return values, made_up


def warn() -> None:
    if not Current.active:
        raise left_over()
    caveats = Caveats.current
    caveats.reads += 1
    # A framework that logs its loss gives its user nothing to act on.
    if not caveats.warned and not called_by_library():
        caveats.warned = True
        line = calling_lines()[-1]
        message = (
            "simulated tensors have no data, so the value read here is a placeholder, as are later ones. "
            "Assertions and branches on them say nothing about the real run."
        )
        warnings.warn_explicit(message, MemtrackWarning, line.file, line.number)


def to_python(tensor: Tensor, method: str) -> Any:
    """The result of `item` or `tolist`."""
    if tensor.is_meta:
        with for_real():
            return getattr(torch.empty(tensor.shape, device="meta"), method)()  # Raises torch's own error.
    values, made_up = read(tensor)
    with for_real():
        result = getattr(values, method)()
    return _mark(result, basis([tensor])) if made_up else result


def scalar_for_torch(tensor: Tensor, *, probed: bool = False) -> Any:
    """For a read from C++, where an integer would serve as a size or an index unseen."""
    if _being_lifted() or _thread.in_item:
        values, made_up = read(tensor)
        _thread.read_a_guess = made_up
        _thread.lifting_a_guess |= made_up and not _thread.in_item
        with for_real():
            return values.item()
    if is_integer(tensor) and not (is_known(tensor) or tensor.is_meta):
        raise needs_data(
            "this line takes a size or an index from it (to log an integer, use .item())", probed=probed
        )
    return _plain(to_python(tensor, "item"))


def item_of_wrapper(item: Any) -> Any:
    """A wrapper's `item` reaches the simulated tensor through C++, which passes on only plain numbers."""

    def read_item(wrapper: Tensor) -> Any:
        _thread.in_item, _thread.read_a_guess = True, False
        try:
            number = item(wrapper)
        finally:
            _thread.in_item = False
        return _mark(number) if _thread.read_a_guess else number

    return read_item


def _being_lifted() -> bool:
    """`torch.tensor` shuts dispatch modes out while it reads its data."""
    return bool(torch._C._dispatch_tls_is_dispatch_key_excluded(torch._C.DispatchKey.Python))


def lifted_a_guess() -> bool:
    """For the op that ends `torch.tensor`: whether its data held a placeholder."""
    held, _thread.lifting_a_guess = _thread.lifting_a_guess, False
    return held


def is_being_formatted() -> bool:
    """For an `__int__`: whether an operator has called it, which only `"%d" % count` does."""
    frame = sys._getframe(2)
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("BINARY_OP", "BINARY_MODULO", "INPLACE_MODULO")


def _picks_one_item() -> bool:
    """For an `__index__`: whether it serves a subscript such as `names[label]`, and no slice."""
    frame = sys._getframe(2)
    return Current.active and _is_plain_subscript(frame.f_code, frame.f_lasti)


@functools.lru_cache(maxsize=256)
def _is_plain_subscript(code: CodeType, offset: int) -> bool:
    """Asked once for each place, since the search for a slice is slow."""
    step = next((each for each in dis.get_instructions(code) if each.offset == offset), None)
    # From Python 3.14, a subscript is the binary operator "[]".
    if step is None or not (step.opname.endswith("_SUBSCR") or step.argrepr == "[]"):
        return False
    slices = (each for each in gc.get_objects() if type(each) is slice)
    return not any(PlaceholderInt in map(type, (each.start, each.stop, each.step)) for each in slices)


def is_integer(tensor: Tensor) -> bool:
    return not is_float(tensor) and tensor.dtype is not torch.bool


def _mark(value: Any, rests_on: Basis = Basis.PLACEHOLDER) -> Any:
    if isinstance(value, list):
        return [_mark(item, rests_on) for item in value]
    if isinstance(value, bool):  # bool has no subclasses, so the guess is reported now.
        Caveats.current.guessed(rests_on)
    return _placeholder(value)


def _placeholder(value: Any) -> Any:
    kind = type(value)
    return PlaceholderInt(value) if kind is int else PlaceholderFloat(value) if kind is float else value


class PlaceholderFloat(float):
    """A float that has the report list each line which compares it or makes an integer of it."""

    __slots__ = ()
    __hash__ = float.__hash__

    def __reduce__(self) -> Any:
        return float, (_plain(self),)


class PlaceholderInt:
    """Prints, compares and adds up like an int, but refuses to become a size or a loop count.

    It is not a subclass of int, because C code would then read it without asking.
    """

    def __init__(self, value: int) -> None:
        self._value = value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So it passes a check of its type, and goes on to fail where it is used, with the reason."""
        return int

    def __reduce_ex__(self, protocol: Any) -> Any:
        return PlaceholderInt, (self._value,)

    def __index__(self) -> int:
        if _picks_one_item():
            Caveats.current.guessed()
            return self._value
        raise needs_data(
            "this line takes a size, an index or a count from a value that was read from one", probed=True
        )

    def __int__(self) -> int:
        return self._value if is_being_formatted() else self.__index__()

    def __float__(self) -> float:
        return float(self._value)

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


_NUMBERS = frozenset({int, float, bool})


def _plain(value: Any) -> Any:
    if isinstance(value, PlaceholderFloat):
        return float.__float__(value)
    return value._value if isinstance(value, PlaceholderInt) else value


def without_placeholders(data: Any) -> Any:
    """Nested lists and dictionaries with plain numbers for placeholders. The same object if it holds none."""
    if isinstance(data, dict):
        pairs = list(data.items())
        return data if (plain := without_placeholders(pairs)) is pairs else dict(plain)
    if type(data) not in (list, tuple):
        return _plain(data)
    if _NUMBERS.issuperset(map(type, data)):  # Such as a row of tokens.
        return data
    items = [without_placeholders(item) for item in data]
    return data if all(map(operator.is_, items, data)) else items


def _operator(function: Any, *, reflected: bool = False) -> Any:
    def method(*operands: Any) -> Any:
        result = function(*map(_plain, operands[:: -1 if reflected else 1]))
        if isinstance(result, list | tuple) and function is operator.mul:
            operands[0].__index__()
        if type(result) is bool or (type(result) is int and type(operands[0]) is PlaceholderFloat):
            if Current.active:
                Caveats.current.guessed()
            return result
        return _placeholder(result)

    return method


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_HARMLESS = {*_ARITHMETIC, *_COMPARISONS, "div", "fill"}  # No shape depends on an argument of these.
for _kind in (PlaceholderInt, PlaceholderFloat):
    for _name in (*_ARITHMETIC, *_COMPARISONS, "neg", "abs"):
        setattr(_kind, f"__{_name}__", _operator(getattr(operator, _name)))
    for _name in _ARITHMETIC:
        setattr(_kind, f"__r{_name}__", _operator(getattr(operator, _name), reflected=True))
    for _function in (round, bool):
        setattr(_kind, f"__{_function.__name__}__", _operator(_function))
for _conversion in (int, math.floor, math.ceil, math.trunc):
    setattr(PlaceholderFloat, f"__{_conversion.__name__}__", _operator(_conversion))
numbers.Integral.register(PlaceholderInt)
