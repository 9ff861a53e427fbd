"""Trained detectors find what a person does in photos that are stored in awkward ways."""

import pytest
from numpy.testing import assert_allclose

from support.cli_media import lines


@pytest.fixture
def detect(cli, shared):
    def run(model, name, *flags):
        if not (path := shared / "field/pictures" / name).exists():
            pytest.skip(f"needs {path}")
        (line,) = lines(cli("detect", shared / "models" / model, path, "--json", *flags))
        return line["detections"]

    return run


@pytest.mark.parametrize(
    "name",
    [
        "tiled.tif",
        "jpeg.tif",
        "photo.avif",
        "bad_profile.png",
        "no_end_marker.jpg",
        "photo.heic",
        "deep.pgm",
        "float.tif",
        "thermal.png",
    ],
)
def test_the_person_in_the_street(detect, name):
    (person,) = detect("fastestdet.onnx", name, *["--sample-range=stretch"] * (name == "thermal.png"))
    assert (person["class"], person["score"]) == (0, pytest.approx(0.92, abs=0.03))
    assert_allclose(person["box"], [44, 32, 215, 270], atol=10)


def test_a_face_in_12_bits(detect):
    assert len(detect("ultraface_rfb_320.onnx", "12bit.png", "--sample-range=0,4095")) == 1


def test_a_transparent_face_is_not_seen(detect):
    assert detect("ultraface_rfb_320.onnx", "erased.png") == []


def test_a_photo_that_lies_on_its_side(detect):
    assert [found["class"] for found in detect("fastestdet.onnx", "phone.jpg")] == [2, 2]
