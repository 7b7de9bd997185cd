"""A fitted CrossRank: scores and lists for any history."""

from dataclasses import dataclass, replace

import numpy as np

from recbole_cdr_plugin.core.content import ItemContent
from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.crossrank.batches import batch_size, map_batches
from recbole_cdr_plugin.crossrank.paths import Paths, Query
from recbole_cdr_plugin.crossrank.ranker import Ranker
from recbole_cdr_plugin.crossrank.terms import ContentEncoder
from recbole_cdr_plugin.kernels.selection import largest_allowed
from recbole_cdr_plugin.scoring.scorer import Lists

SHORTLIST = 1024  # the fewest items that are scored in full for a list
PAIRS_PER_BATCH = 32_768
USERS_PER_BATCH = 256


@dataclass(frozen=True)
class Model:
    """A score depends on the history and the item alone, so known and new users are served alike."""

    paths: Paths
    ranker: Ranker
    encoder: ContentEncoder
    bestsellers: np.ndarray  # each item's score where the network is not trusted

    def scores(self, histories: Histories) -> np.ndarray:
        """Users by all items."""
        items = np.arange(self.paths.n_items)
        scores = np.zeros((len(histories), len(items)), np.float32)

        def work(users: np.ndarray) -> None:
            scores[users] = self._score(self.paths.read(histories, users), np.tile(items, (len(users), 1)))

        map_batches(work, np.arange(len(histories)), min(PAIRS_PER_BATCH // len(items), USERS_PER_BATCH))
        return scores

    def pair_scores(self, histories: Histories, pairs: Interactions) -> np.ndarray:
        """One score for each entry of `pairs`, which has a row for each history."""
        scores = np.zeros(len(pairs), np.float32)

        def work(users: np.ndarray) -> None:
            own = pairs.take(users)
            found = self._score(self.paths.read(histories, users), own.padded(own.items, own.counts.max()))
            scores[pairs.starts[users][own.users] + own.positions] = found[own.users, own.positions]

        # Users with about as many pairs go together, so that padding at most doubles the work.
        magnitudes = np.frexp(pairs.counts)[1]
        for magnitude in np.unique(magnitudes[pairs.counts > 0]).tolist():
            size = min(PAIRS_PER_BATCH >> magnitude, USERS_PER_BATCH)
            map_batches(work, np.flatnonzero(magnitudes == magnitude), size)
        return scores

    def top_k(self, histories: Histories, k: int, excluded: Interactions, allowed: np.ndarray) -> Lists:
        """The best of a shortlist of the items that pass both filters, so a filter never shortens a list."""
        size = min(max(SHORTLIST, 2 * k), int(np.count_nonzero(allowed)))
        items = np.zeros((len(histories), k), np.int32)
        scores = np.full(items.shape, -np.inf, np.float32)

        def work(users: np.ndarray) -> None:
            query = self.paths.read(histories, users)
            shortlist, is_open = self._shortlist(query, allowed, size, excluded.take(users))
            found = np.where(is_open, self._score(query, shortlist), -np.inf)
            best = np.argsort(-found, axis=1, kind="stable")[:, :k]
            scores[users, :size] = np.take_along_axis(found, best, axis=1)
            items[users, :size] = np.take_along_axis(shortlist * is_open, best, axis=1)

        if size:
            n_users = min(batch_size(self.paths.n_items), PAIRS_PER_BATCH // size)
            map_batches(work, np.arange(len(histories)), n_users)
        return items, scores

    def with_items(self, content: ItemContent) -> "Model":
        """This model with more target items, numbered after the present ones, which have only content."""
        bestsellers = np.pad(self.bestsellers, (0, len(content.texts)), mode="minimum")
        return replace(
            self, paths=self.paths.with_items(self.encoder.encode(content)), bestsellers=bestsellers
        )

    def _score(self, query: Query, items: np.ndarray) -> np.ndarray:
        scores = []
        for part in np.split(items, range(PAIRS_PER_BATCH, items.shape[1], PAIRS_PER_BATCH), axis=1):
            features = self.paths.features(query, np.ascontiguousarray(part, np.int32))
            scores.append(self.ranker.score(query.features, features, self.bestsellers[part]))
        return np.hstack(scores)

    def _shortlist(
        self, query: Query, allowed: np.ndarray, size: int, barred: Interactions
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each user's `size` likeliest allowed items, by rising number, and which are not barred."""
        proposal = self.paths.proposal(query)
        proposal[barred.users, barred.items] = 0
        shortlist = np.stack([largest_allowed(weights, allowed, size) for weights in proposal])
        return shortlist, np.take_along_axis(proposal, shortlist, axis=1) > 0
