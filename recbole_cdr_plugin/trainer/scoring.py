"""Held-out users' predictions or lists, handed to RecBole's evaluator."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from recbole.evaluator import Evaluator
from recbole.evaluator.collector import DataStruct
from torch import Tensor

from recbole_cdr_plugin.core.errors import SettingsError, TrainingError
from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.solvers.topk import ItemIndex


@dataclass(frozen=True)
class Outcome:
    """A prediction for each asked row, or a list of item numbers for each of its owners."""

    asked: Rows
    predictions: np.ndarray | None = None
    lists: np.ndarray | None = None

    @property
    def ranks(self) -> np.ndarray:
        """Each asked row's place in its user's list, from 1; 0 if it is not there."""
        assert self.lists is not None
        matches = self.lists[self.asked.owners] == self.asked.columns[:, None]
        return matches.any(1) * (matches.argmax(1) + 1)

    @property
    def hits(self) -> np.ndarray:
        """Whether each place of each list holds an asked item."""
        assert self.lists is not None
        hits = np.zeros((len(self.lists), self.lists.shape[1] + 1), np.int64)
        hits[self.asked.owners, self.ranks] = 1
        return hits[:, 1:]


def predicted(
    users: Tensor, items: Tensor, asked: Rows, low: float = -np.inf, high: float = np.inf
) -> Outcome:
    owners, columns = (
        torch.as_tensor(a, device=users.device).split(2**16) for a in (asked.owners, asked.columns)
    )
    scores = [(users.index_select(0, u) * items.index_select(0, i)).sum(1) for u, i in zip(owners, columns)]
    return Outcome(asked, predictions=torch.cat(scores).clamp(low, high).cpu().numpy())


def listed(users: Tensor, items: Tensor, asked: Rows, excluded: Rows, k: int) -> Outcome:
    vectors = users.cpu().numpy()
    index = ItemIndex(items.cpu().numpy(), np.arange(1, len(items)), vectors)
    return Outcome(asked, lists=index.best(vectors, excluded, k)[0])


def plain_error(outcome: Outcome) -> float:
    """RMSE, or minus the discounted hits: how stages compare their own settings. Lower is better."""
    if outcome.predictions is not None:
        return float(np.sqrt(np.mean((outcome.predictions - outcome.asked.values) ** 2, dtype=float)))
    return -float(list_gains(outcome).mean())


def list_gains(outcome: Outcome) -> np.ndarray:
    """Each user's discounted hits, as a share of the most that they could get."""
    hits = outcome.hits
    discounts = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    best = np.r_[1, discounts.cumsum()][np.minimum(outcome.asked.counts, len(discounts))]
    return hits @ discounts / best


def evidence(gains: np.ndarray) -> float:
    """The mean of users' gains, in standard errors."""
    spread = gains.std(ddof=1) if len(gains) > 1 else 0
    return float(gains.mean() / spread * len(gains) ** 0.5) if spread else 0.0


def metrics(config: Any, outcome: Outcome, item_counts: np.ndarray) -> dict[str, float]:
    """`item_counts` are the training rows per target item, which popularity metrics need."""
    collected, evaluator = DataStruct(), Evaluator(config)
    if outcome.predictions is not None:
        if not np.isfinite(outcome.predictions).all():
            raise TrainingError("The model predicts numbers that are not finite. Lower learning_rate.")
        collected["rec.score"] = torch.as_tensor(outcome.predictions).double()[:, None]
        collected["data.label"] = torch.tensor(outcome.asked.values).double()[:, None]
    else:
        collected["rec.items"] = torch.as_tensor(outcome.lists)
        collected["rec.topk"] = torch.as_tensor(np.column_stack([outcome.hits, outcome.asked.counts]))
        collected["data.num_items"] = len(item_counts)
        collected["data.count_items"] = Counter({item: n for item, n in enumerate(item_counts.tolist()) if n})
    for name, metric in evaluator.metric_class.items():
        if not all(need in collected for need in metric.metric_need):
            raise SettingsError(
                f"The metric {name} is not available with objective {config['objective']} across domains."
            )
    return {name: float(value) for name, value in evaluator.evaluate(collected).items()}
