"""Every release opens what earlier ones saved. The files in data/ are never written again."""

import struct
import zlib

import numpy as np
import tercel

from support.paths import DATA

FORMAT_1 = DATA / "format1.tercel"


def test_format_1_opens():
    """It is IR that multiplies three channels by 1, 2 and 3, reshaped from 4x4 to 2x2."""
    x = np.arange(12, dtype="f4").reshape(1, 3, 2, 2)
    for source in FORMAT_1, FORMAT_1.read_bytes():
        assert np.array_equal(tercel.Model(source).run({"x": x})["y"], x * np.float32([1, 2, 3]).reshape(3, 1, 1))


def test_format_1_is_as_documented():
    content = FORMAT_1.read_bytes()
    signature, version, checksum, manifest_size = struct.unpack_from("<8sIIQ", content)
    assert (signature, version, checksum) == (b"\x89TERCEL\n", 1, zlib.crc32(content[16:]))
    assert content[-(-(24 + manifest_size) // 64) * 64 :].startswith(b"<net ")
    assert content[len(content) // 64 * 64 :] == np.float32([1, 2, 3]).tobytes()
