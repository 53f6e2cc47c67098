"""Starting the service."""

import gc
import ipaddress
import os
import socket
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import uvicorn

from plainbayes.base.permissions import is_writable
from plainbayes.errors import SettingError
from plainbayes.families import as_family
from plainbayes.server.answers import warm_up
from plainbayes.server.app import create_app
from plainbayes.server.bodies import TOKEN_VARIABLE
from plainbayes.server.connections import Connection
from plainbayes.server.guard import Guard
from plainbayes.server.live import LiveModel
from plainbayes.server.starting import no_model


def run(
    path: Path, host: str, port: int, names: Sequence[str], root_path: str,
    families: dict[str, str], notice: Callable[[str], None],
) -> None:  # fmt: skip
    """Serve until interrupted. Port 0 takes any that is free. `families` are for a new model."""
    token = os.environ.get(TOKEN_VARIABLE, "").strip() or None
    for family in families.values():
        as_family(family)  # so that a slip is reported now
    live = LiveModel(path, no_model(families) if token else None)
    starts = not live.model.schema.names
    if token and not ((starts or is_writable(path)) and os.access(path.resolve().parent, os.W_OK)):
        raise SettingError(
            f"To learn, the service must be able to write {path} and its folder. "
            f"Unset {TOKEN_VARIABLE} to serve it as it is."
        )
    with _listener(host, port) as listener:
        warm_up(live.model)
        config = uvicorn.Config(
            Guard(create_app(live, token, f"/{root_path.strip('/')}".rstrip("/")), [host, *names]),
            http=Connection,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=10,
        )
        # A small request gives up the GIL at every kernel and write, and a large one then keeps it.
        sys.setswitchinterval(0.0005)
        gc.freeze()  # a full collection of numba's objects would hold up requests
        address, port = listener.getsockname()[:2]
        notice(f"Serving {path} at http://{f'[{address}]' if ':' in address else address}:{port}")
        notice(
            "Learning is on." if token else f"Learning is off; set {TOKEN_VARIABLE} to allow it."
        )
        if starts:
            notice(f"There is no {path} yet. The first rows sent to /learn will make it.")
        if not ipaddress.ip_address(address).is_loopback:
            notice("Anyone who can reach this address can ask for predictions and explanations.")
        uvicorn.Server(config).run([listener])


def _listener(host: str, port: int) -> socket.socket:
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
