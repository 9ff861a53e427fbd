"""Keeps an object in a process of its own, which runs only while it is being called.

So one engine's spinning threads cannot tax another, no engine has to be told not to spin, and a
crash costs one cell of a table.
"""

import multiprocessing
import os
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

Subject = TypeVar("Subject")
Result = TypeVar("Result")

_TIMEOUT_SECONDS = 300


class WorkerError(Exception):
    """The call raised an exception, crashed or hung."""


def _serve(connection: Connection, factory: Callable[[], object]) -> None:
    os.setpgid(0, 0)  # The kernel ends a stopped group whose parent has died.
    os.dup2(2, 1)  # Engines chatter, and standard output is for the tables.
    subject = None
    while True:
        method, arguments = connection.recv()
        try:
            subject = subject or factory()
            connection.send(method(subject, *arguments))
        except Exception as error:
            connection.send(WorkerError(" ".join(str(error).split()) or repr(error)))


class Worker(Generic[Subject]):
    def __init__(self, factory: Callable[[], Subject]) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, factory), daemon=True)
        self._process.start()
        far_end.close()

    def __enter__(self) -> "Worker[Subject]":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._connection.close()

    def call(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """Returns `method(subject, *arguments)`, once all of the worker's threads have stopped."""
        pid = self._process.pid
        assert pid is not None
        os.kill(pid, signal.SIGCONT)
        try:
            self._connection.send((method, arguments))
            if not self._connection.poll(_TIMEOUT_SECONDS):
                self._process.kill()
                raise WorkerError(f"no answer in {_TIMEOUT_SECONDS} s")
            reply: Result | WorkerError = self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise WorkerError(f"the process ended with status {self._process.exitcode}") from None
        os.kill(pid, signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if isinstance(reply, WorkerError):
            raise reply
        return reply
