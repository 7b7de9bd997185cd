"""A model's answers beside the held-out interactions."""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_plugin.core.interactions import Interactions


@dataclass(frozen=True)
class Outcome:
    """A prediction for each held-out interaction, or a list of item numbers for each of their users.

    Where each interaction is a case of its own, it stands as a user, and `users` says whose it is.
    """

    held_out: Interactions
    predictions: np.ndarray | None = None
    lists: np.ndarray | None = None
    users: np.ndarray | None = None

    @property
    def ranks(self) -> np.ndarray:
        """Each interaction's place in its user's list, from 1; 0 if it is not there."""
        assert self.lists is not None
        matches = self.lists[self.held_out.users] == self.held_out.items[:, None]
        return matches.any(1) * (matches.argmax(1) + 1)

    @property
    def hits(self) -> np.ndarray:
        """Whether each place of each list holds a held-out item."""
        assert self.lists is not None
        hits = np.zeros((len(self.lists), self.lists.shape[1] + 1), np.int64)
        hits[self.held_out.users, self.ranks] = 1
        return hits[:, 1:]

    @property
    def gains(self) -> np.ndarray:
        """Each user's NDCG, or minus their summed squared error: what choices are made by."""
        if self.predictions is not None:
            squares = (self.predictions - self.held_out.values) ** 2
            return -np.bincount(self.held_out.users, squares, self.held_out.shape[0])
        hits = self.hits
        discounts = 1 / np.log2(np.arange(hits.shape[1]) + 2)
        most = np.r_[1, discounts.cumsum()][np.minimum(self.held_out.counts, len(discounts))]
        return hits @ discounts / most

    def variety(self, n_items: int, length: int = 10) -> dict[str, float]:
        """The share of the items in any list, of a list that two users have in common, and of the lists
        that hold the commonest item."""
        assert self.lists is not None
        own = self.lists if self.users is None else self.lists[np.unique(self.users, return_index=True)[1]]
        counts, n_lists = np.bincount(own[:, :length].ravel(), minlength=2)[1:], len(own)
        overlap = (counts * (counts - 1)).sum() / max(counts.sum() * (n_lists - 1), 1)
        figures = {
            "coverage": np.count_nonzero(counts) / n_items,
            "overlap": overlap,
            "commonest": counts.max() / n_lists,
        }
        return {name: round(float(value), 4) for name, value in figures.items()}
