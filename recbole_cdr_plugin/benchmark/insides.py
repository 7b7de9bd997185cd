"""Samples from within a fitted bridge, for the report's pictures."""

from typing import Any

import numpy as np
import torch

from recbole_cdr_plugin.core.rows import Question
from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.runs.experiment import Experiment
from recbole_cdr_plugin.runs.outputs import source_titles

VECTOR_USERS, ATTENTION_USERS = 300, 4
FEWEST_ROWS = 5  # a vector fitted to fewer is mostly its prior, and a shorter history has little to weigh


def _sample(counts: np.ndarray, size: int) -> np.ndarray:
    """The same users for every model, and those with enough rows first."""
    order = np.random.RandomState(0).permutation(len(counts))
    return np.sort(order[np.argsort(counts[order] < FEWEST_ROWS, kind="stable")][:size])


@torch.no_grad()
def target_vectors(model: BridgedModel, test: Question) -> dict[str, np.ndarray]:
    """Test users' vectors as bridged, and as fitted to their held-out rows with the items held still."""
    index = _sample(test.asked.counts, VECTOR_USERS)
    cohort, rows = test.known.take(index), model.prepared(test.asked.take(index))
    profiles = {
        "bridged": model.target.from_bridge(model.bridge(model.read(cohort))),
        "fitted": model.target.fold_in(rows, cohort.users),
    }
    width = model.width + (not model.is_ranking)  # with the user's bias
    return {f"vectors.{name}": vectors[:, :width].cpu().numpy() for name, vectors in profiles.items()}


@torch.no_grad()
def attention_rows(experiment: Experiment, test: Question) -> list[dict[str, Any]]:
    """The weight of each history item of a few test users; nothing if the bridge has no such weights."""
    model, split = experiment.model, experiment.dataset.split
    cohort = test.known.take(_sample(test.known.source.counts, ATTENTION_USERS))
    users = model.read(cohort)
    weights = model.bridge.attention(users)
    if weights is None:
        return []
    titles = source_titles(experiment.dataset.root, split.catalogue).tokens
    owners = users.present.nonzero()[:, 0].tolist()
    return [
        {
            "user_id": str(split.domains.users.tokens[cohort.users[owner]]),
            "item_id": str(split.catalogue.tokens[item]),
            "title": str(titles[item]) if item < len(titles) else "",
            "weight": weight,
        }
        for owner, item, weight in zip(
            owners, users.items[users.present].tolist(), weights[users.present].tolist()
        )
    ]
