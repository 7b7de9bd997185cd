"""The routes in this process, and the command on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import recbole_cdr_plugin as cdr
from recbole_cdr_plugin.cli import main
from recbole_cdr_plugin.server.app import make_app
from recbole_cdr_plugin.server.bodies import MOST_BYTES
from recbole_cdr_plugin.server.watching import Watcher

TOKEN = "a secret of some length"
HISTORY = [{"item_id": f"s{item}", "rating": 4} for item in range(5)]


def client_of(watcher, token=None):
    return TestClient(make_app(watcher, token), "http://127.0.0.1")


@pytest.fixture(scope="module")
def client(ranking_run):
    return client_of(Watcher(ranking_run.folder, None))


def test_the_answers_are_the_librarys(client, ranking_run):
    asked = {"users": "new", "topk": 3, "allowed": ["t1", "t2", "t3", "t4", "t5"], "reasons": 2}
    excluded, history = [{"user_id": "new", "item_id": "t2"}], [*HISTORY, {"item_id": "gone", "rating": 3}]
    answer = client.post("/recommend", json=asked | {"history": history, "excluded": excluded}).json()
    lists = ranking_run.recommender.recommend(
        **asked, history=pd.DataFrame(history), excluded=pd.DataFrame(excluded)
    )
    assert answer["rows"] == lists.to_dict("records") and answer["unknown_history_items"] == 1
    pairs = [{"user_id": "u1", "item_id": "t1"}, {"user_id": 2**60 + 1, "item_id": "t1"}]
    rows = client.post("/predict", json={"pairs": pairs}).json()["rows"]
    assert rows == ranking_run.recommender.predict(pd.DataFrame(pairs)).to_dict("records")
    assert (
        client.post("/recommend", json={"users": ["u1"], "allowed": [], "history": []}).json()["rows"] == []
    )


def test_a_request_can_name_no_file(client):
    Path("users.csv").write_text("user_id,item_id\nu1,t1\n")
    assert {
        row["user_id"] for row in client.post("/recommend", json={"users": "users.csv"}).json()["rows"]
    } == {"users.csv"}
    for key in "history", "target_history", "allowed", "excluded":
        assert client.post("/recommend", json={"users": "u1", key: "users.csv"}).status_code == 422
    assert (
        client.post("/recommend", json={"users": "u1", "history": {"books": "users.csv"}}).status_code == 422
    )
    assert client.post("/predict", json={"pairs": "users.csv"}).status_code == 422


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"topk": 1001}, "topk: Input should be less than or equal to 1000"),
        ({"topk": True}, "topk"),
        ({"top_k": 3}, "top_k"),
        ({"users": list(range(1001))}, "at most 1,000 users"),
        ({"users": list(range(21)), "reasons": 1}, "at most 20 users"),
        ({"history": [{}] * 100_001}, "at most 100000"),
        ({"history": [{str(key): 1} for key in range(51)]}, "at most 50 keys"),
        ({"history": [{"item_id": "s1", "rating": "good"}]}, "'good' is no number"),
        ({"history": [{"item_id": "s1", "rating": 90}]}, "Put them on that scale"),
        ({"history": [{"item_id": "s1", "rating": 10**400}]}, "is no number"),
        ({"history": [{}]}, "A table"),
        ({"options": {"colour": "red"}}, "Unknown option"),
        ({"users": "\ud83d"}, ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_its_cause(client, body, cause):
    content, headers = json.dumps({"users": "u1"} | body), {"Content-Type": "application/json"}
    response = client.post("/recommend", content=content, headers=headers)
    assert response.status_code == 422 and cause in response.json()["detail"] and len(response.text) < 400


def test_bodies_that_are_too_large_or_no_json_are_refused(client):
    headers = {"Content-Type": "application/json"}
    for content in b" " * (MOST_BYTES + 1), iter([b" " * MOST_BYTES, b" "]):
        assert client.post("/recommend", content=content, headers=headers).status_code == 413
    for content in b"{", b"\xff", b"[" * 100_000, b"":
        assert client.post("/recommend", content=content, headers=headers).status_code in (400, 422)


def test_a_token_or_a_loopback_name_is_needed(client, ranking_run, capsys):
    assert client.get("/health", headers={"Host": "shop.example"}).status_code == 403
    guarded = client_of(Watcher(ranking_run.folder, None), TOKEN)
    statuses = [
        guarded.get("/health", headers={"Host": "shop.example", "Authorization": sent}).status_code
        for sent in ("", "Bearer wrong", f"Bearer {TOKEN}")
    ]
    assert statuses == [401, 401, 200] and "/recommend" in guarded.get("/openapi.json").json()["paths"]
    assert main(["serve", str(ranking_run.folder), "--host=0.0.0.0"]) == 1
    assert "CDR_TOKEN" in capsys.readouterr().err


def test_a_new_model_is_taken_up_and_a_damaged_one_is_not(ranking_run, task):
    watcher = Watcher(Path(shutil.copytree(ranking_run.folder, "run")), None)
    client = client_of(watcher)
    cdr.train("Popularity", **task, output_dir="run", overwrite=True)
    watcher.look()
    before = client.post("/recommend", json={"users": "u1"}).json()
    assert before["rows"][0]["basis"] == "same_for_all"
    Path("run/model.safetensors").write_bytes(b"half")
    watcher.look()
    health = client.get("/health").json()
    assert (health["model"], health["model_id"]) == ("Popularity", before["model_id"])
    assert "checksum" in health["reload_error"]
    assert client.post("/recommend", json={"users": "u1"}).json() == before


def eventually(look):
    for _ in range(1200):
        try:
            if found := look():
                return found
        except httpx.TransportError:
            pass
        time.sleep(0.1)
    raise AssertionError("It did not happen.")


def test_two_workers_follow_a_retraining_and_finish_their_requests(task, unused_port):
    cdr.train("Popularity", **task, output_dir="run")
    command = [
        sys.executable,
        "-m",
        "recbole_cdr_plugin",
        "serve",
        "run",
        f"--port={unused_port}",
        "--workers=2",
    ]
    server = subprocess.Popen(command, start_new_session=True)
    try:
        client = httpx.Client(base_url=f"http://127.0.0.1:{unused_port}", trust_env=False, timeout=60)
        first = eventually(lambda: client.get("/health").json())["model_id"]

        def ask(_=None):
            return client.post("/recommend", json={"users": "u1"}, headers={"Connection": "close"}).json()

        with ThreadPoolExecutor(4) as pool:
            answers = pool.map(ask, range(300))
            cdr.train("CMF", **task, objective="ranking", output_dir="run", overwrite=True)
            answers = [*answers, eventually(lambda: (answer := ask())["model_id"] != first and answer)]
        assert len({json.dumps(answer) for answer in answers}) == 2
        counted = client.get("/metrics").text.split('cdr_requests_total{route="/recommend",status="200"} ')[1]
        assert float(counted.split()[0]) >= 300

        body = b'{"users": "u1"}'
        head = f"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
        with socket.create_connection(("127.0.0.1", unused_port)) as begun:
            begun.sendall(f"{head}Content-Type: application/json\r\nExpect: 100-continue\r\n\r\n".encode())
            assert b"100 Continue" in begun.recv(100)
            server.terminate()
            time.sleep(1)
            begun.sendall(body)
            assert b"200 OK" in begun.recv(100)
        assert server.wait(60) == 0
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
