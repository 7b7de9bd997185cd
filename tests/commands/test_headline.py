import gzip
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import yaml
from synthetic import planted

from recbole_cdr_plugin.cli import main
from recbole_cdr_plugin.settings.files import read_config

AMAZON = {"user_id": "reviewerID", "item_id": "asin", "rating": "overall", "timestamp": "unixReviewTime"}


def test_a_paper_task_runs_from_an_empty_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    served, names = (
        tmp_path_factory.mktemp("served"),
        list(read_config("task1.yaml")["downloads"]),
    )
    for name, frame in zip(names, planted(60, 30, 8)):
        lines = frame.rename(columns=AMAZON).to_json(orient="records", lines=True)
        (served / f"{name}.json.gz").write_bytes(gzip.compress(lines.encode()))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        mirror = {name: {"url": f"http://127.0.0.1:{server.server_port}/{name}.json.gz"} for name in names}
        Path("mirror.yaml").write_text(yaml.safe_dump({"downloads": mirror}))
        status = main(
            ["train", "--model=PTUPCDR", "--config_files=task1.yaml mirror.yaml", "--output_dir=run"]
        )
        server.shutdown()
    counts = json.loads(Path("run/result.json").read_text())["counts"]
    assert status == 0 and (counts["target"]["name"], counts["target"]["rows"]) == ("CDs_and_Vinyl", 480)
