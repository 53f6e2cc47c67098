import json
import select
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import pytest

IMPATIENT = "import plainbayes.server.connections as c; c.PATIENCE = 0.5"
JAVA = """
import java.net.URI;
import java.net.http.*;

class Ask {
    public static void main(String[] given) throws Exception {
        var client = HttpClient.newHttpClient();
        for (var text : new String[] {"free prize", "at lunch ".repeat(100_000)}) {
            var request = HttpRequest.newBuilder(URI.create(given[0]))
                .header("Content-Type", "application/json")
                .POST(HttpRequest.BodyPublishers.ofString("{\\"rows\\": [\\"" + text + "\\"]}"));
            var answer = client.send(request.build(), HttpResponse.BodyHandlers.ofString());
            System.out.println(answer.body());
        }
    }
}
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def predicted(*command):
    lines = subprocess.run(command, check=True, capture_output=True).stdout.splitlines()
    return [json.loads(line)["predictions"][0]["prediction"] for line in lines]


def connected(service):
    return socket.create_connection(("127.0.0.1", service.client.base_url.port), timeout=30)


def head(length, more=""):
    lines = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{more}"
    return f"{lines}Content-Length: {length}\r\n\r\n".encode()


def until_closed(connection):
    received = bytearray()
    with suppress(ConnectionError):
        while data := connection.recv(1 << 20):
            received += data
    return received


@needs("javac")
def test_javas_default_client_is_answered(service, tmp_path):
    (tmp_path / "Ask.java").write_text(JAVA)
    assert predicted("java", tmp_path / "Ask.java", f"{service.url}/predict") == ["spam", "ham"]


@needs("curl")
@pytest.mark.parametrize("more", [[], ["-H", "Transfer-Encoding: chunked"]])
def test_curl_may_offer_http2(service, more):
    flags = ["--http2", "--noproxy", "*", "-w", "\n", "-H", "Content-Type: application/json", *more]
    twice = [f"{service.url}/predict"] * 2
    assert predicted("curl", *flags, "-d", '{"rows": ["free prize"]}', *twice) == ["spam"] * 2


def test_an_offer_may_come_in_any_request_and_in_pieces(service):
    body, offer = b'{"rows": ["free prize"]}', "Connection: Upgrade\r\nUpgrade: h2c\r\n"
    last = offer.replace("Upgrade\r", "Upgrade, close\r")
    sent = b"".join(head(len(body), more) + body for more in ("", offer, last))
    for size in (7, len(sent)):
        with connected(service) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for start in range(0, len(sent), size):
                connection.sendall(sent[start : start + size])
                time.sleep(0.001)
            assert until_closed(connection).count(b'"prediction":"spam"') == 3


def test_headers_without_end_are_refused(service):
    with connected(service) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /health HTTP/1.1\r\nCookie: " + b"a" * (64 << 20))


def test_idle_and_slow_connections_are_closed_and_steady_ones_are_not(start):
    service = start(first=IMPATIENT)
    health = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"
    for opening in (b"", health, health + b"\r\n", head(100) + b"{"):
        with connected(service) as connection:
            connection.sendall(opening)
            assert (b"200 OK" in until_closed(connection)) == opening.endswith(b"\r\n\r\n")
    for opening in (health + b"Cookie: ", head(1000)):
        with connected(service) as connection, pytest.raises(ConnectionError):
            connection.sendall(opening)
            for _ in range(300):
                connection.sendall(b" ")
                time.sleep(0.05)
    pieces = [b'{"rows": ["', *[b"free " * 2000] * 30, b'"]}']
    with connected(service) as connection:
        connection.sendall(head(sum(map(len, pieces))))
        for piece in pieces:
            connection.sendall(piece)
            time.sleep(0.05)
        assert b'"prediction":"spam"' in until_closed(connection)

    many = json.dumps({"rows": ["hi"] * 100_000, "loss": {"wait" * 50: 1}}).encode()
    with connected(service) as connection:  # whose client stops reading
        connection.sendall(head(len(many)) + many)
        select.select([connection], [], [], 60)
        time.sleep(2.5)
        assert not until_closed(connection).endswith(b"]}")


@pytest.mark.skipif(sys.platform == "win32", reason="limits the service's open files")
def test_silent_connections_give_way_when_files_run_short(start):
    service = start(
        first="import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))\n"
        + IMPATIENT.replace("0.5", "600")
    )
    with ExitStack() as stack:
        for _ in range(230):
            stack.enter_context(connected(service))
        assert service.update("/learn", ["hi"], ["ham"]).json()["model_rows"] == 6
