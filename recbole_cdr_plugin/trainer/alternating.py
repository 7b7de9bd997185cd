"""The tuned recipe's factor stages: alternating least squares, set on validation users."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch

from recbole_cdr_plugin.core.rows import Rows
from recbole_cdr_plugin.networks.factors import Factors
from recbole_cdr_plugin.networks.ranking_factors import RankingFactors
from recbole_cdr_plugin.networks.rating_factors import RatingFactors
from recbole_cdr_plugin.trainer.context import Context
from recbole_cdr_plugin.trainer.scoring import listed, plain_error, predicted

PENALTIES = (20.0, 10.0, 5.0, 2.5, 1.25)  # on standardised ratings
UNTUNED_PENALTY = 20.0
SWEEPS_PER_PENALTY = 3
TRUSTS = (1.0, 0.5, 0.25, 0.125, 0.0625)
LOSS_SAMPLE = 20_000


@dataclass(frozen=True)
class Probe:
    """Validation users' rows to fold in, and their rows to predict."""

    users: np.ndarray
    known: Rows
    asked: Rows

    def error(self, factors: Factors) -> float:
        profiles, features = factors.fold_in(self.known, self.users), factors.design.table[:, : factors.size]
        if isinstance(factors, RatingFactors):
            return plain_error(predicted(profiles, features, self.asked))
        n_items = self.asked.n_columns  # a joint model's source items come after these
        seen = replace(self.known.where(self.known.columns < n_items), n_columns=n_items)
        return plain_error(listed(profiles, features[:n_items], self.asked, seen, 10))


@torch.no_grad()
def fit_alternating(
    context: Context, factors: RatingFactors | RankingFactors, rows: Rows, probe: Probe | None
) -> None:
    _start_from_biases(factors, rows)
    fixed = context.config["reg_weight"]
    if isinstance(factors, RatingFactors) and probe and fixed is None:
        return _lower_penalty_while_it_helps(context, factors, rows, probe)
    if isinstance(factors, RatingFactors):
        factors.penalty.fill_(fixed or UNTUNED_PENALTY)
    _stir(context, factors, rows)
    _sweep(context, factors, rows, context.config["als_sweeps"] if factors.width else 0)
    if isinstance(factors, RankingFactors) and probe:
        errors = [probe.error(factors) for trust in TRUSTS if factors.trust.fill_(trust)]
        factors.trust.fill_(TRUSTS[int(np.argmin(errors))])


def fit_source(
    context: Context, factors: RatingFactors | RankingFactors, rows: Rows, probe: Probe | None
) -> None:
    """Validation users' source rows stay out only while they choose the penalty."""
    if probe and isinstance(factors, RatingFactors) and context.config["reg_weight"] is None:
        fit_alternating(context, factors, rows.without(probe.users), probe)
        refit_alternating(context, factors, rows, probe.users)
    else:
        fit_alternating(context, factors, rows, None)


@torch.no_grad()
def refit_alternating(
    context: Context, factors: RatingFactors | RankingFactors, rows: Rows, added: np.ndarray
) -> None:
    """Take in the rows of the `added` users. Other users stay put, so that a fitted bridge still fits."""
    _start_from_biases(factors, rows)
    if factors.width:
        users = factors.users()
        factors.fit_users(rows)
        users[added] = factors.users()[added]
        factors.users.absorb(users, torch.as_tensor(rows.counts > 0, device=users.device))
        factors.fit_items(rows)
        context.record(_sample_loss(factors, rows))


def _start_from_biases(factors: Factors, rows: Rows) -> None:
    factors.note_rows(rows)
    if isinstance(factors, RatingFactors):
        factors.fit_biases(rows)


def _lower_penalty_while_it_helps(context: Context, factors: RatingFactors, rows: Rows, probe: Probe) -> None:
    best_error, best_state = np.inf, factors.state_dict()
    for penalty in PENALTIES:
        factors.penalty.fill_(penalty)
        _stir(context, factors, rows)
        error = _sweep(context, factors, rows, SWEEPS_PER_PENALTY, probe)
        if error < best_error:
            best_error, best_state = error, deepcopy(factors.state_dict())
        elif error > 1.0005 * best_error:  # an equal error means that the factors are still all zero
            break
    factors.load_state_dict(best_state)


def _stir(context: Context, factors: Factors, rows: Rows) -> None:
    """Zero is a fixed point, both at the start and for factors that a higher penalty has removed."""
    seen = np.flatnonzero(rows.column_counts)
    factors.items.vectors[seen] += 0.05 * context.normal(len(seen), factors.width)
    factors.changed()


def _sweep(
    context: Context,
    factors: RatingFactors | RankingFactors,
    rows: Rows,
    sweeps: int,
    probe: Probe | None = None,
) -> float:
    """Returns the probe's error after the last sweep."""
    error = None
    for sweep in context.progress(range(sweeps), "sweep"):
        factors.fit_users(rows)
        factors.fit_items(rows)
        error = probe.error(factors) if probe and sweep == sweeps - 1 else None
        context.record(_sample_loss(factors, rows), error)
    return np.inf if error is None else error


def _sample_loss(factors: RatingFactors | RankingFactors, rows: Rows) -> float:
    """For the log, some users' loss is as good as all users'."""
    users = np.flatnonzero(rows.counts)[:: 1 + len(rows) // LOSS_SAMPLE]
    return factors.mean_loss(rows.take(users), users)
