"""Keeps other web sites out.

A page elsewhere can make its visitor's browser send requests to this machine. It can also point
its own name at 127.0.0.1 (DNS rebinding), and then the browser takes it for the same origin.
"""

import ipaddress
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


class Guard:
    """Passes requests that name this machine, and that no page on another origin has sent."""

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
