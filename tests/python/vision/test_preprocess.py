"""`Preprocess` against OpenCV, Pillow and the standards' formulas: alone, attached to a model, and the way back."""

import cv2
import numpy as np
import pytest
import tercel
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from tercel import Frame, Preprocess

from support import text_models
from support.arrays import noise

MATRICES = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}
IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
OPENCV = {"nearest": cv2.INTER_NEAREST, "linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC, "area": cv2.INTER_AREA}
PILLOW = {f"pillow-{name}": Image.Resampling[name.upper()] for name in ("nearest", "bilinear", "bicubic", "lanczos")}
CHROMA_STEPS = {"nv12": (2, 2), "i420": (2, 2), "i422": (1, 2), "i444": (1, 1), "yuyv": (1, 2)}
CHROMA_STEPS |= {"p010": (2, 2), "i010": (2, 2)}


def levels(source, *arguments, **settings):
    return Preprocess(*arguments, **{"divisor": 1, "layout": "nhwc"} | settings)(source)[0]


def resized(rgb, size, resample):
    if resample in OPENCV:
        return cv2.resize(rgb, size, interpolation=OPENCV[resample])
    # Rows first, as before Pillow 13, which chooses the order of its passes by the sizes.
    narrowed = Image.fromarray(rgb).resize((size[0], len(rgb)), PILLOW[resample])
    return np.asarray(narrowed.resize(size, PILLOW[resample]))


def spans(range, bits):
    """Black, the spans of luma and chroma, and neutral chroma."""
    unit, top = 2 ** (bits - 8), 2**bits - 1
    return (16 * unit, 219 * unit, 224 * unit, 128 * unit) if range == "limited" else (0, top, top, 128 * unit)


def to_rgb(yuv, matrix, range, bits):
    (kr, kb), (black, luma, chroma, neutral) = MATRICES[matrix], spans(range, bits)
    y, u, v = np.moveaxis((yuv.astype(float) - (black, neutral, neutral)) / (luma, chroma, chroma), 2, 0)
    r, b = y + (2 - 2 * kr) * v, y + (2 - 2 * kb) * u
    return np.clip(255 * np.dstack([r, (y - kr * r - kb * b) / (1 - kr - kb), b]), 0, 255)


def to_yuv(rgb, matrix, range, bits):
    (kr, kb), (black, luma, chroma, neutral) = MATRICES[matrix], spans(range, bits)
    r, g, b = np.moveaxis(rgb / 255, 2, 0)
    y = kr * r + (1 - kr - kb) * g + kb * b
    yuv = np.dstack([y, (b - y) / (2 - 2 * kb), (r - y) / (2 - 2 * kr)])
    return np.clip(yuv * (luma, chroma, chroma) + (black, neutral, neutral), 0, 2**bits - 1)


def components(frame):
    """Views of Y, U and V."""
    planes = frame.planes
    if frame.format == "yuyv":
        return planes[0].reshape(frame.height, -1)[:, ::2][:, : frame.width], planes[0][..., 1], planes[0][..., 3]
    return planes if len(planes) == 3 else (planes[0], planes[1][..., 0], planes[1][..., 1])


def yuv_noise(format, width, height, matrix="bt601", range="limited"):
    """A frame, and its Y, U and V for each pixel."""
    frame = Frame.allocate(format, width, height, matrix, range)
    samples = noise(3, height, width, dtype="u2", top=1024) if "010" in format else noise(3, height, width)
    for view, values in zip(components(frame), samples, strict=True):
        view[:] = values[: view.shape[0], : view.shape[1]] << (6 if format == "p010" else 0)
    down, across = CHROMA_STEPS[format]
    samples[1:] = samples[1:].repeat(down, 1).repeat(across, 2)[:, :height, :width]
    return frame, np.moveaxis(samples, 0, 2)


@pytest.mark.parametrize("resample", [*OPENCV, *PILLOW])
def test_resizing_is_within_a_level_of_the_library(resample):
    random = np.random.default_rng(5)
    sizes = [(96, 60, 32, 20), (64, 48, 32, 24), (30, 20, 60, 40), (33, 21, 33, 21), (1, 1, 9, 7), (90, 80, 1, 1)]
    sizes += [(500, 375, 224, 224), (1300, 40, 37, 90), *random.integers(2, 150, (40, 4)).tolist()]
    for width, height, *size in sizes:
        rgb = noise(height, width, 3)
        error = np.abs(levels(rgb, *size, resample=resample) - resized(rgb, tuple(size), resample))
        assert error.max() <= (0 if "nearest" in resample else 1), (width, height, size)


@pytest.mark.parametrize("resample", OPENCV)
def test_floats_are_neither_rounded_nor_clamped(resample):
    rgb = (noise(41, 57, 3) / 50 - 2).astype(np.float32)
    assert_allclose(levels(rgb, 23, 19, resample=resample), resized(rgb, (23, 19), resample), atol=1e-4)


@pytest.mark.parametrize("format", CHROMA_STEPS)
@pytest.mark.parametrize("matrix", MATRICES)
@pytest.mark.parametrize("range", ["limited", "full"])
def test_color_is_within_a_level_of_the_formula_both_ways(format, matrix, range):
    bits = 10 if "010" in format else 8
    frame, yuv = yuv_noise(format, 75, 33, matrix, range)
    assert np.abs(levels(frame) - to_rgb(yuv, matrix, range, bits)).max() < 0.6
    assert np.abs(levels(frame, channels="luma") - yuv[..., :1] / 2 ** (bits - 8)).max() <= 0.75

    rgb = noise(33, 75, 3)
    Preprocess(layout="nhwc", divisor=1).restore(rgb, frame)
    exact = np.pad(to_yuv(rgb, matrix, range, bits), ((0, 1), (0, 1), (0, 0)), "edge")
    for index, view in enumerate(components(frame)):
        down, across = CHROMA_STEPS[format] if index else (1, 1)
        mean = exact[..., index].reshape(34 // down, down, -1, across).mean((1, 3))[: len(view), : view.shape[1]]
        assert np.abs(view / (64 if format == "p010" else 1) - mean).max() < 0.51


@pytest.mark.parametrize("resample", ["linear", "area", "pillow-bilinear"])
@pytest.mark.parametrize("size", [(40, 30), (100, 70), (300, 200)])
def test_color_is_converted_and_clamped_before_resizing(resample, size):
    frame, yuv = yuv_noise("nv12", 181, 121, "bt709")
    expected = resized(to_rgb(yuv, "bt709", "limited", 8).round().astype(np.uint8), size, resample)
    assert np.abs(levels(frame, *size, resample=resample) - expected).max() <= 1


def test_the_matrix_opencv_is_cvtcolor_to_the_last_bit():
    nv12 = noise(300, 400)
    assert_array_equal(levels(Frame(nv12, "nv12", matrix="opencv")), cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12))
    with pytest.raises(tercel.Error, match="8 bits in limited range"):
        Frame(nv12, "nv12", matrix="opencv", range="full")


def test_normalising_is_the_formula_to_the_last_bit():
    rgb = np.arange(256, dtype=np.uint8).repeat(3).reshape(4, 64, 3)
    mean, std = (np.float32(IMAGENET[name]) for name in ("mean", "std"))
    expected = (rgb / np.float32(255) - mean) / std
    assert_array_equal(Preprocess(**IMAGENET)(rgb), expected.transpose(2, 0, 1)[None], strict=True)
    for dtype in (np.float16, np.float64):
        tall = Preprocess(**IMAGENET, layout="nhwc", dtype=dtype)(np.tile(rgb, (20, 1, 1)))
        assert_array_equal(tall, np.tile(expected, (1, 20, 1, 1)).astype(dtype), strict=True)


def test_channels():
    rgb = noise(40, 50, 3)
    assert_array_equal(levels(rgb, channels="bgr", mean=(1, 2, 3)), rgb[..., ::-1] - np.float32([1, 2, 3]))
    assert_array_equal(Preprocess(dtype="uint8")(rgb)[0], rgb.transpose(2, 0, 1), strict=True)
    grey = np.asarray(Image.fromarray(rgb).convert("L"))
    for channels in ("grey", "luma"):
        assert np.abs(levels(rgb, channels=channels)[..., 0] - grey).max() <= 1


@pytest.mark.parametrize(
    ("size", "settings", "image", "picture"),
    [
        ((1920, 1080), {}, (640, 640), (0, 140, 640, 360)),
        ((1280, 721), {}, (640, 640), (0, 140, 640, 360)),
        ((1280, 723), {}, (640, 640), (0, 139, 640, 362)),
        ((100, 200), {}, (640, 640), (160, 0, 320, 640)),
        ((1920, 1080), {"stride": 32}, (640, 384), (0, 12, 640, 360)),
        ((1920, 1080), {"anchor": "top-left"}, (640, 640), (0, 0, 640, 360)),
        ((5000, 1), {}, (640, 640), (0, 319, 640, 1)),
        ((100, 200), {"fit": "pad"}, (640, 640), (270, 220, 100, 200)),
        ((100, 200), {"fit": "pad", "width": 0, "height": 0, "stride": 32}, (128, 224), (14, 12, 100, 200)),
        ((640, 480), {"fit": "short-side", "width": 1333, "height": 800}, (1066, 800), (0, 0, 1066, 800)),
        ((1920, 1080), {"fit": "short-side", "width": 1333, "height": 800}, (1333, 750), (0, 0, 1333, 750)),
        ((300, 40), {"fit": "stretch", "width": 0, "height": 48}, (360, 48), (0, 0, 360, 48)),
    ],
)
def test_where_the_picture_lies(size, settings, image, picture):
    settings = {"width": 640, "height": 640, "fit": "letterbox"} | settings
    rgb = noise(size[1], size[0], 3)
    x, y, width, height = picture
    expected = np.full((image[1], image[0], 3), 114)
    expected[y : y + height, x : x + width] = resized(rgb, (width, height), "linear")
    assert_allclose(levels(rgb, **settings), expected, atol=1)
    mapping = Preprocess(**settings).mapping(rgb)
    assert (mapping.width, mapping.height) == image
    assert_allclose(mapping.to_frame([x, y, x + width, y + height])[:3], [0, 0, size[0]], atol=1e-9)


@pytest.mark.parametrize(("margin", "start", "floored"), [(1, 0, 0), (3, 2, 1), (5, 2, 2), (7, 4, 3)])
def test_a_crop_starts_where_torchvision_or_transformers_start_it(margin, start, floored):
    rgb = noise(8, 8 + margin, 3)
    assert_array_equal(levels(rgb, 8, 8, "crop"), rgb[:, start : start + 8])
    assert_array_equal(levels(rgb, 8, 8, "crop", anchor="center-floor"), rgb[:, floored : floored + 8])


def test_a_crop_with_a_fraction_and_its_mapping():
    rgb = noise(375, 500, 3)
    settings = {"width": 224, "height": 224, "fit": "crop", "resample": "pillow-bicubic", "crop_fraction": 0.95}
    assert_allclose(levels(rgb, **settings), resized(rgb, (313, 235), "pillow-bicubic")[6:230, 44:268], atol=1)
    assert_allclose(Preprocess(**settings).mapping(rgb).to_frame([[-44, -6], [269, 229]]), [[0, 0], [500, 375]])


@pytest.mark.parametrize("format", ["nv12", "i420", "yuyv"])
def test_regions_are_crops_of_the_converted_frame(format):
    frame, _ = yuv_noise(format, 75, 51)
    rgb = levels(frame, dtype=np.uint8)
    regions = [(0, 0, 1, 1), (74, 50, 1, 1), (3, 5, 1, 20), (7, 9, 41, 33), (0, 0, 75, 51), (70, 1, 5, 2)]
    prepare = Preprocess(24, 20, "letterbox", "pillow-bicubic")
    expected = prepare([rgb[y : y + h, x : x + w] for x, y, w, h in regions])
    assert_array_equal(prepare(frame, regions), expected)
    assert_array_equal(prepare(frame, np.array(regions)), expected)
    assert_array_equal(prepare([frame.region(*region) for region in regions]), expected)


def test_regions_of_10_bits_are_crops_that_are_never_rounded():
    frame, _ = yuv_noise("i010", 75, 51)
    rgb = levels(frame)
    assert (rgb != rgb.round()).mean() > 0.5
    regions = [(0, 0, 1, 1), (74, 50, 1, 1), (3, 5, 1, 20), (7, 9, 41, 33), (0, 0, 75, 51), (70, 1, 5, 2)]
    prepare = Preprocess(24, 20, "letterbox", "pillow-bicubic")
    expected = prepare([Frame(rgb[y : y + h, x : x + w], "rgb_f32") for x, y, w, h in regions]).clip(0, 1)
    assert np.abs(prepare(frame, regions) - expected).max() < 1e-6
    assert_allclose(Preprocess(24, 20).mapping(frame.region(7, 9, 41, 33)).to_frame([0, 0, 24, 20]), [7, 9, 48, 42])


def test_padded_and_bottom_up_planes_give_identical_results():
    frame, _ = yuv_noise("nv12", 101, 67)
    padded = [np.pad(plane, [(0, 0), (3, 9)] + [(0, 0)] * (plane.ndim - 2))[:, 3:-9] for plane in frame.planes]
    flipped = [plane[::-1].copy()[::-1] for plane in frame.planes]
    prepare = Preprocess(48, 48, "letterbox")
    for planes in (padded, flipped):
        assert_array_equal(prepare(Frame.nv12(*planes)), prepare(frame))


def test_the_callers_array():
    rgb, prepare, out = noise(9, 9, 3), Preprocess(4, 4), np.zeros((1, 3, 4, 4), np.float32)
    assert prepare(rgb, out=out) is out
    assert_array_equal(out, prepare(rgb))
    with pytest.raises(tercel.Error, match="writable, contiguous"):
        prepare(rgb, out=out[..., ::-1])
    with pytest.raises(tercel.Error, match=r"the result is f32\[2,3,4,4\]"):
        prepare([rgb, rgb], out=out)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: Preprocess(-1, 4), "got -1x4"),
        (lambda _: Preprocess(20000, 4), "at most 16384"),
        (lambda _: Preprocess(fit="fill"), "fit is one of 'stretch', .* not 'fill'"),
        (lambda _: Preprocess(std=(1, 0, 1)), "cannot divide by a std of 0"),
        (lambda _: Preprocess(mean=float("nan")), "a mean of nan"),
        (lambda _: Preprocess(mean=(1, 2)), "one number or three"),
        (lambda _: Preprocess(dtype=np.int32), "not i32"),
        (lambda _: Preprocess(crop_fraction=0), "crop fraction"),
        (lambda f: Preprocess(4, 4)(f, [(0, 0, 2, 2), (5, 0, 5, 5)]), "image 1: .* 5x5 at 5,0 .* outside its 9x8"),
        (lambda f: Preprocess(4, 4)(f.region(-1, 0, 5, 5)), "outside"),
        (lambda f: Preprocess(4, 4)(f.region(2**31 - 1, 0, 2**31 - 1, 5)), "outside"),
        (lambda f: Preprocess(4, 4)(f.region(0, 0, 0, 5)), "0x5 is empty"),
        (lambda f: Preprocess(4, 4)(f, []), "no frames or regions"),
        (lambda f: Preprocess()([f, f.region(0, 0, 2, 2)]), "a batch has one size"),
        (lambda f: Preprocess(0, 16384)(f.region(0, 0, 9, 1)), "a side is at most"),
        (lambda f: Preprocess().restore(np.zeros((1, 3, 9, 8)), f), r"takes an image of \[1,3,8,9\] or"),
    ],
)
def test_what_makes_no_sense_is_refused(call, message):
    with pytest.raises(tercel.Error, match=message):
        call(Frame(noise(8, 9, 3)))


# Attached to a model


def model_of(port, body="y = Identity(x)", **options):
    return tercel.Model(text_models.model(f"({port} x) => (float[] y) {{ {body} }}"), **options)


@pytest.mark.parametrize("device", ["cpu", "reference"])
@pytest.mark.parametrize(
    ("port", "settled"),
    [
        ("float[1,3,40,48]", {}),
        ("float[N,40,48,3]", {"layout": "nhwc"}),
        ("float[1,1,40,48]", {"channels": "grey"}),
        ("float16[1,3,40,48]", {"dtype": np.float16}),
        ("double[1,3,40,48]", {"dtype": np.float64}),
        ("uint8[1,40,48,3]", {"dtype": np.uint8, "layout": "nhwc"}),
        ("uint8[1,3,40,48]", {"dtype": np.uint8}),
    ],
)
def test_an_input_settles_size_layout_and_type(port, settled, device):
    expected = Preprocess(48, 40, "letterbox", "nearest", **settled)
    rgb = noise(70, 100, 3)[..., [0, 0, 0] if "channels" in settled else [0, 1, 2]]
    prepare = Preprocess(fit="letterbox", resample="nearest")
    model = model_of(port, preprocess=prepare, device=device)
    assert repr(model.preprocess["x"]) == repr(expected)
    assert_array_equal(model.run({"x": rgb})["y"], expected(rgb), strict=True)
    widening = model_of(port, "y = Cast<to = 1>(x)", preprocess={"x": prepare}, device=device)
    assert_array_equal(widening.run({"x": rgb})["y"], expected(rgb))


def test_frames_change_from_run_to_run():
    prepare = Preprocess(fit="pad", stride=16, **IMAGENET)
    model = model_of("float[N,3,H,W]", "y = Relu(x)", preprocess=prepare)
    first, second = yuv_noise("i420", 75, 51)[0], Frame(noise(200, 300, 3))
    for source in (first, second, [first, second.region(9, 9, 70, 60)], first, Image.fromarray(noise(5, 5, 3))):
        assert_array_equal(model.run({"x": source})["y"], np.maximum(prepare(source), 0))


def test_a_fixed_batch_repeats_its_last_image():
    model = model_of("float[3,3,8,8]", preprocess=Preprocess())
    a, b = noise(9, 9, 3), noise(20, 10, 3)
    assert_array_equal(model.run({"x": [a, b]})["y"], Preprocess(8, 8)([a, b, b]))
    with pytest.raises(tercel.Error, match="input 'x': its batch is 3, got 4"):
        model.run({"x": [a] * 4})


@pytest.mark.parametrize(
    ("port", "prepare", "message"),
    [
        ("float[1,10]", Preprocess(), r"input 'x' is f32\[1,10\]: a picture is NCHW or NHWC"),
        ("float[1,5,8,8]", Preprocess(), "1 or 3 channels"),
        ("int64[1,3,8,8]", Preprocess(), "floating type or u8"),
        ("float[1,3,8,8]", Preprocess(9, 8), "does not fit the size 9x8"),
        ("float[1,3,8,8]", Preprocess(channels="luma"), "needs three channels"),
        ("float[1,1,8,8]", Preprocess(**IMAGENET), "one mean and one std"),
        ("float[1,3,8,8]", {"z": Preprocess()}, "no input 'z'"),
    ],
)
def test_an_input_that_does_not_suit_is_refused(port, prepare, message):
    with pytest.raises(tercel.Error, match=message):
        model_of(port, preprocess=prepare)


def test_a_frame_needs_an_input_that_takes_frames():
    with pytest.raises(tercel.Error, match="input 'x' takes no frames"):
        model_of("float[1,3,8,8]").run({"x": Frame(noise(8, 8, 3))})


# The way back


@pytest.mark.parametrize("format", ["rgb", "bgr", "rgba", "bgra", "planar_rgb", "planar_bgr", "rgb_f32"])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_restore_undoes_normalising(format, layout):
    rgb, prepare = noise(21, 35, 3), Preprocess(**IMAGENET, channels="bgr", layout=layout)
    target = Frame.allocate(format, 35, 21)
    prepare.restore(prepare(rgb), target)
    assert_allclose(levels(target), rgb, atol=1e-3)
    if format.endswith("a"):
        assert_array_equal(target.planes[0][..., 3], 255)


def test_restore_clamps_and_keeps_to_its_rows():
    canvas = np.full((3, 7), 9, np.uint8)
    Preprocess().restore(np.float32([[[-1, np.nan, 0.5, np.inf, 2]]]), canvas[1:2, 1:6])
    assert canvas.tolist() == [[9] * 7, [9, 0, 0, 128, 255, 255, 9], [9] * 7]


@pytest.mark.parametrize("format", ["nv12", "i420", "i444", "yuyv"])
def test_a_luma_model_gets_the_sources_chroma_scaled(format):
    source, _ = yuv_noise(format, 37, 25, "bt709")
    target, luma = Frame.allocate(format, 111, 75, "bt709"), noise(75, 111)
    Preprocess(channels="luma").restore(luma[None] / 255, target, source)
    assert_array_equal(components(target)[0], luma)
    for before, after in zip(components(source)[1:], components(target)[1:], strict=True):
        assert_allclose(after.astype(int), resized(before.copy(), after.shape[::-1], "pillow-bicubic"), atol=1)


@pytest.mark.parametrize("format", ["i420", "p010", "i010"])
def test_chroma_of_the_same_size_is_kept_exactly(format):
    source, _ = yuv_noise(format, 37, 25)
    prepare, target = Preprocess(channels="luma"), Frame.allocate(format, 37, 25)
    prepare.restore(prepare(source), target, source)
    assert_array_equal(components(target)[1:], components(source)[1:])


def test_a_luma_model_on_rgb_keeps_the_colors():
    rgb = noise(40, 50, 3) // 2 + 50
    target, prepare = (
        np.empty((80, 100, 3), np.uint8),
        Preprocess(100, 80, "stretch", "pillow-bicubic", channels="luma"),
    )
    prepare.restore(prepare(rgb) + 10 / 255, target, rgb)
    assert_allclose(target.astype(int), resized(rgb, (100, 80), "pillow-bicubic") + 10, atol=2)
