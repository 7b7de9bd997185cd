"""The reasons for lists, in the user's own ids."""

from collections.abc import Callable

import numpy as np

from recbole_cdr_plugin.core.histories import Histories
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.scoring.reasons import MOST_TRIED, find_reasons
from recbole_cdr_plugin.scoring.scorer import Lists, Scorer

NO_REASON = "trending"
SEPARATOR = "|"


def because(
    scorer: Scorer,
    schema: Schema,
    histories: Histories,
    lists: np.ndarray,
    lists_of: Callable[[Histories], Lists],
    count: int,
) -> np.ndarray:
    """One text for each listed item. It is trending if it would stand as high for a user with no history."""
    reasons = find_reasons(scorer, histories, lists, min(count, 2 * MOST_TRIED))
    users = np.arange(len(histories))
    blank = Histories(
        np.zeros_like(histories.users), histories.source.take(users, 0), histories.target.take(users, 0)
    )
    for user, (own, anyones) in enumerate(zip(lists, lists_of(blank)[0])):
        _, places, places_for_anyone = np.intersect1d(own, anyones, return_indices=True)
        reasons[user, places[places_for_anyone <= places]] = 0
    texts = (
        SEPARATOR.join(_id_of(schema, item) for item in row if item) for row in reasons[lists > 0].tolist()
    )
    return np.array([text or NO_REASON for text in texts], object)


def _id_of(schema: Schema, item: int) -> str:
    is_source = item >= schema.n_items
    return schema.source_ids[item - schema.n_items] if is_source else schema.target.items.tokens[item]
