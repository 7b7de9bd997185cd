"""A shop's split: train on the past, and test on the next period."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timezone

import numpy as np
import pyarrow as pa

from recbole_cdr_plugin.core.atomic import FIRST_UNIX_TIME
from recbole_cdr_plugin.core.errors import DataError
from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.core.schema import Schema
from recbole_cdr_plugin.data.domains import Domains
from recbole_cdr_plugin.data.rows import as_table, held_out_rows, without_owned
from recbole_cdr_plugin.data.split import (
    FEWEST_TO_TRAIN,
    FEWEST_TO_VALIDATE,
    Split,
    everyone,
    with_same_items,
)
from recbole_cdr_plugin.settings.run import SplitConfig
from recbole_cdr_plugin.tables.times import in_seconds

PERIOD = 0.1  # of the target's rows: the length of a validation period, and by default of the test's


def why_untimed(domains: Domains) -> str | None:
    """What keeps the domains from being cut at one moment, if anything."""
    clocks = set()
    for domain in (*domains.sources, domains.target):
        times = domain.log.times
        if times is None or np.isnan(times).any():
            return f"{domain.name} has rows without a time"
        if np.ptp(times) == 0 or np.ptp(times - domain.log.positions) == 0:
            return f"the times of {domain.name} tell no user's moment from another's"
        clocks.add(times.max() >= FIRST_UNIX_TIME)
    return "some domains have dates, and others periods" if len(clocks) > 1 else None


def split_by_time(domains: Domains, describe: Callable[[Domains], Schema], config: SplitConfig) -> Split:
    """The test's model is built from the past alone: later rows do not even number its users and items."""
    if cause := why_untimed(domains):
        raise DataError(f"The split by time is not possible: {cause}. Use split_by user or row.")
    is_tested = bool(config.test_ratio) or config.test_from is not None
    cut = _test_cut(domains.target.log, config.test_from) if is_tested else np.inf
    past = domains.before(cut).compacted() if is_tested else domains
    # Users are numbered in the order of their ids, and RandomState's stream never changes.
    random = np.random.RandomState(config.split_seed)
    past = past.shuffled(config.split_seed) if config.shuffle_histories else past
    schema = describe(past)
    known = everyone(past, schema)
    shared = random.permutation(known.shared().users)
    withheld = shared[: round(config.test_ratio * len(shared))]
    if len(shared) - len(withheld) < FEWEST_TO_TRAIN:
        raise DataError(
            f"Too few shared users to split: {len(shared)} have rows in both domains before the cut, and "
            f"{len(withheld)} would be tested. Change test_from or test_ratio, or use split_by user."
        )
    final = replace(known, target=known.target.without(withheld))
    schema = with_same_items(schema, past, final.target, config.same_items)
    tuning, valid = _validation(past, schema, withheld, config.valid_ratio, random)
    counts = {"shared_users": len(shared)}
    split = Split(
        schema, tuning or final, valid, final, None, schema.owned(known), counts, predicts_future=True
    )
    return _with_test(split, domains, cut, withheld) if is_tested else split


def _test_cut(log: Interactions, test_from: float | None) -> float:
    assert log.times is not None
    first, last = log.times.min(), log.times.max()
    cut = _last_period(log.times) if test_from is None else in_seconds(pa.array([test_from]))[0].as_py()
    if not first < cut <= last:
        raise DataError(
            f"The cut at {moment(cut)} leaves no rows on one side: the target's run from {moment(first)} "
            f"to {moment(last)}. Give another test_from."
        )
    return cut


def _last_period(times: np.ndarray) -> float:
    return float(np.quantile(times, 1 - PERIOD, method="higher"))


def moment(time: float) -> str:
    if time < FIRST_UNIX_TIME:
        return f"{time:.12g}"
    return datetime.fromtimestamp(time, timezone.utc).strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")


def _validation(
    past: Domains, schema: Schema, withheld: np.ndarray, ratio: float, random: np.random.RandomState
) -> tuple[Histories | None, HeldOut | None]:
    """The same split at an earlier cut. The test's withheld users have no part in it."""
    target = replace(past.target, log=past.target.log.without(withheld))
    assert target.log.times is not None
    cut = _last_period(target.log.times)
    tuning = everyone(replace(past, target=target).before(cut), schema)
    shared = random.permutation(tuning.shared().users)
    n_withheld = round(ratio * len(shared))
    tuning = replace(tuning, target=tuning.target.without(shared[:n_withheld]))
    later = without_owned(
        HeldOut(tuning, replace(target, log=target.log.where(target.log.times >= cut)).interactions), schema
    )
    users = np.flatnonzero(later.interactions.counts * tuning.source.counts * (tuning.target.counts == 0))
    has_sources = len(np.unique(schema.source_of(tuning.source.items))) == len(schema.sources)
    if (
        not (ratio and has_sources)
        or len(users) < FEWEST_TO_VALIDATE
        or len(shared) - n_withheld < FEWEST_TO_TRAIN
    ):
        return None, None
    return tuning, later.take(users)


def _with_test(split: Split, domains: Domains, cut: float, withheld: np.ndarray) -> Split:
    log, schema = domains.target.log, split.schema
    assert log.times is not None
    table = as_table(log.where(log.times >= cut), domains.users, domains.target.items)
    later = without_owned(held_out_rows(table, schema, split.final), schema)
    later = later.take(np.flatnonzero(later.histories.source.counts))
    is_warm, is_withheld = later.histories.target.counts > 0, np.isin(later.histories.users, withheld)
    if is_warm.all():
        raise DataError(
            f"No user who is cold at {moment(cut)} has a later target row. "
            "Raise test_ratio, give an earlier test_from, or use split_by user."
        )
    masks = {"cold": ~is_warm & ~is_withheld, "withheld": is_withheld, "warm": is_warm}
    groups = {name: later.take(np.flatnonzero(mask)) for name, mask in masks.items()}
    counts = split.counts | {"test_from": cut}
    return replace(split, test=later.take(np.flatnonzero(~is_warm)), groups=groups, counts=counts)
