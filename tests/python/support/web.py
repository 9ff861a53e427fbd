"""Web servers on loopback, and certificates for them."""

import contextlib
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def certificate(folder, name, host="IP:127.0.0.1"):
    """A file with a new key, and a certificate for `host` that the key itself has signed."""
    path, key = Path(folder, f"{name}.pem"), Path(folder, f"{name}.key")
    new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", key]
    subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName={host}"]
    subprocess.run(["openssl", "req", "-x509", *new_key, *subject, "-out", path], check=True, capture_output=True)
    path.write_text(path.read_text() + key.read_text())
    return path


def tls_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


@contextlib.contextmanager
def serving(files, certificate=None):
    """A server with a `url`, and a list of `requests`. `files` has each path's bytes, or where it has moved."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            server.requests.append(self)
            body = files.get(self.path.partition("?")[0])
            self.send_response(404 if body is None else 302 if isinstance(body, str) else 200)
            if isinstance(body, str):
                self.send_header("Location", body)
            body = body if isinstance(body, bytes) else b""
            if body.startswith(b"#EXTM3U"):
                self.send_header("Content-Type", "application/vnd.apple.mpegurl")
            self.send_header("Set-Cookie", "visit=1; path=/")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *arguments: None  # A client that distrusts it hangs up.
        if certificate:
            server.socket = tls_context(certificate).wrap_socket(server.socket, True, do_handshake_on_connect=False)
        server.url, server.requests = f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
