"""Upstream servers for tcp-proxy. Each runs on loopback until the end of a test."""

import http.server
import socket
import threading

from harness import HOST, TIMEOUT_SECONDS


def create_listener(test):
    """A listening socket, from which the test itself accepts."""
    server = socket.create_server((HOST, 0))
    test.addCleanup(server.close)
    server.settimeout(TIMEOUT_SECONDS)
    return server


class _ReversingHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[::-1])

    def log_message(self, *arguments):
        pass


def start_web_server(test):
    """Starts an HTTP server that replies to a POST with its reversed body, and returns the address."""
    server = http.server.ThreadingHTTPServer((HOST, 0), _ReversingHandler)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    test.addCleanup(server.server_close)
    test.addCleanup(server.shutdown)
    return f"{HOST}:{server.server_port}"


def check_curl(test, url, body, *flags):
    """Posts `body` to `url`, and checks for the reply of the server from `start_web_server`."""
    command = ["curl", "--disable", "--silent", "--show-error", "--noproxy", "*", "--data-binary", "@-", *flags, url]
    test.assertTrue(test.get_output(*command, stdin=body) == body[::-1])
