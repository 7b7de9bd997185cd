"""Samples from within a fitted bridge, for the report's pictures."""

from typing import Any

import numpy as np
import torch

from recbole_cdr_plugin.core.errors import SettingsError
from recbole_cdr_plugin.core.histories import HeldOut
from recbole_cdr_plugin.estimators.bridged import Bridged

VECTOR_USERS, ATTENTION_USERS = 300, 4
FEWEST_ROWS = 5  # a vector fitted to fewer is mostly its prior, and a shorter history has little to weigh


def _sample(counts: np.ndarray, size: int) -> np.ndarray:
    """The same users for every model, and those with enough rows first."""
    order = np.random.RandomState(0).permutation(len(counts))
    return np.sort(order[np.argsort(counts[order] < FEWEST_ROWS, kind="stable")][:size])


@torch.no_grad()
def target_vectors(model: Bridged, test: HeldOut) -> dict[str, np.ndarray]:
    """Test users' factors and bias as bridged, and as folded in from their held-out rows."""
    sample = test.take(_sample(test.interactions.counts, VECTOR_USERS))
    histories = model.standardization(model.schema.relevant(sample.histories))
    known = sample.interactions.where(sample.interactions.items < model.schema.n_items)
    embeddings = {
        "bridged": model.target.decode(model.bridge(model.features(histories))),
        "fitted": model.target.fold_in(model.standardization.of_target(known), histories.users),
    }
    return {
        f"vectors.{name}": torch.cat([e.factors, e.bias], 1).cpu().numpy() for name, e in embeddings.items()
    }


def attention_rows(model: Bridged, test: HeldOut) -> list[dict[str, Any]]:
    """The weight of each history item of a few test users; nothing if the bridge has no such weights."""
    schema = model.schema
    histories = schema.relevant(test.histories.take(_sample(test.histories.source.counts, ATTENTION_USERS)))
    try:
        read = model.attention(histories)
    except SettingsError:
        return []
    columns = (
        schema.users.tokens[histories.users[read.users]],
        schema.source_ids[read.items],
        schema.source_titles[read.items],
    )
    return [
        dict(zip(("user_id", "item_id", "title", "weight"), row))
        for row in zip(*columns, read.values.tolist())
    ]
