"""Dataclasses to and from exact builtin types, which is all that JSON and xdist can carry."""

from __future__ import annotations

import dataclasses
import sys
import types
import typing
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
_SCALARS = frozenset({int, str, bool, float, type(None)})


def to_plain(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, tuple | list):
        return [item if type(item) in _SCALARS else to_plain(item) for item in value]
    # A dataclass's attributes are its fields, in order. Most are scalars, so a copy does most of the work.
    plain = dict(value) if isinstance(value, dict) else vars(value).copy()
    for key, item in plain.items():
        if type(item) not in _SCALARS:
            plain[key] = to_plain(item)
    return plain


def from_plain(kind: type[T], data: Any) -> T:
    """The inverse of `to_plain`. It trusts `data`, so it is not for files that people edit."""
    return typing.cast(T, _decoder(typing.cast(Any, kind))(data))


@cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        # Built on first use, because a dataclass may have a field of its own type.
        fields = cache(lambda: {name: _decoder(hint) for name, hint in typing.get_type_hints(kind).items()})
        return lambda data: kind(**{name: fields()[name](value) for name, value in data.items()})
    if origin is dict:
        decode = _decoder(arguments[1])
        return lambda data: {sys.intern(key): decode(value) for key, value in data.items()}
    if origin in (tuple, Sequence):
        decode = _decoder(arguments[0])
        return lambda data: tuple(map(decode, data))
    if origin in (types.UnionType, typing.Union):
        decode = _decoder(arguments[0])
        return lambda data: None if data is None else decode(data)
    # A large run has the same few files, functions and modules many thousands of times.
    return lambda data: sys.intern(data) if type(data) is str else data
