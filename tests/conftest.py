import logging
import os
import socket

# Before torch loads. Tests compare processes bit for bit, and the number of threads orders sums.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
import synthetic
from hypothesis import HealthCheck, settings

import recbole_cdr_plugin

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """RecBole writes logs into the current folder and reads sys.argv as settings."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["pytest"])


@pytest.fixture(autouse=True)
def root_logger_as_it_was():
    """RecBole's entry points configure it for the whole process."""
    root = logging.getLogger()
    level, handlers = root.level, root.handlers[:]
    yield
    root.setLevel(level)
    for handler in set(root.handlers) - set(handlers):
        root.removeHandler(handler)


@pytest.fixture(scope="session")
def frames():
    return synthetic.planted()


@pytest.fixture(scope="session")
def task(frames, tmp_path_factory):
    return synthetic.write(tmp_path_factory.mktemp("planted"), *frames)


@pytest.fixture(scope="session")
def rating_run(task, tmp_path_factory):
    return recbole_cdr_plugin.train(**task, output_dir=tmp_path_factory.mktemp("rating") / "run")


@pytest.fixture(scope="session")
def ranking_run(task, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranking") / "run"
    return recbole_cdr_plugin.train(
        "PTUPCDR", **task, objective="ranking", embedding_size=8, output_dir=folder
    )


@pytest.fixture
def unused_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def described(tmp_path_factory):
    """The planted task with attributes for items and users."""
    folder = tmp_path_factory.mktemp("described")
    source, target = synthetic.planted(300, 40, 15)
    for domain, frame in ("books", source), ("films", target):
        items = frame[["item_id"]].drop_duplicates()
        recbole_cdr_plugin.convert(
            items.assign(brand=items.item_id.str[-1], price=range(len(items))), domain, folder, kind="item"
        )
    users = source[["user_id"]].drop_duplicates()
    recbole_cdr_plugin.convert(users.assign(region="r" + users.user_id.str[-1]), "books", folder, kind="user")
    return synthetic.write(folder, source, target)
