"""Checks of what is passed on to the private parts of `_core`, whose own refusal only lists their C++ signature."""

import operator
from typing import Any

from tercel._core import Error


def integer(name: str, value: Any, least: int = -(2**31), most: int = 2**31 - 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is an integer, not {value!r}") from None
    if not least <= number <= most:
        raise Error(f"{name} cannot be {number}")
    return number


def byte_count(name: str, value: Any) -> int:
    return integer(name, value, 0, 2**64 - 1)


def real(name: str, value: Any) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} is a number, not {value!r}")
    return float(value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is a string, not {value!r}")
    return value
