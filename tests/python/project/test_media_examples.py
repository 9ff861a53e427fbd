"""The examples of the media library."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support import clips
from support.paths import ROOT
from support.toy_tasks import QUARTERS


@pytest.fixture
def run(cli_path, folder):
    Path("m.onnx").write_bytes(QUARTERS)
    Image.new("RGB", (256, 128)).save("p.png")
    for name in "v.mp4", "v.ts":
        clips.write(name, [np.zeros((128, 256, 3), "u1")] * 3, times=[0, 40, 200], audio="aac")

    def run(name, *arguments, status=0, **options):
        call = [cli_path.with_name(name), "m.onnx", *arguments]
        done = subprocess.run(call, capture_output=True, timeout=60, **options)
        assert (done.returncode, bool(done.stderr)) == (status, status != 0), done.stderr
        return (done.stdout + done.stderr).decode()

    return run


@pytest.mark.parametrize("name", ["detect", "record"])
def test_each_is_short(name):
    assert len((ROOT / f"examples/{name}.cpp").read_text().splitlines()) <= 20


def test_detect(run):
    objects = "{0:.3f} s:  0.88 (0,0)-(128,64)\n{0:.3f} s:  0.75 (128,64)-(256,128)\n"
    assert run("detect", "p.png") == objects.format(0)
    assert run("detect", "v.mp4") == "".join(map(objects.format, [0, 0.04, 0.2]))
    assert run("detect", "-", input=Path("v.ts").read_bytes()).count("0.88") == 3
    assert run("detect", "missing.png", status=1) == "missing.png: cannot open: No such file or directory\n"


def test_record(run):
    run("record", "p.png", "out.png")
    assert np.asarray(Image.open("out.png")).any()

    run("record", "v.mp4", "out.mp4")
    assert clips.times("out.mp4") == [0, 40, 200]
    assert clips.audio("out.mp4") == clips.audio("v.mp4")
    assert (clips.pixels("out.mp4").max((1, 2, 3)) > 100).all()

    run("record", "-", "live.mp4", input=Path("v.ts").read_bytes())
    assert clips.times("live.mp4") == [0, 40, 200]


@pytest.mark.parametrize("name", ["camera.mjpeg", "fields.mp4", "hlg.mp4", "mirror.mov", "pq.mp4"])
def test_real_clips_give_what_the_command_finds(cli, cli_path, shared, name):
    arguments = [shared / "models/fastestdet.onnx", shared / "field/video" / name]
    printed = subprocess.check_output([cli_path.with_name("detect"), *arguments], text=True, timeout=60)
    box = re.compile(r"\(\d+,\d+\)-\S+")
    assert box.findall(printed) == box.findall(cli("detect", *arguments).stdout) != []
