"""The paths that are inner products: two factor models of both domains, and a bridge between the domains.

The bridge is a ridge regression over the shared users, from the direction that their source rows alone
give them to the one that their target rows give.
"""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_plugin.crossrank.budget import Budget
from recbole_cdr_plugin.crossrank.factors import Factors, fit_factors
from recbole_cdr_plugin.crossrank.rows import JointRows, JointShard
from recbole_cdr_plugin.kernels.collectives import combined
from recbole_cdr_plugin.kernels.path_network import affine
from recbole_cdr_plugin.kernels.products import TINY, embedding_products

# The wide model fits each user's particular items. The narrow one is smoother, and with times it forgets.
WIDE_CONFIDENCE = 30.0
NARROW_CONFIDENCE = 10.0
NARROW_HALF_LIFE = 0.1
OLD_ROW_WEIGHT = 0.1  # what is left of a row's confidence at any age
LEAST_BRIDGE_REGULARIZATION = 10.0  # to which the mean eigenvalue is added

PRODUCTS = ("wide", "wide_cosine", "wide_bridged", "narrow", "narrow_cosine", "narrow_bridged")
BRIDGED = ("wide_bridged", "narrow_bridged")


@dataclass(frozen=True)
class UserVectors:
    wide: np.ndarray
    narrow: np.ndarray
    wide_bridged: np.ndarray
    narrow_bridged: np.ndarray


@dataclass(frozen=True)
class FactorPair:
    """The two factor models."""

    wide: Factors
    narrow: Factors
    mean_recency: float  # of the training rows, so that fading leaves the mean confidence alone

    def fold_in(self, rows: JointRows) -> tuple[np.ndarray, np.ndarray]:
        wide, narrow = _confidences(rows, self.mean_recency)
        return self.wide.fold_in(rows, wide), self.narrow.fold_in(rows, narrow)


@dataclass(frozen=True)
class Embeddings:
    """The target's items have vectors of their own here, because content gives some to those without rows."""

    factors: FactorPair
    bridge: np.ndarray
    wide_items: np.ndarray
    narrow_items: np.ndarray

    def embed(self, rows: JointRows) -> UserVectors:
        wide, narrow = self.factors.fold_in(rows)
        bridged = affine(_directions(wide, narrow), self.bridge, np.zeros(len(self.bridge), np.float32))
        width = wide.shape[1]
        return UserVectors(wide, narrow, bridged[:, :width].copy(), bridged[:, width:].copy())

    def scores(self, users: UserVectors, items: np.ndarray) -> np.ndarray:
        """Users by `PRODUCTS` by items, for each user's own row of `items`."""
        wide = embedding_products(users.wide, users.wide_bridged, self.wide_items, items)
        narrow = embedding_products(users.narrow, users.narrow_bridged, self.narrow_items, items)
        return np.concatenate([wide, narrow], axis=1)


def fit_embeddings(
    shard: JointShard, shared: JointRows, budget: Budget, rng: np.random.Generator
) -> Embeddings:
    """Fit both factor models, then the bridge on the rows of some `shared` users."""
    rows = shard.rows
    total_recency = combined(_recencies(rows).sum(dtype=float, keepdims=True))[0]
    mean_recency = float(np.float32(total_recency / shard.blocks.starts[-1]))
    wide_confidences, narrow_confidences = _confidences(rows, mean_recency)
    wide = fit_factors(shard, wide_confidences, budget.width, budget.n_sweeps, rng)
    narrow = fit_factors(shard, narrow_confidences, budget.narrow_width, budget.n_sweeps, rng)
    factors = FactorPair(wide, narrow, mean_recency)
    targets = (model.embeddings[: rows.n_targets].copy() for model in (wide, narrow))
    return Embeddings(factors, _fit_bridge(shared, factors), *targets)


def lengths_of(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(vectors).sum(axis=1))


def _directions(*parts: np.ndarray) -> np.ndarray:
    return np.hstack([part / (lengths_of(part)[:, None] + TINY) for part in parts])


def _recencies(rows: JointRows) -> np.ndarray:
    return OLD_ROW_WEIGHT + np.exp2(rows.ages / np.float32(-NARROW_HALF_LIFE))


def _confidences(rows: JointRows, mean_recency: float) -> tuple[np.ndarray, np.ndarray]:
    narrow = rows.strengths * _recencies(rows) * np.float32(NARROW_CONFIDENCE / mean_recency)
    return rows.strengths * np.float32(WIDE_CONFIDENCE), narrow


def _fit_bridge(rows: JointRows, factors: FactorPair) -> np.ndarray:
    shared = np.arange(rows.n_users)
    source = _directions(*factors.fold_in(rows.of_users(shared, in_target=False)))
    target = _directions(*factors.fold_in(rows.of_users(shared, in_target=True)))
    gram = source.T @ source
    gram[np.diag_indices_from(gram)] += gram.diagonal().mean() + LEAST_BRIDGE_REGULARIZATION
    return np.ascontiguousarray(np.linalg.solve(gram, source.T @ target))
