"""uvicorn's HTTP connection, with the limits that it leaves to a proxy."""

import asyncio
import math
import sys
from typing import ClassVar

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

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
            self._open.pop(oldest := next(one for one in self._open if not one._waits_for_us()))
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
        """`_close_if_slow` sees to it."""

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
