"""The ways to give a picture's file: by path, as bytes, open, or opened by Pillow; alone or in a list."""

import asyncio
import io
import mmap
import subprocess
import sys
import threading
import time

import numpy as np
import pillow_heif
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageFile

from support.arrays import noise
from support.picture_files import png, pnm, tiff
from support.toy_tasks import COLORS, NEGATIVE, QUARTERS, quartered

pytestmark = pytest.mark.usefixtures("folder")
levels = tercel.Preprocess(divisor=1, layout="nhwc")


def encoded(pixels, format, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


@pytest.mark.parametrize("format", ["PNG", "JPEG"])
def test_bytes_and_open_files_are_taken_wherever_a_path_is(folder, stack, format):
    (path := folder / "picture").write_bytes(data := encoded(quartered(), format))
    file = stack.enter_context(path.open("rb"))
    written = io.BytesIO()
    written.write(data)
    mapped = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    classify, detect, negative = tercel.Classifier(COLORS), tercel.Detector(QUARTERS), tercel.Filter(NEGATIVE)
    for picture in data, bytearray(data), memoryview(data), file, written, mapped:
        assert classify([picture] * 9) == [classify(path)] * 9
        assert tercel.Frame(picture).format == "rgb"
        assert_array_equal(levels(picture)[0], Image.open(path))
        assert tercel.draw(picture, detect(picture)) == tercel.draw(path, detect(path))
        assert negative(picture) == negative(path)
        assert next(tercel.Pipeline(negative).map([picture])).value == negative(path)
    assert (file.tell(), written.tell()) == (0, len(data))


def test_a_bad_file_is_named_however_it_is_given(folder):
    (folder / "bad.png").write_bytes(b"nonsense")
    good = [encoded(quartered(), "PNG")] * 20
    classify = tercel.Classifier(COLORS)
    with open("bad.png", "rb") as file, pytest.raises(tercel.Error, match=r"^bad\.png: not a picture"):
        classify([*good, file, *good, b""])
    with open("bad.png") as text, pytest.raises(TypeError, match="binary mode"):
        classify(text)
    Image.fromarray(np.uint16([[7800, 8311]])).save("thermal.png")
    with pytest.raises(tercel.Error, match=r"^thermal\.png: .*from 7800 to 8311"):
        classify([*good, "thermal.png"])


@pytest.mark.parametrize("threads", [1, 2])
def test_a_list_keeps_its_order(threads):
    arrays = [np.full((8, 8, 3), (number, 0, 0), np.uint8) for number in range(1, 40)]
    kinds = [lambda array: encoded(array, "PNG"), Image.fromarray, lambda array: tercel.Frame(array).region(0, 0, 4, 4)]
    classify = tercel.Classifier(COLORS, threads=threads)
    assert classify([kinds[number % 3](array) for number, array in enumerate(arrays)]) == classify(arrays)


def test_a_list_is_read_only_a_little_ahead_and_can_be_cancelled():
    data, reads, first_read = encoded(quartered(), "PNG"), [], threading.Event()

    class SlowFile:
        def read(self, size=-1):
            reads.append(first_read.set())
            time.sleep(0.01)
            return data[:size] if size >= 0 else data

    async def cancel():
        task = asyncio.create_task(tercel.Classifier(COLORS, threads=2).run_async([SlowFile()] * 5000))
        await asyncio.to_thread(first_read.wait)
        task.cancel()

    asyncio.run(cancel())
    assert len(reads) < 5000
    reads.clear()
    with pytest.raises(tercel.Error, match="is empty"):
        tercel.Classifier(COLORS, threads=2)([b"", *[SlowFile()] * 5000])
    assert len(reads) < 100


@pytest.mark.parametrize("orientation", [1, 6])
def test_only_a_classifier_shrinks_a_jpeg_and_never_the_users_image(folder, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    (folder / "a.jpg").write_bytes(encoded(noise(301, 403, 3), "JPEG", exif=exif))
    classify = tercel.Classifier(COLORS, resample="pillow-bilinear")
    with Image.open("a.jpg") as small, Image.open("a.jpg") as image:
        small.draft("RGB", (403 // 8, 301 // 8))
        assert classify("a.jpg") == classify(small) != classify(image)
        assert classify(image) == classify(tercel.Frame("a.jpg"))
        assert image.size == (403, 301)
    assert tercel.Detector(QUARTERS, resample="pillow-bilinear")("a.jpg")[1].box[2] == (403, 301)[orientation == 6]


def test_an_opened_image_gives_what_its_path_gives(folder):
    words = np.random.default_rng(0).integers(1 << 16, size=(8, 12, 3), dtype=np.uint16)
    for data in png(words), tiff(words, 2), pnm(words, 65535):
        (folder / "a").write_bytes(data)
        with Image.open("a") as image:
            assert_allclose(levels(image)[0], words / 257, atol=1e-3)
            assert_allclose(np.asarray(image), words / 257, atol=1)


def test_a_later_page_and_a_changed_tag_are_the_users_choice():
    first, second = noise(8, 12, 3), quartered()
    with Image.open(
        io.BytesIO(encoded(first, "TIFF", save_all=True, append_images=[Image.fromarray(second)]))
    ) as pages:
        pages.seek(1)
        assert_array_equal(levels(pages)[0], second)
    with Image.open(io.BytesIO(encoded(first, "JPEG"))) as photo:
        photo.getexif()[0x0112] = 6
        assert tercel.Frame(photo).width == 8


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "PPM"])
def test_a_cut_file_is_refused_whatever_pillow_was_told(monkeypatch, format):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    data = encoded(noise(64, 64, 3), format)
    with pytest.raises(tercel.Error, match="cut off"):
        tercel.Frame(data[: len(data) * 3 // 4])


def test_decoders_are_imported_when_needed_and_leave_pillow_alone():
    pillow_heif.from_pillow(Image.fromarray(quartered())).save("a.heic")
    program = """if True:
        import sys, tercel
        assert not {"PIL", "av", "imagecodecs", "tifffile", "pillow_heif"} & sys.modules.keys()
        assert tercel.Frame("a.heic").width == 128
        import PIL.Image
        assert ".heic" not in PIL.Image.registered_extensions()"""
    subprocess.run([sys.executable, "-c", program], check=True)
