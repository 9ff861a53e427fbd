"""A job's output: a Parquet file for each shard, which is whole or absent."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tercel._core import AtomicFile, Error
from tercel._files import error_about

_JOB_KEY = b"tercel.job"


@dataclass(frozen=True)
class Parts:
    """`job` is a digest of all that decides the rows, but for the files."""

    folder: Path
    job: bytes

    def paths(self) -> list[str]:
        return sorted(str(path) for path in self.folder.glob("[!.]*.parquet"))

    def sources_done(self) -> set[str]:
        done = set()
        for path in self.paths():
            try:
                with pq.ParquetFile(path) as part:
                    if (part.schema_arrow.metadata or {}).get(_JOB_KEY) != self.job:
                        reason = "it was made with another model or other settings, so choose another output folder"
                        raise error_about(path, reason, "invalid_argument")
                    done.update(part.read(columns=["source"])["source"].unique().to_pylist())
            except (OSError, pa.ArrowInvalid) as error:
                raise error_about(path, error) from error
        return done

    def write(self, shard: Sequence[str], schema: Any, tables: Iterable[Any]) -> None:
        """The name follows from the shard, so one that Ray runs again replaces its first result."""
        name = hashlib.sha256(b"\0".join(map(os.fsencode, shard))).hexdigest()[:32]
        path = self.folder / f"{name}.parquet"
        try:
            unfinished = AtomicFile(os.fsencode(path))
        except Error as error:
            raise error_about(path, error) from None
        with open(unfinished.temporary, "wb") as file:
            with pq.ParquetWriter(file, schema.with_metadata({_JOB_KEY: self.job})) as writer:
                for table in tables:
                    writer.write_table(table)
            file.flush()
            os.fsync(file.fileno())
        unfinished.commit()

    def remove_unfinished(self) -> None:
        """A worker that is killed leaves one where a file must have a name, as on NFS."""
        for path in self.folder.glob("tercel-*.unfinished"):
            path.unlink(missing_ok=True)
