"""From a command to listening processes."""

import json
import logging
import os
import socket
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.core.extras import require

TOKEN = "CDR_TOKEN"  # not a flag, which other users of the machine could read
SERVED = "CDR_SERVED"  # tells the workers what to load
SHORTEST_TOKEN = 16
SECONDS_TO_FINISH = 30


def serve(run: str, host: str, port: int, workers: int, model: str | None) -> None:
    """Answer until SIGTERM or Ctrl-C, and then finish the requests that have begun."""
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        require(module, "serve")
    import uvicorn

    from recbole_cdr_plugin.serving.recommender import Recommender

    _check(host, port, workers)
    folder = Path(run).expanduser().absolute()
    os.environ[SERVED] = json.dumps([str(folder), model])
    settings: dict[str, Any] = {"host": host, "port": port, "timeout_graceful_shutdown": SECONDS_TO_FINISH}
    with TemporaryDirectory() as metrics, suppress(KeyboardInterrupt):
        if workers > 1:
            Recommender(folder, model)  # or workers that cannot load would be started again and again
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        uvicorn.run(f"{__name__}:worker_app", factory=True, workers=workers, access_log=False, **settings)


def _check(host: str, port: int, workers: int) -> None:
    from recbole_cdr_plugin.server.guard import is_loopback

    token = os.environ.get(TOKEN)
    if not (token or is_loopback(host)):
        raise SettingsError(
            f"Other machines can reach {host}. Set the environment variable {TOKEN} to a secret."
        )
    if token is not None and not (
        len(token) >= SHORTEST_TOKEN and token.isascii() and token == token.strip()
    ):
        raise SettingsError(
            f"{TOKEN} must have at least {SHORTEST_TOKEN} ASCII characters, and no spaces around."
        )
    if not (0 < port < 2**16 and 0 < workers <= 256):
        raise SettingsError("--port must be from 1 to 65535, and --workers from 1 to 256.")
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise SettingsError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None


def worker_app() -> Any:
    from threadpoolctl import threadpool_limits

    from recbole_cdr_plugin.server.app import make_app
    from recbole_cdr_plugin.server.watching import Watcher

    # Its warnings would come with each request.
    logging.getLogger("recbole_cdr_plugin").setLevel(logging.ERROR)
    # After each small product, BLAS's idle threads would spin on the cores that other requests need.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    threadpool_limits(1, "blas")
    folder, model = json.loads(os.environ[SERVED])
    watcher = Watcher(Path(folder), model)
    return make_app(watcher, os.environ.get(TOKEN))
