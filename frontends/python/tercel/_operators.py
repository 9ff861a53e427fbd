"""Custom operators."""

import contextlib
import functools
import inspect
import operator
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tercel import _core
from tercel._arguments import integer
from tercel._core import Error, Node

_Function = Callable[..., Any]
_Kernel = TypeVar("_Kernel", bound=_Function)


class TensorSpec(NamedTuple):
    """What a shape rule knows of an input, and says of an output."""

    dtype: DTypeLike
    shape: tuple[int, ...]


# By a parameter's annotation. IR's text is otherwise the first of these that it spells.
_READERS: dict[str, Callable[[Node, str], object]] = {
    "int": Node.integer,
    "float": Node.number,
    "list[int]": Node.integers,
    "list[float]": Node.numbers,
    "str": Node.text,
    "list[str]": Node.texts,
    "bool": lambda node, name: bool(node.integer(name)),
}


def _attribute(node: Node, name: str, value: object, annotation: object) -> object:
    kind = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    if read := _READERS.get(kind.removesuffix(" | None")):
        return read(node, name)
    for read in _READERS.values():
        with contextlib.suppress(Error):
            value = read(node, name) if value is None else value
    return value


def _with_attributes(function: _Function, node: Node, input_count: int) -> _Function:
    """Binds the attributes that the function has parameters for. Raises if the node's call would not fit it."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # Compiled functions may have none.
        return function
    parameters = signature.parameters
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    attributes = {
        name: _attribute(node, name, value, parameters[name].annotation if name in parameters else None)
        for name, value in node.attributes().items()
        if takes_all or name in parameters
    }
    signature.bind(*[None] * input_count, **attributes)
    return functools.partial(function, **attributes)


def _run(function: _Function, *inputs: NDArray[Any] | None) -> Sequence[object]:
    result = function(*inputs)
    outputs = result if isinstance(result, tuple | list) else [result]
    for output in outputs:
        if output is not None and not hasattr(output, "__array__"):
            raise TypeError(f"an operator returns an array or a tuple of them, not {type(output).__name__}")
    return outputs


def _infer(rule: _Function, *inputs: tuple[DTypeLike, list[int]] | None) -> list[tuple[NDArray[Any], list[int]]]:
    result = rule(*(spec and TensorSpec(spec[0], tuple(spec[1])) for spec in inputs))
    outputs = [result] if isinstance(result, TensorSpec) else result or []
    if not all(isinstance(output, TensorSpec) for output in outputs):
        raise TypeError(f"a shape rule returns a TensorSpec, a list of them or None, not {result!r}")
    return [(np.empty(0, dtype), [*map(operator.index, shape)]) for dtype, shape in outputs]


def _make_kernel(kernel: _Function, infer: _Function | None, node: Node) -> tuple[_Function, _Function | None]:
    rule = infer and _with_attributes(infer, node, node.input_count())
    if inspect.isclass(kernel):
        function = _with_attributes(kernel, node, 0)()
        rule = rule or getattr(function, "infer", None)
    else:
        function = _with_attributes(kernel, node, node.input_count())
    return functools.partial(_run, function), rule and functools.partial(_infer, rule)


class Operators(_core.Operators):
    """Custom operators to load models with. They pickle as their functions' names and their libraries' paths."""

    def __init__(self) -> None:
        super().__init__()
        self._history: list[tuple[Any, ...]] = []

    def load(self, library: str | os.PathLike[str]) -> None:
        """Adds the operators of a shared library, which stays loaded."""
        self._load(os.fspath(library))
        self._history.append(("_load", os.path.abspath(library)))

    def add(
        self, domain: str, name: str, version: int = 1, *, infer: _Function | None = None
    ) -> Callable[[_Kernel], _Kernel]:
        """A decorator that adds a function or a class as an operator.

        A function gets a node's inputs as arrays, None for one that is left out, and by keyword the attributes that it
        names. It returns an array or a tuple of them. A class is constructed from the attributes, once for each node,
        and its instance is called with the inputs.

        `infer`, or the class's method of that name, is the shape rule: the same call on `TensorSpec`s.
        """

        def register(kernel: _Kernel) -> _Kernel:
            if not callable(kernel) or not (infer is None or callable(infer)):
                raise TypeError("an operator and its shape rule have to be callable")
            arguments = (domain, name, integer("version", version), functools.partial(_make_kernel, kernel, infer))
            self._add(*arguments)
            self._history.append(("_add", *arguments))
            return kernel

        return register

    def __reduce__(self) -> tuple[Any, ...]:
        return Operators, (), self._history

    def __setstate__(self, history: list[tuple[Any, ...]]) -> None:
        for method, *arguments in history:
            getattr(self, method)(*arguments)
        self._history = list(history)
