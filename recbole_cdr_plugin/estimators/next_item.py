"""DIF-SR as it is served. RecBole's sequential dataset and the packed trainer fit its network."""

from typing import Any

import numpy as np
import torch

from recbole_cdr_plugin.core.histories import Basis, Histories
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.estimators.estimator import Estimator, State
from recbole_cdr_plugin.scoring.inner_product import InnerProductScorer
from recbole_cdr_plugin.sequential.network import NextItemNetwork

USERS_AT_ONCE = 1024


class NextItem(Estimator):
    """A last coordinate, which is 1 only for a user with no history, selects the items' popularity."""

    def __init__(self, config: Any, schema: Schema) -> None:
        super().__init__(config, schema)
        self.network = NextItemNetwork(config, schema.n_items, schema.item_attributes)
        self.popularity = np.zeros(schema.n_items, np.float32)

    @torch.no_grad()
    def embed(self, histories: Histories) -> np.ndarray:
        items, known = self.network.eval().item_vectors(), np.flatnonzero(histories.target.counts)
        vectors = np.zeros((len(histories), items.shape[1]), np.float32)
        for first in range(0, len(known), USERS_AT_ONCE):
            users = known[first : first + USERS_AT_ONCE]
            latest = histories.target.take(users, latest=self.config.MAX_ITEM_LIST_LENGTH)
            padded = latest.padded(latest.items, latest.counts.max())
            sequences, lengths = (
                torch.as_tensor(a, device=items.device).long() for a in (padded, latest.counts)
            )
            vectors[users] = self.network.encode(sequences, lengths).cpu().numpy()
        return np.column_stack([vectors, histories.target.counts == 0])

    def basis(self, histories: Histories) -> np.ndarray:
        return np.where(histories.target.counts > 0, Basis.history, Basis.fallback_user).astype(np.uint8)

    @torch.no_grad()
    def scorer(self) -> InnerProductScorer:
        items = np.column_stack([self.network.item_vectors().cpu().numpy(), self.popularity])
        items[0] = 0
        return InnerProductScorer(lambda: self, items)

    def state(self) -> State:
        return {name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}

    def load_state(self, state: State) -> None:
        self.network.load_state_dict({name: torch.from_numpy(array) for name, array in state.items()})
