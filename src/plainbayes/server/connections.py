"""Who may connect, and for how long.

`Connection` adds the limits that uvicorn leaves to a proxy, and `Guard` keeps other web sites out.
"""

import asyncio
import ipaddress
import math
import os
import socket
import sys
from collections.abc import Iterable
from functools import lru_cache
from typing import ClassVar
from urllib.parse import urlsplit

import httptools
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from plainbayes.errors import SettingError

PATIENCE = 10  # seconds in which a client must finish a request, or move `_LEAST_BYTES`
_LEAST_BYTES = 5000
_MOST_HEAD_BYTES = 1 << 20
_SPARE_FILES = 100  # for the model's file, its lock, and connections that are just arriving


class Connection(HttpToolsProtocol):
    """Times out when idle or slow, and declines an offer of HTTP/2 without losing the body."""

    _open: ClassVar[dict["Connection", None]] = {}  # the one that was answered longest ago is first

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._moved: float = 0  # bytes, since the last look
        self._unsent = self._head_bytes = 0
        self._watch = self.loop.call_later(PATIENCE, self._close_if_slow)
        self._open[self] = None
        if len(self._open) > _most_connections():
            oldest = next(one for one in self._open if not one._waits_for_us())
            del self._open[oldest]
            oldest.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        self._open.pop(self, None)
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._moved += len(data)
        self._head_bytes += len(data)
        while data:
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
            except httptools.HttpParserUpgrade as offer:
                if not self._offers_upgrade():
                    return self.send_400_response("This service is not a proxy.")
                # httptools takes the body for the new protocol's, so read the request afresh.
                data = self._head_without_offer() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
        if self.cycle and self.cycle.scope is self.scope:
            self._head_bytes = 0
        elif self._head_bytes > _MOST_HEAD_BYTES:
            self.send_400_response("The request's headers are too long.")

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._moved = math.inf
        if self in self._open:
            self._open[self] = self._open.pop(self)
        super().on_response_complete()

    def timeout_keep_alive_handler(self) -> None:
        """Do nothing, since `_close_if_slow` closes idle connections."""

    def _offers_upgrade(self) -> bool:
        return any(name == b"upgrade" for name, _ in self.headers)

    def _head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        first = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)
        kept = (b"%b: %b" % header for header in self.headers if header[0] != b"upgrade")
        return b"\r\n".join([first, *kept, b"\r\n"])

    def _waits_for_us(self) -> bool:
        asked = self.cycle and not self.cycle.more_body and not self.cycle.response_complete
        return bool(asked) and not self.transport.get_write_buffer_size()

    def _close_if_slow(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        if self._moved + max(self._unsent - unsent, 0) < _LEAST_BYTES and not self._waits_for_us():
            return self.transport.abort()
        self._moved, self._unsent = 0, unsent
        self._watch = self.loop.call_later(PATIENCE, self._close_if_slow)


def _most_connections() -> float:
    if sys.platform == "win32":
        return math.inf
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return math.inf if files == resource.RLIM_INFINITY else max(files - _SPARE_FILES, files // 2)


class Guard:
    """Passes requests that name this machine, and that no page on another origin has sent.

    A page elsewhere can make its visitor's browser send requests to this machine. It can also point
    its own name at 127.0.0.1 (DNS rebinding), and then the browser takes it for the same origin.
    """

    def __init__(self, app: ASGIApp, hosts: Iterable[str]) -> None:
        self._app = app
        self._names = {"localhost", *filter(None, map(_host_name, hosts))}
        self._is_ours = lru_cache(64)(self._names_this_machine)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (reason := self._objection(scope)):
            await JSONResponse({"detail": reason}, 403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _objection(self, scope: Scope) -> str | None:
        headers = dict(scope["headers"])
        host = headers.get(b"host", b"")
        if not self._is_ours(host):
            return (
                f"The Host {host.decode('latin-1')[:100]!r} is not allowed. "
                "If it is a name of this service, start it with --allow-host NAME."
            )
        foreign = b"origin" in headers and headers[b"origin"].partition(b"://")[2] != host
        if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
            is_the_page = scope["path"].endswith("/")
            follows_a_link = headers.get(b"sec-fetch-dest") == b"document" and is_the_page
            foreign = foreign or not follows_a_link
        return "A page on another origin cannot use this service." if foreign else None

    def _names_this_machine(self, host: bytes) -> bool:
        name = _host_name(host.decode("latin-1"))
        try:
            ipaddress.ip_address(name)  # an address involves no DNS, so nobody can rebind it
        except ValueError:
            return name in self._names
        return True


def _host_name(host: str) -> str:
    try:
        return urlsplit(host if "://" in host else f"//{host}").hostname or ""
    except ValueError:
        return ""


def listening(host: str, port: int) -> socket.socket:
    """A socket that is ready for connections, on IPv4 if the host has such an address."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
        listener = socket.socket(family, kind, protocol)
        if os.name == "posix":  # so that a restart can take the port at once
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
        listener.listen()  # until then, another service could bind the same port
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise SettingError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from None
    return listener
