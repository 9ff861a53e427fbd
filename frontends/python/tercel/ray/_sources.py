"""Sharing out a job's files."""

from collections.abc import Sequence

from tercel._folders import is_video

_MOST_PICTURES_IN_A_SHARD = 256
_SHARDS_FOR_AN_ACTOR = 8  # So that none is idle for long at the end.


def as_text(text: str) -> str:
    """Parquet holds UTF-8, which a file's name need not be."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def shards_of(files: Sequence[str], actors: int) -> list[list[str]]:
    """The units of work: a video, or some pictures. Videos take longest, so they go first."""
    pictures = [file for file in files if not is_video(file)]
    size = min(max(len(pictures) // (actors * _SHARDS_FOR_AN_ACTOR), 1), _MOST_PICTURES_IN_A_SHARD)
    videos = [[file] for file in files if is_video(file)]
    return videos + [pictures[first : first + size] for first in range(0, len(pictures), size)]
