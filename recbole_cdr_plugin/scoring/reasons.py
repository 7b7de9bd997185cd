"""Why items are listed: how much each score falls when one interaction is left out of the history."""

import numpy as np

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.scoring.scorer import Scorer

# Of each side of a history, the latest interactions that are read, and that are tried as a reason.
MOST_READ, MOST_TRIED = 1000, 500
ROWS_AT_ONCE = 200_000
ROUNDING = 1e-5  # of a score: a smaller fall is none


def find_reasons(scorer: Scorer, histories: Histories, lists: np.ndarray, count: int) -> np.ndarray:
    """For each place of `lists`, the `count` history items whose removal lowers its score most.

    Returns:
        [users, places, count] item numbers, best first, with the source's numbered after the target's.
        0 stands where no further item raises the score.
    """
    source, target = (
        side.take(np.arange(len(histories)), MOST_READ) for side in (histories.source, histories.target)
    )
    histories = Histories(histories.users, source, target, new_source=True, new_target=True)
    reasons = np.zeros((*lists.shape, count), np.int64)
    lengths = source.counts + target.counts
    batch_numbers = np.cumsum(lengths * (lengths + lists.shape[1])) // ROWS_AT_ONCE
    for users in np.split(np.arange(len(histories)), np.flatnonzero(np.diff(batch_numbers)) + 1):
        users = users[lengths[users] > 0]
        if len(users):
            tried = _tried_items(histories.take(users))
            falls = _falls(scorer, histories.take(users), tried, lists[users])
            for user, first, last in zip(users, tried.starts, tried.starts[1:]):
                best = np.argsort(-falls[first:last], axis=0, kind="stable")[:count]
                is_reason = np.take_along_axis(falls[first:last], best, axis=0) > 0
                reasons[user, :, : len(best)] = (tried.items[first:last][best] * is_reason).T
    return reasons


def _tried_items(histories: Histories) -> Interactions:
    everyone = np.arange(len(histories))
    source, target = (side.take(everyone, MOST_TRIED) for side in (histories.source, histories.target))
    return target.beside(source).latest()


def _falls(scorer: Scorer, histories: Histories, tried: Interactions, lists: np.ndarray) -> np.ndarray:
    """[tried items, places]. The whole histories are scored in the same way as those that lack an item."""
    owners = np.concatenate([np.arange(len(histories)), tried.users])
    removed = np.concatenate([np.zeros(len(histories), np.int32), tried.items])
    copies = histories.take(owners)
    source = _without(copies.source, removed - histories.target.n_items)
    variants = Histories(copies.users, source, _without(copies.target, removed), True, True)
    rows = np.repeat(np.arange(len(owners)), lists.shape[1])
    scores = scorer.list_scores(variants, rows, lists[owners].ravel()).reshape(len(owners), -1)
    whole, reduced = scores[tried.users], scores[len(histories) :]
    return np.where(whole - reduced > ROUNDING * np.abs(whole), whole - reduced, 0)


def _without(interactions: Interactions, items: np.ndarray) -> Interactions:
    """Each user loses their own one of `items`, with its repeats."""
    return interactions.where(interactions.items != items[interactions.users])
