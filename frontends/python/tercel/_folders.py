"""Finding the pictures and videos in folders."""

import os
from collections.abc import Iterable, Iterator

from tercel._files import PICTURE_EXTENSIONS, VIDEO_EXTENSIONS, error_about, has_extension


def is_video(file: str) -> bool:
    return has_extension(file, VIDEO_EXTENSIONS)


def find_files(sources: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Each file once, by its absolute path. A folder stands for the pictures and videos in and below it."""
    files = []
    for source in sources:
        if not os.path.lexists(source):
            raise error_about(source, "there is no such file or folder")
        path = os.path.abspath(source)
        files += sorted(_media_below(path)) if os.path.isdir(path) else [path]
    return list(dict.fromkeys(files))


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
