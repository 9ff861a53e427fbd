"""Includes point one way: each layer sees only those below it."""

import os
import re
from pathlib import Path

import pytest

from support.paths import ROOT

PUBLIC = "include/tercel"

# What each layer may include, with all that those may.
BUILDS_ON = {
    PUBLIC: [],
    "src/support": [PUBLIC],
    "src/base": ["src/support"],
    "src/frames": ["src/base"],
    "src/graph": ["src/frames"],
    "src/reference": ["src/graph"],
    "src/lowering": ["src/reference"],
    "src/formats": ["src/lowering"],
    "src/passes": ["src/reference"],
    "src/devices/common": ["src/reference"],
    "src/devices/cpu": ["src/devices/common", "src/passes"],
    "src/devices/cuda": ["src/devices/common", "src/passes"],
    "src/devices/reference": ["src/devices/common"],
    "src/preprocess": ["src/devices/cpu"],
    "src/runtime": ["src/devices/cpu", "src/devices/cuda", "src/devices/reference", "src/formats"],
    "src/vision": ["src/preprocess", "src/runtime"],
    "src/quantize": ["src/vision"],
    "frontends/streams": [PUBLIC],
    "frontends/pictures": ["src/support"],
    "frontends/media": ["frontends/pictures", "frontends/streams"],
    "frontends/cli": ["src/support"],
    "frontends/python": ["frontends/pictures", "frontends/streams"],
    "frontends/openvino": ["src/support"],
    "frontends/onnxruntime": ["src/support"],
    "frontends/loader": [PUBLIC],
    "examples": [PUBLIC],
}


def layer_of(path):
    layers = [layer for layer in BUILDS_ON if path.is_relative_to(ROOT / layer)]
    assert layers, f"{path} is in no layer"
    return layers[0]


def visible_from(layer):
    return {layer}.union(*map(visible_from, BUILDS_ON[layer]))


def forbidden_includes(path, text):
    found = []
    for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
        for folder in (path.parent, ROOT / "src", ROOT / "include", ROOT / "frontends"):
            header = Path(os.path.normpath(folder / name))
            if header.is_file() and layer_of(header) not in visible_from(layer_of(path)):
                found.append(name)
    return found


def all_sources():
    folders = ["include", "src", "frontends", "examples"]
    return [path for folder in folders for path in (ROOT / folder).rglob("*") if path.suffix in {".h", ".cpp", ".cu"}]


def test_includes_point_down():
    sources = all_sources()
    assert {layer_of(path) for path in sources} >= {PUBLIC, "src/base", "frontends/cli"}
    found = {str(path): forbidden_includes(path, path.read_text()) for path in sources}
    assert {path: names for path, names in found.items() if names} == {}


def test_codecs_stay_inside_the_media_library():
    def users(headers):
        include = re.compile(rf'^\s*#\s*include\s*["<]({headers})', re.MULTILINE)
        return {layer_of(path) for path in all_sources() if include.search(path.read_text())}

    assert users("libav|libsw") == {"frontends/media"}
    assert users("vips/|jpeglib|png.h|jxl/|libheif/|tiff") == {"frontends/pictures"}


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("src/base/a.cpp", "graph/graph.h"),
        ("src/passes/a.cpp", "formats/read.h"),
        ("src/lowering/a.cpp", "formats/read.h"),
        ("frontends/openvino/a.cpp", "base/error.h"),
        ("include/tercel/a.h", "base/error.h"),
        ("frontends/cli/a.cpp", "media/libav/libav.h"),
        ("frontends/cli/a.cpp", "streams/stream.h"),
        ("frontends/cli/a.cpp", "../../src/base/error.h"),
    ],
)
def test_an_include_that_points_up_is_found(source, header):
    assert forbidden_includes(ROOT / source, f'#include "{header}"\n#include <vector>\n') == [header]
