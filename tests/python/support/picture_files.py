"""Writes the kinds of picture file that Pillow cannot, each from its specification."""

import io
import struct
import zlib
from itertools import accumulate, product

import av
import numpy as np


def _packed_rows(samples, bits, order):
    """Each row starts on a byte, and samples that are not whole bytes go from the highest bit down."""
    rows = samples.reshape(len(samples), -1)
    if bits == 8 * rows.itemsize:
        return rows.astype(rows.dtype.newbyteorder(order)).tobytes()
    places = np.arange(bits)[::-1]
    if bits % 8 == 0 and order == "<":
        places = places.reshape(-1, 8)[::-1].ravel()
    return np.packbits((rows[..., None].astype("i8") >> places & 1).reshape(len(rows), -1), axis=1).tobytes()


def tiff(samples, photometric, *, bits=None, tile=None, planar=False, order="<", deflate=False, tags=None):
    """`samples` are height x width x channels. `tags` maps a number to a `struct` code and a list."""
    height, width, channels = samples.shape
    bits = bits or 8 * samples.itemsize
    rows, columns = (tile, tile) if tile else (7, width)
    if tile:
        samples = np.pad(samples, [(0, -height % tile), (0, -width % tile), (0, 0)])
    planes = np.split(samples, channels if planar else 1, axis=2)
    places = product(planes, range(0, height, rows), range(0, width, columns))
    blocks = [_packed_rows(plane[y : y + rows, x : x + columns], bits, order) for plane, y, x in places]
    blocks = [zlib.compress(block) if deflate else block for block in blocks]
    entries = {
        256: ("I", [width]),
        257: ("I", [height]),
        258: ("H", [bits] * channels),
        259: ("H", [8 if deflate else 1]),
        262: ("H", [photometric]),
        277: ("H", [channels]),
        284: ("H", [1 + planar]),
        339: ("H", [1 + "uif".index(samples.dtype.kind)] * channels),
        325 if tile else 279: ("I", list(map(len, blocks))),
        **({322: ("I", [tile]), 323: ("I", [tile])} if tile else {278: ("I", [rows])}),
        **(tags or {}),
    }

    def head(start):
        entries[324 if tile else 273] = ("I", list(accumulate(map(len, blocks[:-1]), initial=start)))
        directory, values = struct.pack(f"{order}HIH", 42, 8, len(entries)), b""
        for tag, (code, numbers) in sorted(entries.items()):
            value = struct.pack(f"{order}{len(numbers)}{code}", *numbers)
            if len(value) > 4:
                value, values = struct.pack(f"{order}I", 14 + 12 * len(entries) + len(values)), values + value
            kind = {"H": 3, "I": 4, "B": 7, "f": 11, "d": 12}[code]
            directory += struct.pack(f"{order}HHI4s", tag, kind, len(numbers), value)
        return (b"II" if order == "<" else b"MM") + directory + bytes(4) + values

    return head(len(head(0))) + b"".join(blocks)


def png_chunk(kind, body=b""):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(samples, *, before=b"", after=b"", interlaced=False):
    """`before` and `after` are chunks around the pixels."""
    height, width, channels = samples.shape
    adam7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    passes = [samples[y::down, x::across] for y, x, down, across in adam7] if interlaced else [samples]
    rows = b"".join(b"\0" + row.astype(row.dtype.newbyteorder(">")).tobytes() for part in passes for row in part)
    header = struct.pack(">2I5B", width, height, 8 * samples.itemsize, [0, 4, 2, 6][channels - 1], 0, 0, interlaced)
    chunks = png_chunk(b"IHDR", header), before, png_chunk(b"IDAT", zlib.compress(rows)), after, png_chunk(b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def pnm(samples, maxval, *, plain=False):
    height, width, channels = samples.shape
    header = f"P{(2 if plain else 5) + (channels == 3)}\n# A comment\n{width} {height}\n{maxval}\n".encode()
    if plain:
        return header + " ".join(map(str, samples.ravel())).encode() + b"\n"
    return header + samples.astype(">u2" if maxval > 255 else "u1").tobytes()


def _box(kind, *parts, version=None):
    body = (b"" if version is None else bytes([version, 0, 0, 0])) + b"".join(parts)
    return struct.pack(">I4s", 8 + len(body), kind) + body


def _hevc(tiles, pixels, full):
    """The decoder's configuration, and a keyframe for each tile, in BT.601."""
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx265", 1, {"x265-params": "keyint=1:qp=0:log-level=none:pools=none"})
        stream.height, stream.width, stream.pix_fmt = *tiles[0].shape[:2], pixels
        stream.codec_context.color_range, stream.codec_context.colorspace = 1 + full, 6
        for tile in tiles:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(tile), "rgb24" if tile.ndim == 3 else "gray")
            if tile.ndim == 3:
                frame = frame.reformat(format=pixels, dst_colorspace="ITU601", dst_color_range="JPEG")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    with av.open(io.BytesIO(file.getvalue())) as container:
        coded = [bytes(packet) for packet in container.demux() if packet.size]
        return container.streams.video[0].codec_context.extradata, coded


def heic(samples, *, turns=0, pixels="yuv420p", transfer=13, full=True):
    """RGB as a grid of 64x64 tiles, as phones save it, or the luma of one such tile.

    It is shown after `turns` quarter turns to the left.
    """
    side, (height, width) = 64, samples.shape[:2]
    whole = np.pad(samples, [(0, -height % side), (0, -width % side), (0, 0)][: samples.ndim], "edge")
    rows, columns = whole.shape[0] // side, whole.shape[1] // side
    tiles = [tile for row in np.split(whole, rows) for tile in np.split(row, columns, 1)]
    configuration, tiles = _hevc(tiles, pixels, full)
    is_grid = len(tiles) > 1
    items = [struct.pack(">4B2H", 0, 0, rows - 1, columns - 1, width, height)] * is_grid + tiles
    numbers = range(1, len(items) + 1)
    count = struct.pack(">H", len(items))

    properties = [
        _box(b"ispe", struct.pack(">2I", width, height), version=0),
        _box(b"colr", b"nclx", struct.pack(">3HB", 1, transfer, 6, 0x80 * full)),
        _box(b"irot", bytes([turns])),
        _box(b"hvcC", configuration),
        _box(b"ispe", struct.pack(">2I", side, side), version=0),
    ]
    uses = [struct.pack(">H4B", n, 3, *((1, 2, 0x83) if n == is_grid else (0x84, 5, 2))) for n in numbers]
    kinds = [
        _box(b"infe", struct.pack(">2H5s", n, 0, b"grid" if n == is_grid else b"hvc1"), version=2) for n in numbers
    ]
    grid = _box(b"dimg", struct.pack(f">{len(items) + 1}H", 1, len(tiles), *numbers[1:]))

    def head(start):
        places = zip(numbers, accumulate(map(len, items), initial=start + 8), items, strict=False)
        extents = [struct.pack(">3H2I", n, 0, 1, offset, len(item)) for n, offset, item in places]
        return _box(b"ftyp", b"heic\0\0\0\0mif1heic") + _box(
            b"meta",
            _box(b"hdlr", bytes(4), b"pict", bytes(13), version=0),
            _box(b"pitm", struct.pack(">H", 1), version=0),
            _box(b"iinf", count, *kinds, version=0),
            _box(b"iref", grid, version=0) * is_grid,
            _box(b"iprp", _box(b"ipco", *properties), _box(b"ipma", bytes(2), count, *uses, version=0)),
            _box(b"iloc", b"\x44\0", count, *extents, version=0),
            version=0,
        )

    return head(len(head(0))) + _box(b"mdat", *items)


def linear_profile():
    """An ICC profile with sRGB's primaries and no curve, under which a sample of 128 shows as 188."""

    def xyz(*values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(65536 * value) for value in values))

    white = xyz(0.9642, 1, 0.8249)
    tags = {
        b"wtpt": white,
        b"rXYZ": xyz(0.4361, 0.2225, 0.0139),
        b"gXYZ": xyz(0.3851, 0.7169, 0.0971),
        b"bXYZ": xyz(0.1431, 0.0606, 0.7141),
        **{colour + b"TRC": b"curv" + bytes(8) for colour in (b"r", b"g", b"b")},
        # libpng passes over a profile that packs into very few bytes.
        b"cprt": b"text\0\0\0\0" + bytes(range(33, 124)) + b"\0",
    }
    *offsets, size = accumulate(map(len, tags.values()), initial=132 + 12 * len(tags))
    table = [struct.pack(">4s2I", tag, at, len(tags[tag])) for tag, at in zip(tags, offsets, strict=True)]
    header = struct.pack(">I4xI12s12x4s28x12s48x", size, 0x02100000, b"mntrRGB XYZ ", b"acsp", white[8:])
    return header + struct.pack(">I", len(tags)) + b"".join([*table, *tags.values()])
