"""Finding a job's files, and sharing them out."""

import os
from collections.abc import Iterable, Iterator, Sequence

from tercel._files import PICTURE_EXTENSIONS, VIDEO_EXTENSIONS, error_about, has_extension

_MOST_PICTURES_IN_A_SHARD = 256
_SHARDS_FOR_AN_ACTOR = 8  # So that none is idle for long at the end.


def is_video(file: str) -> bool:
    return has_extension(file, VIDEO_EXTENSIONS)


def as_text(text: str) -> str:
    """Parquet holds UTF-8, which a file's name need not be."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def find_files(sources: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Each file once, by its absolute path. A folder stands for the pictures and videos in and below it."""
    files = []
    for source in sources:
        if not os.path.lexists(source):
            raise error_about(source, "there is no such file or folder")
        path = os.path.abspath(source)
        files += sorted(_media_below(path)) if os.path.isdir(path) else [path]
    return list(dict.fromkeys(files))


def shards_of(files: Sequence[str], actors: int) -> list[list[str]]:
    """The units of work: a video, or some pictures. Videos take longest, so they go first."""
    pictures = [file for file in files if not is_video(file)]
    size = min(max(len(pictures) // (actors * _SHARDS_FOR_AN_ACTOR), 1), _MOST_PICTURES_IN_A_SHARD)
    videos = [[file] for file in files if is_video(file)]
    return videos + [pictures[first : first + size] for first in range(0, len(pictures), size)]


def _media_below(folder: str) -> Iterator[str]:
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
    except OSError as error:
        raise error_about(folder, error) from error
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _media_below(entry.path)
        elif has_extension(entry.name, PICTURE_EXTENSIONS) or is_video(entry.name):
            yield entry.path
