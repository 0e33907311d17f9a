import gzip
import random
import socket
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from werkzeug import Response

from genonorm._formats.streams import open_bytes
from genonorm._support import downloads
from genonorm._support.errors import DownloadError, NotOnServerError

CONTENT = b"begin " + bytes(range(256)) * 40 + b" end"


def check(path):
    with open_bytes(path) as stream:
        if not stream.read().endswith(b" end"):
            raise ValueError(f"{path} is cut short.")


def fetch(url):
    downloads.fetch(url, "some/file", "GSE1", check)
    return downloads.cache_dir() / "some/file"


def cached_files():
    return [
        path.name for path in downloads.cache_dir().rglob("*") if path.is_file() and path.suffix != ".lock"
    ]


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    slept = []
    wait = downloads._wait
    monkeypatch.setattr(downloads, "sleep", lambda seconds: None)
    monkeypatch.setattr(
        downloads, "_wait", lambda seconds, *why: (slept.append(seconds), wait(seconds, *why))
    )
    return slept


@contextmanager
def raw_server(*replies):
    """Send each reply as it is and hang up, as no well-behaved server would. None stays silent."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(10)

        def answer():
            for reply in replies:
                with server.accept()[0] as connection:
                    connection.recv(65536)
                    connection.recv(1) if reply is None else connection.sendall(reply)

        thread = threading.Thread(target=answer)
        thread.start()
        yield f"http://127.0.0.1:{server.getsockname()[1]}/file"
        thread.join()


def test_a_second_call_needs_no_network(httpserver):
    httpserver.expect_request("/file").respond_with_data(CONTENT)
    assert fetch(httpserver.url_for("/file")).read_bytes() == CONTENT
    assert fetch(httpserver.url_for("/file")).read_bytes() == CONTENT
    assert len(httpserver.log) == 1


def test_busy_server_is_retried_after_the_pause_that_it_asks_for(httpserver, pauses):
    for status, headers in [
        (429, {"Retry-After": "7"}),
        (503, {"Retry-After": "soon"}),
        (503, {"Retry-After": "9999"}),
    ]:
        httpserver.expect_oneshot_request("/file").respond_with_data("busy", status=status, headers=headers)
    httpserver.expect_request("/file").respond_with_data(CONTENT)
    assert fetch(httpserver.url_for("/file")).read_bytes() == CONTENT
    assert pauses == [7, 1, 60]


@pytest.mark.parametrize("status", [403, 503])
def test_an_outage_of_a_minute_and_a_half_is_outlasted_and_named(httpserver, monkeypatch, caplog, status):
    clock = []
    monkeypatch.setattr(downloads, "sleep", clock.append)
    httpserver.expect_request("/file").respond_with_handler(
        lambda _: Response(CONTENT) if sum(clock) > 90 else Response("no", status=status)
    )
    with caplog.at_level("INFO", "genonorm"):
        assert fetch(httpserver.url_for("/file")).read_bytes() == CONTENT
    assert f"Trying GSE1 again in 32 s, because the server answered {status}" in caplog.text


def test_the_number_of_retries_can_be_set(httpserver, monkeypatch):
    monkeypatch.setenv("GENONORM_DOWNLOAD_RETRIES", "0")
    httpserver.expect_request("/file").respond_with_data("busy", status=503)
    with pytest.raises(DownloadError):
        fetch(httpserver.url_for("/file"))
    assert len(httpserver.log) == 1


class Breaking(BaseHTTPRequestHandler):
    """Sends at most the server's `step` bytes of each answer, and notes where each began."""

    def do_GET(self):
        server, tag = self.server, f'"{zlib.crc32(self.server.content)}"'
        resumes = server.ranges and "Range" in self.headers and self.headers["If-Range"] == tag
        start, size = int(self.headers["Range"][6:-1]) if resumes else 0, len(server.content)
        server.starts.append(start)
        self.send_response(206 if resumes else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", size - start)
        if resumes:
            self.send_header("Content-Range", f"bytes {start}-{size - 1}/{size}")
        self.end_headers()
        self.wfile.write(server.content[start : start + server.step])

    def log_message(self, *_):
        pass


@pytest.fixture
def breaking():
    with HTTPServer(("127.0.0.1", 0), Breaking) as server:
        server.content, server.ranges, server.starts = (
            random.Random(0).randbytes(3 * 2**20) + b" end",
            True,
            [],
        )
        server.url = f"http://127.0.0.1:{server.server_port}/file"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_download_that_keeps_breaking_goes_on_from_where_it_stopped(breaking):
    breaking.step = 2**18
    assert fetch(breaking.url).read_bytes() == breaking.content
    assert breaking.starts == list(range(0, len(breaking.content), 2**18))  # more breaks than retries
    assert cached_files() == ["file"]


@pytest.mark.parametrize(("change", "start"), [(None, 2**21), ("content", 0), ("ranges", 0)])
def test_a_later_call_resumes_only_the_same_file(breaking, monkeypatch, change, start):
    monkeypatch.setenv("GENONORM_DOWNLOAD_RETRIES", "0")
    breaking.step = 2**21
    with pytest.raises(DownloadError, match="connection failed"):
        fetch(breaking.url)
    assert "file" not in cached_files()
    breaking.step, breaking.ranges = 2**30, change != "ranges"
    breaking.content = b"new" * (change == "content") + breaking.content
    assert fetch(breaking.url).read_bytes() == breaking.content
    assert (breaking.starts, cached_files()) == ([0, start], ["file"])


def test_a_server_that_always_starts_again_and_breaks_is_given_up(breaking):
    breaking.step, breaking.ranges = 2**18, False
    with pytest.raises(DownloadError):
        fetch(breaking.url)
    assert breaking.starts == [0] * 9 and "file" not in cached_files()


def test_a_host_that_cannot_be_reached_is_not_waited_for(pauses):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(DownloadError, match=r"connection failed.*save it as"):
            fetch(f"http://127.0.0.1:{closed.getsockname()[1]}/file")
    assert pauses == [0]


def test_dropped_cut_and_silent_connections_are_retried(monkeypatch):
    monkeypatch.setattr(downloads, "_TIMEOUT", (5, 0.5))
    whole = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(CONTENT) + CONTENT
    with raw_server(b"", whole[:-100], None, whole) as url:
        assert fetch(url).read_bytes() == CONTENT
    assert cached_files() == ["file"]


@pytest.mark.parametrize("times", [1, 2])
def test_content_encoding_gives_the_right_data(httpserver, times):
    # Some servers label a .gz file as encoded, and some compress it again.
    body = gzip.compress(CONTENT) if times == 1 else gzip.compress(gzip.compress(CONTENT))
    httpserver.expect_request("/file").respond_with_data(body, headers={"Content-Encoding": "gzip"})
    with open_bytes(fetch(httpserver.url_for("/file"))) as stream:
        assert stream.read() == CONTENT


@pytest.mark.parametrize(
    ("body", "status", "requests", "kind", "cause"),
    [
        (CONTENT[:-9], 200, 5, OSError, "file is cut short"),
        (b"busy", 503, 9, DownloadError, "503"),
        (b"no", 403, 9, DownloadError, "403"),
        (b"no", 400, 1, OSError, "400"),
        (b"no", 404, 1, NotOnServerError, "404"),
    ],
    ids=["cut", "busy", "forbidden", "refused", "absent"],
)
def test_failure_names_url_cause_and_local_copy_and_caches_nothing(
    httpserver, body, status, requests, kind, cause
):
    httpserver.expect_request("/file").respond_with_data(body, status=status)
    with pytest.raises(kind) as caught:
        fetch(httpserver.url_for("/file"))
    assert isinstance(caught.value, FileNotFoundError) == (status == 404)
    for part in ("GSE1", httpserver.url_for("/file"), cause, str(downloads.cache_dir() / "some" / "file")):
        assert part in str(caught.value)
    assert len(httpserver.log) == requests
    assert cached_files() == []


def test_cut_file_in_the_cache_is_fetched_again(httpserver):
    httpserver.expect_request("/file").respond_with_data(CONTENT)
    fetch(httpserver.url_for("/file")).write_bytes(CONTENT[:50])
    assert fetch(httpserver.url_for("/file")).read_bytes() == CONTENT


@pytest.mark.parametrize("with_length", [True, False])
def test_oversized_download_is_refused_once(httpserver, monkeypatch, with_length):
    monkeypatch.setenv("GENONORM_MAX_FILE_BYTES", "1000")
    httpserver.expect_request("/file").respond_with_handler(
        lambda _: Response(CONTENT if with_length else iter([CONTENT]))
    )
    with pytest.raises(ValueError, match="GENONORM_MAX_FILE_BYTES"):
        fetch(httpserver.url_for("/file"))
    assert (len(httpserver.log), cached_files()) == (1, [])


def test_unusable_cache_folder_names_the_setting(tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setenv("GENONORM_CACHE_DIR", str(tmp_path / "a file"))
    with pytest.raises(OSError, match="GENONORM_CACHE_DIR"):
        fetch("http://127.0.0.1:9/file")


def test_two_that_fetch_at_once_download_it_once(httpserver):
    httpserver.expect_request("/file").respond_with_handler(lambda _: time.sleep(0.2) or Response(CONTENT))
    with ThreadPoolExecutor(2) as pool:
        paths = list(pool.map(fetch, [httpserver.url_for("/file")] * 2))
    assert [path.read_bytes() for path in paths] == [CONTENT] * 2
    assert (len(httpserver.log), cached_files()) == (1, ["file"])
