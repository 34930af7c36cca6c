"""A web server of pictures, on loopback, that records what it is asked for."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from tests.pictures import picture


class _Handler(BaseHTTPRequestHandler):
    """`/N.jpg` is picture N, and `/to/ADDRESS` redirects. The other paths misbehave as their names say."""

    def do_GET(self):
        host, name = self.server, self.path[1:].partition("?")[0]
        host.asked.append(self.path)
        with suppress(OSError, threading.BrokenBarrierError):  # the client has given up
            if name in host.files:
                self.reply(200, host.files[name])
            elif name.removesuffix(".jpg").isdecimal():
                self.reply(200, picture(int(name.removesuffix(".jpg"))))
            elif name.startswith("to/") or name == "loop":
                self.reply(302, Location=unquote(name[3:]) if name != "loop" else "/loop")
            elif name == "busy-once":
                self.reply(
                    *(200, picture(77)) if host.asked.count(self.path) > 1 else (429,), **{"Retry-After": "0"}
                )
            elif name == "together":
                host.together.wait(120)
                self.reply(200, picture(78))
            elif name == "endless":
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                while not host.ended.is_set():
                    self.wfile.write(bytes(2**16))
            elif name == "dripping":
                self.wfile.write(b"HTTP/1.0 200 OK\r\nX-Slow: ")
                while not host.ended.wait(0.05):
                    self.wfile.write(b"a")
            else:
                self.reply(404)

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Host(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def picture_host():
    with _Host(("127.0.0.1", 0), _Handler) as host:
        host.asked, host.files, host.ended = [], {}, threading.Event()
        host.together = threading.Barrier(4)
        host.name = f"127.0.0.1:{host.server_port}"
        host.url = f"http://{host.name}"
        threading.Thread(target=host.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield host
        finally:
            host.ended.set()
            host.together.abort()
            host.shutdown()
