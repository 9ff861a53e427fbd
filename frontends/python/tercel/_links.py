"""Opening a source so that the URLs it leads to, such as a playlist's segments, are verified as it is."""

import contextlib
import errno
import io
import os
import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urljoin

from tercel import _core
from tercel._core import Error
from tercel._libav import UrlFile

_FORMATS_WITH_LINKS = {"hls", "dash", "concat", "imf", "image2"}
_HLS_SIGNATURE = b"#EXTM3U"
_LINK_IN_HLS = re.compile(rb'^[^#\s].*?(?=\s*$)|(?<=URI=")[^"]+', re.MULTILINE)
_MOST_PLAYLIST_BYTES = 64 << 20


class Opener:
    """PyAV can hand a container's links to a callback, but then hands it the source too, as a plain file. A camera
    would lose its MIME type that way, so only the formats that have links take it.
    """

    def __init__(self, av: Any, stream: _core.Stream, gives_up: Callable[[], bool]) -> None:
        self._av, self._stream, self._gives_up = av, stream, gives_up
        self._cookies: dict[str, str] = {}
        self._cause: str | None = None

    @contextlib.contextmanager
    def open(self, **given: Any) -> Iterator[Any]:
        """The container. A link that was not trusted is the cause of whatever end follows."""
        try:
            try:
                container = self._open(given)
            except self._av.FFmpegError as error:
                self._note(self._stream.url, -(error.errno or 0))
                raise
            with container:
                yield container
        finally:
            self.check()

    def check(self) -> None:
        """Raises if a link was not trusted. libav would only pass over it."""
        if self._cause:
            raise Error(self._cause)

    def _open(self, given: dict[str, Any]) -> Any:
        av, stream = self._av, self._stream
        if stream.links is None:
            return av.open(
                stream.url, format="v4l2" if stream.kind == "device" else None, options=stream.options, **given
            )
        if not stream.is_playlist:
            plain = {"format_whitelist": ",".join(av.formats_available - _FORMATS_WITH_LINKS)}
            try:
                return av.open(stream.url, options=plain | stream.options, **given)
            except av.FFmpegError as error:
                if error.errno != errno.EINVAL:  # Which is what a format off the list gives.
                    raise

        source = self._fetch(stream.url, stream.options)
        av.error.err_check(source.status)
        location, content = source.option("location") or stream.url, _with_absolute_links(source)
        waiting = [content]

        def open_link(url: str, flags: int, options: dict[str, str]) -> UrlFile | io.BytesIO:
            # An exception here would end a stream that has only lost a segment.
            if waiting and url == location:
                return waiting.pop()
            link = self._fetch(url, for_each | self._cookies | options)
            return link if link.option("location") in ("", url) else _with_absolute_links(link)

        for_container, for_each, barred_format = stream.links
        options = {"format_whitelist": ",".join(av.formats_available - {barred_format})} | for_container
        options["http_persistent"] = "0"  # libav aborts if it reuses a connection that is not its own.
        format = "hls" if isinstance(content, io.BytesIO) else None
        return av.open(location, format=format, options=options, io_open=open_link, **given)

    def _fetch(self, url: str, options: dict[str, str]) -> UrlFile:
        file = UrlFile(url, options, self._gives_up)
        self._note(url, file.status)
        if cookies := file.option("cookies"):
            self._cookies = {"cookies": cookies}
        return file

    def _note(self, url: str, status: int) -> None:
        self._cause = self._cause or self._stream.distrust(os.fsencode(url), status)


def _with_absolute_links(file: UrlFile) -> UrlFile | io.BytesIO:
    """An HLS playlist's links are relative to where it was redirected to, which libav cannot ask a plain file."""
    text = bytearray()
    while len(text) < len(_HLS_SIGNATURE) and (part := file.read(len(_HLS_SIGNATURE))):
        text += part
    if not text.startswith(_HLS_SIGNATURE):
        file.seek(0)  # Within libav's buffer.
        return file
    while len(text) <= _MOST_PLAYLIST_BYTES and (part := file.read(1 << 16)):
        text += part
    if file.status < 0 or len(text) > _MOST_PLAYLIST_BYTES:
        return io.BytesIO()
    base = file.option("location")
    return io.BytesIO(_LINK_IN_HLS.sub(lambda link: os.fsencode(urljoin(base, os.fsdecode(bytes(link[0])))), text))
