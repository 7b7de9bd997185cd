"""A large batch of lists on a Dask cluster. Each worker is sent the model once, and needs no file."""

from concurrent.futures import CancelledError
from typing import Any

import numpy as np

from recbole_cdr_plugin.core.cluster import connect
from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.scoring.scorer import Lists

USERS_IN_A_TASK = 5000


def top_k_on_cluster(
    address: str, recommender: Any, histories: Histories, k: int, excluded: Interactions, allowed: np.ndarray
) -> Lists:
    parts = np.array_split(np.arange(len(histories)), 1 + len(histories) // USERS_IN_A_TASK)
    with connect(address) as client:
        from distributed import KilledWorker

        try:
            client.wait_for_workers(1)
            model, mask = client.scatter([recommender, allowed], broadcast=True, hash=False)
            batches = client.scatter([_Batch(histories, excluded, part) for part in parts], hash=False)
            answers = client.gather(client.map(_top_k, batches, model=model, k=k, allowed=mask, pure=False))
        except (OSError, CancelledError, KilledWorker) as error:
            raise SettingsError(f"The cluster at {address} lost the work: {error}") from None
    lists, scores = map(np.concatenate, zip(*answers))
    return lists, scores


class _Batch:
    def __init__(self, histories: Histories, excluded: Interactions, users: np.ndarray) -> None:
        self.histories, self.excluded = histories.take(users), excluded.take(users)


def _top_k(batch: _Batch, model: Any, k: int, allowed: np.ndarray) -> Lists:
    return model._scorer.top_k(batch.histories, k, batch.excluded, allowed)
