"""Batches of both domains' interactions, each with negatives that its user does not have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.joint.domains import Domains
from recbole_cdr_plugin.kernels.distributed import own_share

MOST_REDRAWS = 20  # a user may have every item


@dataclass(frozen=True)
class Batch:
    domain: int
    users: Tensor  # [rows, 1]
    items: Tensor  # [rows, 1 + negatives]; the first is the user's


class Sampler:
    """Goes through one domain's interactions again and again, each time in a new order."""

    def __init__(self, rows: Interactions, neg_sampling: dict[str, int], random: np.random.Generator) -> None:
        self.rows, self.random = rows, random
        ((distribution, self.n_negatives),) = neg_sampling.items()
        self.candidates = np.flatnonzero(rows.item_counts) if distribution == "uniform" else rows.items
        self.waiting = np.zeros(0, np.int64)

    def draw(self, n: int) -> np.ndarray:
        """The next n interactions as rows of user, item and negatives."""
        while len(self.waiting) < n:
            self.waiting = np.r_[self.waiting, self.random.permutation(len(self.rows))]
        chosen, self.waiting = np.sort(self.waiting[:n]), self.waiting[n:]  # by user, which searches faster
        users = self.rows.users[chosen].astype(np.int64)
        negatives = self._negatives(users.repeat(self.n_negatives)).reshape(n, -1)
        return self.random.permutation(np.column_stack([users, self.rows.items[chosen], negatives]))

    def _negatives(self, users: np.ndarray) -> np.ndarray:
        items, wanted = np.zeros_like(users), np.arange(len(users))
        for _ in range(MOST_REDRAWS):
            items[wanted] = self.random.choice(self.candidates, len(wanted))
            wanted = wanted[self.rows.places_of(users[wanted], items[wanted]) >= 0]
            if not len(wanted):
                break
        return items


class Batches:
    """An epoch is one pass over the last of the `chosen` domains. The others keep step with it."""

    def __init__(
        self, domains: Domains, chosen: Sequence[int], config: Any, random: np.random.Generator
    ) -> None:
        self.device = domains.device
        self.samplers = {d: Sampler(domains.users[d].neighbours, config.neg_sampling, random) for d in chosen}
        leading = self.samplers[chosen[-1]]
        self.n_rows = len(leading.rows)
        most_rows = max(config.train_batch_size // (1 + leading.n_negatives), 1)
        self.n_steps = -(-self.n_rows // most_rows)

    def epoch(self) -> Iterator[tuple[list[Batch], float]]:
        """Each step's batches, cut down to this process's rows, and which share of the step those are."""
        # Steps of one size: a last one of a few rows would move the weights as far as a full one.
        for n in np.diff(np.arange(self.n_steps + 1) * self.n_rows // self.n_steps).tolist():
            batches = [self._own_batch(domain, n) for domain in self.samplers]
            yield batches, len(batches[0].users) / n

    def _own_batch(self, domain: int, n: int) -> Batch:
        rows = own_share(torch.as_tensor(self.samplers[domain].draw(n), device=self.device))
        return Batch(domain, rows[:, :1], rows[:, 1:])
