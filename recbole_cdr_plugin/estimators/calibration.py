"""After the stages: how far the personal part of a tuned model may leave what is known to work."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from recbole_cdr_plugin.core.histories import HeldOut, Histories
from recbole_cdr_plugin.estimators.factorization import Factorization
from recbole_cdr_plugin.factors.implicit import USUAL_PRIOR_COUNT
from recbole_cdr_plugin.fitting.choices import (
    ListJudge,
    evidence,
    rating_gains,
    transfer_share,
    weighed_choice,
)

USERS_TO_JUDGE_BY = 2000
# With so many shared users, half of what they taught is expected to hold. A joint model of two domains
# has nothing else to align their factors by.
USERS_FOR_RATINGS, USERS_FOR_LISTS, USERS_FOR_JOINT_LISTS = 30, 150, 450
CLEAR_EVIDENCE = 1.64  # standard errors; one-sided, 5%
DOUBLINGS = np.arange(-1.0, 6)  # of the usual prior count
LIST_WEIGHTS = np.array([0.1, 0.3, 1.0, 3.0])


@torch.no_grad()
def for_ratings(model: Factorization, train: Histories, valid: HeldOut | None) -> dict[str, float]:
    valid, items = _sample(valid), model.item_vectors()

    def gains(users: Tensor, valid: HeldOut) -> np.ndarray:
        return rating_gains(users, items, valid.interactions)

    chosen = _choose_transfer_share(model, train, valid, gains, USERS_FOR_RATINGS)
    model.list_weight.fill_(_best_list_weight(model, valid) if valid else LIST_WEIGHTS[0])
    return chosen | {"list_weight": round(model.list_weight.item(), 3)}


@torch.no_grad()
def for_lists(model: Factorization, train: Histories, valid: HeldOut | None) -> dict[str, float]:
    valid, judge = _sample(valid), ListJudge(model.item_vectors())

    def gains(users: Tensor, valid: HeldOut) -> np.ndarray:
        return judge(users, valid.interactions, valid.histories.target)

    n_users = USERS_FOR_JOINT_LISTS if model.is_joint else USERS_FOR_LISTS
    chosen = _choose_transfer_share(model, train, valid, gains, n_users)
    if valid and model.target.width and not (model.is_joint or len(valid.histories.target)):
        _choose_prior_count(model, valid, gains)
    return chosen


def _sample(valid: HeldOut | None) -> HeldOut | None:
    return valid.take(np.arange(min(len(valid), USERS_TO_JUDGE_BY))) if valid and len(valid) > 1 else None


def _choose_transfer_share(
    model: Factorization, train: Histories, valid: HeldOut | None, gains: Callable[..., np.ndarray], half: int
) -> dict[str, float]:
    if not model.source_basis:
        return {}
    user_vectors = model.user_vectors_later(valid.histories) if valid else None

    def gains_at(share: float) -> np.ndarray:
        assert user_vectors
        model.transfer_share.fill_(share)
        return gains(user_vectors(), valid)

    n_shared = np.count_nonzero(train.source.counts * train.target.counts)
    share = transfer_share(int(n_shared), half, gains_at if valid else None)
    model.transfer_share.fill_(share)
    return {"transfer_share": round(share, 3)}


def _choose_prior_count(model: Any, cold: HeldOut, gains: Callable[..., np.ndarray]) -> None:
    """Give the users the earlier half of their interactions, and see how much those should count."""
    cold = cold.take(np.flatnonzero(cold.interactions.counts > 1))
    held_out = cold.interactions
    is_given = held_out.positions < held_out.counts[held_out.users] // 2
    warm = HeldOut(replace(cold.histories, target=held_out.where(is_given)), held_out.where(~is_given))
    if not warm:
        return
    user_vectors = model.user_vectors_later(warm.histories)

    @cache
    def gains_at(doublings: float) -> np.ndarray:
        model.target.prior_count.fill_(USUAL_PRIOR_COUNT * 2**doublings)
        return gains(user_vectors(), warm)

    chosen = weighed_choice(DOUBLINGS, 0.5 ** np.abs(DOUBLINGS), gains_at)
    may_harm = evidence(gains_at(np.inf) - gains_at(0.0)) > CLEAR_EVIDENCE
    if may_harm and evidence(gains_at(chosen) - gains_at(np.inf)) < CLEAR_EVIDENCE:
        chosen = np.inf
    model.target.prior_count.fill_(USUAL_PRIOR_COUNT * 2**chosen)


def _best_list_weight(model: Factorization, valid: HeldOut) -> float:
    users = model.user_vectors(valid.histories)
    judge = ListJudge(torch.cat([model.item_vectors(), model.log_popularity()[:, None]], 1))

    def gains_at(weight: float) -> np.ndarray:
        return judge(pad(weight * users, (0, 1), value=1.0), valid.interactions, valid.histories.target)

    return weighed_choice(LIST_WEIGHTS, 1 / LIST_WEIGHTS**2, gains_at)
