"""What evaluation and serving ask of a fitted model."""

from collections.abc import Iterator

import numpy as np

from recbole_cdr_plugin.core.content import ItemContent
from recbole_cdr_plugin.core.errors import SettingsError, TrainingError
from recbole_cdr_plugin.core.histories import Basis, Histories
from recbole_cdr_plugin.core.interactions import Interactions

SCORES_AT_ONCE = 2**22
Lists = tuple[np.ndarray, np.ndarray]  # item numbers and scores, [users, k]; item 0 fills a short list


class Scorer:
    """Only `scores` must be given. Override the others where the model has a faster way."""

    vectors_note = ""  # what users of `vectors` must know, if their product is not the whole score

    def scores(self, histories: Histories) -> np.ndarray:
        """Score every target item for a batch of users.

        Args:
            histories: The users' interactions. For ranking they hold likes only.

        Returns:
            [users, items] numbers: ratings, or for ranking anything in which higher is better.
        """
        raise NotImplementedError

    def predict(self, histories: Histories, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """One score for each pair of a row of `histories` and an item number."""
        order = np.argsort(users, kind="stable")
        ordered_users, predictions = users[order], np.empty(len(users), np.float32)
        for rows, scores in self._batches(histories):
            first, last = np.searchsorted(ordered_users, [rows.start, rows.stop])
            pairs = order[first:last]
            predictions[pairs] = scores[users[pairs] - rows.start, items[pairs]]
        return predictions

    def list_scores(self, histories: Histories, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Like `predict`, but the scores that `top_k` goes by."""
        return self.predict(histories, users, items)

    def top_k(self, histories: Histories, k: int, excluded: Interactions, allowed: np.ndarray) -> Lists:
        """Each user's best items of the mask `allowed`, less `excluded`. Ties go to the lower number."""
        items, best = (
            np.zeros((len(histories), k), np.int32),
            np.full((len(histories), k), -np.inf, np.float32),
        )
        for rows, scores in self._batches(histories):
            scores = np.where(allowed, scores, -np.inf)
            barred = excluded.span(rows)
            scores[barred.users, barred.items] = -np.inf
            kth = max(scores.shape[1] - k, 0)
            least = np.partition(scores, kth, axis=1)[:, kth, None]
            users, candidates = np.nonzero((scores >= least) & (scores > -np.inf))
            found = Interactions.from_grouped(users, candidates, scores[users, candidates], scores.shape)
            items[rows], best[rows] = best_of(found, k)
        return items, best

    def basis(self, histories: Histories) -> np.ndarray:
        """What each user's scores rest on, as `Basis` numbers."""
        cold = np.where(histories.source.counts > 0, Basis.source_ratings, Basis.fallback_user)
        return np.where(histories.target.counts > 0, Basis.target_ratings, cold).astype(np.uint8)

    def attention(self, histories: Histories) -> Interactions:
        """The source items that the model weighed for each user, with their weights as values."""
        raise SettingsError("Only PTUPCDR with its attention encoder weighs source items.")

    def vectors(self, histories: Histories) -> tuple[np.ndarray, np.ndarray]:
        """The users' vectors and the items', whose inner product is the score in a list."""
        raise SettingsError("This model has no vectors to export.")

    def with_items(self, content: ItemContent) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The state of this model with more items after its last, and a mask of those that it can score."""
        raise SettingsError("Only CrossRank can list items that come after training.")

    def _batches(self, histories: Histories) -> Iterator[tuple[slice, np.ndarray]]:
        n_items = histories.target.n_items
        step = max(1, SCORES_AT_ONCE // n_items)
        for first in range(0, len(histories), step):
            rows = np.arange(first, min(first + step, len(histories)))
            scores = np.asarray(self.scores(histories.take(rows)), np.float32)
            if scores.shape != (len(rows), n_items):
                raise TrainingError(f"scores gave the shape {scores.shape}, not {(len(rows), n_items)}.")
            if np.isnan(scores[:, 1:]).any():
                raise TrainingError("The model gives scores that are no numbers.")
            yield slice(first, first + len(rows)), scores


def best_of(candidates: Interactions, k: int) -> Lists:
    """Each user's k entries with the highest values."""
    order = np.lexsort((candidates.items, -candidates.values, candidates.users))
    ranked = Interactions(
        candidates.starts, candidates.items[order], candidates.values[order], candidates.n_items
    )
    best = ranked.where(ranked.positions < k)
    return best.padded(best.items, k), best.padded(best.values, k)
