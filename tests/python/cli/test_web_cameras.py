"""Live sources over HTTP, through the command and through Python."""

import contextlib
import io
import itertools
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import pytest
from PIL import Image

from support.toy_tasks import COLORS
from support.watching import CYCLE, Watched, numbered, write_clip

pytestmark = pytest.mark.realtime


@pytest.fixture
def watch(command, tmp_path, monkeypatch):
    """Serves `answer(path)`, which is a whole body or its parts as they come, and watches the camera at `name`."""
    monkeypatch.chdir(tmp_path)
    Path("levels.onnx").write_bytes(COLORS)

    def start(answer, name, *flags, content_type="application/octet-stream"):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = answer(self.path)
                self.send_response(200 if body else 404)
                self.send_header("Content-Type", content_type)
                if isinstance(body, bytes):
                    self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                with contextlib.suppress(ConnectionError):
                    for part in [body] if isinstance(body, bytes) else body:
                        self.wfile.write(part)

            def log_message(self, *arguments):
                pass

        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        stack.callback(server.shutdown)
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        watched = Watched([*command, "classify", "levels.onnx", url, *flags, "--json", "--status=0.1"])
        stack.callback(watched.end, signal.SIGKILL)
        return watched

    with contextlib.ExitStack() as stack:
        yield start


def jpeg():
    Image.fromarray(numbered()[0]).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def test_jpegs_are_timed_as_they_come(watch):
    def answer(path):
        picture = jpeg()
        while True:
            yield b"--edge\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(picture), picture)
            time.sleep(0.2)

    first, *_, last = watch(answer, "video", content_type="multipart/x-mixed-replace;boundary=edge").more(10)
    assert last["timestamp"] - first["timestamp"] == pytest.approx(last["received"] - first["received"], abs=0.01)


def test_a_live_playlist_that_goes_away_is_asked_for_again(watch):
    files = {
        "/a.m3u8": b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:2,\n0.ts\n",
        "/0.ts": Path(write_clip("0.ts", numbered(2 * CYCLE))).read_bytes(),
    }
    served = dict(files)
    watched = watch(lambda path: served.get(path, b""), "a.m3u8")
    watched.more(1)
    served.clear()
    watched.until(lambda: watched.status().get("state") == "reconnecting")
    served.update(files)
    watched.until(lambda: watched.results[-1]["generation"] > 0)


def test_audio_that_outlives_its_video_is_no_sign_of_life(watch):
    write_clip("both.ts", numbered(2 * CYCLE), audio="aac")
    with av.open("both.ts") as file:
        audio_id = file.streams.audio[0].id
    whole = Path("both.ts").read_bytes()
    cells = [whole[at : at + 188] for at in range(0, len(whole), 188)]
    audio = b"".join(cell for cell in cells if int.from_bytes(cell[1:3], "big") & 0x1FFF == audio_id)

    def answer(path):
        for part in itertools.chain([whole], itertools.repeat(audio)):
            yield part
            time.sleep(0.1)

    watched = watch(answer, "a.ts", "--timeout=1")
    watched.until(lambda: watched.results and watched.results[-1]["generation"] > 0)
    assert watched.messages[0].endswith("nothing has come for 1 s; trying again")


def test_a_source_that_hangs_up_after_each_frame_uses_up_its_retries(watch):
    watched = watch(lambda path: iter([jpeg()]), "snapshot", "--retries=3")
    assert watched.end() == 1
    assert len(watched.results) == 4


def of_unknown_codec(**options):
    return Path(write_clip("a.mkv", **options)).read_bytes().replace(b"V_MPEG4/ISO/AVC", b"V_NOBODY/KNOWS/")


def test_a_camera_whose_codec_has_no_decoder_is_asked_again(watch):
    sent = [of_unknown_codec(options={"live": "1"})]
    watched = watch(lambda path: iter(sent), "a")
    watched.until(lambda: watched.status().get("errors", 0) >= 2)
    assert "there is no decoder" in watched.messages[0]
    sent[0] = Path("a.mkv").read_bytes()
    watched.more(3)


def test_a_recording_whose_codec_has_no_decoder_fails(watch):
    whole = of_unknown_codec()
    watched = watch(lambda path: whole, "a")
    assert watched.end() == 1
    assert "there is no decoder" in watched.messages[-1]
