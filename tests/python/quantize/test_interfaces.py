"""`tercel quantize` and `tercel.quantize`: what they take, write and refuse."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import tercel

from support import clips
from support.ir_text import negate
from support.quantizing import arrays, classifier, pictures, save, weights, write_pictures

LABELS = [f'class "{number}", é' for number in range(10)]
RECIPE = {"tercel.preset": "0..1"}


@pytest.fixture(autouse=True)
def _files(folder):
    classifier(metadata=RECIPE)
    write_pictures(folder / "photos", 30)


def quantize(cli, *arguments, model="classifier.onnx", output="int8.onnx", status=0):
    return cli("quantize", model, *(arguments or ["photos"]), "--output", output, status=status)


def test_the_command_says_what_it_did(cli):
    lines = dict(line.split(maxsplit=1) for line in quantize(cli).stdout.splitlines())
    assert lines["samples"] == "20 to calibrate on, and 10 others to check on"
    assert lines["agreement"] == "the same best class for 100.0% of the pictures"
    assert lines["size"].startswith(f"{Path('int8.onnx').stat().st_size / 1e6:.2f} MB")
    assert lines["pictures"] == "size 32x32, fit crop (by default)"
    assert {"layers", "loss", "time", "wrote"} < set(lines)


def test_python_writes_the_same_file(cli):
    printed = quantize(cli).stdout
    report = tercel.quantize("classifier.onnx", "photos", "python.onnx")
    assert Path("python.onnx").read_bytes() == Path("int8.onnx").read_bytes()
    assert str(report).partition("\ntime")[0] == printed.partition("\ntime")[0]
    assert report.bytes_after == Path("python.onnx").stat().st_size < report.bytes_before / 3


def test_the_result_needs_no_flags_and_no_other_files(cli):
    classifier(metadata={"author": "someone"})
    Path("labels.txt").write_text("\n".join(LABELS))
    Path("classifier.tercel.json").write_text('{"fit": "letterbox", "fill": 3}')
    quantize(cli, "photos", "--preset", "caffe", "--labels", "labels.txt", "--top", "2")
    original = tercel.Classifier("classifier.onnx", preset="caffe", labels=LABELS, top=2)
    Path("elsewhere").mkdir()
    result = tercel.Classifier(Path("int8.onnx").rename("elsewhere/int8.onnx"))
    assert repr(result.recipe[:3]) == repr(original.recipe[:3])
    assert result.model.metadata["author"] == "someone"
    assert [each.label for each in result("photos/00.png")] == [each.label for each in original("photos/00.png")]


def test_a_model_that_no_task_reads_is_judged_by_its_tensors():
    text = "(float[2,3,32,32] x) => (float[2,1,32,32] y) { a = Conv(x, v) r = Relu(a) y = Conv(r, w) }"
    save("mask.onnx", text, v=weights(16, 3, 1, 1), w=weights(1, 16, 1, 1))
    assert tercel.quantize("mask.onnx", "photos", "int8.onnx", preset="-1..1").answers == "tensors"
    with pytest.raises(tercel.Error, match=r"mask\.onnx: the model does not say how its pixels are scaled"):
        tercel.quantize("mask.onnx", "photos", "int8.onnx")


def test_a_wrong_task_is_not_written(cli):
    quantize(cli, "photos", "--task", "detect", "--max-loss", "5")
    cli("classify", "int8.onnx", "photos/00.png")


def test_video(cli):
    clips.write("clip.mp4", pictures(60))
    assert "20 to calibrate on" in quantize(cli, "clip.mp4", "--every", "2").stdout
    assert tercel.quantize("classifier.onnx", "clip.mp4", "int8.onnx", every=2).calibrated == 20


@pytest.mark.parametrize(
    "samples",
    [
        lambda: arrays(18, 1, 3, 32, 32),
        lambda: np.concatenate(arrays(18, 1, 3, 32, 32)),
        lambda: ({"x": each} for each in arrays(18, 2, 3, 32, 32)),
    ],
)
def test_arrays(samples):
    report = tercel.quantize("classifier.onnx", samples(), "int8.onnx", max_loss=5)
    assert (report.answers, report.calibrated, report.checked) == ("tensors", 12, 6)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"z": np.zeros((1, 3, 32, 32), "f4")}, "there is no input 'z'"),
        ({}, "input 'x' is missing"),
        ({"x": np.zeros((1, 3, 8, 8), "f4")}, r"f32\[1,3,8,8\]"),
        (np.zeros((1, 3, 32, 32)), "f64"),
        (pictures(1)[0], "pictures and arrays cannot be mixed"),
    ],
)
def test_a_wrong_array(last, message):
    with pytest.raises(tercel.Error, match=message):
        tercel.quantize("classifier.onnx", [*arrays(2, 1, 3, 32, 32), last], "int8.onnx")


def test_memory_does_not_grow_with_the_samples():
    script = """
import resource, sys, numpy as np, tercel
random = np.random.default_rng(0)
samples = (random.random((1, 3, 32, 32), "f4") for _ in range(int(sys.argv[1])))
tercel.quantize("classifier.onnx", samples, "int8.onnx", max_loss=100)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"""
    if "asan" in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("the sanitizer holds on to freed memory")
    few, many = (int(subprocess.check_output([sys.executable, "-c", script, str(count)])) for count in (500, 20_000))
    assert many - few < 10_000  # In kB. The samples have 240,000.


def test_progress_is_told_and_can_end_the_work():
    seen = {}
    tercel.quantize(
        "classifier.onnx", "photos", "int8.onnx", progress=lambda stage, done: seen.setdefault(stage, []).append(done)
    )
    assert next(iter(seen)) == "calibrating"
    assert all(shares == sorted(shares) and shares[0] >= 0 and 0.8 < shares[-1] <= 1 for shares in seen.values())

    def stop(stage, _):
        if stage == "correcting biases":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tercel.quantize("classifier.onnx", "photos", "other.onnx", progress=stop)
    assert not Path("other.onnx").exists()


def test_a_terminal_gets_a_bar_and_ctrl_c_writes_nothing(cli_path):
    os.mkfifo("slow.png")
    before = set(Path().iterdir())
    reading, terminal = pty.openpty()
    command = [cli_path, "quantize", "classifier.onnx", "photos", "slow.png", "--output", "int8.onnx"]
    with subprocess.Popen(command, stderr=terminal) as process:
        assert b"] calibrating" in os.read(reading, 1000)
        with open("slow.png", "wb") as pipe:
            process.send_signal(signal.SIGINT)
            pipe.write(Path("photos/00.png").read_bytes())
        assert process.wait(60) == -signal.SIGINT
    assert set(Path().iterdir()) == before


def test_a_bad_picture_is_named_and_passed_over(cli):
    Path("photos/bad.png").write_text("not a picture")
    assert "photos/bad.png: " in quantize(cli, status=1).stderr
    assert Path("int8.onnx").exists()
    with pytest.raises(tercel.Error, match=r"photos/bad\.png: "):
        tercel.quantize("classifier.onnx", "photos", "python.onnx")


def test_too_few_pictures(cli):
    message = "got 3 different pictures, but at least 16 are needed"
    assert message in quantize(cli, *["photos/00.png", "photos/01.png", "photos/02.png"] * 10, status=1).stderr
    assert not Path("int8.onnx").exists()


def old(name, opset, last):
    text = f"(float[1,3,32,32] x) => (float[1,8,1,1] y) {{ a = Conv(x, w) m = GlobalAveragePool(a) y = {last}(m) }}"
    save(name, text, opset, metadata=RECIPE, w=weights(8, 3, 1, 1))


REFUSED = {
    "ir.xml": (
        lambda name: negate((1, 3, 8, 8)).write(Path(name)),
        "this is OpenVINO IR, and only ONNX can be quantised",
    ),
    "twice.onnx": (lambda name: tercel.quantize("classifier.onnx", "photos", name), "the model is quantised already"),
    "old.onnx": (lambda name: old(name, 6, "Relu"), "the model is of operator set 6"),
    "retired.onnx": (lambda name: old(name, 8, "Affine"), "node 'y' (Affine) has no form in operator set 13"),
    "bare.onnx": (
        lambda name: save(name, "(float[1,3,8,8] x) => (float[1,3,1,1] y) { y = GlobalMaxPool(x) }", metadata=RECIPE),
        "there is nothing to quantise",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_models_that_are_refused(name, cli):
    make, cause = REFUSED[name]
    make(name)
    assert quantize(cli, model=name, status=1).stderr.startswith(f"tercel: {name}: {cause}")
    assert not Path("int8.onnx").exists()


def test_a_model_that_does_not_say_how_to_scale_pixels(cli):
    assert "preset" in quantize(cli, model=classifier(), status=1).stderr


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
def test_the_output_is_never_the_input(link, cli_path):
    before = Path("classifier.onnx").read_bytes()
    output = "other.onnx" if link else "classifier.onnx"
    if link:
        link("classifier.onnx", output)
    assert subprocess.run([cli_path, "quantize", "classifier.onnx", "photos", "--output", output]).returncode != 0
    with pytest.raises(tercel.Error, match="the output is the model itself"):
        tercel.quantize("classifier.onnx", "photos", output)
    assert Path("classifier.onnx").read_bytes() == before


def test_the_output_is_never_the_models_weights():
    onnx.save(onnx.load("classifier.onnx"), "split.onnx", save_as_external_data=True, location="weights.onnx")
    with pytest.raises(tercel.Error, match="the output holds the model's weights"):
        tercel.quantize("split.onnx", "photos", "weights.onnx")


@pytest.mark.parametrize(
    ("output", "cause"), [("int8.xml", "should end in .onnx"), ("missing/int8.onnx", "cannot write")]
)
def test_a_wrong_output_is_refused_before_the_work(output, cause, cli):
    message = quantize(cli, "photos/00.png", output=output, status=1).stderr
    assert message.startswith(f"tercel: {output}: ")
    assert cause in message


@pytest.mark.parametrize("arguments", [["photos", "--max-loss", "-1"], ["photos", "--max-loss", "nan"], ["-"]])
def test_wrong_usage(arguments, cli):
    quantize(cli, *arguments, status=2)
