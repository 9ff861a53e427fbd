"""Where a model came from, for pickling it."""

import os
from pathlib import Path
from typing import Any

from tercel import _core
from tercel._files import error_about
from tercel._hub import Located


class Origin:
    """A prepared model keeps only packed weights, so a pickle is made from its source, as one self-contained file."""

    def __init__(self, source: Located, operators: _core.Operators | None) -> None:
        self._operators = operators
        self.source = source if isinstance(source, bytes) else str(Path(os.fsdecode(source)).absolute())
        self._stamps = _stamps(self.source) if isinstance(self.source, str) else []

    def __str__(self) -> str:
        return repr(os.path.basename(self.source)) if isinstance(self.source, str) else "from bytes"

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, (self.saved(), self._operators)

    def saved(self) -> bytes:
        if isinstance(self.source, bytes):
            return self.source
        import tempfile

        if _stamps(self.source) != self._stamps:
            raise error_about(self.source, "the file has changed or gone since it was loaded, so it cannot be pickled")
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.tercel")
            _core.save_network(self.source, self._operators, file)
            return file.read_bytes()


def _stamps(model: str) -> list[tuple[int, int]]:
    """Of the model and of the files in which its weights usually are."""
    files = [model, os.path.splitext(model)[0] + ".bin", model + ".data", model + "_data"]
    return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, filter(os.path.exists, files))]
