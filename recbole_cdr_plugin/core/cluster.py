"""The connection to a Dask scheduler."""

import logging
from typing import Any

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.core.extras import require

CONNECT_SECONDS = 10


def connect(address: str) -> Any:
    require("distributed", "cluster")
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(f"No Dask scheduler answers at {address}: {error}") from None
    if not client.nthreads():
        logger = logging.getLogger("recbole_cdr_plugin")
        logger.warning(f"Waiting for a worker. Start one with: dask worker {address} --nthreads 1")
    return client
