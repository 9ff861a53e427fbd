"""Protocol buffers written by hand, for messages that the `onnx` package lacks, refuses or is slow to build."""

import struct
import zlib


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def saved_network(model, manifest=b"", pieces=()):
    """As docs/saved-networks.md has it. `manifest` is what follows the model's size."""
    manifest = field(1, len(model)) + manifest
    head = bytes(16) + struct.pack("<Q", len(manifest)) + manifest
    rest = b"".join(part + bytes(-len(part) % 64) for part in [head, model, *pieces])[16:]
    return struct.pack("<8sII", b"\x89TERCEL\n", 1, zlib.crc32(rest)) + rest
