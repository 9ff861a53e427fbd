"""Running models from asyncio."""

from collections.abc import Callable
from typing import Any, TypeVar

from tercel._core import Stopper

_Result = TypeVar("_Result")


async def in_thread(function: Callable[[Any], _Result], argument: object) -> _Result:
    """Awaits a call on another thread. If that is cancelled, the models that it runs stop at their next step."""
    import asyncio  # It takes longer to import than Tercel does.

    stopper = Stopper()
    try:
        return await asyncio.to_thread(stopper.call, function, argument)
    finally:
        stopper.stopped = True
