"""What PyAV does not offer of its own copy of FFmpeg's libraries."""

import ctypes
import functools
import gc
import os
from collections.abc import Callable, Mapping
from ctypes import byref, c_char_p, c_int, c_int64, c_uint, c_void_p
from typing import Any, cast

_SEARCH_CHILDREN, _SEARCH_CLASS = 1, 2
_READ = 1
_END_OF_FILE = -int.from_bytes(b"EOF ", "little")

_SIGNATURES: dict[str, list[Any]] = {  # The result, and then the arguments.
    "av_dict_free": [None, c_void_p],
    "av_dict_set": [c_int, c_void_p, c_char_p, c_char_p, c_int],
    "av_free": [None, c_void_p],
    "av_opt_find": [c_void_p, c_void_p, c_char_p, c_char_p, c_int, c_int],
    "av_opt_get": [c_int, c_void_p, c_char_p, c_int, c_void_p],
    "avformat_configuration": [c_char_p],
    "avformat_get_class": [c_void_p],
    "avformat_version": [c_uint],
    "avio_closep": [c_int, c_void_p],
    "avio_open2": [c_int, c_void_p, c_char_p, c_int, c_void_p, c_void_p],
    "avio_read_partial": [c_int, c_void_p, c_void_p, c_int],
    "avio_seek": [c_int64, c_void_p, c_int64, c_int],
    "avio_size": [c_int64, c_void_p],
}
_Check = ctypes.CFUNCTYPE(c_int, c_void_p)


class _Interruption(ctypes.Structure):
    _fields_ = (("callback", _Check), ("opaque", c_void_p))


@functools.cache
def _library() -> ctypes.CDLL:
    import av._core

    library = ctypes.CDLL(av._core.__file__)  # A name is also looked for in the libraries that this one links.
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


def build() -> tuple[int, bytes]:
    """libavformat's version and configuration."""
    return _library().avformat_version(), _library().avformat_configuration()


def is_source_option(name: str) -> bool:
    """Whether any protocol, container or device knows the option."""
    kind = c_void_p(_library().avformat_get_class())
    return bool(_library().av_opt_find(byref(kind), os.fsencode(name), None, 0, _SEARCH_CLASS | _SEARCH_CHILDREN))


def side_data_of(frame: Any) -> Mapping[str, Any]:
    """In place of `frame.side_data`, whose cycle of references would keep each frame until the next collection."""
    from av.dictionary import Dictionary
    from av.sidedata.sidedata import SideDataContainer

    entries: Any = SideDataContainer(frame)  # type: ignore[call-arg]
    for held in gc.get_referents(*entries[:]):
        # PyAV would free an entry's metadata, such as the name of a PNG's profile, which the frame frees too.
        if isinstance(held, Dictionary) and len(held):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(held))
    return cast(Mapping[str, Any], entries)


class UrlFile:
    """A URL that libav reads, as a file. It never raises: a failure is its end, and `status` is negative."""

    def __init__(self, url: str, options: Mapping[str, str], gives_up: Callable[[], bool]) -> None:
        self._libav, self._file, entries = _library(), c_void_p(), c_void_p()
        self._interruption = _Interruption(_Check(lambda _: gives_up()))
        for name, value in options.items():
            self._libav.av_dict_set(byref(entries), os.fsencode(name), os.fsencode(value), 0)
        arguments = os.fsencode(url), _READ, byref(self._interruption), byref(entries)
        self.status: int = self._libav.avio_open2(byref(self._file), *arguments)
        self._libav.av_dict_free(byref(entries))

    def option(self, name: str) -> str:
        """What the protocol has learnt, such as the `location` after redirections; or nothing."""
        value = c_char_p()
        if self._file:
            self._libav.av_opt_get(self._file, name.encode(), _SEARCH_CHILDREN, byref(value))
        text = os.fsdecode(value.value or b"")
        self._libav.av_free(value)
        return text

    def read(self, size: int) -> bytes:
        if not self._file:
            return b""
        buffer = ctypes.create_string_buffer(size)
        count = self._libav.avio_read_partial(self._file, buffer, size)
        if count < 0 and count != _END_OF_FILE:
            self.status = count
        return ctypes.string_at(buffer, max(count, 0))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if not self._file:
            return self.status
        if whence == os.SEEK_END:  # Only ever to learn the size, which needs no request.
            size: int = self._libav.avio_size(self._file)
            return size if size < 0 else size + offset
        return int(self._libav.avio_seek(self._file, offset, whence))

    def tell(self) -> int:
        return self.seek(0, os.SEEK_CUR)

    def close(self) -> None:
        self._libav.avio_closep(byref(self._file))

    __del__ = close
