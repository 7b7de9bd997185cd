"""After the stages: how far the personal part of a tuned model may leave what is known to work."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch

from recbole_cdr_plugin.core.rows import Cohort, Question, Rows
from recbole_cdr_plugin.models.base import StagedModel
from recbole_cdr_plugin.models.bridged import BridgedModel
from recbole_cdr_plugin.networks.ranking_factors import RankingFactors
from recbole_cdr_plugin.trainer.choices import transfer_share, weighed_choice
from recbole_cdr_plugin.trainer.scoring import evidence, list_gains, listed, predicted

USERS_TO_JUDGE_BY = 2000
LIST_TO_JUDGE_BY = 30
RATING_USERS_FOR_HALF, RANKING_USERS_FOR_HALF = 30, 150
CLEAR_EVIDENCE = 1.64  # standard errors; one-sided, 5%
USUAL_PRIOR_ROWS = 5.0
DOUBLINGS = np.arange(-1.0, 6)  # of the usual number of prior rows
LIST_WEIGHTS = np.array([0.1, 0.3, 1.0, 3.0])


@torch.no_grad()
def calibrate(model: StagedModel, cohort: Cohort, valid: Question | None) -> None:
    model.eval()
    if valid:
        users = np.flatnonzero(valid.asked.counts)[:USERS_TO_JUDGE_BY]
        valid = Question(valid.known.take(users), valid.asked.take(users)) if len(users) > 1 else None
    if model.needs_source:
        _choose_transfer_share(model, cohort, valid)
    is_cmf = model.needs_source and not isinstance(model, BridgedModel)
    is_cold = valid and model.width and not len(valid.known.target) and not is_cmf
    if valid and is_cold and isinstance(model.target, RankingFactors):
        _choose_prior_rows(model, model.target, valid)
    if not model.is_ranking:
        _choose_list_weight(model, cohort.target, valid)


def _choose_transfer_share(model: StagedModel, cohort: Cohort, valid: Question | None) -> None:
    items = model.item_features()

    def gains(share: float) -> np.ndarray:
        assert valid
        model.transfer_share.fill_(share)
        profiles, asked = model.profiles(valid.known), valid.asked
        if model.is_ranking:
            return list_gains(listed(profiles, items, asked, valid.known.target, LIST_TO_JUDGE_BY))
        errors = predicted(profiles, items, asked).predictions - asked.values
        return -np.bincount(asked.owners, errors**2)

    n_users = np.count_nonzero(cohort.source.counts * cohort.target.counts)
    half = RANKING_USERS_FOR_HALF if model.is_ranking else RATING_USERS_FOR_HALF
    if model.is_ranking and not isinstance(model, BridgedModel):
        half *= 3  # CMF has nothing but the shared users to align two domains' factors by
    model.transfer_share.fill_(transfer_share(int(n_users), half, gains if valid else None))


def _choose_prior_rows(model: StagedModel, target: RankingFactors, valid: Question) -> None:
    """Give validation users half of their rows, and see how much the bridged vector should still count."""
    is_given = valid.asked.positions < valid.asked.counts[valid.asked.owners] // 2
    users = np.flatnonzero(valid.asked.counts > 1)
    given, asked = (valid.asked.where(mask).take(users) for mask in (is_given, ~is_given))
    cohort, items = replace(valid.known.take(users), target=given), model.item_features()

    @cache
    def gains(doublings: float) -> np.ndarray:
        target.prior_rows.fill_(USUAL_PRIOR_ROWS * 2**doublings)
        return list_gains(listed(model.profiles(cohort), items, asked, given, LIST_TO_JUDGE_BY))

    if len(users):
        chosen = weighed_choice(DOUBLINGS, 0.5 ** np.abs(DOUBLINGS), gains)
        may_harm = evidence(gains(np.inf) - gains(0.0)) > CLEAR_EVIDENCE
        if may_harm and evidence(gains(chosen) - gains(np.inf)) < CLEAR_EVIDENCE:
            chosen = np.inf
        target.prior_rows.fill_(USUAL_PRIOR_ROWS * 2**chosen)


def _choose_list_weight(model: StagedModel, rows: Rows, valid: Question | None) -> None:
    model.list_weight.fill_(LIST_WEIGHTS[0])
    if not valid:
        return
    profiles = model.profiles(valid.known)
    popularity = torch.as_tensor(np.log1p(rows.column_counts)).to(profiles)
    items = torch.cat([model.item_features(), popularity[:, None]], 1)

    def gains(weight: float) -> np.ndarray:
        users = torch.nn.functional.pad(weight * profiles, (0, 1), value=1.0)
        return list_gains(listed(users, items, valid.asked, valid.known.target, LIST_TO_JUDGE_BY))

    model.list_weight.fill_(weighed_choice(LIST_WEIGHTS, 1 / LIST_WEIGHTS**2, gains))
