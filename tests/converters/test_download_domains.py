"""Downloads, against a server on loopback."""

import gzip
import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from recbole_cdr_plugin.converters import fetch
from recbole_cdr_plugin.converters.download import ensure_domains
from recbole_cdr_plugin.core.atomic import atomic_path
from recbole_cdr_plugin.core.errors import DataError, SettingsError
from recbole_cdr_plugin.settings.files import read_config
from recbole_cdr_plugin.tables.atomic import read_atomic


def reviews(count):
    records = ({"reviewerID": f"A{n % 10}", "asin": f"B{n}", "overall": 4.0} for n in range(count))
    return gzip.compress("".join(json.dumps(record) + "\n" for record in records).encode(), mtime=0)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, content = self.server, self.server.content
        asked = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(asked)
        tag = f'"{len(content)}"'
        start = asked if server.resumes and self.headers.get("If-Range", tag) == tag else 0
        limit = server.limits.pop(0) if server.limits else len(content)
        if isinstance(limit, str):
            self.send_response(429)
            self.send_header("Retry-After", limit)
            self.end_headers()
            return
        if limit is None or start >= len(content):
            self.send_error(404 if limit is None else 416)
            return
        self.send_response(206 if start else 200)
        self.send_header("ETag", tag)
        if server.states_length:
            self.send_header("Content-Length", str(len(content) - start))
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        self.wfile.write(content[start : start + limit])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """`limits` holds the bytes to send before hanging up, for each request in turn.

    None is a 404, and text is a 429 with that Retry-After.
    """
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(fetch, "PAUSES_SECONDS", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.starts, server.limits = reviews(200), [], []
        server.resumes = server.states_length = True
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def task(server, sources=(), **counts):
    address = f"http://127.0.0.1:{server.server_port}"
    return {
        "data_path": "data",
        "source_domain": sources,
        "target_domain": "music",
        "show_progress": False,
        "downloads": {name: {"url": f"{address}/{name}.json.gz", **counts} for name in ("films", "music")},
    }


def rows_of(domain):
    return len(read_atomic(atomic_path("data", domain)))


def test_domains_are_downloaded_and_converted_once(server, caplog, capsys):
    caplog.set_level(logging.INFO)
    settings = task(server, "films", users=10, items=200, ratings=200) | {"show_progress": True}
    ensure_domains(settings)
    ensure_domains(settings)
    assert (rows_of("films"), rows_of("music"), server.starts) == (200, 200, [0, 0])
    assert "music has the published numbers" in caplog.text
    assert "music.json.gz: 100%" in capsys.readouterr().err


def test_only_the_runs_own_domains_with_an_entry_are_fetched(server):
    ensure_domains(task(server, ["own"]))
    assert [path.name for path in Path("data").iterdir()] == ["music"]


def test_other_counts_than_the_published_ones_are_a_warning(server, caplog):
    ensure_domains(task(server, users=10, ratings=1000))
    assert "it has 200 ratings, not 1,000." in caplog.text


def test_a_dropped_connection_resumes(server):
    server.limits = [100, 100, 100, 100]
    ensure_domains(task(server))
    assert (server.starts, rows_of("music")) == ([0, 100, 200, 300, 400], 200)


@pytest.mark.parametrize(
    ("asked", "pause"), [("", 0), ("7", 7), ("86400", 60), ("Wed, 21 Oct 2015 07:28:00 GMT", 0)]
)
def test_a_busy_server_is_asked_again(server, monkeypatch, asked, pause):
    pauses = []
    monkeypatch.setattr(fetch.time, "sleep", pauses.append)
    server.limits = [asked]
    ensure_domains(task(server))
    assert (pauses, rows_of("music")) == ([pause], 200)


def test_a_server_that_cannot_resume_sends_all_again(server):
    server.limits, server.resumes = [100], False
    ensure_domains(task(server))
    assert Path("data/music/music.json.gz").read_bytes() == server.content


def test_a_server_that_always_breaks_at_one_place_is_given_up(server):
    server.limits, server.resumes = [100] * 50, False
    with pytest.raises(DataError, match="closed after 100 of"):
        ensure_domains(task(server))
    assert len(server.starts) == 4


@pytest.mark.parametrize("rows_later", [200, 300])
def test_the_next_run_resumes_unless_the_file_has_changed(server, rows_later):
    server.limits = [100, None]
    with pytest.raises(DataError, match="404"):
        ensure_domains(task(server))
    assert not Path("data/music/music.json.gz").exists()
    server.content = reviews(rows_later)
    ensure_domains(task(server))
    assert (server.starts[-1], rows_of("music")) == (100, rows_later)


def test_a_partial_file_that_is_too_long_is_fetched_again(server):
    Path("data/music").mkdir(parents=True)
    Path("data/music/music.json.gz.part").write_bytes(server.content * 2)
    ensure_domains(task(server))
    assert rows_of("music") == 200


def test_a_cut_that_the_server_hides_is_not_taken_for_a_whole_file(server):
    server.limits, server.states_length = [400], False
    with pytest.raises(DataError, match=r"(?s)cut short.*delete it"):
        ensure_domains(task(server))
    assert not atomic_path("data", "music").exists()


def test_a_failure_names_each_file_its_address_and_its_place(server):
    settings = task(server, "films")
    server.limits = [None, None]
    with pytest.raises(DataError) as failure:
        ensure_domains(settings)
    for domain, entry in settings["downloads"].items():
        assert entry["url"] in str(failure.value)
        assert str(Path("data", domain, f"{domain}.json.gz").absolute()) in str(failure.value)


@pytest.mark.parametrize("place", ["data/music/music.json.gz", "data/music.json.gz", "music.json"])
def test_the_users_own_copy_is_used(server, place):
    Path("data/music").mkdir(parents=True)
    Path(place).write_bytes(reviews(30) if place.endswith(".gz") else gzip.decompress(reviews(30)))
    ensure_domains(task(server))
    assert (rows_of("music"), server.starts) == (30, [])


def test_runs_that_start_together_download_once(server):
    with ThreadPoolExecutor() as pool:
        list(pool.map(ensure_domains, [task(server)] * 3))
    assert (rows_of("music"), server.starts) == (200, [0])


def test_a_wrong_entry_is_refused(server):
    with pytest.raises(SettingsError, match="Did you mean 'users'"):
        ensure_domains(task(server, user=3))
    with pytest.raises(SettingsError, match="needs a url"):
        ensure_domains(task(server) | {"downloads": {"music": {"users": 3}}})


@pytest.mark.parametrize("number", [1, 2, 3])
def test_each_task_describes_both_its_domains(number):
    settings = read_config(Path(__file__).parents[2] / "dataset_configs" / f"task{number}.yaml")
    assert list(settings["downloads"]) == [settings["source_domain"], settings["target_domain"]]
    for domain, entry in settings["downloads"].items():
        assert entry["url"].endswith(f"/reviews_{domain}_5.json.gz")
        assert entry["ratings"] >= 5 * max(entry["users"], entry["items"])


def test_a_published_split_links_only_the_users_below_its_bound(server):
    server.content = b"0\t0\t1\n1\t5\t1\n2\t0\t1\n"
    settings = task(server, "films")
    for entry in settings["downloads"].values():
        folder = entry["url"].removesuffix(".json.gz")
        entry.update(
            url=f"{folder}/train.txt", valid=f"{folder}/valid.txt", test=f"{folder}/test.txt", shared_below=2
        )
    ensure_domains(settings)
    for name in "films", "music":
        assert read_atomic(atomic_path("data", name))["user_id"].to_pylist() == ["0", "1", f"{name}_2"]
        assert Path(f"data/{name}/{name}.test.csv").read_text().split()[1:] == ["0,0", "1,5", f"{name}_2,0"]
