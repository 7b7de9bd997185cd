"""Validation folds inside the training rows. Each holds rows that the paths of that fold never see."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.core.interactions import Interactions
from recbole_cdr_plugin.crossrank.rows import known_times

HORIZON = 0.1  # the share of the target's rows that is predicted after each cut
LATEST_CUT = 0.96
EARLIEST_CUT = 0.6
LARGEST_CUT_GAP = 0.08  # few cuts stay near the present
WITHHELD_SHARE = 0.3  # of the shared users, whose earlier target rows are hidden at a cut
COLD_SHARE = 0.2  # without times: the most of the shared users in one fold
WARM_SHARE = 0.5  # of the users with several target rows, who lose some of them
WARM_ROW_SHARE = 0.05  # of such a user's rows, beside the one that they always lose
NEWCOMER_SHARE = 0.02  # of the users who are only in the target, who are left with no history
NEW_ITEM_SHARE = 0.03  # of the items with content, which are left with no rows


def can_cut_by_time(data: Histories) -> bool:
    """Not if most rows lack a time, or share the first one."""
    source, target = known_times(data.source), known_times(data.target)
    if 2 * len(source) <= len(data.source) or 2 * len(target) <= len(data.target):
        return False
    return bool(np.mean(target == target.min()) < EARLIEST_CUT)


def time_folds(data: Histories, n_folds: int, quota: int, rng: np.random.Generator) -> Iterator[HeldOut]:
    """The rows before a cut, against the period after it. About `quota` users at most are made cold."""
    source, target = data.source, data.target
    assert source.times is not None and target.times is not None
    earliest = max(EARLIEST_CUT, LATEST_CUT - LARGEST_CUT_GAP * (n_folds - 1))
    shares = np.linspace(LATEST_CUT, earliest, n_folds)
    cuts, ends = np.quantile(known_times(target), [shares, np.minimum(shares + HORIZON, 1)], method="higher")
    for cut, end in zip(cuts, ends):
        earlier_source = source.where(source.times < cut)
        held_out = target.where((cut <= target.times) & (target.times <= end))
        has_source = earlier_source.counts > 0
        n_active = np.count_nonzero(has_source & (held_out.counts > 0))
        is_withheld = has_source & (rng.random(len(data)) < _share(WITHHELD_SHARE, quota, n_active))
        earlier_target = target.where((target.times < cut) & ~is_withheld[target.users])
        yield HeldOut(Histories(data.users, earlier_source, earlier_target), held_out)


def random_folds(
    data: Histories, has_content: np.ndarray, n_folds: int, quota: int, rng: np.random.Generator
) -> Iterator[HeldOut]:
    """All target rows of some users and a few of others. No user is cold in two folds."""
    target = data.target
    is_shared = (data.source.counts > 0) & (target.counts > 0)
    cold_share = _share(min(COLD_SHARE, 1 / n_folds), quota, np.count_nonzero(is_shared))
    turns = rng.random(len(data)) // cold_share
    for turn in range(n_folds):
        is_cold = is_shared & (turns == turn)
        is_newcomer = ~is_shared & (rng.random(len(data)) < _share(NEWCOMER_SHARE, quota, len(data)))
        is_new_item = has_content & (rng.random(target.n_items) < NEW_ITEM_SHARE)
        is_held = (is_cold | is_newcomer)[target.users] | _warm_rows(target, quota, rng)
        is_hidden = is_held | is_new_item[target.items]
        is_asked = np.bincount(target.users[is_held], minlength=len(data)) > 0
        held_out = target.where(is_hidden & is_asked[target.users])
        yield HeldOut(replace(data, target=target.where(~is_hidden)), held_out)


def _warm_rows(target: Interactions, quota: int, rng: np.random.Generator) -> np.ndarray:
    has_several = target.counts > 1
    share = _share(WARM_SHARE, quota, np.count_nonzero(has_several))
    is_chosen = has_several & (rng.random(len(has_several)) < share)
    is_held = is_chosen[target.users] & (rng.random(len(target)) < WARM_ROW_SHARE)
    is_held[target.starts[:-1][is_chosen] + rng.integers(target.counts[is_chosen])] = True
    return is_held


def _share(most: float, quota: int, available: int | np.integer) -> float:
    return min(most, quota / max(int(available), 1))
