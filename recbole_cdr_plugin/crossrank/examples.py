"""What the meta network learns from: a fold's held-out items, each user's among a sample of the others."""

from dataclasses import dataclass, fields, replace

import numpy as np

from recbole_cdr_plugin.core.histories import HeldOut
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.crossrank.batches import batch_size, map_batches
from recbole_cdr_plugin.crossrank.paths import USER_FEATURES, Paths
from recbole_cdr_plugin.crossrank.rows import strengths_of
from recbole_cdr_plugin.kernels.selection import sample_items

N_ITEMS = 112  # for each user, held-out and sampled together
MAX_HELD_OUT = 24

NO_HISTORY, COLD, WARM = KINDS = range(3)


@dataclass(frozen=True)
class Examples:
    """One row for each validation user of each fold. A user's held-out items come first."""

    users: np.ndarray
    user_features: np.ndarray
    features: np.ndarray  # examples by features by items
    labels: np.ndarray  # the strength of a held-out item, and 0 for a sampled one
    log_weights: np.ndarray  # of how many items a sampled one stands for

    @classmethod
    def concatenate(cls, parts: list["Examples"]) -> "Examples":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def kinds_of(user_features: np.ndarray) -> np.ndarray:
    """NO_HISTORY, COLD or WARM for each user."""
    is_cold, is_empty = (user_features[:, USER_FEATURES.index(name)] > 0 for name in ("is_cold", "is_empty"))
    return np.where(is_empty, NO_HISTORY, np.where(is_cold, COLD, WARM))


def draw_examples(
    paths: Paths, held_out: HeldOut, schema: Schema, quota: int, rng: np.random.Generator
) -> list[Examples]:
    """Examples of at most `quota` users of each kind, in batches. `paths` must not have seen `held_out`."""
    is_known = paths.is_known
    held_out = _answerable(held_out, schema, is_known)
    held_out = held_out.take(_choose_users(held_out, quota, rng))
    # Viewed items too: the histories keep one row of a pair, so no view in them is ever seen to be bought.
    owned = held_out.histories.target.followed_by(schema.owned(held_out.histories))
    wanted = held_out.interactions.where(~owned.has(held_out.interactions))
    items, labels = _place_held_out(wanted, paths.layout.target_mean, rng)
    offsets = rng.random(len(held_out))

    def draw(users: np.ndarray) -> Examples:
        query = paths.read(held_out.histories, users)
        proposal = paths.proposal(query)
        proposal *= is_known
        for rows in (wanted.take(users), owned.take(users)):
            proposal[rows.users, rows.items] = 0
        own_items = items[users]
        log_weights = sample_items(proposal, offsets[users], own_items, labels[users])
        features = paths.features(query, own_items)
        return Examples(held_out.histories.users[users], query.features, features, labels[users], log_weights)

    return map_batches(draw, np.flatnonzero(wanted.counts), batch_size(paths.n_items))


def _answerable(held_out: HeldOut, schema: Schema, is_known: np.ndarray) -> HeldOut:
    """The successes on items that the paths can score, weighed like training rows."""
    held_out = schema.to_predict(held_out)
    rows = held_out.interactions
    rows = replace(rows.where(np.isin(rows.items, np.flatnonzero(is_known))), n_items=len(is_known))
    return HeldOut(held_out.histories, schema.relevant(replace(held_out.histories, target=rows)).target)


def _choose_users(held_out: HeldOut, quota: int, rng: np.random.Generator) -> np.ndarray:
    users = rng.permutation(np.flatnonzero(held_out.interactions.counts))
    is_warm = held_out.histories.target.counts[users] > 0
    has_source = held_out.histories.source.counts[users] > 0
    newcomers = users[~is_warm & ~has_source][: quota // 4]  # they differ only in what they took
    return np.concatenate([users[is_warm][:quota], users[~is_warm & has_source][:quota], newcomers])


def _place_held_out(
    wanted: Interactions, mean_value: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    items = np.zeros((wanted.shape[0], N_ITEMS), np.int32)
    labels = np.zeros(items.shape, np.float32)
    shuffled = np.lexsort((rng.random(len(wanted.items)), wanted.users))
    places = wanted.positions
    fits = places < MAX_HELD_OUT
    at = wanted.users[fits], places[fits]
    items[at] = wanted.items[shuffled[fits]]
    labels[at] = strengths_of(wanted, mean_value)[shuffled[fits]]
    return items, labels
