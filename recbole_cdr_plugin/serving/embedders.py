"""Vectors for users whose rows training did not see. This is the only part of serving that needs torch."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.core.layout import Basis
from recbole_cdr_plugin.core.rows import Cohort
from recbole_cdr_plugin.host.registry import model_class
from recbole_cdr_plugin.models.base import StagedModel
from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.serving.saved import SavedModel

PUBLISHED = ("user_vectors", "item_vectors")  # saved once, outside the weights


class Embedder:
    def __init__(self, model: Any) -> None:
        self.model = model

    def __call__(self, cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
        """Vectors and their bases."""
        with torch.inference_mode():
            vectors = [self.model.embed(part) for part in self.model.in_parts(cohort)]
        return torch.cat(vectors).cpu().numpy(), self.model.basis(cohort)

    def attention(self, cohort: Cohort) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Owner, source item and weight of each history item that the encoder read."""
        with torch.inference_mode():
            users = self.model.read(cohort) if isinstance(self.model, BridgedModel) else None
            weights = None if users is None else self.model.bridge.attention(users)
        if users is None or weights is None:
            raise SettingsError("Only PTUPCDR with its attention encoder weighs source items.")
        present = users.present.cpu().numpy()
        return present.nonzero()[0], users.items.cpu().numpy()[present], weights.cpu().numpy()[present]


class SequenceEmbedder(Embedder):
    """One more coordinate, which is 1 for a user with no history, selects the items' popularity."""

    def __call__(self, cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
        items, known = self.model.item_vectors(), np.flatnonzero(cohort.target.counts)
        vectors = np.zeros((len(cohort), items.shape[1] + 1), np.float32)
        vectors[:, -1] = 1
        for first in range(0, len(known), 1024):
            rows = cohort.target.take(known[first : first + 1024], latest=self.model.max_seq_length)
            histories = torch.as_tensor(
                rows.padded(rows.columns, rows.counts.max()), device=items.device
            ).long()
            with torch.inference_mode():
                encoded = self.model.encode(histories, torch.as_tensor(rows.counts, device=items.device))
            vectors[known[first : first + 1024]] = pad(encoded, (0, 1)).cpu().numpy()
        return vectors, np.where(cohort.target.counts > 0, Basis.history, Basis.fallback_user).astype(
            np.uint8
        )


def load_embedder(saved: SavedModel) -> Embedder:
    settings = defaultdict(lambda: None, saved.settings, device=torch.device("cpu"))
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random numbers
        model = model_class(saved.settings["model"])(settings, saved.layout())
    weights = {name: torch.from_numpy(array) for name, array in saved.weights().items()}
    is_staged = isinstance(model, StagedModel)
    if is_staged:
        weights |= {name: torch.from_numpy(getattr(saved, name)) for name in PUBLISHED}
        weights |= {name: model.get_parameter(name) for name in model.unsaved()}
    model.load_state_dict(weights, assign=True)
    return (Embedder if is_staged else SequenceEmbedder)(model.eval())
