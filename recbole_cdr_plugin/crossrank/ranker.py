"""Weighs the paths: by the meta network as far as validation supports it, and by the best baseline beyond."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from recbole_cdr_plugin.crossrank.batches import map_in_threads
from recbole_cdr_plugin.crossrank.examples import KINDS, MAX_HELD_OUT, Examples, kinds_of
from recbole_cdr_plugin.crossrank.network import MetaNetwork, Scaler, compress
from recbole_cdr_plugin.crossrank.paths import FEATURES, FEATURES_OF_PATHS, PAIR_FEATURES
from recbole_cdr_plugin.crossrank.training import train_network
from recbole_cdr_plugin.crossrank.trends import BASELINES
from recbole_cdr_plugin.kernels.selection import UNUSED

N_MEMBERS = 4  # each leaves out a part of the users, and is judged on them
LEAST_USERS = 10  # fewer cannot show that anything beats the baseline
STANDARD_ERRORS = 2.0  # a gain smaller than this earns no trust
TAIL_START = 0.3  # the share of a path's mean score from which it is read as a logarithm
SCALING_EXAMPLES = 2000


@dataclass(frozen=True)
class Ranker:
    """Turns the features of users and items into scores."""

    trust: np.ndarray  # the network's share of the score, for each kind of user
    scaler: Scaler | None = None
    network: MetaNetwork | None = None
    anchor: np.ndarray | None = None  # the mean held-out item, which scores zero for every user

    def score(self, user_features: np.ndarray, features: np.ndarray, baseline: np.ndarray) -> np.ndarray:
        """Users by items, like `baseline`. `features` is overwritten."""
        if self.scaler is None or self.network is None or self.anchor is None:
            return baseline
        users = self.scaler.users(user_features)
        # The softmax leaves each user's level free. Fixing it lets scores be compared between histories.
        levels = self.network.score(users, np.tile(self.anchor[:, None], (len(users), 1, 1)))
        learned = self.network.score(users, self.scaler.items(features)) - levels
        trust = self.trust[kinds_of(user_features), None]
        return trust * learned + (1 - trust) * baseline


def fit_ranker(
    batches: list[Examples], n_steps: int, weights: str, paths: Collection[str], rng: np.random.Generator
) -> Ranker:
    """Fit on the examples of all folds. `weights` is a key of `training.FROZEN`; only `paths` are weighed."""
    no_trust = np.zeros(len(KINDS), np.float32)
    if not batches:
        return Ranker(no_trust)
    raw = Examples.concatenate(batches)
    distinct, users = np.unique(raw.users, return_inverse=True)
    if len(distinct) < LEAST_USERS:
        return Ranker(no_trust)
    baseline_merits = _baseline_merits(raw)
    scaler = _fit_scaler(raw, paths, rng)
    examples = replace(
        raw, features=scaler.items(raw.features), user_features=scaler.users(raw.user_features)
    )
    parts = (rng.permutation(len(distinct)) % N_MEMBERS)[users]
    network, scores = _cross_fit(examples, parts, n_steps, weights, rng)
    gains = merits(scores, examples) - baseline_merits
    kinds = kinds_of(raw.user_features)
    trust = np.array([_trust(gains[kinds == kind], users[kinds == kind]) for kind in KINDS], np.float32)
    return Ranker(trust, scaler, network, examples.features[:, :, 0].mean(axis=0))


def merits(scores: np.ndarray, examples: Examples) -> np.ndarray:
    """Minus the mean log rank of each example's held-out items, which no scale of the scores affects."""
    counts = np.exp(examples.log_weights) * (examples.labels == 0)
    totals = np.zeros(len(scores))
    for place in range(MAX_HELD_OUT):
        rows = np.flatnonzero(examples.labels[:, place])
        ahead = (1 + np.sign(scores[rows] - scores[rows, place, None])) / 2
        totals[rows] -= np.log1p((ahead * counts[rows]).sum(axis=1))
    return totals / np.count_nonzero(examples.labels, axis=1)


def _baseline_merits(examples: Examples) -> np.ndarray:
    """Those of the popularity or trend that does best at the top of the list."""
    found = [merits(examples.features[:, FEATURES.index(name)], examples) for name in BASELINES]
    return max(found, key=lambda own: np.exp(own / 2).mean())


def _cross_fit(
    examples: Examples, parts: np.ndarray, n_steps: int, weights: str, rng: np.random.Generator
) -> tuple[MetaNetwork, np.ndarray]:
    """The members' average, and each example's scores by the member that did not see its user."""
    scores = np.zeros(examples.labels.shape, np.float32)
    rngs = [np.random.default_rng(seed) for seed in rng.integers(2**32, size=N_MEMBERS)]

    def fit_member(part: int) -> MetaNetwork:
        unseen = parts == part
        member = train_network(examples, np.flatnonzero(~unseen), n_steps, weights, rngs[part])
        scores[unseen] = member.score(examples.user_features[unseen], examples.features[unseen])
        return member

    members = map_in_threads(fit_member, range(N_MEMBERS))
    return MetaNetwork.average(members), scores


def _trust(gains: np.ndarray, users: np.ndarray) -> float:
    """From 0 for a gain that chance explains to 1 for a certain one. A user counts once."""
    counts = np.bincount(users)
    by_user = np.bincount(users, gains)[counts > 0] / counts[counts > 0]
    if len(by_user) < LEAST_USERS or by_user.mean() <= 0:
        return 0.0
    standard_error = by_user.std(ddof=1) / np.sqrt(len(by_user))
    return max(0.0, 1 - (STANDARD_ERRORS * standard_error / by_user.mean()) ** 2)


def _fit_scaler(examples: Examples, paths: Collection[str], rng: np.random.Generator) -> Scaler:
    chosen = rng.permutation(len(examples.users))[:SCALING_EXAMPLES]
    is_used = examples.log_weights[chosen] > UNUSED
    sample = examples.features[chosen].transpose(1, 0, 2)[:, is_used]
    sizes = np.abs(sample[: len(PAIR_FEATURES)])
    mean_sizes = sizes.sum(axis=1) / np.maximum(np.count_nonzero(sizes, axis=1), 1)
    tail_scales = _inverse(TAIL_START * mean_sizes, 1e-20)
    compress(sample[None], tail_scales)
    users = examples.user_features
    bounds = np.stack([users.min(axis=0), users.max(axis=0)])
    means, scales = _standardize(sample.T)
    unused = [name for path, names in FEATURES_OF_PATHS.items() if path not in paths for name in names]
    scales[np.isin(FEATURES, unused)] = 0
    return Scaler(tail_scales, means, scales, *_standardize(users), bounds)


def _standardize(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = samples.mean(axis=0, dtype=np.float64)
    return means.astype(np.float32), _inverse(samples.std(axis=0, dtype=np.float64), 1e-4)


def _inverse(values: np.ndarray, least: float) -> np.ndarray:
    return np.where(values > least, 1 / np.maximum(values, least), 0).astype(np.float32)
