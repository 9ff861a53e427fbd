"""What the module reads: pictures by path, videos, other libraries' arrays, and models by Hugging Face name."""

import asyncio
import fnmatch
import re
import sys

import huggingface_hub
import numpy as np
import PIL.Image
import pytest
import tercel
from numpy.testing import assert_array_equal
from tercel import _files

from support import clips
from support.paths import ROOT
from support.text_models import ARITHMETIC, A, B
from support.toy_tasks import COLORS, NEGATIVE, QUARTERS, quartered


def test_a_path_is_a_picture_and_is_turned_upright(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6  # To be turned clockwise.
    PIL.Image.fromarray(np.rot90(quartered())).save(file := tmp_path / "turned é.png", exif=exif)
    for task in tercel.Classifier(COLORS), tercel.Detector(QUARTERS):
        assert task([file, str(file)]) == [task(file), task(quartered())]
    negative = tercel.Filter(NEGATIVE)(file)
    assert isinstance(negative, PIL.Image.Image)
    assert_array_equal(negative, 255 - quartered())
    found = tercel.Detector(QUARTERS)(file)
    assert_array_equal(tercel.draw(file, found), tercel.draw(quartered(), found))


def test_a_bad_picture_is_named(tmp_path):
    PIL.Image.effect_noise((64, 64), 50).save(cut := tmp_path / "cut.png")
    cut.write_bytes(cut.read_bytes()[:2000])
    (tmp_path / "empty.jpg").touch()
    for name, cause in ("cut.png", "cut off"), ("empty.jpg", "is empty"), ("absent.png", "No such file"):
        with pytest.raises(tercel.Error, match=f"{name}: .*{cause}") as caught:
            tercel.Classifier(COLORS)(tmp_path / name)
        assert caught.value.code == "io"


def test_a_video_is_an_iterator_of_results(tmp_path):
    clips.write(file := tmp_path / "http:clip.mp4", clips.greys(7))
    classify = tercel.Classifier(COLORS)
    results = list(classify.video(file, every=3))
    assert [(each.index, each.time) for each in results] == [(0, 0), (3, 0.12), (6, 0.24)]
    assert [each.value for each in results] == classify(clips.frames(file)[::3])

    async def values():
        return [each.value async for each in classify.video(file, every=3)]

    assert asyncio.run(values()) == [each.value for each in results]
    assert next(classify.video(file)).index == 0


def test_a_phones_video_is_turned_upright(tmp_path):
    clips.write(file := tmp_path / "clip.mp4", [quartered()], prepare=lambda video: video.set_display_rotation(90))
    (result,) = tercel.Filter(NEGATIVE).video(file)
    assert_array_equal(result.value.to_ndarray(format="rgb24") > 127, np.rot90(quartered()) == 0)


@pytest.mark.parametrize(("name", "options"), [("cut.mp4", {"movflags": "faststart"}), ("cut.mkv", {})])
def test_a_video_that_is_cut_off_gives_its_frames_and_then_an_error(tmp_path, name, options):
    noise = np.random.default_rng(0).integers(256, size=(80, 48, 64, 3), dtype=np.uint8)
    clips.write(file := tmp_path / name, list(noise), options=options, audio="aac")
    assert len(list(tercel.Classifier(COLORS).video(file))) == 80
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    results = []
    with pytest.raises(tercel.Error, match=f"{name}: .*cut off"):
        results.extend(tercel.Classifier(COLORS).video(file))
    assert 20 <= len(results) < 80


def test_a_live_recording_has_no_size_and_is_whole(tmp_path):
    clips.write(file := tmp_path / "live.mkv", clips.greys(7), options={"live": "1"})
    assert len(list(tercel.Classifier(COLORS).video(file))) == 7


def test_the_module_knows_the_extensions_that_the_command_knows():
    lists = re.findall(r"has_extension\((.*?)\)", (ROOT / "frontends/media/base/sources.cpp").read_text(), re.DOTALL)
    commands = ["".join(re.findall(r'"(.*?)"', text)).split(",") for text in lists]
    assert [_files.PICTURE_EXTENSIONS.split(), _files.VIDEO_EXTENSIONS.split()] == commands


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_dlpack_both_ways():
    total = tercel.Model(ARITHMETIC).run({"a": OnlyDlpack(A), "b": B})["sum"]
    assert_array_equal(total, A + B)
    assert np.shares_memory(np.from_dlpack(OnlyDlpack(total)), total)
    picture = quartered()
    assert np.shares_memory(tercel.Frame(OnlyDlpack(picture)).planes[0], picture)


def test_reprs(tmp_path):
    (file := tmp_path / "colors.onnx").write_bytes(COLORS)
    assert repr(tercel.Model(file)) == "<Model 'colors.onnx': 'x' f32[?,3,8,8] -> 'y' f32[?,3]>"
    assert repr(tercel.Classifier(COLORS, labels=list("rgb"))) == "<Classifier from bytes: 8x8 stretch, 3 labels>"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The files of the repository acme/net, which stands in for the hub."""
    files = {}

    def download(repository, revision, allow_patterns):
        if repository != "acme/net":
            raise OSError("no such repository")
        folder = tmp_path / "cache" / (revision or "main")
        for name in {name for pattern in allow_patterns for name in fnmatch.filter(files, pattern)}:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(files[name])
        return str(folder)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub, "list_repo_files", lambda repository, revision: list(files))
    monkeypatch.chdir(tmp_path)
    return files


def test_a_name_brings_the_model_and_its_configuration_and_no_more(hub, tmp_path):
    hub["onnx/model.onnx"], hub["config.json"] = COLORS, b'{"id2label": {"0": "red", "1": "green", "2": "blue"}}'
    hub["model.safetensors"] = hub["onnx/model_fp16.onnx"] = b"large"
    assert tercel.Classifier("acme/net")(quartered(1, 1))[0].label == "green"
    assert sorted(file.name for file in tmp_path.rglob("*.*")) == ["config.json", "model.onnx"]


def test_a_repositorys_only_model_is_taken_and_one_of_several_has_to_be_named(hub, tmp_path):
    with pytest.raises(tercel.Error, match=r"acme/net: .*no ONNX or OpenVINO IR model"):
        tercel.Model("acme/net")
    hub["a[1].onnx"] = COLORS
    assert tercel.Model("acme/net").inputs[0].name == "x"
    hub["b.onnx"] = ARITHMETIC
    with pytest.raises(tercel.Error, match=r"hf://acme/net/FILE: a\[1\].onnx, b.onnx"):
        tercel.Model("acme/net")
    assert tercel.Model("hf://acme/net@v2/b.onnx").inputs[0].name == "a"
    assert (tmp_path / "cache/v2/b.onnx").exists()


def test_what_looks_like_a_path_never_reaches_the_hub(hub, tmp_path):
    hub["model.onnx"] = COLORS
    (tmp_path / "acme").mkdir()
    for path in "acme/net", "models/net.onnx", "weights/best.pt", "a/b/c", "net":
        with pytest.raises(tercel.Error, match="No such file"):
            tercel.Model(path)
    with pytest.raises(tercel.Error, match="expected hf://OWNER/NAME"):
        tercel.Model("hf://acme/net/../../model.onnx")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(tercel.Error, match=r"tercel\[hub\]"):
        tercel.Model("hf://acme/net")
    with pytest.raises(tercel.Error, match=r"tercel\[video\]"):
        list(tercel.Classifier(COLORS).video("clip.mp4"))
