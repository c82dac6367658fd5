"""The HTTP listener for metrics and probes."""

import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from kpctl.errors import UsageError
from kpctl.telemetry.logs import get_logger


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        get_logger().debug("a telemetry request failed", error=repr(sys.exception()))


class _Request(WSGIRequestHandler):
    timeout = 10  # a client that says nothing must not keep its thread

    def log_message(self, format: str, *args: Any) -> None:
        """Probes come every few seconds, and would drown the log."""


def probe(why_not: Callable[[], str | None]) -> WSGIApplication:
    """Answers 200, or 503 with the reason."""

    def answer(_request: WSGIEnvironment, start: StartResponse) -> list[bytes]:
        reason = why_not()
        return _text(start, "503 Service Unavailable" if reason else "200 OK", reason or "ok")

    return answer


def _text(start: StartResponse, status: str, body: str) -> list[bytes]:
    start(status, [("Content-Type", "text/plain; charset=utf-8")])
    return [f"{body}\n".encode()]


@contextmanager
def listening(host: str, port: int, routes: Mapping[str, WSGIApplication]) -> Iterator[None]:
    """Raises `UsageError` when the address cannot be had."""

    def route(request: WSGIEnvironment, start: StartResponse) -> Any:
        if application := routes.get(request["PATH_INFO"]):
            return application(request, start)
        return _text(start, "404 Not Found", f"try {', '.join(routes)}")

    try:
        server = _Server(host, port)
    except OSError as error:
        raise UsageError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    server.set_app(route)
    threading.Thread(target=server.serve_forever, args=(0.2,), name="http", daemon=True).start()
    get_logger().info("listening", host=host, port=server.server_port, paths=list(routes))
    with server:
        try:
            yield
        finally:
            server.shutdown()
