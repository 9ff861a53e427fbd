"""Taking some of a video's frames, following its objects, and reading recordings that are not files."""

import functools
import http.server
import json
import subprocess
import threading
from pathlib import Path

import av
import pytest

from support import clips
from support.toy_tasks import COLORS, RECIPE, fixed_rows
from support.watching import CYCLE, number_in, numbered, write_clip


@pytest.fixture(autouse=True)
def _in_a_folder(folder):
    Path("levels.onnx").write_bytes(COLORS)


@pytest.fixture
def run(command):
    def run(*arguments, task="classify", model="levels.onnx", status=0, **options):
        done = subprocess.run([*command, task, model, *arguments, "--json"], capture_output=True, timeout=60, **options)
        assert done.returncode == status, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()] if status == 0 else done.stderr.decode()

    return run


def answers(lines):
    return [(line["index"], round(line["timestamp"], 3), line["classes"], "damaged" in line) for line in lines]


@pytest.mark.parametrize("fps", [0.5, 5, 12.5])
@pytest.mark.parametrize(
    ("name", "codec", "x264"),
    [
        ("v.mp4", "libx264", "bframes=0"),
        ("v.mkv", "libx264", "bframes=3:b-adapt=0"),
        ("v.ts", "libx264", "bframes=3:b-adapt=0"),
        ("v.webm", "libvpx-vp9", None),
        ("v.mov", "mpeg4", None),
    ],
)
def test_a_rate_gives_the_same_answers_for_fewer_frames(run, name, codec, x264, fps):
    write_clip(name, numbered(100), x264) if x264 else clips.write(name, numbered(100), codec=codec)
    every, some = answers(run(name)), answers(run(name, f"--fps={fps}"))
    assert len(some) == 4 * fps
    assert some == [every[index] for index in sorted({index for index, *_ in some})]


def test_an_open_group_of_pictures_gives_the_same_frames(run):
    write_clip("v.mp4", numbered(100), "bframes=3:b-adapt=0:open-gop=1:keyint=24")
    every = {time: rest for _, time, *rest in answers(run("v.mp4"))}
    for flag in "--keyframes", "--fps=3":
        some = answers(run("v.mp4", flag))
        assert len(some) >= 5
        assert [rest for _, _, *rest in some] == [every[time] for _, time, *_ in some]


def test_keyframes_that_only_begin_a_refresh_are_not_skipped_to(run):
    write_clip("v.mp4", numbered(150, 256), "bframes=0:intra-refresh=1")
    every, some = answers(run("v.mp4")), answers(run("v.mp4", "--fps=5"))
    assert some == every[::5]


@pytest.mark.parametrize("x264", ["bframes=0", "bframes=3"])
@pytest.mark.parametrize(("flags", "indices"), [([], [0, 25, 50, 75]), (["--fps=0.5"], [0, 50])])
def test_keyframes(run, x264, flags, indices):
    write_clip("v.mp4", numbered(100), x264)
    every = answers(run("v.mp4"))
    assert answers(run("v.mp4", "--keyframes", *flags)) == [every[index] for index in indices]


def rewrite(source, target, change):
    with av.open(source) as given, av.open(target, "w") as written:
        stream = written.add_stream_from_template(given.streams.video[0])
        for number, packet in enumerate(packet for packet in given.demux() if packet.size):
            change(number, packet)
            packet.stream = stream
            written.mux(packet)


def spoil(numbers):
    def change(number, packet):
        if number in numbers:
            data = bytes(packet)
            packet.update(data[:8] + b"\x55" * (len(data) - 8))

    return change


def test_what_no_wanted_frame_needs_is_not_decoded(run):
    rewrite(write_clip("v.mp4", numbered(75)), "spoiled.mp4", spoil(range(46, 50)))
    assert answers(run("spoiled.mp4", "--fps=5")) == answers(run("v.mp4", "--fps=5"))


def test_damage_is_flagged_up_to_the_next_keyframe(run):
    rewrite(write_clip("v.mp4", numbered(50), "bframes=0:cabac=0"), "spoiled.ts", spoil({12}))
    lines = run("-", input=Path("spoiled.ts").read_bytes())
    assert [line["index"] for line in lines if "damaged" in line] in (list(range(12, CYCLE)), list(range(13, CYCLE)))


def test_a_file_is_flagged_alike_whether_or_not_frames_are_chosen():
    rewrite(write_clip("v.mp4", numbered(50), "bframes=0:cabac=0"), "spoiled.ts", spoil({12}))
    classify = pytest.importorskip("tercel").Classifier(COLORS)
    whole, chosen = ([each.damaged for each in classify.video("spoiled.ts", fps=fps)] for fps in (None, 25))
    assert whole == chosen
    assert sum(whole) > 1


def test_the_frames_before_a_cut_are_not_counted(run):
    def start_later(_, packet):
        packet.pts = packet.dts = packet.pts - 7 * round(0.04 / packet.time_base)

    rewrite(write_clip("v.mp4", numbered(50)), "cut.mp4", start_later)
    every = answers(run("cut.mp4"))
    assert len(every) == 43
    assert answers(run("cut.mp4", "--fps=5")) == every[::5]


@pytest.mark.parametrize("name", ["v.mkv", "v.ts", "v.h264"])
def test_a_recording_on_standard_input_loses_nothing(run, name):
    write_clip(name, numbered(200), "bframes=2")
    lines = run("-", input=Path(name).read_bytes())
    assert [(line["index"], number_in(line)) for line in lines] == [(n, n % CYCLE) for n in range(200)]
    assert [round(line["timestamp"] - lines[0]["timestamp"], 2) for line in lines] == [n / 25 for n in range(200)]


def test_standard_input_may_be_a_file_with_its_index_at_the_end(run):
    with open(write_clip("v.mp4", numbered(200, 256)), "rb") as file:
        assert len(run("-", stdin=file)) == 200


def test_nonsense_on_standard_input(run):
    assert run("-", input=b"nonsense", status=1).startswith("tercel: -: ")


def test_a_recording_on_a_web_server_ends(run):
    write_clip("v.mkv", numbered(50))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=".")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        lines, error = run(url + "v.mkv", "v.mkv"), run(url + "missing.mkv", "--retries=1", status=1)
        server.shutdown()
    for source in url + "v.mkv", "v.mkv":
        assert [line["index"] for line in lines if line["source"] == source] == list(range(50))
    assert "404" in error.splitlines()[-1]


def test_an_unknown_protocol_is_not_tried_again(run):
    assert "Protocol not found" in run("nonesuch://127.0.0.1/a", status=1)


def test_weak_boxes_are_shown_only_where_they_continue_a_track(run):
    rows = [[0, 0, 16, 16, 0.9, 0], [16, 16, 32, 32, 0.4, 0]]
    settings = RECIPE | {"tercel.decoder": "end-to-end", "tercel.score": "0.5"}
    Path("rows.onnx").write_bytes(fixed_rows((1, 2, 6), rows, 32, metadata=settings))
    lines = run(write_clip("v.mp4"), "--track", task="detect", model="rows.onnx")
    assert [[found["id"] for found in line["detections"]] for line in lines] == [[1]] * CYCLE


@pytest.mark.parametrize("flags", [[], ["--fps=5"]])
def test_the_two_cars_keep_their_ids(run, shared, flags):
    Path("cars.onnx").symlink_to(shared / "models/fastestdet.onnx")
    lines = run(shared / "media/highway.mp4", "--track", *flags, task="detect", model="cars.onnx")
    assert len(lines) == (8 if flags else 38)
    near = [sorted((found for found in line["detections"] if found["box"][0] > 750), key=left_of) for line in lines]
    assert len({tuple(found["id"] for found in cars) for cars in near}) == 1
    assert len({found["id"] for found in near[0]}) == 2


def left_of(found):
    return found["box"][0]


def test_a_drawn_video_has_the_frames_that_were_taken(cli):
    cli("classify", "levels.onnx", write_clip("v.mp4", audio="aac"), "--fps=5", "--draw=out.mp4")
    assert clips.times("out.mp4") == [0, 200, 400, 600, 800]
    assert len(clips.audio("out.mp4")) == len(clips.audio("v.mp4"))


@pytest.mark.parametrize(
    "flags", ["--fps=0", "--fps=nan", "--fps=inf", "--timeout=-1", "--retries=-1", "--fps=1 --every=2", "- -"]
)
def test_wrong_calls(cli, flags):
    cli("classify", "levels.onnx", "v.mp4", *flags.split(), status=2)


def test_a_misspelt_source_option_is_refused(cli):
    known = ["tls_verify=1", "rtsp_transport=udp", "probesize=100000", "video_size=64x32", "standard=PAL"]
    call = ["classify", "levels.onnx", write_clip("v.mp4"), *(f"--source-option={each}" for each in known)]
    cli(*call)
    assert "libav has no option 'tls_verfy'" in cli(*call, "--source-option=tls_verfy=1", status=2).stderr
