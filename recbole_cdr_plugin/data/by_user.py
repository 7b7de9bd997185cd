"""The paper's split: whole users are held out, and are cold in the target."""

import re

import numpy as np

from recbole_cdr_plugin.core.atomic import USER
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.data.domains import Domains
from recbole_cdr_plugin.data.split import (
    FEWEST_TO_TRAIN,
    FEWEST_TO_VALIDATE,
    Split,
    everyone,
    hidden,
    with_same_items,
)
from recbole_cdr_plugin.settings.run import SplitConfig
from recbole_cdr_plugin.tables.reader import read_ids


def split_by_user(domains: Domains, schema: Schema, config: SplitConfig) -> Split:
    known = everyone(domains, schema)
    users, source, target = known.users, known.source, known.target
    shared = np.flatnonzero(source.counts * target.counts)
    # Users are numbered in the order of their ids, and RandomState's stream never changes.
    random = np.random.RandomState(config.split_seed)
    test, valid = _held_out_users(schema, random.permutation(shared), config)
    training = target.without(test)
    schema = with_same_items(schema, domains, training, config.same_items)
    for_test = (
        hidden(source, schema, target.without(np.delete(users, test))) if config.hide_shared_items else source
    )
    for_valid = (
        hidden(for_test, schema, target.without(np.delete(users, valid)))
        if config.hide_shared_items
        else source
    )
    if config.shuffle_histories:
        donors = users.copy()
        for group in (test, valid, np.setdiff1d(shared, np.r_[test, valid])):
            donors[group] = random.permutation(group)
        for_test, for_valid = for_test.take(donors), for_valid.take(donors)
    final = Histories(users, for_test, training)
    tuning = Histories(users, for_valid, training.without(valid)) if len(valid) else final
    counts = {
        "shared_users": len(shared),
        "source_rows_hidden_for_test": len(source) - len(for_test),
        "source_rows_hidden_for_validation": len(for_test) - len(for_valid),
    }
    held_out = [HeldOut(part, target).take(group) for part, group in ((tuning, valid), (final, test))]
    return Split(
        schema,
        tuning,
        held_out[0],
        final,
        held_out[1],
        schema.owned(known),
        counts,
    )


def _held_out_users(
    schema: Schema, shuffled: np.ndarray, config: SplitConfig
) -> tuple[np.ndarray, np.ndarray]:
    if config.test_users is None:
        test = shuffled[: round(config.test_ratio * len(shuffled))]
    else:
        test = _listed_users(schema, shuffled, config.test_users)
    rest = shuffled[~np.isin(shuffled, test)]
    if len(rest) < FEWEST_TO_TRAIN or (config.test_ratio and not len(test)):
        raise DataError(
            f"Too few shared users to split: of {len(shuffled)}, {len(test)} would be tested and {len(rest)} "
            "left to train on. Change test_ratio (0 trains on everyone), or bring more users."
        )
    n_valid = min(round(config.valid_ratio * len(rest)), len(rest) - FEWEST_TO_TRAIN)
    valid = rest[len(rest) - n_valid :] if n_valid >= FEWEST_TO_VALIDATE else rest[:0]
    return np.sort(test), np.sort(valid)


def _listed_users(schema: Schema, shared: np.ndarray, listed: str | list[str]) -> np.ndarray:
    try:
        ids = read_ids(listed, USER)
    except DataError as error:  # its cure is a reading option, which `train` does not take
        cause = re.split(r"(?<=\.) (?=[^.]*--)", str(error))[0]
        raise DataError(f"{cause} test_users must be UTF-8 text with a user_id column.") from None
    users = schema.users.encode(ids)
    outside = np.flatnonzero(~np.isin(users, shared))
    if len(outside) or not len(users):
        example = f", such as '{ids[outside[0]]}'" if len(outside) else ""
        raise DataError(
            f"test_users lists {len(ids)} users, and {len(outside)} are not in both domains{example}."
        )
    return np.unique(users)
