"""Certificates are verified, in the command and in Python, or else nothing is sent to their server."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import av
import pytest
from PIL import Image

from support.paths import LIBRARIES
from support.toy_tasks import COLORS
from support.watching import CYCLE, write_clip
from support.web import certificate, serving, tls_context

TRUSTING = "--source-option=ca_file=trusted.pem"
UNVERIFIED = "--source-option=tls_verify=0"


@pytest.fixture(autouse=True)
def _certificates(folder):
    if not shutil.which("openssl"):
        pytest.skip("needs openssl, to make certificates")
    Path("levels.onnx").write_bytes(COLORS)
    certificate(folder, "stranger")
    own, elsewhere = certificate(folder, "own"), certificate(folder, "elsewhere", "DNS:elsewhere.invalid")
    Path("trusted.pem").write_text(own.read_text() + elsewhere.read_text())


@pytest.fixture
def serve(stack):
    return lambda files, name=None: stack.enter_context(serving(files, name and f"{name}.pem"))


@pytest.fixture
def read(command):
    """Returns the number of results, and the messages. There are messages only if it fails."""

    def run(url, *flags, **environment):
        call = [*command, "classify", "levels.onnx", url, "--json", "--retries=0", *flags]
        done = subprocess.run(call, capture_output=True, text=True, timeout=60, env=os.environ | environment)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode in ((1, 2) if done.stderr else (0,)), done.stderr
        return len(done.stdout.splitlines()), done.stderr

    return run


@pytest.fixture
def clip():
    return Path(write_clip("clip.ts")).read_bytes()


def playlist(*segments, key=""):
    entries = "".join(f"#EXTINF:1,\n{segment}\n" for segment in segments)
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXT-X-MEDIA-SEQUENCE:0\n{key}{entries}#EXT-X-ENDLIST\n".encode()


@pytest.mark.parametrize(("name", "flags"), [("own", []), ("stranger", [TRUSTING]), ("elsewhere", [TRUSTING])])
def test_an_untrusted_server_gets_no_request(serve, read, clip, name, flags):
    server = serve({"/a.ts": clip}, name)
    count, message = read(f"{server.url}/a.ts", *flags)
    assert (count, server.requests) == (0, [])
    assert re.search("certificate.*ca_file=FILE.*tls_verify=0", message)


def test_the_ways_to_accept_a_certificate(serve, read, clip):
    url = serve({"/a.ts": clip}, "own").url + "/a.ts"
    assert read(url, TRUSTING) == read(url, UNVERIFIED) == read(url, SSL_CERT_FILE="trusted.pem") == (CYCLE, "")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.jpg?size=1", "a%20door.jpg"])
def test_a_picture_on_a_trusted_server(serve, read, name):
    Image.new("RGB", (16, 16)).save(file := Path(name.partition("?")[0]))
    assert read(serve({f"/{file}": file.read_bytes()}, "own").url + f"/{name}", TRUSTING) == (1, "")


@pytest.mark.parametrize("first", [None, "own"])
def test_a_redirection_is_verified(serve, read, clip, first):
    good, bad = serve({"/a.ts": clip}, "own"), serve({"/a.ts": clip}, "stranger")
    url = serve({"/good": f"{good.url}/a.ts", "/bad": f"{bad.url}/a.ts"}, first).url
    assert read(f"{url}/good", TRUSTING) == (CYCLE, "")
    assert (read(f"{url}/bad", TRUSTING)[0], bad.requests) == (0, [])


@pytest.mark.parametrize("first", [None, "own"])
@pytest.mark.parametrize("path", ["/a.m3u8", "/moved"])
def test_a_playlists_segments_are_verified(serve, read, clip, first, path):
    segments = serve({"/a.ts": clip}, "stranger")
    url = serve({"/a.m3u8": playlist(f"{segments.url}/a.ts"), "/moved": "/a.m3u8"}, first).url + path
    count, message = read(url, TRUSTING)
    assert (count, segments.requests) == (0, [])
    assert "certificate" in message
    assert read(url, UNVERIFIED) == (CYCLE, "")


def test_an_untrusted_segment_is_not_passed_over_in_silence(serve, read, clip):
    bad = serve({"/a.ts": clip}, "stranger")
    url = serve({"/a.m3u8": playlist("a.ts", "a.ts", f"{bad.url}/a.ts", "a.ts"), "/a.ts": clip}, "own").url
    assert "certificate" in read(f"{url}/a.m3u8", TRUSTING)[1]
    assert bad.requests == []


def test_a_playlist_keeps_its_redirections_keys_headers_and_cookies(serve, read, clip):
    key = bytes(range(16))
    encrypt = ["openssl", "enc", "-aes-128-cbc", "-K", key.hex(), "-iv", "00" * 16]
    files = {
        "/all.m3u8": b"#EXTM3U\r\n#EXT-X-STREAM-INF:BANDWIDTH=1\r\none.m3u8\r\n",
        "/one.m3u8": "/far/one.m3u8",
        "/far/one.m3u8": playlist("a.ts", key='#EXT-X-KEY:METHOD=AES-128,URI="key"\n'),
        "/far/key": key,
        "/far/a.ts": subprocess.run(encrypt, input=clip, capture_output=True, check=True).stdout,
    }
    server = serve(files, "own")
    assert read(f"{server.url}/all.m3u8", TRUSTING, "--source-option=user_agent=me") == (CYCLE, "")
    last = server.requests[-1]
    assert (last.path, last.headers["User-Agent"], last.headers["Cookie"]) == ("/far/a.ts", "me", "visit=1")


def test_a_playlist_cannot_lead_to_a_file(serve, read, clip):
    url = serve({"/a.m3u8": playlist(f"file:{Path('clip.ts').absolute()}")}, "own").url
    assert read(f"{url}/a.m3u8", TRUSTING)[0] == 0


MANIFEST = """<?xml version="1.0"?>
<MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011" type="static" mediaPresentationDuration="PT1S">
<Period><AdaptationSet contentType="video"><Representation id="0" bandwidth="1"><BaseURL>ELSEWHERE/a.ts</BaseURL>
</Representation></AdaptationSet></Period></MPD>"""


@pytest.mark.parametrize(
    ("path", "content"),
    [("/a.mpd", MANIFEST), ("/a", MANIFEST), ("/a", "ffconcat version 1.0\nfile b.ts\n"), ("/a%d.jpg", "")],
    ids=["dash", "dash by its content", "concat", "numbered pictures"],
)
def test_other_formats_with_links_reach_no_untrusted_server(serve, read, clip, path, content):
    bad = serve({"/a.ts": clip}, "stranger")
    moved = dict.fromkeys(["/b.ts", "/a0.jpg", "/a1.jpg"], f"{bad.url}/a.ts")
    url = serve({path: content.replace("ELSEWHERE", bad.url).encode()} | moved, "own").url
    assert (read(url + path, TRUSTING)[0], bad.requests) == (0, [])


@pytest.fixture
def major(command):
    """The version of libavformat."""
    if len(command) > 1:
        return av.library_versions["libavformat"][0]
    return int(re.search(rb"libavformat\.so\.(\d+)", (LIBRARIES / "libtercel-media.so").read_bytes())[1])


@pytest.fixture
def listen(stack):
    """Starts a server for one connection. Returns its port, and a function for what it was sent first."""

    def start(name=None, answer=b""):
        listener, heard = stack.enter_context(socket.create_server(("127.0.0.1", 0))), []

        def hear():
            with contextlib.suppress(OSError):
                plain = listener.accept()[0]
                with tls_context(f"{name}.pem").wrap_socket(plain, server_side=True) if name else plain as connection:
                    heard.append(connection.recv(4096))
                    connection.sendall(answer)
                    while answer and connection.recv(4096):
                        pass

        def first_words():
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()
            return b"".join(heard)

        (thread := threading.Thread(target=hear, daemon=True)).start()
        return listener.getsockname()[1], first_words

    return start


@pytest.mark.parametrize(
    ("scheme", "flags"),
    [("rtsps", []), ("rtmps", []), ("rtmpts", []), ("rtsp", ["--source-option=rtsp_transport=https"])],
)
def test_other_protocols_tell_a_stranger_nothing_unless_verification_is_off(listen, read, major, scheme, flags):
    port, heard = listen("stranger")
    assert re.search("certificate.*tls_verify=0", read(f"{scheme}://127.0.0.1:{port}/a/b", TRUSTING, *flags)[1])
    assert not heard()
    port, heard = listen("stranger")
    read(f"{scheme}://127.0.0.1:{port}/a/b", UNVERIFIED, *flags)
    always_verifies = scheme == "rtmpts" and major >= 63
    assert bool(heard()) != always_verifies


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps"])
def test_a_trusted_camera_is_spoken_to_where_libav_can_verify_it(listen, read, major, scheme):
    port, heard = listen("own")
    is_refused = "cannot verify" in read(f"{scheme}://127.0.0.1:{port}/a/b", TRUSTING)[1]
    assert is_refused == (not heard()) == (scheme == "rtsps" and major < 62)


def test_plain_rtsp_is_not_redirected_to_a_stranger(listen, read):
    secure_port, heard = listen("stranger")
    ok = "RTSP/1.0 200 OK\r\nCSeq: 1\r\n\r\n"
    moved = f"RTSP/1.0 302 Moved\r\nCSeq: 2\r\nLocation: rtsps://127.0.0.1:{secure_port}/a\r\n\r\n"
    port, _ = listen(answer=(ok + moved).encode())
    read(f"rtsp://127.0.0.1:{port}/a", TRUSTING)
    assert not heard()


@pytest.mark.parametrize(
    ("option", "cause"),
    [("tls_verfy=1", "no option 'tls_verfy'"), ("tls_verify=2", "0 or 1"), ("ca_file=absent.pem", "absent.pem")],
)
def test_a_wrong_option_is_refused(serve, read, clip, option, cause):
    server = serve({"/a.ts": clip})
    assert cause in read(f"{server.url}/a.ts", f"--source-option={option}")[1]
    assert server.requests == []
